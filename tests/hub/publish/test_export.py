from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from hub import load_dataset
from hub.builder import Finding, SourceFile
from hub.publish.export import cut, export_views, stored_splits
from hub.resolve import open_view, open_views
from hub.store.manifest import ViewRecord
from tests.hub.helpers import assert_same_rows, contents, load_with_stock_datasets, rows_of
from tests.support.hub_server import run_command


def front_matter(root):
    return yaml.safe_load((root / "README.md").read_text().split("\n---\n")[0])


def test_stock_datasets_reads_every_config_value_for_value(small_demo, exported, tmp_path):
    names = [config["config_name"] for config in front_matter(exported)["configs"]]
    assert {"fields", "fields-mach", "fields-span", "scalars", "scalars-scarce"} <= set(names)
    calls = [{"path": str(exported), "name": name} for name in [None, *names]]
    calls += [{"path": str(exported), "name": name, "streaming": True} for name in ("fields", "fields-mach")]

    for call, found in zip(calls, load_with_stock_datasets(calls, tmp_path), strict=True):
        config, _, partition = (call["name"] or "scalars").partition("-")
        local = load_dataset(small_demo, config, partition=partition or "default")
        assert list(found) == [split for split in local if len(local[split])]
        for split, rows in found.items():
            assert_same_rows(rows, rows_of(local[split]))


def test_exporting_an_export_gives_the_same_bytes(small_demo, exported, tmp_path, home):
    assert run_command("export", small_demo, tmp_path / "a").status == 0
    assert run_command("export", exported, tmp_path / "b").status == 0
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_no_file_names_a_local_folder(small_demo, tmp_path):
    views = open_views(small_demo, "scalars")
    changes = {
        "rejected": [Finding("train/7", "/home/ada/my runs/a.vtk", r"cannot read 'C:\Users\ada\b.vtk'")],
        "sources": [SourceFile("/home/ada/all.zip", 1, "0" * 64), SourceFile("train/vtk/c.vtk", 1, "0" * 64)],
        "notes": ["See https://example.org/a/b and /home/ada/d.csv"],
    }
    views = [replace(views[0], manifest=views[0].manifest.model_copy(update=changes))]
    manifest = export_views(views, tmp_path).manifest

    assert manifest.rejected == [Finding("train/7", "a.vtk", "cannot read 'b.vtk'")]
    assert [source.name for source in manifest.sources] == ["all.zip", "train/vtk/c.vtk"]
    assert manifest.notes == ["See https://example.org/a/b and d.csv"]
    for content in contents(tmp_path).values():
        assert b"/home/ada" not in content
        assert bytes(small_demo.parent) not in content


def test_another_format_gets_the_chosen_partition(exported, tmp_path):
    outcome = run_command("export", exported, tmp_path / "vtp", "--format", "vtp", "--partition", "mach")
    assert outcome.status == 0, outcome.output
    expected = sum(open_view(exported, partition="mach").sizes.values())
    assert len(list(tmp_path.rglob("*.vtp"))) == expected < 50


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--format", "stl"], "parquet, vtp"),
        (["--partition", "mach"], "every partition"),
        (["--format", "vtp", "--config", "scalars"], "no surfaces"),
    ],
)
def test_a_wrong_call_writes_nothing(small_demo, tmp_path, options, message):
    outcome = run_command("export", small_demo, tmp_path / "out", *options)
    assert (outcome.status, message in outcome.output) == (2, True)
    assert not (tmp_path / "out").exists()


def test_runs_stay_within_the_limit_and_a_larger_row_stands_alone():
    runs = cut(np.array([4, 6, 1, 25, 5, 5, 5]), 10)
    assert [(run.start, run.stop) for run in runs] == [(0, 2), (2, 3), (3, 4), (4, 6), (6, 7)]


def test_only_a_split_that_a_filter_cannot_give_has_files_of_its_own():
    table = pa.table(
        {
            "split": ["train", "train", "validation", None, "test"],
            "split_fewer": ["train", None, None, None, "test"],
            "split_more": ["train", "train", "validation", "validation", "test"],
            "split_moved": ["train", "test", "validation", None, "test"],
        }
    )
    partitions = dict.fromkeys(["default", "fewer", "more", "moved"])
    view = ViewRecord.model_construct(arrays={"cp": None}, partitions=partitions)
    assert [(*names, rows.tolist()) for *names, rows in stored_splits(table, view)][3:] == [
        ("more", "validation", [2, 3]),
        ("moved", "train", [0]),
        ("moved", "test", [1, 4]),
    ]


def test_partitions_share_the_files_of_surfaces(exported):
    files = [pq.ParquetFile(path).metadata for path in exported.glob("data/fields/*/*")]
    assert sum(file.num_rows for file in files) == 50


def test_files_and_row_groups_are_bounded_and_have_a_page_index(exported):
    paths = list(exported.glob("data/fields/default/train-*"))
    assert len(paths) > 2
    for path in paths:
        metadata = pq.ParquetFile(path).metadata
        assert path.stat().st_size < 300_000
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            assert group.total_byte_size < 100_000
            assert all(group.column(n).has_offset_index for n in range(group.num_columns))
