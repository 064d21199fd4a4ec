import json

import numpy as np
import pandas as pd
import pytest
import pyvista
from scipy.spatial.distance import pdist

from blendednet.planform import BOUNDS
from tests.support.releases import blendednet
from tests.support.tables import FLIGHT, true_ratio


@pytest.fixture
def design(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *options, model="coefficients", target=9: blendednet(
        "design", "--model", trained(model), f"--target-ld={target}", *FLIGHT, *options
    )


@pytest.mark.parametrize("model", ["coefficients", "hybrid", "cdm"])
def test_designs_meet_the_target_by_the_true_formula_and_differ(design, model):
    result = design(model=model)
    assert (result.exit_code, "synthetic data" in result.stdout) == (0, True)
    table = pd.read_csv("designs/designs.csv")
    assert len(table) == 8
    assert table["ld"].tolist() == pytest.approx([9] * 8, abs=0.01)
    assert true_ratio(table["b3"], 4).tolist() == pytest.approx([9] * 8, abs=0.25)
    assert pdist(table[list(BOUNDS)] / np.ptp(list(BOUNDS.values()), axis=1)).min() > 0.5


@pytest.mark.parametrize("model", ["coefficients", "cdm"])
def test_fixed_and_bounded_parameters_hold(design, model):
    result = design("--fix", "S1=50", "--bound", "c2=:0.6", "--json", model=model)
    designs = json.loads(result.stdout)["designs"]
    assert {row["s1"] for row in designs} == {50}
    assert all(0.55 <= row["c2"] <= 0.6 for row in designs)


def test_an_unreachable_target_gets_the_range_and_no_design(design, tmp_path):
    assert json.loads(design("--json", "--out=kept").stdout)["reachable"] == pytest.approx([7.5, 11], abs=0.4)
    for result in (design(target=15), design("--bound=b3=:0.4", target=10)):
        assert result.exit_code == 1
        assert "out of reach" in result.output and "L/D from 7." in result.output
    assert not (tmp_path / "designs").exists()


def test_surfaces_are_closed_outward_and_in_metres(design):
    design("--stl", "--count=1")
    mesh, (row,) = pyvista.read("designs/design-1.stl"), pd.read_csv("designs/designs.csv").to_dict("records")
    assert (mesh.n_open_edges, mesh.is_manifold) == (0, True)
    assert np.linalg.det(mesh.points[mesh.regular_faces]).sum() > 0
    assert mesh.bounds[3] == pytest.approx(5 * (row["b1"] + row["b2"] + row["b3"]), rel=1e-5)


def test_earlier_designs_are_never_replaced(design, tmp_path):
    design("--count=1")
    first = (tmp_path / "designs/designs.csv").read_bytes()
    assert [design("--seed=1").exit_code, design("--out=designs").exit_code] == [0, 2]
    assert (tmp_path / "designs/designs.csv").read_bytes() == first
    assert (tmp_path / "designs-2/outlines.png").is_file()


def test_a_condition_outside_the_data_is_named(design):
    assert "mach is 0.55, outside" in design("--mach=0.55").stderr


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("--fix=s1=80", "s1 must lie within"),
        ("--fix=s2=50", "does not vary s2"),
        ("--fix=s1", "NAME=NUMBER"),
        ("--fix=s1=nan", "NAME=NUMBER"),
        ("--bound=b3=0.6:0.4", "lowest first"),
        ("--bound=b3=0.5", "NAME=LOW:HIGH"),
        ("--fix=s1=50 --bound=S1=45:", "s1 is fixed or bounded twice"),
        ("--condition=b3=0.5", "--fix"),
        ("--target-ld=nan", "finite"),
    ],
)
def test_a_wrong_call_names_its_cause(design, wrong, cause):
    result = design(*wrong.split())
    assert (result.exit_code, cause in result.output) == (2, True), result.output


def test_both_ends_of_the_stated_range_can_be_designed_for(design):
    for end in json.loads(design("--json").stdout)["reachable"]:
        assert design("--count=1", target=end).exit_code == 0


def test_check_prints_the_solvers_ratio_beside_the_surrogates(design, su2):
    result = design("--check", "--count=1", "--mesh=coarse", "--workers=1")
    (row,) = pd.read_csv("designs/designs.csv").to_dict("records")
    assert row["solver_ld"] == pytest.approx(row["solver_cl"] / row["solver_cd"], rel=1e-5)
    assert 5 < row["solver_ld"] < 25
    assert "solver's L/D" in result.stdout and f"{row['solver_ld']:.4g}" in result.stdout


@pytest.mark.parametrize(("mach", "warned"), [(0.12, True), (0.3, False)])
def test_a_model_of_a_release_owns_up_to_its_false_drag(design, mach, warned):
    result = design(f"--mach={mach}", "--json")
    assert any("false drag" in warning for warning in json.loads(result.stdout)["warnings"]) == warned
