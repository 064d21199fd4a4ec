import numpy as np
import pytest

from airfoilopt import ffd
from airfoilopt.geometry import curve_distance, proportions, respace
from airfoilopt.rows import read_shapes
from hub.resolve import open_view
from tests.support.airfoils import naca_shape

SHAPE = naca_shape("2412")


def test_moving_the_whole_cage_moves_the_airfoil_and_opening_it_thickens():
    np.testing.assert_allclose(ffd.deform(SHAPE, np.full(20, 0.01)), SHAPE + np.array([0, 0.01]))
    # Near its thickest, the airfoil fills 0.12 of the cage's 0.22.
    opened = ffd.deform(SHAPE, np.repeat([0.01, -0.01], 10))
    assert proportions(opened)["thickness"] == pytest.approx(0.12 + 0.02 * 12 / 22, abs=3e-4)


def test_a_fit_finds_a_deformation_whose_points_have_moved():
    target = respace(ffd.deform(SHAPE, 0.02 * np.sin(np.arange(20))))
    assert curve_distance(ffd.deform(SHAPE, ffd.fit(SHAPE, target)), target) < 5e-5


def test_the_real_optima_are_deformations_of_this_cage(real_airfoils):
    rows = open_view(real_airfoils).rows("validation")
    pairs = list(zip(read_shapes(rows, "initial"), read_shapes(rows, "optimized"), strict=True))
    fits = np.array([ffd.fit(*pair) for pair in pairs])
    assert (
        np.mean([curve_distance(ffd.deform(a, v), b) for (a, b), v in zip(pairs, fits, strict=True)]) < 1e-4
    )
    assert np.percentile(np.abs(fits), 99) == pytest.approx(ffd.BOUND, rel=0.1)
