"""What a subset stands for, and subsets of a builder that knows nothing of them."""

import json
import shutil
from dataclasses import replace

import click
import pytest
from numpy.testing import assert_array_equal

from hub import DataError, load_dataset
from hub.build import build
from hub.errors import UsageError
from hub.resolve import open_view
from hub.store.reading import find_problems, open_folder
from hub.subset import WHOLE, Subset
from tests.support.releases import blendednet
from tests.support.toy import Toy, ToyJob, ramp

TEST = Subset.of(splits=["test"])


def build_part(out, subset, builder=None, **how):
    return build(builder or Toy(), None, out, subset=subset, workers=1, shard_items=1, **how)


def cases_of(folder, config=None):
    return open_folder(folder, config).table["case_id"].to_pylist()


@pytest.fixture(scope="module")
def test_only(tmp_path_factory):
    build_part(folder := tmp_path_factory.mktemp("test_only"), TEST)
    return folder


@pytest.mark.parametrize(
    ("splits", "limit", "limits"),
    [
        ((), 1, {"train+validation": 1}),
        ((), 4, {"train+validation": 3, "test": 1}),
        (["test", "train"], 10, {"train": 8, "test": 2}),
        (["validation"], 10, {"validation": 10}),
        (["test"], 10, {"test": 10}),
    ],
)
def test_a_limit_counts_cases_in_all(splits, limit, limits):
    assert Subset.of(None, splits, limit).limits == limits


@pytest.mark.parametrize("limit", [0, -1, 2.5, "3", True])
def test_a_limit_must_be_a_count(limit):
    with pytest.raises(UsageError, match="whole number"):
        load_dataset("blendednetpp", limit=limit)


def test_a_union_covers_both_and_all_splits_make_the_whole():
    few, many, table = Subset.of(limit=10), Subset.of(limit=100), Subset.of("scalars")
    assert (many.covers(few), few.covers(many), many.covers(TEST)) == (True, False, False)
    assert (few.covers(table), table.covers(few)) == (True, False)
    assert many.union(TEST).limits == {"train+validation": 80, "test": None}
    assert table.union(few) == few
    assert few.union(TEST).union(Subset.of(splits=["train", "validation"])) == WHOLE


def test_a_split_alone_has_only_its_arrays_beside_the_whole_table(test_only):
    assert (cases_of(test_only), len(cases_of(test_only, "scalars"))) == (["case 4", "case 9"], 10)
    data = load_dataset(test_only)
    assert list(data) == ["test"]
    assert_array_equal(data["test"][1]["ramp"], ramp(9))
    assert (len(list(test_only.glob("arrays/*"))), find_problems(test_only)) == (2, [])


def test_a_subset_says_so_everywhere(test_only, tmp_path, capsys):
    load_dataset(test_only)
    assert "Using toy (subset: test)" in capsys.readouterr().err
    assert "nothing can be trained on it" in blendednet("info", test_only).stdout
    assert json.loads((test_only / "manifest.json").read_text())["format_version"] == 2
    with pytest.raises(DataError, match=r"leaves out the train split.*convert"):
        load_dataset(test_only, split="train")

    assert blendednet("export", test_only, tmp_path / "export").exit_code == 0
    assert "This is a subset of toy: test" in (tmp_path / "export/README.md").read_text()
    assert open_view(tmp_path / "export").manifest.label == "toy (subset: test)"
    assert blendednet("verify", tmp_path / "export").exit_code == 0


def test_a_whole_build_keeps_the_first_format(toy):
    assert json.loads((toy / "manifest.json").read_text())["format_version"] == 1


def test_a_subset_whose_mark_is_removed_does_not_open(test_only, tmp_path):
    document = json.loads((test_only / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(document | {"subset": None, "format_version": 1}))
    with pytest.raises(DataError, match="checksum"):
        open_folder(tmp_path)


@pytest.mark.parametrize("partition", ["default", "early"])
def test_an_entire_split_has_the_split_fingerprint_of_the_whole(test_only, toy, partition):
    view, whole = (open_folder(folder, None, partition) for folder in (test_only, toy))
    assert view.split_fingerprint("test") == whole.split_fingerprint("test")
    assert view.fingerprint != whole.fingerprint
    assert view.sibling("scalars").fingerprint == whole.sibling("scalars").fingerprint
    assert (view.whole_statistics, whole.whole_statistics) == ({}, whole.statistics)


def test_a_subset_checks_answers_by_their_split_fingerprint(test_only, toy, capsys):
    view, whole = open_folder(test_only), open_folder(toy)
    of_test, of_train = whole.split_fingerprint("test"), whole.split_fingerprint("train")
    assert view.scoring_fingerprint("test", whole.fingerprint, of_test) == view.fingerprint
    assert view.scoring_fingerprint("test", whole.fingerprint, of_train) is None
    assert whole.scoring_fingerprint("test", of_train, None) is None
    assert view.scoring_fingerprint("test", whole.fingerprint, None) == view.fingerprint
    assert "cannot be checked" in capsys.readouterr().err


def test_a_cached_subset_that_has_what_is_asked_for_is_not_built_again(home, monkeypatch):
    monkeypatch.setattr("hub.resolve.builder_names", lambda: ["toy"])
    monkeypatch.setattr("hub.resolve.get_builder", lambda name: Toy())
    build_part(home / "datasets/toy/1.0.0", TEST)
    assert open_view("toy", splits=["test"]).held == TEST
    assert open_view("toy", splits=["train"]).held == WHOLE


def test_a_subset_grows_to_the_whole_and_converts_only_what_it_lacks(toy, tmp_path):
    build_part(tmp_path, Subset.of(limit=3))
    assert cases_of(tmp_path) == ["case 0", "case 1", "case 4"]
    build_part(tmp_path, TEST)
    assert cases_of(tmp_path) == ["case 0", "case 1", "case 4", "case 9"]

    assert build_part(tmp_path, WHOLE, builder := Toy()).subset is None
    assert builder.asked == [2, 3, 5, 6, 7, 8]
    assert open_folder(tmp_path).record.partitions == open_folder(toy).record.partitions
    assert not (tmp_path / ".build").exists()


def test_loaded_rows_stay_readable_even_if_the_subset_must_be_built_afresh(tmp_path):
    build_part(tmp_path, TEST)
    rows, view = load_dataset(tmp_path, split="test"), open_view(tmp_path)
    shutil.rmtree(tmp_path / ".build")
    build(Toy(), None, tmp_path, workers=1)
    assert_array_equal(rows[1]["ramp"], ramp(9))
    assert_array_equal(view.rows("test").slices("ramp")[0].read(), ramp(4))
    assert find_problems(tmp_path) == []


def test_a_whole_build_is_kept_unless_it_is_overwritten(toy_copy):
    assert build_part(toy_copy, TEST, builder := Toy()).subset is None
    assert builder.asked == []
    assert build_part(toy_copy, TEST, overwrite=True).subset == TEST
    assert (len(list(toy_copy.glob("arrays/*"))), find_problems(toy_copy)) == (2, [])


def test_a_limit_on_loading_gives_the_rows_that_a_limited_build_holds(toy):
    data = load_dataset(toy, limit=5)
    ids = {split: list(rows["case_id"]) for split, rows in data.items()}
    assert ids == {"train": ["case 0", "case 1", "case 2"], "validation": ["case 3"], "test": ["case 4"]}
    stream = load_dataset(toy, split="train", limit=4, streaming=True)
    assert [row["case_id"] for row in stream] == ["case 0", "case 1", "case 2", "case 5"]


def test_a_builders_own_option_keeps_its_name(tmp_path, monkeypatch):
    class Limited(Toy):
        about = replace(Toy.about, name="limited")
        options = (click.Option(["--limit", "cases"], type=int),)

    monkeypatch.setattr("hub.commands.convert.get_builder", lambda name: Limited())
    assert blendednet("convert", "limited", "--limit", 5, "--out", tmp_path, "--workers", 1).exit_code == 0
    assert (len(cases_of(tmp_path)), open_folder(tmp_path).manifest.subset) == (5, None)


def test_a_partition_that_moves_cases_is_left_out_and_asking_for_it_builds_the_whole(home, monkeypatch):
    class Moving(ToyJob):
        def assemble(self, facts, failures):
            assembly = super().assemble(facts, failures)
            assembly.partitions["moved"] = {"case 0": "test", "case 4": "test"}
            return assembly

    builder = Toy()
    builder.about = replace(Toy.about, partitions=("default", "moved"))
    builder.job = lambda source: Moving([])
    monkeypatch.setattr("hub.resolve.builder_names", lambda: ["toy"])
    monkeypatch.setattr("hub.resolve.get_builder", lambda name: builder)
    assert "moved" not in build_part(home / "datasets/toy/1.0.0", TEST, builder).views["arrays"].partitions
    assert list(load_dataset("toy", split="test", partition="moved")["case_id"]) == ["case 0", "case 4"]
