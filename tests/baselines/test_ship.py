"""The model that comes with the package, and the command that makes it."""

import json
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
import pyvista
from click.testing import CliRunner

from baselines import Evaluator, Surrogate, open_view, ship
from baselines.fields.models.wingnet import WingNet
from baselines.fields.prediction import predict_design
from baselines.fields.surrogate import SHIPPED
from baselines.fields.uncertainty import field_margins
from baselines.history import check_history
from blendednet import load_dataset
from blendednet.cases.facts import AircraftFacts
from blendednet.mesh.surface import make_surface
from hub.cli import main
from hub.errors import DataError, UsageError
from tests.support.training import PLANFORM, ROOT, linear_surrogate, resolve_settings

FLIGHT = {"mach": 0.3, "alpha_deg": 4, "reynolds": 5e6}
OPTIONS = [f"--{name}={value}" for name, value in PLANFORM.items()] + [
    "--mach=0.3",
    "--alpha=4",
    "--reynolds=5e6",
]


def test_it_is_small_and_is_the_preset_and_has_seen_no_test_geometry():
    model = Surrogate.from_pretrained()
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 5e6
    assert model.network.sizes == resolve_settings(WingNet, "shipped", {})[0]
    verdict = check_history(model.origin.history, open_view("blendednet-rans"), None)
    assert verdict.other_data or not verdict.not_ranked


@pytest.mark.parametrize(
    ("flight", "forces"),
    [
        ((0.1, -4, 200000.0), [-0.06377, 0.0117739, 0.032514]),
        ((0.3, 4, 5000000.0), [0.152142, 0.0100298, -0.0810414]),
        ((0.48, 12, 50000000.0), [0.256167, 0.0449537, -0.124783]),
    ],
)
def test_it_predicts_what_it_did_in_the_release_that_first_had_it(flight, forces):
    conditions = PLANFORM | dict(zip(FLIGHT, flight, strict=True))
    found = predict_design(Surrogate.from_pretrained(), conditions).forces
    assert [found[name] for name in ("cl", "cd", "cm")] == pytest.approx(forces, rel=1e-3)


def assert_its_stated_test_errors_are_true(model):
    evaluator, held = Evaluator("blendednet-rans", "test", only_ranked=True), []
    for case in load_dataset("blendednet-rans", split="test"):
        members = model.predict_members(case)
        fields = {channel: values.mean(axis=0) for channel, values in members.items()}
        evaluator.add(case["case_id"], **fields)
        held.append(np.abs(fields["cp"] - case["cp"]) <= field_margins(model.calibration, members)["cp"])
    assert evaluator.ranked_value() == pytest.approx(model.calibration.test_errors["score"], rel=0.01)
    assert np.concatenate(held).mean() == pytest.approx(model.calibration.test_coverage["cp"], abs=0.003)


def test_what_it_says_of_its_test_errors_is_true():
    model = Surrogate.from_pretrained()
    if model.origin.fingerprint != open_view("blendednet-rans").fingerprint:
        pytest.skip("It was measured on an earlier version of blendednet-rans")
    assert_its_stated_test_errors_are_true(model)


def test_predict_needs_no_model_and_its_intervals_hold_a_solve_that_it_never_saw(tmp_path):
    call = ["predict", *OPTIONS, f"--out={tmp_path / 'wing.vtp'}"]
    text = CliRunner().invoke(main, call).stdout
    assert "trained on blendednet-rans" in text and "not from BlendedNet++" in text
    assert "version 1.0.0" in text and "about 20% above" in text and "intervals refer to that data" in text
    assert "On 92 test cases" in text and text.count("+/-") == 4

    result = json.loads(CliRunner().invoke(main, [*call, "--json"]).stdout)
    assert result["note"] in text and result["note"] in (SHIPPED / "README.md").read_text()
    for name, solved in {"cl": 0.1505, "cd": 0.01044}.items():  # From `blendednet solve` of 0.2.0.
        assert abs(result[name] - solved) < result["margins"][name] < 0.1 * solved
    written = pyvista.read(tmp_path / "wing.vtp")
    assert written["cp_margin"].shape == written["cp"].shape and written["cp_margin"].min() > 0


def test_its_forces_hardly_depend_on_the_loft_and_its_margins_grow_beyond_the_stall():
    model = Surrogate.from_pretrained()
    usual, fine = (predict_design(model, PLANFORM | FLIGHT, loft_points=count) for count in (None, 20_000))
    for name, margin in usual.force_margins.items():
        assert abs(fine.forces[name] - usual.forces[name]) < margin
    stalled = predict_design(model, PLANFORM | FLIGHT | {"alpha_deg": 22})
    assert stalled.force_margins["cl"] > 5 * usual.force_margins["cl"]


def test_a_flap_that_it_never_saw_does_not_change_its_loft():
    model = Surrogate.from_pretrained()
    plain, flapped = (predict_design(model, PLANFORM | FLIGHT | flap) for flap in ({}, {"elevon_deg": 10}))
    assert flapped.forces == plain.forces


def test_it_takes_the_solvers_meshes_and_refuses_one_that_is_off_the_loft():
    model = Surrogate.from_pretrained()
    for case in load_dataset("blendednet-rans", split="validation"):
        exact = predict_design(model, case, make_surface(case["points"], case["faces"], {}))
        assert exact.forces["cl"] == pytest.approx(predict_design(model, case).forces["cl"], abs=0.02)
    for points in (case["points"] + [1e-3, 0, 0], case["points"] - [1e-3, 0, 0], case["points"] * 1.01):
        with pytest.raises(DataError, match="knows only the lofts"):
            predict_design(model, case, make_surface(points.astype("f4"), case["faces"], {}))


@pytest.mark.parametrize("lofted", [True, False])
def test_the_mesh_guard_follows_the_facts_of_the_data_and_not_its_name(lofted, tmp_path):
    model = Surrogate.from_pretrained()
    model.origin.dataset = "surfaces" if lofted else "blendednet-rans"
    model.origin.dataset_facts = AircraftFacts(lofted=lofted)
    model.save_pretrained(tmp_path)
    case = load_dataset("blendednet-rans", split="validation")[0]
    shifted = make_surface(case["points"] + np.float32([1e-3, 0, 0]), case["faces"], {})
    with pytest.raises(DataError, match="only the lofts of surfaces") if lofted else nullcontext():
        assert predict_design(Surrogate.from_pretrained(tmp_path), case, shifted).forces["cd"]


def test_predicting_imports_nothing_of_the_demo():
    script = (
        "import sys; from baselines import Surrogate; from baselines.fields.prediction import predict_design;"
        f"predict_design(Surrogate.from_pretrained(), {PLANFORM | FLIGHT});"
        "sys.exit(any(name.startswith('blendednet.demo') for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0


def test_a_mesh_without_a_planform_needs_a_model(tmp_path):
    pyvista.Sphere().save(tmp_path / "ball.vtp")
    result = CliRunner().invoke(main, ["predict", f"--mesh={tmp_path / 'ball.vtp'}"])
    assert result.exit_code == 2 and "give --model" in result.stderr


def test_another_network_has_no_members():
    with pytest.raises(UsageError, match="FiLMNet is not an ensemble"):
        linear_surrogate().predict_members({"points": [[0, 0, 0]], "normals": [[0, 0, 1]]})


def test_the_command_trains_and_calibrates_even_a_poor_model(tmp_path, monkeypatch):
    monkeypatch.setitem(
        WingNet.presets, "shipped", WingNet.presets["shipped"] | {"width": 8, "panels": False}
    )
    result = CliRunner().invoke(ship.main, [str(tmp_path), "--epochs=1"], catch_exceptions=False)
    model = Surrogate.from_pretrained(tmp_path)
    calibration = model.calibration
    assert_its_stated_test_errors_are_true(model)
    assert model.origin.dataset_facts.lofted and not model.origin.note
    assert result.stdout.splitlines() == calibration.describe()
    assert calibration.test_errors["score"] > 0.3
    assert calibration.test_coverage["cp"] == pytest.approx(0.9, abs=0.06)
