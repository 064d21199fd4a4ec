import numpy as np
import pytest
import pyvista

from baselines.shapes.clouds import draw_by_area, read_shapes
from hub.errors import DataError
from hub.resolve import open_view
from tests.support.surfaces import convert, save  # noqa: F401
from tests.support.tables import build_table


def read(data, config=None, most=100, seed=0):
    return read_shapes(open_view(data, config), most, seed, np.random.default_rng(0))


def test_points_are_uniform_on_a_square_whose_mesh_crowds_one_edge():
    grid = pyvista.RectilinearGrid(np.linspace(0, 1, 9) ** 6, [0.0, 1.0]).cast_to_unstructured_grid()
    square = grid.triangulate()
    drawn = draw_by_area(square.points, square.cells.reshape(-1, 4)[:, 1:], 40_000, np.random.default_rng(0))
    counts, _, _ = np.histogram2d(drawn[:, 0], drawn[:, 1], bins=5, range=[(0, 1), (0, 1)])
    assert counts == pytest.approx(np.full((5, 5), 1600), abs=160)  # Four standard deviations.


def test_a_half_model_in_millimetres_with_y_up_becomes_the_whole_with_z_up(convert, tmp_path):  # noqa: F811
    halves = {}
    for length in (6000, 7000, 8000):
        half = pyvista.Box((500, 500 + length, 0, 2000, 0, 1500)).triangulate()
        half["cp"] = half.points[:, 1] / 2000
        halves[f"{length}.vtp"] = half
    result = convert(save(tmp_path / "in", halves), "--up=y", "--half-model", "--alpha=0")
    assert result.exit_code == 0, result.stderr
    shapes = read(tmp_path / "out")
    points = shapes.clouds[shapes.case_ids.index("6000")].reshape(-1, 3)
    corner = np.array([6, 3, 2]) / 7 / 2  # That box's diagonal is 7.
    assert points.max(axis=0) == pytest.approx(corner) and points.min(axis=0) == pytest.approx(-corner)


def test_surfaces_and_lofts_are_of_the_same_capped_shapes_and_say_what_they_are(small_demo):
    surfaces, lofts = read(small_demo, most=5), read(small_demo, "scalars", most=5)
    assert surfaces.label == "blendednet-demo (synthetic data, not CFD)"
    assert lofts.label == "lofts of blendednet-demo (synthetic data, not CFD)"
    assert (len(surfaces.clouds), surfaces.distinct) == (5, 50)
    assert surfaces.case_ids == lofts.case_ids != read(small_demo, most=5, seed=1).case_ids
    # These surfaces have 300 points and the lofts 4,000, so their own points spread differently.
    assert lofts.clouds.std(axis=(1, 2)) == pytest.approx(surfaces.clouds.std(axis=(1, 2)), rel=0.12)


def test_a_planform_that_is_flown_twice_is_one_shape(tmp_path):
    rows = []

    def repeat_the_first_three(split, number, row):
        rows.append(row)
        return rows[number % 3] | {"alpha_deg": number} if split == "data" else row

    shapes = read(build_table(tmp_path, train=9, test=1, change=repeat_the_first_three))
    assert shapes.distinct == len(shapes.clouds) == 4


def test_too_few_shapes_are_refused(tmp_path):
    with pytest.raises(DataError, match=r"needs 3 distinct shapes .* has 2"):
        read(build_table(tmp_path, train=1, test=1))
