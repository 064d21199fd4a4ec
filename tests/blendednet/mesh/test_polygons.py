import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from blendednet.mesh.surface import read_surface
from tests.blendednet.mesh.shapes import legacy, polydata


def read_outline(outline, loops=None):
    points = Rotation.from_rotvec([0.3, 0.9, 0.2]).apply(np.c_[outline, np.zeros(len(outline))])
    return read_surface(legacy(polydata(points, loops or [range(len(points))])))


def shoelace(outline):
    x, y = np.transpose(outline)
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


@pytest.mark.parametrize(
    ("outline", "area"),
    [
        ([(0, 0), (2, 1), (0, 2), (1, 1)], 1),
        ([(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)], 7),
        ([(0, 0), (1, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 1)], 3),
        ([(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)], 8),
    ],
    ids=["dart", "u", "hanging nodes", "keyhole"],
)
def test_a_concave_polygon_has_its_true_area_from_any_start(outline, area):
    for start in range(len(outline)):
        assert read_outline(np.roll(outline, start, axis=0)).areas.sum() == pytest.approx(area, rel=1e-5)


@given(st.lists(st.floats(0.1, 1), min_size=4, max_size=30), st.integers(0, 29))
def test_a_star_has_its_shoelace_area_and_the_same_cuts_when_reversed(radii, start):
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    outline = np.c_[np.cos(angles), np.sin(angles)] * np.array(radii)[:, None]
    surface = read_outline(outline)
    assert surface.areas.sum() == pytest.approx(shoelace(outline), rel=1e-5)
    backwards = read_outline(outline, [np.roll(np.arange(len(radii))[::-1], start)])
    np.testing.assert_array_equal(backwards.faces, surface.faces)


def test_a_cambered_wing_tip_in_one_polygon_has_its_true_area():
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    x = (1 + np.cos(angles)) / 2
    outline = np.c_[x, 0.6 * x * (1 - x) + 0.02 * np.sin(angles)]
    assert read_outline(outline).areas.sum() == pytest.approx(shoelace(outline), rel=1e-5)


def test_a_polygon_that_crosses_itself_is_still_read():
    assert len(read_outline([(0, 0), (3, 2), (3, 0), (0, 1), (-1, 0.5)]).faces) == 3
