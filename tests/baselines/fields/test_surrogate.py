import json

import numpy as np
import pytest

from baselines import Surrogate
from hub.errors import DataError
from tests.support.training import linear_surrogate

CASE = {"points": np.zeros((2, 3)), "normals": [[0, 0.6, 0.8], [0, 0, -1]], "mach": 0.2}


@pytest.fixture
def saved(tmp_path):
    linear_surrogate({"mach": (0.1, 0.5)}, synthetic=True).save_pretrained(tmp_path)
    return tmp_path


def test_a_loaded_model_predicts_and_its_card_gives_its_data_and_range(saved):
    fields = Surrogate.from_pretrained(saved).predict(CASE, chunk=1)
    np.testing.assert_allclose(list(fields.values()), [[-0.8, 1], [0.01, 0.01], [0, 0]], atol=1e-6)
    card = (saved / "README.md").read_text()
    assert "synthetic data, not CFD" in card and "| `mach` | 0.1 | 0.5 |" in card


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mach": None}, "needs mach"),
        ({"normals": None}, r"\(N, 3\)"),
        ({"points": np.zeros((3, 2))}, r"\(N, 3\)"),
    ],
)
def test_an_incomplete_case_is_refused(saved, change, message):
    with pytest.raises(DataError, match=message):
        Surrogate.from_pretrained(saved).predict(CASE | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "later release"), ({"sizes": {}}, "another model's"), ({"spec": 1}, "spec")],
)
def test_a_config_that_does_not_fit_is_explained(saved, change, message):
    (saved / "config.json").write_text(json.dumps(json.loads((saved / "config.json").read_text()) | change))
    with pytest.raises(DataError, match=message):
        Surrogate.from_pretrained(saved)


def test_cut_weights_and_an_unfinished_run_are_explained(saved):
    (saved / "model.safetensors").write_bytes((saved / "model.safetensors").read_bytes()[:-4])
    with pytest.raises(DataError, match="damaged"):
        Surrogate.from_pretrained(saved)
    (saved / "config.json").rename(saved / "run.json")
    with pytest.raises(DataError, match="run it again"):
        Surrogate.from_pretrained(saved)
