"""Every way of building again must use the options of the earlier build."""

import json
from dataclasses import replace

import click
import pytest

from blendednet import DataError, load_dataset
from blendednet.release.builders import BlendedNetPlusPlus
from hub.resolve import open_view
from hub.store.manifest import read_manifest
from tests.support.hosts import DataverseHost
from tests.support.releases import blendednet, box, release_files, vtk_bytes, write_tree, zip_bytes
from tests.support.toy import Toy, flip_bit

NEGATED = ("--array", "cp=-cp")


@pytest.fixture
def store(tmp_path, home, monkeypatch):
    """The place in the cache of a release that a loopback host publishes. Its test cases lift 10 and 11."""
    monkeypatch.setattr("hub.workers.usable_cores", lambda: 1)
    with DataverseHost({"data.zip": zip_bytes(release_files(tmp_path))}) as host:
        monkeypatch.setenv("BLENDEDNET_SERVER", host.url)
        yield home / "datasets/blendednetpp/1.0.0"


def convert(*options):
    return blendednet("convert", "blendednetpp", *options)


def lifts():
    return [round(lift) for lift in load_dataset("blendednetpp", split="test")["cl_surface"]]


def forget_the_record(store):
    """Make a store look as 0.2.0 left it."""
    document = json.loads((store / "manifest.json").read_text())
    for key in ("options", "source", "package_version", "build_version", "facts"):
        del document[key]
    (store / "manifest.json").write_text(json.dumps(document | {"build_key": "a hash of other code"}))
    for path in store.glob(".build/*.json"):
        path.unlink()


def repair(store, patch):
    flip_bit(next(store.glob("arrays/*/cp/c.0")), 20)
    convert("--split", "test")


def raise_the_build_version(store, patch):
    patch.setattr(BlendedNetPlusPlus, "build_version", 2)
    convert("--split", "test")


def raise_the_data_version(store, patch):
    patch.setattr(BlendedNetPlusPlus, "about", replace(BlendedNetPlusPlus.about, version="1.0.1"))
    load_dataset("blendednetpp")


WAYS = {
    "load more": lambda store, patch: load_dataset("blendednetpp"),
    "load another partition": lambda store, patch: load_dataset("blendednetpp", limit=3, partition="mach"),
    "convert more": lambda store, patch: convert(),
    "overwrite": lambda store, patch: convert("--overwrite"),
    "another option": lambda store, patch: convert("--test-from", "test_data"),
    "repair": repair,
    "build version": raise_the_build_version,
    "data version": raise_the_data_version,
}


@pytest.mark.parametrize("way", WAYS)
def test_the_lift_keeps_its_sign(store, monkeypatch, way):
    convert("--split", "test", *NEGATED)
    before = (store / "manifest.json").stat().st_ino
    WAYS[way](store, monkeypatch)
    folder = open_view("blendednetpp", fetch=False).folder
    assert (folder / "manifest.json").stat().st_ino != before
    assert lifts() == [-10, -11]
    assert read_manifest(folder).options["array"] == ["cp=-cp"]


@pytest.mark.parametrize("step", ["hub.build.journal.Journal.add", "hub.build.engine.write_view"])
def test_an_interrupted_build_is_finished_with_its_options(store, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(step, interrupt)
        assert convert(*NEGATED).exit_code == 1
    assert lifts() == [-10, -11]


def test_the_options_of_a_build_that_failed_are_forgotten(store):
    assert convert("--array", "cp=misspelt").exit_code == 1
    assert lifts() == [10, 11]


def test_the_same_options_build_nothing_whether_they_are_given_or_not(store):
    convert(*NEGATED)
    assert all("up to date" in convert(*options).stderr for options in ((), NEGATED))


@pytest.mark.parametrize("options", [["--reset-options"], ["--array", "cp=cp"]])
def test_a_recorded_option_can_be_dropped_or_changed(store, options):
    convert(*NEGATED)
    convert(*options)
    assert lifts() == [10, 11]


def test_an_older_store_is_not_built_again_unasked(store):
    convert(*NEGATED)
    forget_the_record(store)
    before = (store / "manifest.json").read_bytes()
    assert lifts() == [-10, -11]
    assert (store / "manifest.json").read_bytes() == before


def test_an_older_store_changes_no_value_until_its_options_are_stated(store):
    convert("--split", "test", *NEGATED)
    forget_the_record(store)
    with pytest.raises(DataError, match=r"test/case_0000.*does not record the options"):
        load_dataset("blendednetpp")
    assert convert().exit_code == 1
    assert lifts() == [-10, -11]
    assert convert(*NEGATED).exit_code == 0
    assert (lifts(), read_manifest(store).subset) == ([-10, -11], None)


def test_an_older_subset_without_options_grows_and_its_loaded_rows_stay_readable(store):
    convert("--split", "test")
    forget_the_record(store)
    earlier = load_dataset("blendednetpp", split="test")
    assert load_dataset("blendednetpp")["test"][0]["cp"].tolist() == earlier[0]["cp"].tolist()


@pytest.mark.parametrize("way", ["load more", "data version"])
def test_the_options_of_local_files_are_not_used_on_the_hosts(store, tmp_path, monkeypatch, way):
    convert("--source", write_tree(tmp_path / "in", release_files(tmp_path)), "--split", "test", *NEGATED)
    with pytest.raises(DataError, match=r"another source had --array.*blendednet convert blendednetpp"):
        WAYS[way](store, monkeypatch)
    assert convert(*NEGATED).exit_code == 0
    assert lifts() == [-10, -11]


def test_an_option_that_a_callback_made_must_be_given_again(tmp_path, monkeypatch):
    def as_mapping(context, option, text):
        return text and {int(text): "bad"}

    monkeypatch.setattr(Toy, "options", (click.Option(["--faults"], callback=as_mapping),))
    monkeypatch.setattr("hub.commands.convert.get_builder", lambda name: Toy())
    command = ["convert", "toy", "--out", tmp_path, "--workers", 1]
    assert blendednet(*command, "--faults", 1).exit_code == 3
    assert "cannot be read back" in blendednet(*command).stderr


@pytest.fixture
def own(tmp_path, monkeypatch):
    """Converts a user's surfaces, which were first built with a table that was given by a relative path."""
    monkeypatch.chdir(tmp_path)
    surface = {"a.vtk": vtk_bytes(box(), tmp_path)}
    write_tree(tmp_path / "first", surface)
    write_tree(tmp_path / "second", surface)
    (tmp_path / "cases.csv").write_text("case,alpha\na,0\n")

    def run(source, *options):
        folders = ["--source", tmp_path / source, "--out", tmp_path / "out"]
        return blendednet("convert", "surfaces", *folders, "--workers", 1, *options)

    run("first", "--table", "cases.csv", "--ref-area", 4, "--moment-origin", 1, 0, 0)
    monkeypatch.chdir(tmp_path / "first")
    return run


def test_paths_and_numbers_are_used_again_from_any_folder(own, tmp_path):
    assert "up to date" in own("first").stderr
    (tmp_path / "cases.csv").write_text("case,alpha,mach\na,0,0.2\n")
    assert own("first").exit_code == 0
    (row,) = open_view(tmp_path / "out").table.to_pylist()
    assert (row["mach"], row["cl_surface"]) == (0.2, pytest.approx(1 / 4))


def test_options_that_may_not_fit_stop_the_build(own, tmp_path):
    for flags in ([], ["--overwrite"]):
        result = own("second", *flags)
        assert (result.exit_code, "another source had --table" in result.stderr) == (2, True)
    (tmp_path / "cases.csv").unlink()
    result = own("first")
    assert (result.exit_code, "--reset-options" in result.stderr) == (2, True)
    assert own("second", "--overwrite", "--reset-options").exit_code == 0


def test_other_files_in_the_same_place_do_not_inherit_the_options(own, tmp_path):
    write_tree(tmp_path / "first", {"a.vtk": vtk_bytes(box(length=2), tmp_path)})
    result = own("first", "--overwrite")
    assert (result.exit_code, "Give them all again" in result.stderr) == (1, True)
    assert own("first", "--overwrite", "--reset-options", "--alpha", 0).exit_code == 0
    assert open_view(tmp_path / "out").table["cl_surface"].to_pylist() == [pytest.approx(1)]


def test_an_export_holds_neither_the_options_nor_the_source(own, tmp_path):
    blendednet("export", tmp_path / "out", tmp_path / "export")
    for path in (tmp_path / "export").rglob("*.*"):
        assert bytes(tmp_path) not in path.read_bytes()
    assert open_view(tmp_path / "export").manifest.options is None
