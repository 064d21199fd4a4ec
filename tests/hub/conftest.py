import shutil

import pytest

from tests.support.toy import build_toy


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """Ten cases in four shards. Train has 0 1 2 5 6 7, validation 3 8, and test 4 9. Do not change it."""
    folder = tmp_path_factory.mktemp("toy")
    build_toy(folder)
    return folder


@pytest.fixture
def toy_copy(toy, tmp_path):
    return shutil.copytree(toy, tmp_path / "copy")
