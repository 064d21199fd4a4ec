import json
import shlex
from importlib.metadata import version

import pyarrow.parquet as pq
import pytest
import torch

from baselines import Surrogate, train
from baselines.leaderboard.table import FORMATS
from tests.support.releases import blendednet
from tests.support.training import (
    TINY,
    WITH_FLAP,
    build_flaps,
    flat_weights,
    linear_surrogate,
    run_command,
    torchrun,
)

SHORT = [*TINY, "--set=epochs=3", "--set=batch_size=4"]
SHORT_WITH_FLAP = [*SHORT, WITH_FLAP]
# Rank 1 fails in its second step, while rank 0 waits for its gradients.
ONE_RANK_FAILS = """
import itertools, os
from baselines import run
from baselines.fields.models.filmnet import FiLMNet
from hub.errors import DataError

def loss(self, predicted, batch, steps=itertools.count()):
    if next(steps) and os.environ["RANK"] == "1":
        raise DataError("rank 1 lost its disk")
    return predicted.mean()

FiLMNet.loss = loss
run.main()
"""


@pytest.fixture(scope="module")
def flaps(tmp_path_factory):
    return build_flaps(tmp_path_factory.mktemp("flaps"))


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_CPU", "1")


def read(path):
    return json.loads(path.read_text())


def test_a_run_saves_its_settings_model_submission_and_labelled_score(small_demo, tmp_path):
    settings = ["--seed=7", "--max-minutes=3", "--set=optimiser=adam", "--set=conditions=mach,b3"]
    result = run_command("filmnet", "--data", small_demo, "--out", tmp_path, *SHORT, *settings)
    assert result.exit_code == 0 and "synthetic data, not CFD" in result.stdout
    expected = {"seed": 7, "max_minutes": 3, "optimiser": "adam", "width": 16, "conditions": ["mach", "b3"]}
    assert expected.items() <= read(tmp_path / "run.json").items()
    model = Surrogate.from_pretrained(tmp_path)
    assert (list(model.spec.conditions), model.network.sizes.width) == (["mach", "b3"], 16)
    assert pq.read_table(tmp_path / "submission" / "predictions.parquet").num_rows == 10
    assert read(tmp_path / "score.json")["synthetic"]


def test_a_users_pressure_only_data_with_its_own_condition_is_learnt(flaps, tmp_path):
    longer = ["--set=epochs=200", "--set=keep=memory", WITH_FLAP]
    assert run_command("filmnet", "--data", flaps, "--out", tmp_path, *TINY, *longer).exit_code == 0
    spec = Surrogate.from_pretrained(tmp_path).spec
    assert (list(spec.conditions), list(spec.channels)) == (["flap_deg"], ["cp"])
    assert read(tmp_path / "score.json")["metrics"]["score"]["value"] < 0.15


def test_a_diverged_start_frees_its_folder_and_a_finished_run_keeps_it(flaps, tmp_path):
    call = ["filmnet", "--data", flaps, "--out", tmp_path, *SHORT_WITH_FLAP]
    diverged = run_command(*call, "--set=learning_rate=1e30")
    assert diverged.exit_code == 1 and "--set learning_rate" in diverged.stderr
    first = run_command(*call)
    refused = run_command(*call, "--seed=1")
    assert refused.exit_code == 1 and "its seed is 0, not 1" in refused.stderr
    again = run_command(*call)
    assert "has finished training" in again.stderr
    assert again.stdout.split("seconds")[0] == first.stdout.split("seconds")[0] != ""


@pytest.mark.parametrize(
    "wrong", ["--set=widht=3", "--preset=huge", "--set=conditions=wind", "--max-minutes=0"]
)
def test_a_wrong_call_makes_no_folder(flaps, tmp_path, wrong):
    assert run_command("filmnet", "--data", flaps, "--out", tmp_path / "run", wrong).exit_code == 2
    assert not (tmp_path / "run").exists()


def test_a_saved_model_scores_as_its_run_did_and_cannot_replace_that_run(flaps, tmp_path):
    trained, scored = tmp_path / "trained", tmp_path / "scored"
    run_command("filmnet", "--data", flaps, "--out", trained, *SHORT_WITH_FLAP)
    call = ["filmnet", "--data", flaps, "--pretrained", trained, "--out"]
    result = run_command(*call, scored)
    assert "may include" not in result.stderr and not (scored / "checkpoint.pt").exists()
    assert read(scored / "score.json")["metrics"] == read(trained / "score.json")["metrics"]
    assert "holds another run" in run_command(*call, trained).stderr
    assert "trains nothing" in run_command(*call, scored, "--max-minutes=1").stderr
    assert "already trained" in run_command(*call, scored, "--set=width=1").stderr


@pytest.mark.parametrize(
    ("model", "status", "message"),
    [
        ({}, 0, "may include these test cases"),
        ({"reference": {"up": "y"}}, 1, "trained with y up"),
        ({"box_high": (0.1, 1, 1)}, 0, "outside the training range"),
        ({"channels": ["cp"]}, 1, "cf_x, cf_z, which this model lacks"),
        ({"conditions": {"flap_deg": (0, 1)}}, 1, "needs flap_deg"),
    ],
)
def test_a_model_of_other_data_is_flagged_or_refused(small_demo, tmp_path, model, status, message):
    linear_surrogate(**model).save_pretrained(tmp_path / "model")
    result = run_command("filmnet", "--data", small_demo, "--pretrained", tmp_path, "--out", tmp_path / "run")
    assert result.exit_code == status and message in result.output
    assert (tmp_path / "run").exists() == (status == 0)


def test_two_processes_train_the_model_that_one_would_and_write_one_submission(flaps, tmp_path):
    call = ["filmnet", "--data", flaps, *SHORT_WITH_FLAP, "--set=learning_rate=0.01", "--out"]
    result = torchrun("-m", "baselines.run", *call, tmp_path / "two")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("lower is better") == 1
    assert read(tmp_path / "two" / "submission" / "submission.json")["hardware"] == "2 CPU threads"
    run_command(*call, tmp_path / "one")
    one, two = (flat_weights(Surrogate.from_pretrained(tmp_path / name).network) for name in ("one", "two"))
    torch.testing.assert_close(two, one, atol=1e-4, rtol=0)


def test_a_failure_in_one_process_ends_both(flaps, tmp_path):
    (tmp_path / "fail.py").write_text(ONE_RANK_FAILS)
    result = torchrun(
        tmp_path / "fail.py", "filmnet", "--data", flaps, "--out", tmp_path / "run", *SHORT_WITH_FLAP
    )
    assert result.returncode != 0 and "rank 1 lost its disk" in result.stderr
    assert not (tmp_path / "run" / "submission").exists()


def test_a_result_given_as_an_input_is_recorded_in_the_submission(small_demo, tmp_path):
    run_command("filmnet", "--data", small_demo, "--out", tmp_path, *SHORT, "--set=conditions=mach,cl")
    assert "inputs include cl" in read(tmp_path / "submission" / "submission.json")["note"]


def test_the_logged_score_is_the_scorers_and_chooses_the_weights(small_demo, tmp_path):
    call = ["--set=select_by_score=true", "--set=mirror=true", "--set=by_area=true", "--split=validation"]
    assert run_command("filmnet", "--data", small_demo, "--out", tmp_path, *SHORT, *call).exit_code == 0
    log = map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())
    best = min(entry["validation_score"] for entry in log if "validation_score" in entry)
    assert read(tmp_path / "validation/score.json")["metrics"]["score"]["value"] == best


def test_the_recorded_command_repeats_the_run(flaps, tmp_path):
    settings = {"width": 8, "epochs": 2, "seed": 3, "conditions": ["flap_deg"]}
    train("filmnet", flaps, tmp_path / "first run", name="It's mine", authors=["A", "B"], **settings)
    record = read(tmp_path / "first run/run.json")
    assert record["versions"] == {"blendednet": version("blendednet"), "torch": torch.__version__}

    command = shlex.split(record["command"].replace("first run", "again"))
    assert command[:3] == ["python", "-m", "baselines.run"] and run_command(*command[3:]).exit_code == 0
    first, again = (tmp_path / name for name in ("first run", "again"))
    assert (first / "model/model.safetensors").read_bytes() == (
        again / "model/model.safetensors"
    ).read_bytes()
    card = read(again / "submission/submission.json")
    assert (card["name"], card["authors"]) == ("It's mine", ["A", "B"])


def test_a_run_that_time_cut_short_says_so_wherever_it_is_shown(flaps, tmp_path):
    runs, settings = tmp_path / "runs", {"width": 8, "conditions": ["flap_deg"]}
    assert train("filmnet", flaps, runs / "cut", epochs=10**9, max_minutes=0.002, **settings).cut_short
    assert not train("filmnet", flaps, runs / "whole", epochs=1, name="whole", **settings).cut_short
    assert not train("filmnet", flaps, tmp_path / "by the clock", max_minutes=0.002, **settings).cut_short
    assert train("filmnet", flaps, tmp_path / "again", pretrained=runs / "cut").cut_short
    assert "cut that training short" in (runs / "cut/model/README.md").read_text()

    shown = [blendednet("table", runs, "--data", flaps, "--format", kind).stdout for kind in FORMATS]
    shown.append(blendednet("score", runs / "cut", "--data", flaps).stdout)
    blendednet("leaderboard", runs, "--data", flaps, "--out", tmp_path / "site")
    shown += [
        (tmp_path / "site" / name).read_text()
        for name in ("index.html", "leaderboard.md", "leaderboard.json")
    ]
    for text in (text.replace("\\", "") for text in shown):
        assert "filmnet (cut short)" in text and "whole (cut short)" not in text
