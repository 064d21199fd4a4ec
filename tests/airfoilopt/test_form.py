import numpy as np
import pytest

from airfoilopt.form import to_dataset_form
from airfoilopt.geometry import area
from airfoilopt.naca import naca
from hub.errors import DataError

POINTS = naca("0012")
SHAPE = to_dataset_form(POINTS).shape
# NACA 0012 as first published, with a base of 0.25% of the chord.
BLUNT = POINTS + np.column_stack([0 * POINTS[:, 0], 0.00126 * POINTS[:, 0] * np.sign(200 - np.arange(401))])


def turned(points, degrees):
    line = points @ [1, 1j] * np.exp(-1j * np.radians(degrees))
    return np.column_stack([line.real, line.imag])


def test_the_form():
    assert SHAPE.shape == (192, 2)
    np.testing.assert_allclose(SHAPE[[0, -1]], [[1, 0], [1, 0]], atol=1e-12)
    np.testing.assert_allclose(SHAPE, SHAPE[::-1] * [1, -1], atol=1e-9)
    assert area(SHAPE) == pytest.approx(0.0817, abs=1e-4)  # the thickness formula's integral


@pytest.mark.parametrize(
    "points",
    [
        POINTS[::-1],
        POINTS[::10],
        POINTS.round(4),
        POINTS.repeat(2, axis=0),
        POINTS[:-1:4],
        1500 * POINTS + [300, -20],
        turned(POINTS, 7),
        np.roll(POINTS[:-1], 200, axis=0),
        np.roll(POINTS[:-1:10], -2, axis=0),
        POINTS[::10][:-2],
        BLUNT,
        np.concatenate([[[1, 0]], BLUNT[::10], [[1, 0]]]),
        np.concatenate([BLUNT[::10], BLUNT[:1]]),
        np.roll(BLUNT[::10], 20, axis=0),
    ],
)
def test_any_listing_of_one_airfoil_gives_the_same_points(points):
    assert np.abs(to_dataset_form(points).shape - SHAPE).max() < 1.5e-3


def test_turning_and_closing_are_reported():
    airfoil = to_dataset_form(turned(BLUNT, 3))
    assert (airfoil.turned_deg, airfoil.closed_gap) == pytest.approx((3, 0.00252), abs=1e-4)
    assert (len(airfoil.changes), to_dataset_form(POINTS).changes) == (2, [])


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (POINTS[:, ::-1], "x along its chord"),
        (POINTS[:300], "part missing"),
        (POINTS * [1, 0], "no thickness"),
        (POINTS * [-1, 1], "nose"),
        (np.where(POINTS[:, :1] > 0.7, POINTS * [1, -1], POINTS), "crosses itself"),
    ],
)
def test_what_is_no_airfoil_is_refused(points, cause):
    with pytest.raises(DataError, match=cause):
        to_dataset_form(points)
