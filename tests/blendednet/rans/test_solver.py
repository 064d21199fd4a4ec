from dataclasses import replace

import numpy as np
import pytest

from benchmarks.lifting_surface import lattice_lift
from blendednet.forces import Reference, coefficients, friction_loads, pressure_loads
from blendednet.rans.solver import AircraftProblem
from hub.errors import UsageError
from tests.support.planforms import PLANFORM

# BlendedNet's train/case_0618, by FUN3D (Sung et al., doi:10.7910/DVN/VJT9EP).
REAL = {"b1": 0.1907, "b2": 0.0758, "b3": 0.6242, "c2": 0.5844, "c3": 0.2458, "c4": 0.0847, "s1": 41.59}
REAL |= {"s2": 56.05, "s3": 25.08, "reynolds": 9.69e6, "mach": 0.4884, "alpha_deg": 0.8874}
CASE = PLANFORM | {"mach": 0.3, "reynolds": 5e6, "alpha_deg": 4}


def test_a_real_case_has_about_its_real_forces(su2, tmp_path):
    found = AircraftProblem.of(REAL, "coarse").solve(tmp_path, 5)
    assert (found.cl, found.cm) == pytest.approx((0.0403, -0.0162), abs=0.004)
    # The table's own 0.0080 holds its solver's false drag. Hoerner's estimate is a turbulent plate's
    # friction, times a form factor for sections that are 18% thick.
    hoerner = 0.0033 * found.surface().areas.sum() * (1 + 2 * 0.18 + 60 * 0.18**4)
    assert found.cd == pytest.approx(hoerner, rel=0.15)


def test_a_slow_flow_gains_no_drag_and_its_fields_integrate_to_its_forces(su2, tmp_path):
    slow, fast = (AircraftProblem.of(CASE | {"mach": m}, "coarse").solve(tmp_path, 5) for m in (0.05, 0.3))
    assert slow.cd == pytest.approx(fast.cd, rel=0.05)
    assert 0.96 < slow.cl / fast.cl < 0.99

    surface = slow.surface()
    cp, cf = surface.fields["cp"], surface.fields["cf"]
    loads = pressure_loads(surface.points, surface.vector_areas, cp, Reference())
    loads += friction_loads(surface.points, surface.areas, cf, Reference())
    cl, cd, cm = coefficients(loads, 4)
    assert (cl, cm) == pytest.approx((slow.cl, slow.cm), abs=0.003)
    assert cd == pytest.approx(slow.cd, abs=0.0012)
    assert cp.max() == pytest.approx(1, abs=0.15)
    # A turbulent flat plate of about half the length has 0.0037.
    assert np.average(cf[:, 0], weights=surface.areas) == pytest.approx(0.0037, rel=0.25)
    assert surface.areas @ cf[:, 1] == pytest.approx(0, abs=1e-8)


def test_steady_forces_do_not_pass_while_the_residual_stays_high(su2, tmp_path):
    frozen = {"CFL_NUMBER": 1e-9, "CFL_ADAPT": "NO", "NEWTON_KRYLOV": "NO", "ITER": 50}
    found = replace(AircraftProblem.of(CASE, "coarse"), changes=frozen).solve(tmp_path, 5)
    assert (found.status, found.cl, found.wall) == ("unconverged", None, [])


def test_the_floor_never_makes_a_subsonic_flow_sonic(su2, tmp_path):
    problem = AircraftProblem.of(CASE, "coarse")
    found = replace(problem, floor_mach=0.55).solve(tmp_path, 5)
    assert "MACH_NUMBER= 0.3\n" in (tmp_path / "case.cfg").read_text()
    assert found.cl == pytest.approx(problem.solve(tmp_path, 5).cl)


def test_a_plain_wings_lift_from_alpha_camber_and_a_flap_agrees_with_a_vortex_lattice(su2, tmp_path):
    wing = {"aspect_ratio": 8, "taper": 0.5, "sweep_deg": 15, "mach": 0.3, "reynolds": 2e7}
    wing |= {"alpha_deg": 2, "added_camber": 0.02, "elevon_deg": 4}
    assert AircraftProblem.of(wing, "coarse").solve(tmp_path, 5).cl == pytest.approx(
        lattice_lift(wing), rel=0.07
    )


def test_the_vortex_lattice_has_the_known_slopes_of_rectangular_wings():
    flat = {"taper": 1, "sweep_deg": 0, "mach": 0, "alpha_deg": np.degrees(1)}
    slopes = [lattice_lift(flat | {"aspect_ratio": ratio}) / ratio for ratio in (1, 6)]
    assert slopes == pytest.approx([1.46, 4.21], abs=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mach": 0.85}, "mach from 0.01 to 0.6, not 0.85"),
        ({"reynolds": 10}, "reynolds from"),
        ({"alpha_deg": float("nan")}, "alpha_deg from"),
        ({"mach": None}, "also needs mach"),
        ({"s2": 50}, "either x3 or s2"),
        ({"twist_deg": 40}, "twist_deg from -15 to 15"),
        ({"c2": 700}, "fractions of the centreline"),
    ],
)
def test_a_case_that_cannot_be_solved_is_refused(change, message):
    with pytest.raises(UsageError, match=message):
        AircraftProblem.of(CASE | change)
