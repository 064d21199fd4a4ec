import random
from contextlib import ExitStack

import pytest

from hub.builder import About
from hub.fetch import download
from tests.support.hosts import DataverseHost, skip_waits


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    return skip_waits(monkeypatch)


@pytest.fixture
def about():
    return About("wings", "1.0.0", "Made-up wings", "Fallback-1.0", "Doe 2025, Wings", ("fields",))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "download"


@pytest.fixture
def content():
    return random.Random(0).randbytes(200_000)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def host(serve, content):
    """A Dataverse with the one file `a.bin`."""
    return serve(DataverseHost({"a.bin": content}))


@pytest.fixture
def fetch(folder, about):
    return lambda host, *wanted: download(host.remote(*wanted), folder, about, server=host.url)


@pytest.fixture
def visible(folder):
    """Gives the files that a converter would see, by name."""

    def read():
        paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
        return {name: path.read_bytes() for name, path in paths.items() if not name.startswith(".")}

    return read
