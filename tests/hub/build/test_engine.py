import errno
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hub.build import journal
from hub.errors import DataError
from hub.folders import write_files
from hub.resolve import open_view
from hub.store import shards
from hub.store.reading import find_problems, open_folder
from tests.support.releases import blendednet
from tests.support.toy import Toy, build_toy, flip_bit, ramp


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_result_is_the_same_bytes_with_any_number_of_workers(toy, tmp_path):
    build_toy(tmp_path, workers=3)
    assert snapshot(tmp_path) == snapshot(toy)


def test_a_finished_build_is_not_done_again(toy_copy):
    builder = Toy()
    build_toy(toy_copy, builder)
    assert builder.asked == []


def test_only_a_raised_version_makes_convert_build_again(toy_copy, monkeypatch):
    monkeypatch.setattr("hub.build.engine.version", lambda package: "99.0.0")
    build_toy(toy_copy, builder := Toy())
    assert builder.asked == []

    builder.build_version = 2
    manifest = build_toy(toy_copy, builder)
    assert builder.asked == list(range(10))
    assert (manifest.build_version, manifest.package_version) == (2, "99.0.0")


def test_loading_builds_again_only_for_a_new_data_version(home, monkeypatch):
    builder = Toy()
    monkeypatch.setattr("hub.resolve.builder_names", lambda: ["toy"])
    monkeypatch.setattr("hub.resolve.get_builder", lambda name: builder)
    first = open_view("toy").folder
    before = snapshot(first)
    builder.build_version = 2
    assert open_view("toy").folder == first
    builder.about = replace(Toy.about, version="1.1.0")
    assert open_view("toy").manifest.version == "1.1.0"
    assert snapshot(first) == before


def test_converting_again_repairs_a_damaged_build(toy, toy_copy):
    flip_bit(next(toy_copy.glob("arrays/*/ramp/c.0.0")), 20)
    build_toy(toy_copy)
    assert snapshot(toy_copy) == snapshot(toy)


def test_an_interrupted_build_does_not_load_and_resumes_after_its_finished_shards(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        build_toy(tmp_path, cases=20, stop_at=14)
    with pytest.raises(DataError, match="not a built dataset"):
        open_folder(tmp_path)
    finished = 3 * len(list(tmp_path.glob("arrays/*")))
    builder = Toy()
    build_toy(tmp_path, builder, cases=20)
    assert finished >= 9
    assert builder.asked == list(range(finished, 20))
    assert find_problems(tmp_path) == []


def test_a_finished_shard_that_was_damaged_meanwhile_is_made_again(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        build_toy(tmp_path, cases=20, stop_at=14)
    flip_bit(next(tmp_path.glob("arrays/00001-*/ramp/c.0.0")), 20)
    builder = Toy()
    build_toy(tmp_path, builder, cases=20)
    assert builder.asked[:4] in ([3, 4, 5, 9], [3, 4, 5, 12])
    np.testing.assert_array_equal(open_folder(tmp_path).rows("test").slices("ramp")[0].read(), ramp(4))
    assert find_problems(tmp_path) == []


def test_shards_of_another_source_are_not_reused(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        build_toy(tmp_path, cases=20, stop_at=14)
    builder = Toy()
    build_toy(tmp_path, builder, cases=4)
    assert builder.asked == [0, 1, 2, 3]
    assert len(list(tmp_path.glob("arrays/*"))) == 2


def test_a_full_disk_fails_the_build_and_spares_the_earlier_one(toy_copy, monkeypatch):
    before, write, writes = open_folder(toy_copy).manifest, shards._ArrayFile._write, []

    def fail_once(self, content):
        writes.append(content)
        if len(writes) == 90:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, content)

    monkeypatch.setattr(shards._ArrayFile, "_write", fail_once)
    with pytest.raises(DataError, match=r"No space left.*carries on"):
        build_toy(toy_copy, cases=20)
    assert open_folder(toy_copy).manifest == before
    assert find_problems(toy_copy) == []

    assert build_toy(toy_copy, cases=20).rejected == []
    for number, piece in zip((4, 9, 14, 19), open_folder(toy_copy).rows("test").slices("ramp"), strict=True):
        np.testing.assert_array_equal(piece.read(), ramp(number))


def test_running_out_of_memory_names_the_item_and_rejects_nothing(tmp_path):
    with pytest.raises(DataError, match=r"item 4.*out of memory"):
        build_toy(tmp_path, faults={4: "memory"})
    assert build_toy(tmp_path).rejected == []


def test_rejections_are_recorded_and_survive_a_resume(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        build_toy(tmp_path, cases=20, faults={1: "bad"}, stop_at=14)
    (rejected,) = build_toy(tmp_path, cases=20).rejected
    assert (rejected.case_id, rejected.reason) == ("case 1", "it is bad")


def test_a_new_build_replaces_ours_and_keeps_the_users_files(toy_copy):
    (toy_copy / "notes.txt").write_text("mine")
    (toy_copy / "tables/mine.parquet").write_text("mine too")
    with pytest.raises(DataError, match="5 cases that this build lacks: case 5"):
        build_toy(toy_copy, cases=5)
    assert (len(open_folder(toy_copy).table), find_problems(toy_copy)) == (10, [])
    manifest = build_toy(toy_copy, cases=5, overwrite=True)
    others = {path.as_posix() for path in snapshot(toy_copy)} - set(manifest.files)
    assert others == {"manifest.json", ".build.lock", "notes.txt", "tables/mine.parquet"}


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json", ".build/debug.yaml"])
def test_a_folder_that_we_did_not_make_is_left_alone(tmp_path, name):
    write_files(tmp_path, {name: b"{}"})
    with pytest.raises(DataError, match=r"not a build of toy|is not ours"):
        build_toy(tmp_path)
    assert snapshot(tmp_path) == {Path(name): b"{}"}


def test_other_hidden_files_do_not_stand_in_the_way(tmp_path):
    (tmp_path / ".DS_Store").write_text("mine")
    build_toy(tmp_path, cases=5)
    assert (tmp_path / ".DS_Store").read_text() == "mine"


def test_only_data_that_ships_in_its_package_is_credited_to_it(toy, tmp_path):
    bundled = Toy()
    bundled.about = replace(Toy.about, bundled=True)
    build_toy(tmp_path, bundled)
    assert "Source: the tests package's own data, version 1.0.0" in blendednet("info", tmp_path).stdout
    assert "Source: local files" in blendednet("info", toy).stdout


def test_another_datasets_build_is_left_alone(toy, toy_copy):
    other = Toy()
    other.about = replace(Toy.about, name="other")
    with pytest.raises(DataError, match="holds the dataset toy"):
        build_toy(toy_copy, other)
    assert snapshot(toy_copy) == snapshot(toy)


def test_a_geometry_in_two_splits_fails_the_build(tmp_path):
    with pytest.raises(DataError, match=r"leak.*case 0 \(train\) and case 4 \(test\)"):
        build_toy(tmp_path, geometry={0: "twin", 4: "twin"})
    assert not (tmp_path / "manifest.json").exists()


def test_shards_close_at_their_size_without_changing_the_fingerprint(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "SHARD_BYTES", 1)
    build_toy(tmp_path)
    assert len(list(tmp_path.glob("arrays/*"))) == 10
    assert open_folder(tmp_path).record.partitions == open_folder(toy).record.partitions


def test_dask_gives_the_same_store_and_rejects_the_same_cases(tmp_path):
    from distributed import LocalCluster

    faults = {1: "bad", 2: "SIGSEGV"}
    build_toy(tmp_path / "local", faults=faults)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        manifest = build_toy(tmp_path / "dask", scheduler=cluster.scheduler_address, faults=faults)
        with pytest.raises(DataError, match="out of memory"):
            build_toy(tmp_path / "failed", scheduler=cluster.scheduler_address, faults={1: "SIGKILL"})
    assert len(manifest.rejected) == 2
    assert snapshot(tmp_path / "dask") == snapshot(tmp_path / "local")


def test_a_scheduler_without_dask_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(DataError, match=r"\[dask\]"):
        build_toy(tmp_path, scheduler="tcp://127.0.0.1:1")
