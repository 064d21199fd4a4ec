import json

import numpy as np
import pytest

from airfoilopt.geometry import curve_distance
from airfoilopt.naca import naca
from tests.support.airfoils import PROBLEM, naca_shape, true_optimum
from tests.support.releases import blendednet


@pytest.fixture
def generate(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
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
    assert (
        len(
            {d["alpha_deg"] for d in json.loads(generate("2412", "--json", model="cebgan").stdout)["designs"]}
        )
        == 5
    )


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
def test_a_wrong_call_names_its_cause(generate, call, model, cause):
    result = generate(*call, model=model)
    assert (result.exit_code, cause in result.output) == (2, True), result.output
