"""Subsets, as each release stored them. Never remake a folder."""

import shutil
from pathlib import Path

import pytest

from blendednet import DataError, load_dataset
from hub.resolve import open_view
from tests.support.hosts import DataverseHost
from tests.support.releases import blendednet

FOLDER = Path(__file__).with_name("subset-2")
WHOLE_FINGERPRINT = "c32f87441c00762493ac3a4f9a2aab7d"  # of a whole build of the same demo


@pytest.mark.parametrize("form", ["store", "export"])
def test_a_stored_subset_opens_as_one(form):
    assert blendednet("verify", FOLDER / form).exit_code == 0
    view = open_view(FOLDER / form)
    assert (view.held.splits, view.fingerprint) == (["test"], WHOLE_FINGERPRINT)
    (rows,) = load_dataset(FOLDER / form).values()
    assert [len(row["cp"]) == len(row["points"]) for row in rows] == [True, True]


def test_a_subset_that_0_2_0_built_with_an_option_grows_only_with_that_option(tmp_path):
    """It was built with --limit 3 --array cp=-cp --synthetic, from an unsorted tar."""
    stored = FOLDER.with_name("subset-2-limited")
    store = shutil.copytree(stored / "store", tmp_path / "store")
    earlier = load_dataset(store, split="test")
    assert list(earlier["cl_surface"]) == [pytest.approx(-11)]

    command = ["convert", "blendednetpp", "--source", stored / "source.tar.gz", "--out", store, "--limit", 4]
    assert "does not record the options" in blendednet(*command).stderr
    assert blendednet(*command, "--array", "cp=-cp", "--synthetic").exit_code == 0
    assert list(load_dataset(store, split="test")["cl_surface"]) == [pytest.approx(-10)]
    assert earlier[0]["cp"].max() == 5.5
    assert blendednet("verify", store).exit_code == 0


@pytest.fixture
def cached_table(home, monkeypatch):
    """Caches a table that 0.2.0 built while downloading: `plain`, or `negated` by --array cp=-cp."""
    monkeypatch.setattr("hub.workers.usable_cores", lambda: 1)
    archive = FOLDER.with_name("subset-2-limited") / "source.tar.gz"
    with DataverseHost({archive.name: archive.read_bytes()}) as host:
        monkeypatch.setenv("BLENDEDNET_SERVER", host.url)
        stored = FOLDER.with_name("subset-2-table")
        yield lambda name: shutil.copytree(stored / name, home / "datasets/blendednetpp/1.0.0")


def test_a_table_that_0_2_0_built_without_options_grows(cached_table):
    cached_table("plain")
    assert list(load_dataset("blendednetpp", split="test")["cl_surface"]) == pytest.approx([10, 11])


def test_a_table_that_0_2_0_built_with_an_option_grows_only_with_that_option(cached_table):
    cached_table("negated")
    assert list(load_dataset("blendednetpp", "scalars", split="test")["cl"]) == [10, 11]
    with pytest.raises(DataError, match="does not record the options"):
        load_dataset("blendednetpp", split="test")
    assert blendednet("convert", "blendednetpp", "--array", "cp=-cp").exit_code == 0
    assert list(load_dataset("blendednetpp", split="test")["cl_surface"]) == pytest.approx([-10, -11])


def test_a_subset_that_knows_the_wholes_fingerprint_refuses_any_other():
    view = open_view(FOLDER / "store")
    verdicts = [view.scoring_fingerprint("test", stated, None) for stated in (WHOLE_FINGERPRINT, "0" * 32)]
    assert verdicts == [WHOLE_FINGERPRINT, None]


def test_a_subset_that_is_limited_in_a_partition_opens():
    store = FOLDER.with_name("subset-3") / "store"
    assert blendednet("verify", store).exit_code == 0
    splits = load_dataset(store, partition="mach")
    assert splits.num_rows == {"train": 2, "validation": 0, "test": 1}
    assert max(splits["train"]["mach"]) <= 0.4 < splits["test"][0]["mach"]
    assert open_view(store).manifest.options == {"train": 6, "test": 6, "points": 200}
