"""What users stored with any release must open in every later one. Add folders here; never remake them.

Each holds a small demo, its export, and for each model a run of one epoch with its submission and score.
"""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from baselines import Surrogate, score
from blendednet import load_dataset
from tests.support.releases import blendednet

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
RUNS = [run for folder in FORMATS for run in sorted(folder.glob("runs/*"))]


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("form", ["store", "export"])
def test_a_stored_dataset_opens_whole(folder, form):
    assert blendednet("verify", folder / form).exit_code == 0
    (written,) = folder.glob("export/data/fields/default/test-*.parquet")
    expected = pq.ParquetFile(written).read().to_pylist()
    for row, values in zip(load_dataset(folder / form, split="test"), expected, strict=True):
        for name, value in row.items():
            assert_array_equal(value, values[name])


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parents[1].name}-{run.name}")
def test_a_stored_model_predicts_what_it_submitted(run):
    row = load_dataset(run.parents[1] / "store", split="test")[0]
    submitted = pq.read_table(run / "submission/predictions.parquet").to_pylist()[0]
    for channel, values in Surrogate.from_pretrained(run).predict(row).items():
        assert_allclose(values, submitted[channel], atol=1e-3 * abs(values).max())


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_submission_keeps_its_score(folder):
    found = score(folder / "runs/filmnet", folder / "store").metrics
    for name, then in json.loads((folder / "runs/filmnet/score.json").read_text())["metrics"].items():
        assert found[name].value == pytest.approx(then["value"])
