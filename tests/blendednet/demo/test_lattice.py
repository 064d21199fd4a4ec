import numpy as np
import pytest

from blendednet.demo.lattice import solve_load
from blendednet.planform import Stations

SPAN = np.array([0, 0.25, 0.5, 1])


def trapezoid(aspect_ratio, taper=1.0, tan_sweep=0.0):
    """A wing of unit half-span, with the given sweep at its leading edge."""
    root = 4 / (aspect_ratio * (1 + taper))
    return Stations(SPAN, tan_sweep * SPAN, root * (1 + (taper - 1) * SPAN))


def lift(load):
    y = np.linspace(0, 1, 2001)
    return 4 * np.trapezoid(load.circulation(y), y)


def lift_slope(outline, mach=0.0):
    """Per radian, on the wing's own area. The difference removes the camber."""
    change = lift(solve_load(outline, mach, 1)) - lift(solve_load(outline, mach, -1))
    return change / np.radians(2) / (2 * np.trapezoid(outline.chord, outline.y))


@pytest.mark.parametrize(
    ("outline", "known"),
    [
        pytest.param(trapezoid(1000), 2 * np.pi, id="two-dimensional"),
        pytest.param(trapezoid(1000, tan_sweep=1), 2 * np.pi * np.sqrt(0.5), id="infinite and swept"),
        pytest.param(trapezoid(2), 2.474, id="rectangle of aspect ratio 2"),
        pytest.param(trapezoid(2 * np.sqrt(2), 1 / 3, np.tan(np.radians(53.54))), 2.743, id="Warren 12"),
        pytest.param(trapezoid(0.1), np.pi * 0.1 / 2, id="slender"),
    ],
)
def test_the_lift_slope_matches_lifting_surface_theory(outline, known):
    assert lift_slope(outline) == pytest.approx(known, rel=0.02)


def test_compressibility_raises_two_dimensional_lift_by_prandtl_glauert():
    assert lift_slope(trapezoid(1000), mach=0.6) == pytest.approx(2 * np.pi / 0.8, rel=0.02)


def test_a_slender_wing_has_the_induced_drag_of_an_elliptic_load():
    load = solve_load(trapezoid(0.5), 0, 20)
    assert load.induced_drag == pytest.approx(lift(load) ** 2 / (4 * np.pi), rel=0.03)


def test_incidence_loads_a_long_wing_like_a_flat_plate():
    outline, angles, y = trapezoid(1000), np.linspace(0, np.pi, 9), np.array([0.3])
    added = solve_load(outline, 0, 1).density(y, angles) - solve_load(outline, 0, -1).density(y, angles)
    assert added[0] / (outline.chord[0] * np.radians(2)) == pytest.approx(1 + np.cos(angles), abs=0.02)
