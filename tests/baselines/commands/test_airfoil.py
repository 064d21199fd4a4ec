import json

import numpy as np
import pandas as pd
import pytest

from airfoilopt.geometry import curve_distance
from airfoilopt.naca import naca
from airfoilopt.su2.solver import Solution
from baselines import open_view
from baselines.airfoil import aerodynamics
from blendednet import load_dataset
from tests.support.airfoils import PROBLEM, naca_shape, submit_airfoils, true_optimum
from tests.support.releases import blendednet
from tests.support.solvers import COARSE, fake_program

FLOW = ["--mach=0.5", "--reynolds=5e6", f"--mesh={COARSE}"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def generate(trained):
    return lambda source, *options, model="gp": blendednet(
        "airfoil", "generate", source, "--model", trained(model), *PROBLEM, *options
    )


def test_a_code_and_a_file_of_it_get_the_rules_optimum(generate, tmp_path):
    np.savetxt("mine.dat", 250 * naca("2412")[::-5], header="My wing, in mm", comments="")
    shape, alpha = true_optimum(naca_shape("2412"), 0.9)
    for source, out in (("NACA 2412", "airfoils"), ("mine.dat", "airfoils-2")):
        (design,) = json.loads(generate(source, "--json").stdout)["designs"]
        assert (design["alpha_deg"], design["fault"]) == (pytest.approx(alpha, abs=0.02), None)
        written = tmp_path / out / design["file"]
        assert f"alpha {design['alpha_deg']:.3f}" in written.read_text().splitlines()[0]
        assert curve_distance(np.loadtxt(written, skiprows=1), shape) < 2e-4
        assert (tmp_path / out / "airfoils.png").is_file()


def test_a_random_model_gives_several_designs(generate):
    designs = json.loads(generate("2412", "--json", model="cebgan").stdout)["designs"]
    assert len({design["alpha_deg"] for design in designs}) == 5


def test_conditions_and_shapes_outside_the_data_are_named(generate):
    assert "Warning" not in generate("naca2412").stderr
    said = generate("naca9430", "--mach=0.2").stderr
    assert all(f"{name} is" in said for name in ("mach", "thickness", "camber", "area_initial"))


def test_a_design_below_its_bound_is_marked(generate):
    assert "below the area bound" in generate("2412", "--area-ratio=1.1", model="copy").stdout


@pytest.mark.parametrize(
    ("call", "model", "cause"),
    [
        (["missing.dat"], "gp", "neither a file"),
        (["2412", "--mach=nan"], "gp", "finite"),
        (["2412"], "opt", "takes one of: aero-ddm"),
        (["2412"], "autoencoder", "takes one of"),
    ],
)
def test_a_wrong_call_of_generate_names_its_cause(generate, call, model, cause):
    result = generate(*call, model=model)
    assert (result.exit_code, cause in result.output) == (2, True), result.output


def test_alpha_is_from_the_files_own_axis(su2, tmp_path):
    pitched = naca("0012") @ [1, 1j] * np.exp(-1j * np.radians(2))
    np.savetxt("pitched.dat", np.column_stack([pitched.real, pitched.imag]))
    first, second = (
        json.loads(blendednet("airfoil", "evaluate", *call, *FLOW, "--json").stdout)
        for call in (["pitched.dat", "--alpha=0"], ["naca0012", "--alpha=2"])
    )
    assert (first["cl"], first["cd"]) == pytest.approx((second["cl"], second["cd"]), rel=2e-3)
    assert first["cl"] == pytest.approx(0.22 / 0.75**0.5, rel=0.1)
    assert (tmp_path / "evaluation/cp.png").is_file()


def test_a_lift_is_met_and_the_surface_has_its_friction(su2):
    found = json.loads(blendednet("airfoil", "evaluate", "naca0012", *FLOW, "--cl=0.4", "--json").stdout)
    # Thin-airfoil theory, with Prandtl and Glauert's rule, needs 3.16 degrees.
    assert (found["cl"], found["alpha"]) == (pytest.approx(0.4, abs=0.002), pytest.approx(3.16, rel=0.1))
    middle = pd.read_csv("evaluation/surface.csv").query("0.4 < x < 0.6")
    # A turbulent flat plate has 0.0033 there.
    assert middle["cf_x"].mean() == pytest.approx(0.0033, rel=0.25)
    printed = blendednet("airfoil", "evaluate", "naca0012", *FLOW, "--cl=0.4").stdout
    assert "about the quarter chord" in printed and "% too high" in printed


def test_a_lift_beyond_the_stall_is_refused(monkeypatch, tmp_path):
    def stalls_at_ten_degrees(designs, solving):
        return [
            (Solution(status="converged", cl=1 - abs(flow.alpha_deg - 10) / 10), tmp_path)
            for _, flow in designs
        ]

    monkeypatch.setattr("airfoilopt.su2.solver.solve_airfoils", stalls_at_ten_degrees)
    result = blendednet("airfoil", "evaluate", "naca0012", *FLOW, "--cl=1.5")
    assert (result.exit_code, "may stall first" in result.stderr) == (1, True)


def test_a_failed_solve_shows_its_log_and_gives_no_numbers(tmp_path, monkeypatch):
    monkeypatch.setenv("BLENDEDNET_SU2", str(fake_program(tmp_path / "bin", "sys.exit('SU2 has diverged')")))
    result = blendednet("airfoil", "evaluate", "0012", *FLOW, "--alpha=2", "--json")
    assert (result.exit_code, result.stdout, "SU2 has diverged" in result.stderr) == (1, "", True)


def test_gaps_are_from_the_optimum_in_the_same_solver_and_failures_are_counted(
    ruled_airfoils, tmp_path, monkeypatch
):
    rows = list(load_dataset(ruled_airfoils, split="test"))

    def solve_airfoils(designs, solving):
        """Every drag is 30 counts above the dataset's 100, and 10 more for each degree past the optimum's."""
        for _, flow in designs:
            (row,) = (row for row in rows if row["mach"] == flow.mach)
            turn = flow.alpha_deg - row["alpha_deg"]
            failed = turn > 5 or (row is rows[1] and abs(turn) < 0.01)
            forces = {"cl": row["cl"] + 0.05 + 0.1 * turn, "cd": 0.013 + 0.001 * turn}
            yield (
                Solution(status="diverged") if failed else Solution(status="converged", **forces),
                tmp_path / "log",
            )

    monkeypatch.setattr(aerodynamics, "solve_airfoils", solve_airfoils)
    turns = [9, 1, 1, 1, 1]
    samples = [
        (r["case_id"], np.array(r["optimized"]), r["alpha_deg"] + t) for r, t in zip(rows, turns, strict=True)
    ]
    submit_airfoils(tmp_path / "entry", [*samples, (*samples[2][:2], 4 + samples[2][2])])
    report = json.loads(blendednet("airfoil", "evaluate", "entry", "--data", ruled_airfoils, "--json").stdout)
    optima, (entry,) = report["optima"], report["entries"]
    assert (optima["compared"], optima["metrics"]["drag_counts"]["value"]) == (4, pytest.approx(30, abs=1e-3))
    assert (entry["designs"], entry["compared"]) == (5, 3)
    assert [failure["case_id"] for failure in entry["failures"]] == [rows[0]["case_id"]]
    gaps = [entry["metrics"][name]["value"] for name in ("drag_counts", "lift", "lift_to_target")]
    assert gaps == pytest.approx([10, 0.1, 0.15], abs=1e-3)
    printed = blendednet("airfoil", "evaluate", "entry", "--data", ruled_airfoils).stdout
    assert f"entry, case {rows[0]['case_id']}: diverged" in printed


@pytest.mark.parametrize(
    "call",
    [
        ["0012"],
        ["0012", *FLOW],
        ["0012", *FLOW, "--alpha=1", "--cl=1"],
        [*FLOW, "--alpha=1"],
        ["x", "--data=y", "--mach=0.5"],
    ],
)
def test_a_wrong_call_of_evaluate_solves_nothing(call):
    assert blendednet("airfoil", "evaluate", *call).exit_code == 2


def test_with_su2_both_starts_end_on_the_lift_with_less_drag(su2, ruled_airfoils, tmp_path):
    case = min(open_view(ruled_airfoils).rows("test").scalars.to_pylist(), key=lambda row: row["mach"])
    call = ["--case", case["case_id"], "--optimum", f"--mesh={COARSE}", "--evaluations=5", "--out=out"]
    assert blendednet("airfoil", "warmstart", "--data", ruled_airfoils, *call).exit_code == 0
    table = pd.read_csv(tmp_path / "out/starts.csv").set_index("start")
    assert table["cl"].tolist() == pytest.approx([case["cl_target"]] * 2, abs=0.005)
    assert (table["cd"] < table["cd_initial"]).all()
    assert (tmp_path / "out/starts.png").is_file()


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (["--optimum"], "no case"),
        ([], "Give a --start"),
        (["--start=../up=x"], "NAME"),
        (["--start=Cold=x"], "taken"),
    ],
)
def test_a_wrong_call_of_warmstart_names_its_cause(ruled_airfoils, tmp_path, wrong, cause):
    result = blendednet(
        "airfoil", "warmstart", "--data", ruled_airfoils, "--case=none", *wrong, "--out", tmp_path
    )
    assert (result.exit_code, cause in result.output) == (2, True)


def test_every_start_gets_25_first_steps_and_the_whole_process_is_the_reference(
    trained, ruled_airfoils, tmp_path
):
    models = ["--model", trained("aero-ddm"), "--cebgan", trained("cebgan")]
    result = blendednet("airfoil", "ablation", *models, "--data", ruled_airfoils, "--passes=1", "--out=out")
    assert result.exit_code == 0, result.output
    table = pd.read_csv(tmp_path / "out/ablation.csv")
    assert table["start"].value_counts().to_dict() == {"noise": 26, "initial": 25, "cebgan": 25}
    errors = table.set_index(["start", "steps"])["shape/mse"]
    assert errors["initial", 1] < errors["noise", 1] > errors["noise", 1000]
    assert (tmp_path / "out/ablation.png").is_file()
