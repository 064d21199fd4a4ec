import numpy as np
import pytest

from airfoilopt import ffd
from airfoilopt.geometry import area, curve_distance, respace, surfaces
from airfoilopt.optimization.constraints import Geometry
from hub.errors import UsageError
from tests.support.airfoils import naca_shape

SHAPE = naca_shape("2412")
GEOMETRY = Geometry.of(SHAPE, 0.9)
CAMBER = np.tile([0, 0.005, 0.01, 0.015, 0.02, 0.02, 0.015, 0.01, 0.005, 0], 2)


def moved(**changes):
    variables = np.zeros(20)
    for name, value in changes.items():
        variables[int(name[1:])] = value
    return variables


@pytest.mark.parametrize(
    ("variables", "holds"),
    [
        (moved(), True),
        (CAMBER, True),
        (moved(v0=0.01, v10=-0.01), True),
        (moved(v0=0.01, v10=0.01), False),  # the nose rises
        (moved(v9=0.01, v19=-0.01), False),  # the trailing edge thickens
        (CAMBER * np.repeat([-1, 1], 10), False),  # too little area
    ],
)
def test_what_the_constraints_allow(variables, holds):
    assert GEOMETRY.holds(variables) == holds


def test_a_design_within_the_bounds_is_fitted_exactly():
    target = respace(ffd.deform(SHAPE, CAMBER))
    assert curve_distance(ffd.deform(SHAPE, GEOMETRY.nearest(target)), target) < 5e-5


def test_a_design_beyond_them_stops_at_them():
    assert np.abs(GEOMETRY.nearest(naca_shape("9412"))).max() == pytest.approx(0.025)
    shape = ffd.deform(SHAPE, GEOMETRY.nearest(naca_shape("2406")))
    assert area(shape) / area(SHAPE) == pytest.approx(0.9)
    assert np.subtract(*surfaces(shape, 0.99)) == pytest.approx(np.subtract(*surfaces(SHAPE, 0.99)))


def test_an_area_that_no_deformation_reaches_is_refused():
    with pytest.raises(UsageError, match="area"):
        Geometry.of(SHAPE, 1.5).nearest(SHAPE)
