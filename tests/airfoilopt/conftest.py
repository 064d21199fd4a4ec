import pytest

from airfoilopt.release import read_release
from airfoilopt.release_files import File
from tests.airfoilopt.made_up import MadeUpRelease, build_airfoils


@pytest.fixture
def release():
    return MadeUpRelease()


@pytest.fixture
def read(release):
    """Reads the made-up release with some files changed, without building it."""

    def read(changes):
        files = release.files(changes).items()
        by_role = {path.removeprefix("optimized_data/"): File(path, content) for path, content in files}
        return read_release(by_role, with_trajectories=True)

    return read


@pytest.fixture
def out(tmp_path):
    return tmp_path / "built"


@pytest.fixture
def convert(release, tmp_path, out):
    return lambda changes=None: build_airfoils(release.write(tmp_path / "source", changes), out)
