import shutil

import pytest

from hub.errors import DataError
from tests.airfoilopt.made_up import build_airfoils


def test_the_repository_its_data_folder_and_a_zip_give_one_dataset(release, tmp_path):
    root = release.write(tmp_path / "repository")
    shutil.make_archive(tmp_path / "download", "zip", tmp_path, "repository")
    sources = [root, root / "data", tmp_path / "download.zip"]
    built = [build_airfoils(source, tmp_path / f"out{index}") for index, source in enumerate(sources)]
    assert set(built[0].views) == {"optima", "trajectories"}
    assert built[0].views == built[1].views == built[2].views


def test_two_copies_in_one_source_are_both_named(release, tmp_path, out):
    release.write(tmp_path / "source" / "new")
    release.write(tmp_path / "source" / "old")
    with pytest.raises(DataError, match=r"both new/data/.* and old/data/"):
        build_airfoils(tmp_path / "source", out)
