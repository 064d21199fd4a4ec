import json
import os
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import pyvista

from airfoilopt.su2 import batch
from airfoilopt.su2.run import ENVIRONMENT
from blendednet.rans.solver import AircraftSolution
from hub import load_dataset
from tests.support.planforms import PLANFORM
from tests.support.releases import blendednet
from tests.support.solvers import fake_program

SHAPE = [f"--{name}={value}" for name, value in PLANFORM.items()]
FLIGHT = ["--mach=0.45", "--reynolds=1e7", "--mesh=coarse"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_one_solve_gives_forces_a_surface_and_a_picture(su2, tmp_path):
    found = json.loads(blendednet("solve", *SHAPE, *FLIGHT, "--alpha=3", "--json").stdout)
    assert (found["status"], found["ld"]) == ("converged", pytest.approx(found["cl"] / found["cd"]))
    assert 0.05 < found["cl"] < 0.15
    surface = pyvista.read("solution/surface.vtp")
    assert {"cp", "cf_x", "cf_y", "cf_z"} < set(surface.point_data)
    assert surface.field_data["cl"][0] == found["cl"]
    assert (tmp_path / "solution/surface.png").read_bytes().startswith(b"\x89PNG")
    printed = blendednet("solve", *SHAPE, *FLIGHT, "--alpha=3").stdout
    assert all(part in printed for part in (f"CL   {found['cl']:.5g}", "about the nose", "% too high"))


def test_washout_and_a_raised_elevon_cost_lift_and_pitch_the_nose_up(su2):
    plain, *changed = (
        json.loads(blendednet("solve", *SHAPE, *FLIGHT, "--alpha=3", *options, "--json").stdout)
        for options in ([], ["--twist=-5"], ["--elevon=-8"])
    )
    for found in changed:
        assert (found["cl"] < plain["cl"] - 0.01, found["cm"] > plain["cm"] + 0.01) == (True, True)


def test_the_written_case_runs_in_su2_alone_and_converts_as_the_command_says(su2):
    printed = blendednet("solve", *SHAPE, *FLIGHT, "--alpha=3", "--case-only").stdout
    run = {"cwd": "su2-case", "env": os.environ | ENVIRONMENT, "check": True, "capture_output": True}
    subprocess.run([su2 / "SU2_CFD", "case.cfg"], **run)
    history = pd.read_csv("su2-case/history.csv", skipinitialspace=True).rename(columns=str.strip)
    ours = json.loads(blendednet("solve", *SHAPE, *FLIGHT, "--alpha=3", "--json").stdout)
    assert history["CL"].iloc[-1] == pytest.approx(ours["cl"])

    assert blendednet(*shlex.split(printed.partition("with: blendednet")[2])).exit_code == 0
    (case,) = next(rows for rows in load_dataset("DIR").values() if len(rows))
    assert (case["cl_surface"], case["cm_surface"]) == pytest.approx((ours["cl"], ours["cm"]), abs=0.003)
    assert case["cd_surface"] == pytest.approx(ours["cd"], abs=0.001)


def test_a_campaigns_cases_convert_whatever_they_are_called(su2):
    names = ["flow", "inlet", "mean", "surface 1"]
    pd.DataFrame([{"case": name, **PLANFORM, "alpha": 3} for name in names]).to_csv("table.csv", index=False)
    assert "4 of 4" in blendednet("solve", "--table=table.csv", *FLIGHT, "--out=runs", "--workers=1").stdout
    assert blendednet("convert", "surfaces", "--source=runs", "--out=built", "--workers=1").exit_code == 0
    assert [case for rows in load_dataset("built").values() for case in rows["case_id"]] == names


def test_a_campaign_counts_its_failures_converts_without_options_and_grows(su2, tmp_path):
    crossed = PLANFORM | {"b3": 3, "c3": 0.02, "c4": 0.01, "x3": 1.5}
    rows = [{"case": "good", **PLANFORM, "alpha": 3}, {"case": "bad", **crossed, "alpha": 3}]
    pd.DataFrame(rows).to_csv("table.csv", index=False)
    result = blendednet("solve", "--table=table.csv", *FLIGHT, "--out=runs", "--workers=1")
    assert (result.exit_code, "1 of 2 cases converged" in result.stdout) == (3, True)
    assert "edges cross" in (tmp_path / "runs/failed/bad.log").read_text()
    assert pd.read_csv("runs/failed.csv")[["case_name", "status"]].values.tolist() == [["bad", "unmeshable"]]

    pd.DataFrame([*rows, {"case": "more", **PLANFORM, "alpha": 0}]).to_csv("table.csv", index=False)
    blendednet("solve", "--table=table.csv", *FLIGHT, "--out=runs", "--workers=1")
    assert blendednet("convert", "surfaces", "--source=runs", "--out=built", "--workers=1").exit_code == 0
    (good, more) = next(rows for rows in load_dataset("built").values() if len(rows))
    assert (good["case_id"], more["case_id"], good["geometry_id"]) == ("good", "more", more["geometry_id"])
    assert good["cl_surface"] == pytest.approx(good["cl"], abs=0.003)


def test_a_failed_solve_shows_its_log_and_stores_nothing(tmp_path, monkeypatch, home):
    monkeypatch.setenv("BLENDEDNET_SU2", str(fake_program(tmp_path / "bin", "sys.exit('SU2 has diverged')")))
    result = blendednet("solve", *SHAPE, *FLIGHT, "--alpha=3", "--json")
    assert (result.exit_code, "SU2 has diverged" in result.stderr) == (1, True)
    assert (json.loads(result.stdout)["status"], json.loads(result.stdout)["cl"]) == ("diverged", None)
    assert not (tmp_path / "solution").exists()

    campaign = ["solve", "--sample=2", "--mesh=coarse", "--out=runs", "--workers=1"]
    result = blendednet(*campaign, "--json")
    assert (result.exit_code, "None of the 2 cases converged" in result.stderr) == (1, True)
    assert [failure["status"] for failure in json.loads(result.stdout)["failed"]] == ["diverged"] * 2
    assert not (tmp_path / "runs/surfaces").exists()
    assert "no converged case" in blendednet("convert", "surfaces", "--source=runs", "--out=built").stderr
    assert "is missing or different" in blendednet(*campaign, "--seed=1").stderr
    assert "another mesh" in blendednet(*campaign, "--mesh=fine").stderr


def test_each_row_gets_its_own_reynolds_number_and_a_time_limit_names_its_option(monkeypatch):
    def time_out(problems, solving, on_solved):
        for index in range(len(problems)):
            on_solved(index, AircraftSolution(status="timed out"), __file__)

    monkeypatch.setattr("blendednet.rans.campaign.solve_each", time_out)
    pd.DataFrame([PLANFORM | {"Mach": mach} for mach in (0.2, 0.4)]).to_csv("table.csv", index=False)
    call = ["solve", "--table=table.csv", "--alpha=3", "--altitude=0", "--out=runs"]
    assert "line 2: it lacks a value" in blendednet(*call).stderr
    assert "--max-minutes" in blendednet(*call, "--length=2").stderr
    # At sea level, sound travels 340.3 m/s, and the kinematic viscosity is 1.461e-5.
    expected = [mach * 340.3 * 2 / 1.461e-5 for mach in (0.2, 0.4)]
    assert pd.read_csv("runs/failed.csv")["reynolds"].tolist() == pytest.approx(expected, rel=1e-3)


def test_a_solve_that_ends_second_leaves_the_first_ones_folder_alone(su2, monkeypatch):
    solve_all = batch.solve_all

    def solve_beside_another(*arguments):
        Path("solution").mkdir()
        Path("solution/surface.vtp").write_text("the other's")
        return solve_all(*arguments)

    monkeypatch.setattr(batch, "solve_all", solve_beside_another)
    assert "to solution-2" in blendednet("solve", *SHAPE, *FLIGHT, "--alpha=3").stdout
    assert Path("solution/surface.vtp").read_text() == "the other's"


def test_a_case_that_cannot_be_meshed_says_so():
    result = blendednet(
        "solve", *SHAPE, *FLIGHT, "--alpha=3", "--b3=3", "--c3=0.02", "--x3=1.5", "--case-only"
    )
    assert (result.exit_code, "The aircraft cannot be meshed" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (FLIGHT, "Give a planform"),
        ([*SHAPE, *FLIGHT], "also needs --alpha"),
        ([*SHAPE[1:], *FLIGHT, "--alpha=1"], "lacks b1"),
        (["--sample=2"], "needs --out"),
        (["--sample=2", "--out=x", "--mach=0.3"], "leave out --mach"),
        (["--sample=2", "--out=x", "--twist=2"], "leave out --twist"),
        (["--sample=2", "--out=x", "--length=2"], "leave out --length"),
        ([*SHAPE, *FLIGHT, "--alpha=1", "--out=."], "already holds files"),
        ([*SHAPE, "--mach=0.3", "--alpha=1", "--altitude=10"], "or --altitude with --length"),
        ([*SHAPE, *FLIGHT, "--alpha=1", "--seed=1"], "--seed goes with --sample"),
    ],
)
def test_a_wrong_call_is_named(tmp_path, options, message):
    (tmp_path / "mine.txt").touch()
    result = blendednet("solve", *options)
    assert (result.exit_code, message in result.stderr) == (2, True)
