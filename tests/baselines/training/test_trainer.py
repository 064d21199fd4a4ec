import json
import math
import signal
import subprocess
import sys

import pytest
import torch

from baselines.training import trainer
from baselines.training.devices import Placement
from hub.errors import DataError
from tests.support.training import ROOT, build_flaps, flat_weights, make_trainer

KILLED_IN_STEP_EIGHT = """
import itertools, os, signal, sys
from baselines.training import trainer
from tests.support.training import make_trainer

def kill(network, loss, batch, steps=itertools.count(1)):
    if network.training and next(steps) == 8:
        os.kill(os.getpid(), signal.SIGKILL)

trainer.CHECKPOINT_SECONDS = 0
make_trainer(sys.argv[1], sys.argv[2], kill, dropout=0.3, epochs=6, validations=3).train()
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return build_flaps(tmp_path_factory.mktemp("flaps"))


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_CPU", "1")


class Clock:
    """Runs only while the network does."""

    def __init__(self, monkeypatch, a_pass, a_validation):
        self.now, self.costs, self.validations = 0.0, (a_pass, a_validation), 0
        monkeypatch.setattr(trainer, "monotonic", lambda: self.now)

    def __call__(self, network, loss, batch):
        self.now += self.costs[not network.training]
        self.validations += not network.training


def trained(*arguments, **settings):
    run = make_trainer(*arguments, **settings)
    run.train()
    return flat_weights(run.network)


def read_log(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


def test_a_run_with_epochs_repeats_exactly_on_a_slower_machine(data, tmp_path, monkeypatch):
    settings = {"dropout": 0.3, "epochs": 4, "max_minutes": 1}
    quick = trained(data, tmp_path / "quick", **settings)
    assert torch.equal(quick, trained(data, tmp_path / "slow", Clock(monkeypatch, 5, 1), **settings))
    assert not torch.equal(quick, trained(data, tmp_path / "other", seed=1, **settings))


def test_a_killed_run_resumes_to_the_weights_and_curve_of_an_unbroken_one(data, tmp_path, capsys):
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_STEP_EIGHT, data, tmp_path / "killed"], cwd=ROOT)
    assert killed.returncode == -signal.SIGKILL
    folders = tmp_path / "killed", tmp_path / "unbroken"
    resumed, unbroken = (trained(data, folder, dropout=0.3, epochs=6, validations=3) for folder in folders)
    assert "Resuming after 7 steps" in capsys.readouterr().err
    assert torch.equal(resumed, unbroken)
    curves = [[entry | {"minutes": 0} for entry in read_log(folder)] for folder in folders]
    assert curves[0] == curves[1]


def test_the_best_validation_loss_picks_the_weights_and_patience_ends_the_run(data, tmp_path):
    scripted, snapshots = [5.0, 6.0, 2.0, 3.0, 2.0, 4.0, 1.0], []

    def validate(network, loss, batch):
        if not network.training:
            snapshots.append(flat_weights(network))
            return torch.tensor(scripted[len(snapshots) - 1])
        return None

    settings = {"epochs": 20, "validations": None, "patience": 3}
    weights = trained(data, tmp_path, validate, **settings)
    assert len(snapshots) == 6
    assert torch.equal(weights, snapshots[2]) and not torch.equal(weights, snapshots[-1])
    assert torch.equal(trained(data, tmp_path, validate, **settings), weights), (
        "a finished run trains no more"
    )


def test_the_optimiser_gets_the_schedules_rates(data, tmp_path):
    trained(data, tmp_path, epochs=3, schedule="one-cycle", learning_rate=0.1)
    falling = [0.05 * (1 + math.cos(math.pi * quarter / 4)) for quarter in range(4)]
    assert [entry["learning_rate"] for entry in read_log(tmp_path)] == pytest.approx([0.004, 0.052, *falling])


def test_eleven_epochs_on_a_plateau_cut_the_rate_to_a_tenth(data, tmp_path):
    def flat(network, loss, batch):
        return None if network.training else torch.tensor(1.0)

    trained(data, tmp_path, flat, epochs=13, schedule="plateau", validations=None, learning_rate=0.1)
    assert [entry["learning_rate"] for entry in read_log(tmp_path)] == pytest.approx([0.1] * 24 + [0.01] * 2)


def test_accumulating_uneven_parts_equals_one_large_batch(data, tmp_path):
    settings = {"epochs": 5, "batch_size": 8, "learning_rate": 0.05, "clip": 0.5}
    sizes = set()
    whole = trained(data, tmp_path / "whole", **settings)
    parts = trained(
        data, tmp_path / "parts", lambda *a: sizes.add(len(a[2].cases)), cases_a_pass=3, **settings
    )
    assert sizes == {3, 2}
    torch.testing.assert_close(parts, whole, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda network, loss, _: loss * math.inf, "training loss became inf at step 1"),
        (
            lambda network, loss, _: None if network.training else loss * math.nan,
            "validation loss became nan",
        ),
    ],
)
def test_a_non_finite_loss_stops_the_run(data, tmp_path, spoil, message):
    with pytest.raises(DataError, match=message):
        trained(data, tmp_path, spoil, epochs=1)
    assert not (tmp_path / "checkpoint.pt").exists()


def test_weights_that_the_last_step_spoils_are_not_saved(data, tmp_path):
    with pytest.raises(DataError, match="weights became nan"):
        trained(data, tmp_path, lambda _, loss, __: (loss * 0).sqrt(), validate=False, epochs=1, batch_size=8)
    assert not (tmp_path / "checkpoint.pt").exists()


@pytest.mark.parametrize("a_validation", [0.25, 4, 14])
@pytest.mark.parametrize("settings", [{}, {"validations": None}, {"epochs": 40}])
def test_the_time_limit_covers_validation_and_is_mostly_used(
    data, tmp_path, monkeypatch, a_validation, settings
):
    clock = Clock(monkeypatch, 1, a_validation)
    state = make_trainer(data, tmp_path, clock, max_minutes=1, **settings).train()
    assert 58 - a_validation <= clock.now == state.seconds <= 60
    assert "validation_loss" in state.log[-1], "the last weights are candidates too"


def test_costly_validations_are_thinned_so_that_training_keeps_most_of_the_time(data, tmp_path, monkeypatch):
    clock = Clock(monkeypatch, 1, 5)
    state = make_trainer(data, tmp_path, clock, max_minutes=1).train()
    assert (clock.validations, state.step) == (3, 45)
    assert state.log[-1]["learning_rate"] < 1e-3 / 20, "the schedule still reaches its end"


def test_a_batch_that_outlasts_the_limit_is_cut_short(data, tmp_path, monkeypatch, capsys):
    clock = Clock(monkeypatch, 20, 20)
    make_trainer(data, tmp_path, clock, max_minutes=1, batch_size=8, cases_a_pass=1, epochs=2).train()
    assert (clock.now, clock.validations) == (60, 0)
    assert "Time ran out at step 1, in epoch 1, so this run is cut short" in capsys.readouterr().err


def test_a_damaged_checkpoint_is_named_and_kept(data, tmp_path):
    trained(data, tmp_path, epochs=1)
    cut = (tmp_path / "checkpoint.pt").read_bytes()[:-50]
    (tmp_path / "checkpoint.pt").write_bytes(cut)
    with pytest.raises(DataError, match=r"checkpoint\.pt is damaged"):
        trained(data, tmp_path, epochs=1)
    assert (tmp_path / "checkpoint.pt").read_bytes() == cut


def test_one_process_trains_in_one_precision_after_another(data, tmp_path, monkeypatch):
    for half in (torch.bfloat16, None, torch.float16):
        seen = set()
        monkeypatch.setattr(Placement, "half_precision", lambda self, half=half: half)
        run = make_trainer(data, tmp_path / str(half), epochs=20, learning_rate=0.02)
        run.network.layers.register_forward_hook(lambda *call, seen=seen: seen.add(call[2].dtype))
        log = run.train().log
        assert seen == {half or torch.float32}
        assert log[-1]["loss"] < log[0]["loss"] / 2


@pytest.mark.parametrize(("chooses", "best"), [(True, 1), (False, 2)])
def test_the_score_is_logged_and_can_choose_the_weights(data, tmp_path, chooses, best):
    run, snapshots = make_trainer(data, tmp_path, epochs=3, validations=None), []

    def score():
        snapshots.append(flat_weights(run.network))
        return [3.0, 1.0, 2.0][len(snapshots) - 1]

    run.scorer = trainer.ValidationScorer(score, 0, chooses)
    log = run.train().log
    assert [entry["validation_score"] for entry in log if "validation_loss" in entry] == [3, 1, 2]
    assert torch.equal(flat_weights(run.network), snapshots[best])
