import json
import shutil

import numpy as np
import pytest

from airfoilopt.geometry import curve_distance
from airfoilopt.optimization.run import make_setup, optimize
from airfoilopt.su2.mesh import MeshSize
from blendednet import load_dataset
from hub.resolve import open_view
from tests.support.airfoils import naca_shape, ruled_release
from tests.support.releases import blendednet
from tests.support.solvers import FormulaSolver, use_formula


@pytest.fixture
def run(tmp_path, monkeypatch):
    use_formula(tmp_path, monkeypatch)
    problem = {"mach": 0.5, "reynolds": 5e6, "cl_target": 0.6, "area_ratio_min": 0.9}
    return lambda name, shape: optimize(
        make_setup(shape, problem, None, MeshSize(32, 24), 6), tmp_path / "source" / name, 1
    )


def convert(folder):
    return blendednet(
        "convert", "airfoilopt", "--source", folder / "source", "--out", folder / "built", "--workers=1"
    )


def rows_of(data, *config):
    return [row for split in load_dataset(data, *config).values() for row in split]


def test_runs_become_cases_with_every_evaluation_and_an_unfinished_one_is_named(run, tmp_path):
    record = run("wings/a", naca_shape("2412"))
    shutil.copytree(tmp_path / "source/wings/a", tmp_path / "source/b")
    (tmp_path / "source/b/optimization.json").write_text(json.dumps(record.model_dump() | {"ending": None}))
    result = convert(tmp_path)
    assert (result.exit_code, "unfinished" in result.output) == (3, True)
    (row,) = rows_of(tmp_path / "built")
    steps = rows_of(tmp_path / "built", "trajectories")
    best = record.best
    assert (row["case_id"], row["mach"], row["cl_target"]) == ("own/wings/a", 0.5, 0.6)
    assert (row["cl"], row["cd"], row["alpha_deg"]) == (best.cl, best.cd, best.alpha_deg)
    assert curve_distance(np.array(row["optimized"]), np.array(best.coordinates)) < 5e-5
    drags = [evaluation.cd for evaluation in record.evaluations]
    assert [step["cd"] for step in steps[: len(drags)]] == drags
    assert steps[-1]["cd"] == row["cd"]


def test_beside_the_release_a_run_trains_unless_it_starts_from_a_held_out_airfoil(run, tmp_path):
    release = ruled_release(4, 2, 2)
    release.write(tmp_path / "source")
    run("new", naca_shape("4418"))
    held_out = release.initial[release.numbers["val"][0]].T
    run("twin", held_out + np.array([0, 1e-3]))  # as far as reading moves one
    assert convert(tmp_path).exit_code == 0
    view = open_view(tmp_path / "built")
    assert view.rows("train").scalars["case_id"].to_pylist() == ["0", "1", "2", "3", "own/new"]
    assert "own/twin" in view.rows("test").scalars["case_id"].to_pylist()
    assert sum(open_view(tmp_path / "built", partition="paper").sizes.values()) == 8


def test_a_failed_flow_is_a_step_without_forces(run, tmp_path, monkeypatch):
    monkeypatch.setattr(FormulaSolver, "fails", staticmethod(lambda *which: which == ("flow", 1)))
    run("a", naca_shape("2412"))
    assert convert(tmp_path).exit_code == 0
    failed = rows_of(tmp_path / "built", "trajectories")[1]
    assert (failed["step"], failed["cl"], failed["cd"]) == (1, None, None)
