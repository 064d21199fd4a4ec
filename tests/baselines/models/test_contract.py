"""What every model of tables or airfoils must do."""

import pyarrow.parquet as pq
import pytest
import torch

from baselines import score
from baselines.models import MODELS
from baselines.models.model import Model, model_kind
from baselines.runs.plan import make_plan
from tests.support.small_runs import metrics_of
from tests.support.training import run_command

IN_PARTS = [name for name in MODELS if model_kind(name).task.name != "fields"]
SUBMITTING = [name for name in IN_PARTS if model_kind(name).model.submits]


@pytest.mark.parametrize("name", SUBMITTING)
def test_the_saved_model_answers_as_the_run_did(name, trained, tmp_path):
    result = run_command(name, "--data", trained.data(name), "--pretrained", trained(name), "--out", tmp_path)
    assert result.exit_code == 0, result.output
    first, again = (
        pq.read_table(run / "submission/predictions.parquet") for run in (trained(name), tmp_path)
    )
    assert first.equals(again)


@pytest.mark.parametrize("name", SUBMITTING)
def test_the_scorer_repeats_the_runs_score(name, trained):
    found, stated = score(trained(name), trained.data(name)).metrics, metrics_of(trained(name))
    assert {key: own.value for key, own in found.items()} == {
        key: value for key, value in stated.items() if not key.startswith("surrogate/")
    }


@pytest.mark.parametrize("name", IN_PARTS)
def test_the_papers_preset_builds(name, trained):
    small, plan = Model.from_pretrained(trained(name)), make_plan(model_kind(name), "paper")
    for name, kind in plan.kind.parts.items():
        weights = sum(map(torch.numel, kind(small.spec, plan.sizes[name]).parameters()))
        assert weights >= sum(map(torch.numel, small.parts[name].parameters()))
        assert kind.uses_optimiser == (weights > 0)


@pytest.mark.parametrize("name", ["cdm", "opt", "cdm-opt", "hybrid"])
def test_inverse_methods_beat_random_designs_and_stay_varied(name, trained):
    found, floor = metrics_of(trained(name)), metrics_of(trained("random"))
    # Uniform b3 misses a uniform target by a third of the range of 3.5, on average.
    assert floor["judge/mae"] == pytest.approx(3.5 / 3, abs=0.2)
    assert found["judge/mae"] < (0.5 if name == "cdm" else 0.1)
    assert found["mpd"] > 2.5
    assert found["surrogate/mae"] < (0.5 if name == "cdm" else 0.01)


@pytest.mark.parametrize("name", ["aero-ddm", "cebgan", "cebgan-ddm", "ridge", "gp", "airfoil-best"])
def test_airfoil_models_learn_the_rule(name, trained):
    found, floor = metrics_of(trained(name)), metrics_of(trained("copy"))
    # A denoiser this small leaves noise of its own.
    assert found["shape/mse"] < floor["shape/mse"] / (1 if "ddm" in name else 2)
    assert found["alpha/mse"] < floor["alpha/mse"] / 4
    assert (found["shape/spread"] > 0) == (name not in ("ridge", "gp"))


def test_the_autoencoder_sees_the_answers_and_so_makes_no_submission(trained):
    assert (trained("autoencoder") / "measures.json").is_file()
    assert not (trained("autoencoder") / "submission").exists()
