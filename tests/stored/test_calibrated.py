"""A stored WingNet with members, panels and a calibration. Add folders here; never remake them."""

import json
from pathlib import Path

import pytest

from baselines import Surrogate
from baselines.fields.prediction import predict_design

STORED = Path(__file__).parent / "calibrated-1"


def test_it_predicts_the_forces_and_margins_that_it_did():
    then = json.loads((STORED / "prediction.json").read_text())
    now = predict_design(Surrogate.from_pretrained(STORED), then["conditions"])
    assert now.forces == pytest.approx(then["forces"], rel=2e-3)
    assert now.force_margins == pytest.approx(then["margins"], rel=2e-3)
