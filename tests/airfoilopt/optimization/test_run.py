import numpy as np
import pytest
from filelock import FileLock

from airfoilopt.optimization.run import make_setup, optimize
from airfoilopt.su2.mesh import MeshSize
from airfoilopt.su2.solver import Solution
from hub.errors import DataError
from tests.support.airfoils import naca_shape
from tests.support.solvers import use_formula

PROBLEM = {"mach": 0.5, "reynolds": 5e6, "cl_target": 0.6, "area_ratio_min": 0.9}


@pytest.fixture
def formula_solver(tmp_path, monkeypatch):
    return use_formula(tmp_path, monkeypatch)


def setup(budget=25, warm=None, **changes):
    return make_setup(naca_shape("2412"), PROBLEM | changes, warm, MeshSize(32, 24), budget)


def assert_optimal(record):
    best = record.best
    assert (best.cl, best.area_ratio) == pytest.approx((0.6, 0.9), abs=5e-3)
    assert best.alpha_deg == pytest.approx(5, abs=0.3)
    assert np.abs(best.point[:-1]).max() <= 0.025


def test_it_finds_the_formulas_optimum_and_a_warm_start_begins_there(formula_solver, tmp_path):
    cold = optimize(setup(), tmp_path / "cold", 1)
    assert_optimal(cold)
    assert cold.evaluations[0].point == [0] * 20 + [2.5]
    warm = optimize(setup(4, (np.array(cold.best.coordinates), cold.best.alpha_deg)), tmp_path / "warm", 1)
    assert warm.evaluations[0].cd == pytest.approx(cold.best.cd, rel=1e-3)
    assert warm.setup.initial == cold.setup.initial


@pytest.mark.parametrize("failure", [("flow", 1), ("flow", 3), ("adjoint", 2)])
def test_it_survives_a_failure_and_keeps_its_log(formula_solver, tmp_path, monkeypatch, failure):
    monkeypatch.setattr(formula_solver, "fails", staticmethod(lambda *which: which == failure))
    assert_optimal(optimize(setup(), tmp_path / "run", 1))
    (log,) = (tmp_path / "run").glob(f"failed-{failure[0]}-*.log")
    assert "diverged" in log.read_text()


@pytest.mark.parametrize("kill", [("flow", 3), ("adjoint", 3)])
def test_a_killed_run_ends_as_an_unbroken_one_without_repeating_itself(
    formula_solver, tmp_path, monkeypatch, kill
):
    whole = optimize(setup(7), tmp_path / "whole", 1)
    solves = []

    def killing(kind, count):
        solves.append(kind)
        if (kind, count) == kill and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            raise KeyboardInterrupt

    monkeypatch.setattr(formula_solver, "fails", staticmethod(killing))
    with pytest.raises(KeyboardInterrupt):
        optimize(setup(7), tmp_path / "broken", 1)
    resumed = optimize(setup(7), tmp_path / "broken", 1)
    assert [step.point for step in resumed.evaluations] == [step.point for step in whole.evaluations]
    assert solves.count("flow") == len(whole.evaluations) + 1 <= 8


def test_a_start_that_cannot_be_solved_has_no_result(formula_solver, tmp_path, monkeypatch):
    monkeypatch.setattr(formula_solver, "fails", staticmethod(lambda *which: True))
    record = optimize(setup(), tmp_path / "run", 1)
    assert (record.best, record.ending) == (None, "the flow at the start is diverged")


def test_other_work_in_the_folder_is_left_alone(formula_solver, tmp_path):
    optimize(setup(4), tmp_path / "run", 1)
    with pytest.raises(DataError, match="another cl_target"):
        optimize(setup(4, cl_target=0.7), tmp_path / "run", 1)
    with pytest.raises(DataError, match="not an optimisation"):
        optimize(setup(4), tmp_path, 1)
    assert not (tmp_path / ".lock").exists()


def test_a_folder_that_another_run_holds_is_refused(formula_solver, tmp_path):
    with FileLock(tmp_path / "run/.lock"), pytest.raises(DataError, match="Another process"):
        optimize(setup(4), tmp_path / "run", 1)
    assert not (tmp_path / "run/optimization.json").exists()


@pytest.mark.parametrize("method", ["solve", "sensitivities"])
def test_a_time_limit_stops_the_run_and_does_not_steer_it(formula_solver, tmp_path, monkeypatch, method):
    with monkeypatch.context() as patch, pytest.raises(DataError, match="larger --max-minutes"):
        patch.setattr(formula_solver, method, lambda *given: Solution(status="timed out"))
        optimize(setup(5), tmp_path / "run", 1)
    resumed, whole = (optimize(setup(5), tmp_path / name, 1) for name in ("run", "whole"))
    assert resumed.best.point == whole.best.point


def test_a_run_that_another_scheme_began_is_not_continued_but_a_finished_one_opens(formula_solver, tmp_path):
    record = optimize(setup(4), tmp_path / "run", 1)
    record.method_version = 1
    record.save(tmp_path / "run")
    assert optimize(setup(4), tmp_path / "run", 1) == record
    record.ending = None
    record.save(tmp_path / "run")
    with pytest.raises(DataError, match="another scheme"):
        optimize(setup(4), tmp_path / "run", 1)
