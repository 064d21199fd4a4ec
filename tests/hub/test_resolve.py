"""From a name, through a loopback Dataverse, or from a folder, to rows."""

import shutil
import subprocess
import sys

import pytest

from hub import DataError, load_dataset
from hub.errors import DatasetError
from hub.resolve import open_view
from tests.support.hosts import DataverseHost, drop_after, skip_waits, status
from tests.support.releases import blendednet, parts_of, release_files, tar_bytes, write_tree


@pytest.fixture
def files(tmp_path):
    return release_files(tmp_path)


@pytest.fixture
def host(files, home, monkeypatch):
    parts = parts_of(tar_bytes(files), name="blendednet++_dataset.tar.gz")
    with DataverseHost(dict(reversed(parts.items())), page_size=3) as host:
        monkeypatch.setenv("BLENDEDNET_SERVER", host.url)
        yield host


def test_a_name_is_downloaded_and_built_and_then_works_offline(host, monkeypatch):
    skip_waits(monkeypatch)
    host.fail("blendednet++_dataset.tar.gz.part-01", drop_after(50), status(429))
    assert list(load_dataset("blendednetpp", split="test")["cl"]) == [10, 11]
    requests = len(host.requests)
    assert load_dataset("blendednetpp", "scalars", revision="1.0.0")["test"].num_rows == 2
    assert len(host.requests) == requests
    assert "ICIDK4" in open_view("blendednetpp").manifest.upstream.origin


def test_the_commands_download_and_convert_into_the_cache(host, home):
    assert blendednet("download", "blendednetpp").stdout.strip() == str(home / "downloads/blendednetpp")
    requests = len(host.requests)
    assert blendednet("convert", "blendednetpp", "--workers", 1).exit_code == 0
    assert blendednet("verify", "blendednetpp").exit_code == 0
    assert len(host.requests) == requests


def test_two_unguarded_scripts_get_one_download_and_one_build(host, tmp_path):
    script = tmp_path / "train.py"
    script.write_text("import blendednet\nprint(len(blendednet.load_dataset('blendednetpp', split='test')))")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    ranks = [subprocess.Popen([sys.executable, script], **pipes) for _ in range(2)]
    outputs, errors = zip(*(rank.communicate() for rank in ranks), strict=True)
    assert outputs == ("2\n", "2\n")
    assert "".join(errors).count("Building blendednetpp") == 1
    assert len(host.ranges("blendednet++_dataset.tar.gz.part-00")) == 1


def test_a_tables_only_build_serves_scalars_and_is_completed_for_fields(host, files, tmp_path):
    tables = write_tree(
        tmp_path / "tables", {name: file for name, file in files.items() if name.endswith(".csv")}
    )
    assert blendednet("convert", "blendednetpp", "--source", tables).exit_code == 0
    assert "cp" not in load_dataset("blendednetpp", "scalars")["test"].column_names
    assert host.requests == []
    assert "cp" in load_dataset("blendednetpp")["test"].column_names


def test_an_unreachable_host_is_an_error_not_a_stand_in(home):
    with pytest.raises(DataError):
        load_dataset("blendednetpp")
    assert not list(home.rglob("manifest.json"))


def test_synthetic_data_in_a_real_datasets_place_is_refused(home, small_demo):
    (home / "datasets/blendednetpp").mkdir(parents=True)
    (home / "datasets/blendednetpp/1.0.0").symlink_to(small_demo)
    with pytest.raises(DataError, match="synthetic"):
        load_dataset("blendednetpp")


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("blendednet++", {}, "blendednetpp"),
        ("blendednetpp", {"config": "optima"}, "fields, scalars"),
        ("blendednetpp", {"partition": "strict"}, "scarce"),
        ("blendednetpp", {"split": "val"}, "validation"),
        ("blendednetpp", {"revision": "0.9.0"}, "builds 1.0.0"),
        ("blendednetpp", {"revision": "../x"}, "data version"),
        ("surfaces", {}, "--source"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_fetched(host, name, options, words):
    with pytest.raises(DataError, match=words):
        load_dataset(name, **options)
    assert host.requests == []


def test_cache_dir_replaces_the_home(host, home, tmp_path):
    load_dataset("blendednetpp", cache_dir=tmp_path / "other")
    assert (tmp_path / "other/datasets/blendednetpp/1.0.0/manifest.json").exists()
    assert not home.exists()


def test_files_unpacked_beside_a_download_are_not_taken_for_it(host, home, files):
    blendednet("download", "blendednetpp")
    write_tree(home / "downloads/blendednetpp", dict(list(files.items())[:1]))
    view = open_view("blendednetpp")
    assert (view.sizes["test"], view.rejected) == (2, [])
    assert view.manifest.upstream


def test_a_download_that_was_altered_is_not_credited_to_the_host(host, home, files, tmp_path):
    blendednet("download", "blendednetpp")
    folder = write_tree(home / "downloads/blendednetpp", files)
    next(folder.glob("*.part-00")).unlink()
    assert blendednet("convert", "blendednetpp", "--source", folder, "--workers", 1).exit_code == 0
    assert open_view("blendednetpp").manifest.upstream is None


def test_the_source_of_a_name_opens_it_without_its_cache_dir(host, tmp_path):
    view = open_view("blendednetpp", cache_dir=tmp_path / "other")
    assert open_view(view.source).folder == view.folder


@pytest.mark.parametrize("form", ["small_demo", "exported"])
def test_the_source_of_a_folder_opens_it_from_anywhere(form, request, monkeypatch, tmp_path):
    folder = request.getfixturevalue(form)
    monkeypatch.chdir(folder.parent)
    view = open_view(folder.name)
    monkeypatch.chdir(tmp_path)
    assert view.source == view.sibling("scalars").source == str(folder)
    assert open_view(view.source).record.partitions == view.record.partitions


def read_everything(view):
    for piece in view.rows("test").slices("cp"):
        piece.read()
    view.sibling("scalars").rows("test")


def replace_with_folder(path):
    path.unlink()
    path.mkdir()


@pytest.mark.parametrize(
    "spoil",
    [lambda path: path.write_bytes(path.read_bytes()[:-9]), lambda path: path.unlink(), replace_with_folder],
)
@pytest.mark.parametrize(
    ("form", "files"),
    [
        ("small_demo", "data/manifest.json"),
        ("small_demo", "data/tables/fields-*"),
        ("small_demo", "data/arrays/*/cp/c.0"),
        ("small_demo", "data/arrays/*/cp/zarr.json"),
        ("exported", "data/data/fields/default/test-*"),
        ("exported", "data/index/scalars.parquet"),
        ("exported", "home/mirrors/*/manifest.json"),
        ("exported", "home/mirrors/*/tables/rows.parquet"),
        ("exported", "home/mirrors/*/tables/index.parquet"),
    ],
)
def test_whatever_befalls_an_open_views_files_is_the_datasets_fault(
    form, files, spoil, request, tmp_path, home
):
    view = open_view(shutil.copytree(request.getfixturevalue(form), tmp_path / "data"))
    for path in tmp_path.glob(files):
        spoil(path)
    with pytest.raises(DatasetError):
        read_everything(view)


def test_a_wrong_call_is_not_the_datasets_fault(toy):
    for call in (lambda: open_view(toy, "nope"), lambda: open_view(toy).rows("nope")):
        with pytest.raises(DataError) as raised:
            call()
        assert not isinstance(raised.value, DatasetError)
