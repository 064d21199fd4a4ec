import numpy as np
import pytest

from airfoilopt.rows import read_shapes
from airfoilopt.validity import is_outline, meets_area
from hub.resolve import open_view
from tests.support.airfoils import naca_shape

SHAPE = naca_shape("0012")


def flipped_behind(x):
    return np.where(SHAPE[:, :1] > x, SHAPE * [1, -1], SHAPE)


@pytest.mark.parametrize("shape", [SHAPE[::-1], SHAPE / 2, SHAPE[10:], flipped_behind(0.8), 0 * SHAPE])
def test_what_is_no_airfoil(shape):
    assert not is_outline(shape)


def test_crossing_in_the_last_segment_is_allowed():
    crossed = SHAPE.copy()
    crossed[[0, -1], 1] = -2e-4, 2e-4
    assert is_outline(crossed)


@pytest.mark.parametrize("split", ["train", "validation", "test"])
def test_every_real_optimum_is_valid(real_airfoils, split):
    rows = open_view(real_airfoils).rows(split)
    shapes = read_shapes(rows, "optimized")
    assert all(map(is_outline, shapes))
    assert meets_area(shapes, rows.numbers("area_initial"), rows.numbers("area_ratio_min")).all()
