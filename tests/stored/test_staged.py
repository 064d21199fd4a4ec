"""Stored models of planforms and airfoils, and a stored optimisation. Add folders here; never remake them.

All are from made-up data. Together the runs hold every kind of part.
"""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from baselines import score
from blendednet import load_dataset
from tests.support.releases import blendednet
from tests.support.training import run_command

FORMATS = sorted(Path(__file__).parent.glob("staged-*"))
RUNS = [run for folder in FORMATS for run in sorted(folder.glob("runs/*"))]


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parents[1].name}-{run.name}")
def test_a_stored_model_answers_as_it_did_and_keeps_its_score(run, tmp_path):
    then = json.loads((run / "score.json").read_text())
    data, ranked = run.parents[1] / ("airfoils" if then["task"] == "airfoil" else "table"), then["ranked_by"]
    assert score(run, data).metrics[ranked].value == pytest.approx(then["metrics"][ranked]["value"], rel=1e-4)
    assert run_command(run.name, "--data", data, "--pretrained", run, "--out", tmp_path).exit_code == 0
    stored, again = (pq.read_table(f / "submission/predictions.parquet").to_pydict() for f in (run, tmp_path))
    for name in stored.keys() - {"case_id"}:
        # Sorted, since rounding can reorder designs that are equally good.
        assert_allclose(sorted(again[name]), sorted(stored[name]), rtol=1e-2, atol=1e-4)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_optimisation_converts(folder, tmp_path):
    assert (
        blendednet("convert", "airfoilopt", "--source", folder / "optimization", "--out", tmp_path).exit_code
        == 0
    )
    (row,) = (row for split in load_dataset(tmp_path).values() for row in split)
    assert row["cl"] == pytest.approx(0.6, abs=0.005)
