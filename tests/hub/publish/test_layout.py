import numpy as np
import pyarrow as pa

from hub.publish.layout import cut, stored_splits
from hub.store.manifest import ViewRecord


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
