import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from baselines import SubmissionWriter
from baselines.submission import Submission, writer
from hub.errors import DataError
from tests.support.toy import flip_bit


def test_it_writes_plain_parquet_from_any_kind_of_array(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "ROW_GROUP_BYTES", 1)
    with SubmissionWriter(tmp_path, "entry", "fields", parameters=3, links="https://example.org") as entry:
        entry.add("a", cp=[1, 2])
        entry.add("b", cp=torch.tensor([[0.5]]))
        entry.add("c", cp=np.array([3.0, 4, 5]))
    file = pq.ParquetFile(tmp_path / "predictions.parquet")
    assert file.read().to_pydict() == {"case_id": ["a", "b", "c"], "cp": [[1, 2], [0.5], [3, 4, 5]]}
    assert file.num_row_groups == 3
    assert json.loads((tmp_path / "submission.json").read_text())["parameters"] == 3


@pytest.mark.parametrize(
    ("columns", "words"), [({"cp": np.ones((2, 3))}, "one value a point"), ({"cf_x": [1]}, "other columns")]
)
def test_a_failure_keeps_the_older_submission(tmp_path, monkeypatch, columns, words):
    monkeypatch.setattr(writer, "ROW_GROUP_BYTES", 1)
    with SubmissionWriter(tmp_path, "old", "fields") as entry:
        entry.add("a", cp=[1])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(DataError, match=words), SubmissionWriter(tmp_path, "new", "fields") as entry:
        entry.add("a", cp=[2])
        entry.add("b", **columns)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_flipped_bit_in_its_values_is_noticed(tmp_path):
    values = np.random.default_rng(0).random(1000)
    with SubmissionWriter(tmp_path, "entry", "fields") as entry:
        entry.add("a", cp=values)
    flip_bit(tmp_path / "predictions.parquet", 2000)
    with pytest.raises(DataError, match="is damaged"):
        list(Submission(tmp_path).cases(["a"], ["cp"], [1000]))
