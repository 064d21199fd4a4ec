import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from benchmarks.outside_models import authors_coefficients
from blendednet.demo.flow import local_sweep, outer_flow, surface_fields
from blendednet.demo.lattice import solve_load
from blendednet.demo.sections import DEMO_AIRCRAFT
from blendednet.forces import Reference, coefficients, friction_loads, pressure_loads
from blendednet.loft import loft
from blendednet.mesh.surface import make_surface
from blendednet.planform import BOUNDS, Stations, stations
from blendednet.sampling import sample_cases
from hub.errors import UsageError
from tests.support.planforms import PLANFORM

CRUISE = {"reynolds": 8e6, "mach": 0.3, "alpha_deg": 6.0}
CASE = PLANFORM | CRUISE
LIMITS = BOUNDS | {"reynolds": (3e4, 1.2e8), "mach": (0.05, 0.5), "alpha_deg": (-8, 16)}
corners = st.fixed_dictionaries({name: st.sampled_from(ends) for name, ends in LIMITS.items()})
SPAN = np.array([0.0, 10, 20, 40])


def painted(case, points=1000):
    surface = loft(case, points, DEMO_AIRCRAFT)
    return make_surface(surface.points, surface.faces, surface_fields(case, surface))


def forces(case, points=1000):
    mesh = painted(case, points)
    loads = pressure_loads(mesh.points, mesh.vector_areas, mesh.fields["cp"], Reference())
    loads += friction_loads(mesh.points, mesh.areas, mesh.fields["cf"], Reference())
    return np.array(coefficients(loads, case["alpha_deg"]))


def rings(case, points=4000):
    """`cp` and `cf` with a row for each ring."""
    surface = loft(case, points, DEMO_AIRCRAFT)
    fields = surface_fields(case, surface)
    return fields["cp"].reshape(len(surface.ring_y), -1), fields["cf"].reshape(len(surface.ring_y), -1, 3)


def test_lift_responds_to_shape_as_the_real_data_does(reference_data):
    cases = [case | CRUISE for case in sample_cases(200, 0)]
    lift = [forces(case)[0] for case in cases]
    assert np.corrcoef(lift, authors_coefficients(reference_data, cases)["cl"])[0, 1] > 0.95


def test_drag_ranks_the_design_space_as_the_real_data_does(reference_data):
    cases = sample_cases(300, 0)
    drag = [forces(case)[1] for case in cases]
    assert spearmanr(drag, authors_coefficients(reference_data, cases)["cd"]).statistic > 0.87


@given(corners)
def test_the_corners_of_the_design_space_have_bounded_fields_and_positive_drag(case):
    cp, cf = rings(case, 1000)
    vacuum = -2 / (1.4 * case["mach"] ** 2)
    assert max(vacuum, -10) < cp.min() < 0 < cp.max() < 1.065
    assert np.abs(cf).max() < 0.15
    assert forces(case, 200)[1] > 0.001


@pytest.mark.parametrize("alpha_deg", [-8, 0, 6, 16])
def test_a_coarse_and_a_full_size_mesh_give_the_same_forces(alpha_deg):
    case = CASE | {"alpha_deg": alpha_deg}
    assert forces(case, 1000) == pytest.approx(forces(case, 46_000), rel=0.03, abs=2e-4)


def test_the_polar_is_a_bowl_and_lift_flattens_in_the_stall():
    lift, drag, moment = np.array([forces(CASE | {"alpha_deg": alpha}) for alpha in range(-8, 17, 2)]).T
    assert (np.diff(lift) > 0).all()
    assert (np.diff(moment) < 0).all()
    assert (np.diff(drag[:4]) < 0).all()
    assert (np.diff(drag[4:]) > 0).all()
    assert np.diff(lift)[-1] < 0.6 * np.diff(lift)[4]


def test_drag_before_the_stall_grows_a_little_faster_than_an_elliptic_wings():
    low, high = (forces(CASE | {"alpha_deg": alpha}) for alpha in (-1, 3))
    elliptic = (high[0] ** 2 - low[0] ** 2) / (np.pi * 1.5**2)
    assert 1 < (high[1] - low[1]) / elliptic < 1.6


def test_mean_friction_is_near_a_flat_plates():
    mesh = painted(CASE | {"alpha_deg": 0})
    mean_chord = 0.56
    plate = 0.074 * (CASE["reynolds"] * mean_chord) ** -0.2
    assert np.average(mesh.fields["cf"][:, 0], weights=mesh.areas) == pytest.approx(plate, rel=0.25)


def test_the_air_stops_at_the_nose():
    cp, cf = rings(CASE, 46_000)
    centre = len(cp) // 2
    nose = cp[centre].argmax()
    assert cp[centre, nose] == pytest.approx(1 + 0.3**2 / 4, abs=0.01)
    assert np.abs(cf[centre, nose]).max() < 1e-4


def test_the_wing_has_suction_on_top_near_the_leading_edge_and_recovers_smoothly():
    cp, _ = rings(CASE)
    section, trailing_edge = cp[-8], cp.shape[1] // 2
    assert section.argmin() < trailing_edge / 4
    assert section.min() < -1
    assert section.argmax() > 1.75 * trailing_edge
    assert np.abs(np.diff(cp[:, trailing_edge - 1 : trailing_edge + 2])).max() < 0.25


def test_the_fields_are_symmetric():
    cp, cf = rings(CASE)
    assert np.array_equal(cp, cp[::-1])
    assert cf == pytest.approx(cf[::-1] * [1, -1, 1], abs=1e-6)


def test_friction_lies_in_the_surface_except_on_the_sharp_trailing_edge():
    cp, cf = rings(CASE)
    off_surface = (cf * painted(CASE, 4000).normals.reshape(cf.shape)).sum(axis=2)
    assert np.abs(np.delete(off_surface, cp.shape[1] // 2, axis=1)).max() < 1e-6


@pytest.mark.parametrize("name", LIMITS)
def test_the_fields_are_smooth_in_every_parameter(name):
    step = (LIMITS[name][1] - LIMITS[name][0]) / 500
    before, here, after = (rings(CASE | {name: CASE[name] + k * step}, 1000)[0] for k in (-1, 0, 1))
    assert np.abs(before - 2 * here + after).max() < 1e-3


def test_the_values_are_the_same_everywhere_and_hide_last_digit_errors():
    # A change here changes the demo's fingerprint, and so needs a new major data version.
    for case in (CASE, {name: value * (1 + 1e-15) for name, value in CASE.items()}):
        mesh = painted(case)
        content = b"".join(array.tobytes() for array in (mesh.points, mesh.faces, *mesh.fields.values()))
        assert hashlib.sha256(content).hexdigest()[:16] == "1bdb1123defdca25"


@pytest.mark.parametrize("change", [{"mach": 1.2}, {"reynolds": 0}, {"alpha_deg": np.nan}, {"mach": None}])
def test_a_condition_outside_the_model_is_refused_by_name(change):
    with pytest.raises(UsageError, match=f"needs {next(iter(change))} from"):
        surface_fields(CASE | change, loft(CASE, 200))


def tip_speeds_squared(tan_sweep, x):
    """On a long wing's NACA 0012 tip, which carries no load."""
    outline = Stations(SPAN, tan_sweep * SPAN, np.ones(4))
    flow = outer_flow(outline, SPAN[-1:], np.arccos(1 - 2 * np.array(x)), solve_load(outline, 0, 0), 0, 0)
    return (flow.velocity[0] ** 2).sum(axis=1)


def test_the_speed_over_a_naca_0012_matches_its_potential_flow():
    x, known = [0, 0.025, 0.1, 0.3, 0.5, 0.8], [0, 1.241, 1.411, 1.350, 1.228, 1.044]
    assert tip_speeds_squared(0, x) == pytest.approx(known, abs=0.04)


def test_only_the_spanwise_stream_is_left_on_a_swept_stagnation_line():
    assert tip_speeds_squared(1, [0]) == pytest.approx([0.5])


def test_the_sweep_is_the_outlines_away_from_the_kinks():
    sweep = local_sweep(stations(PLANFORM), np.array([0.0, 0.6]), np.array([0.0, 1.0]))
    assert np.tan(sweep) == pytest.approx(np.array([[1, -1], [1, 0.76]]), abs=0.01)
