"""Two test cases of `blendednet-rans` 1.0.0, as 0.2.0 stored them. Never remake the folder."""

import shutil
from pathlib import Path

from blendednet import load_dataset
from hub.cache import Cache
from hub.resolve import open_view
from tests.support.releases import blendednet

FOLDER = Path(__file__).with_name("rans-1")


def test_a_store_of_the_first_version_opens():
    assert blendednet("verify", FOLDER).exit_code == 0
    assert [len(row["cp"]) for row in load_dataset(FOLDER, split="test")] == [1344, 1344]


def test_a_cached_first_version_opens_by_its_revision(tmp_path):
    shutil.copytree(FOLDER, Cache.at(tmp_path).dataset("blendednet-rans", "1.0.0"))
    view = open_view("blendednet-rans", "scalars", revision="1.0.0", cache_dir=tmp_path)
    assert (view.manifest.version, view.fingerprint) == ("1.0.0", "009ee1beeacec418b11758eec9d72b69")
