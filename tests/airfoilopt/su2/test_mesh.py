import numpy as np
import pytest

from airfoilopt.geometry import area, curve_distance
from airfoilopt.rows import read_shapes
from airfoilopt.su2.mesh import MeshError, MeshSize, cells, o_mesh
from hub.errors import UsageError
from hub.resolve import open_view
from tests.support.airfoils import naca_shape

SHAPE, SIZE = naca_shape("4412"), MeshSize(192, 80)


@pytest.fixture(scope="module")
def mesh():
    return o_mesh(SHAPE, 6e6, SIZE)


def test_the_wall_is_the_airfoil_and_the_cells_fill_the_rest_out_to_100_chords(mesh):
    assert curve_distance(np.concatenate([mesh[0], mesh[0, :1]]), SHAPE) < 1e-4
    np.testing.assert_allclose(np.linalg.norm(mesh[-1] - [0.5, 0], axis=1), 100, rtol=0.15)
    areas = area(mesh.reshape(-1, 2)[cells(SIZE)])
    assert np.abs(areas).sum() == pytest.approx(area(mesh[-1]) - area(mesh[0]))


def test_the_first_layer_is_at_a_y_plus_near_one_and_square_to_the_wall(mesh):
    out, along = (mesh[1] - mesh[0])[20:170], (mesh[0, 21:171] - mesh[0, 19:169])
    # A flat plate at Re 6e6 has y+ = 1 at about 4.5e-6.
    assert np.linalg.norm(out, axis=1).max() == pytest.approx(4.5e-6, rel=0.5)
    cosines = (out * along).sum(axis=1) / np.linalg.norm(out, axis=1) / np.linalg.norm(along, axis=1)
    assert np.abs(cosines).max() < 0.03


def test_points_move_smoothly_with_the_shape(mesh):
    small, large = ((o_mesh(SHAPE * [1, 1 + step], 6e6, SIZE) - mesh)[:40] / step for step in (1e-6, 1e-4))
    np.testing.assert_allclose(small, large, atol=1e-4)


@pytest.mark.parametrize(
    "shape", [SHAPE[::-1], SHAPE * [1, 0], np.where(SHAPE[:, :1] > 0.7, SHAPE[::-1], SHAPE)]
)
def test_what_is_no_airfoil_has_no_mesh(shape):
    with pytest.raises(MeshError):
        o_mesh(shape, 6e6, SIZE)


def test_every_real_test_airfoil_has_a_mesh(real_airfoils):
    rows = open_view(real_airfoils).rows("test")
    for shape in (*read_shapes(rows, "initial"), *read_shapes(rows, "optimized")):
        wall = o_mesh(shape, 1e7, MeshSize(128, 40))[0]
        assert curve_distance(np.concatenate([wall, wall[:1]]), shape) < 3e-4


def test_sizes_as_people_type_them():
    assert {MeshSize.parse(text) for text in ("192x80", " 192 X 80", "192,80")} == {SIZE}
    for wrong in ("fine", "8x8", "100000x80"):
        with pytest.raises(UsageError, match="such as"):
            MeshSize.parse(wrong)
