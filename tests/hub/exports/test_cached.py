import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from tqdm import tqdm

from hub import DataError, load_dataset
from hub.errors import UsageError
from hub.resolve import open_view
from hub.store.reading import find_problems
from tests.hub.helpers import assert_same_datasets, assert_same_rows, edit_record, edit_table
from tests.support.hub_server import run_command

TEST_FILE = "data/fields/default/test-00000.parquet"


def with_column(name, change):
    return lambda table: table.set_column(table.column_names.index(name), name, change(table[name]))


@pytest.mark.parametrize("config", ["fields", "scalars"])
@pytest.mark.parametrize("partition", ["default", "scarce", "alpha"])
def test_an_exported_folder_loads_as_the_build_does(small_demo, exported, config, partition):
    found, expected = (load_dataset(data, config, partition=partition) for data in (exported, small_demo))
    assert_same_datasets(found, expected)
    view = open_view(exported, config, partition)
    assert view.record.partitions == open_view(small_demo, config, partition).record.partitions
    assert find_problems(view.folder) == []


def test_arrays_are_unpacked_only_when_they_are_read(small_demo, exported, home):
    rows = open_view(exported).rows("train").take(np.array([1]))
    assert not list(home.rglob("c.0"))
    expected = open_view(small_demo).rows("train").slices("cf")[1].read()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(rows)).slices("cf")[0].read(), expected)
    assert len(list(home.rglob("cp/c.0"))) == 1


def test_readers_that_start_together_share_one_sound_copy(small_demo, exported, home):
    with ThreadPoolExecutor(3) as pool:
        loaded = list(pool.map(lambda _: load_dataset(exported, split="train"), range(3)))
    for dataset in loaded:
        assert_same_rows(dataset, load_dataset(small_demo, split="train"))
    assert find_problems(open_view(exported).folder) == []


def test_a_shuffled_stream_survives_pickling_and_has_every_row(small_demo, exported, home):
    stream = load_dataset(exported, split="train", streaming=True).shuffle(seed=1, buffer_size=4)
    rows = sorted(pickle.loads(pickle.dumps(stream)), key=lambda row: row["case_id"])
    assert_same_rows(rows, load_dataset(small_demo, split="train"))


def test_a_deleted_cache_file_is_made_again(small_demo, exported, home):
    load_dataset(exported, split="test")
    next(home.rglob("cp/c.0")).unlink()
    assert_same_rows(load_dataset(exported, split="test"), load_dataset(small_demo, split="test"))


def test_a_damaged_file_is_named(copy):
    content = bytearray((copy / TEST_FILE).read_bytes())
    content[5000] ^= 1
    (copy / TEST_FILE).write_bytes(content)
    with pytest.raises(DataError, match=f"{TEST_FILE} of .* has SHA-256"):
        load_dataset(copy, split="test")
    outcome = run_command("verify", copy, "--config", "scalars")
    assert (outcome.status, f"{TEST_FILE} has SHA-256" in outcome.output) == (1, True)


def test_verify_allows_an_edited_card_but_not_a_missing_one(copy):
    (copy / "README.md").write_text("My words")
    assert f"all {len(list(copy.rglob('*.parquet')))} files are sound" in run_command("verify", copy).output
    (copy / "README.md").unlink()
    assert "README.md is missing" in run_command("verify", copy).output


def test_verify_recomputes_the_fingerprints_of_every_config(copy):
    edit_table(copy, "index/scalars.parquet", with_column("mach", lambda c: pc.add(c, 0.1)))
    assert "has fingerprint" in run_command("verify", copy).output


def test_verify_tells_a_damaged_cache_from_a_damaged_export(exported, home):
    load_dataset(exported, split="test")
    next(home.rglob("cp/c.0")).write_bytes(b"")
    assert f"only a cached copy of {exported}" in run_command("verify", exported).output


def test_info_describes_the_export_and_not_its_cached_copy(exported):
    size = sum(path.stat().st_size for path in exported.rglob("*.parquet"))
    assert f"{tqdm.format_sizeof(size, 'B')} in {exported}" in run_command("info", exported).output
    assert TEST_FILE in run_command("info", exported, "--json").output


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        ("index/fields.parquet", with_column("mach", lambda c: pc.add(c, 0.1)), "has fingerprint"),
        ("index/fields.parquet", with_column("cp", pc.negate), "impossible lengths"),
        ("index/fields.parquet", lambda table: table.drop_columns("cl"), "other columns"),
        ("index/fields.parquet", lambda table: table.slice(1), "other sizes"),
        (TEST_FILE, lambda table: table.slice(1), "rows, not"),
        (TEST_FILE, lambda table: table.drop_columns("cp"), "lacks the column cp"),
        (TEST_FILE, with_column("cd", lambda c: pc.add(c, 0.1)), "cd differs from the index"),
        (TEST_FILE, with_column("cp", lambda c: pc.list_slice(c, 1)), "another shape"),
        (TEST_FILE, with_column("cp", lambda c: c.cast(pa.list_(pa.float64()))), "not all float32"),
    ],
)
def test_a_file_that_contradicts_the_record_is_refused(copy, path, change, message):
    edit_table(copy, path, change)
    with pytest.raises(DataError, match=f"{path} of .* {message}"):
        load_dataset(copy, split="test")


def fields(record):
    return record["manifest"]["views"]["fields"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r.update(format_version=99), "Upgrade blendednet"),
        (lambda r: r.update(format="other"), "was not written by"),
        (lambda r: r["manifest"].update(name="../../x"), "damaged"),
        (lambda r: r["views"].update({"../x": r["views"]["fields"]}), "damaged"),
        (lambda r: r["views"]["fields"]["parts"][0].update(partition="../x"), "damaged"),
        (lambda r: r["views"]["fields"]["parts"][0].update(split="/x"), "damaged"),
        (lambda r: r["views"]["fields"]["parts"][0].update(rows=1000), "more rows"),
        (lambda r: r["views"]["fields"]["parts"].pop(), "in no file"),
        (lambda r: fields(r)["arrays"].update({"../x": fields(r)["arrays"]["cp"]}), "damaged"),
        (lambda r: fields(r)["arrays"]["cp"].update(dtype="object"), "not an array of numbers"),
        (lambda r: fields(r)["partitions"].pop("default"), "no default partition"),
    ],
)
def test_a_malformed_record_is_refused(copy, change, message):
    edit_record(copy, change)
    with pytest.raises(DataError, match=message):
        open_view(copy)


def test_a_wrong_config_partition_or_version_lists_the_right_ones(exported):
    with pytest.raises(UsageError, match="It has: fields, scalars"):
        open_view(exported, "optima")
    with pytest.raises(UsageError, match="It has: default, scarce"):
        open_view(exported, partition="paper")
    with pytest.raises(DataError, match=r"data version 1\.0\.0"):
        open_view(exported, revision="2.0.0")
