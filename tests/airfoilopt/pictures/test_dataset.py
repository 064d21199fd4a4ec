import numpy as np
import pytest

from airfoilopt.pictures.dataset import draw_airfoils, draw_optimisation
from hub.resolve import open_view


def lines_of(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines}


def test_the_overview_shows_shapes_and_only_the_part_of_the_runs_that_was_kept(convert, out):
    convert()
    *shapes, convergence = draw_airfoils(open_view(out), open_view(out, "trajectories")).axes
    assert len(shapes) == sum(open_view(out).sizes.values())
    assert lines_of(convergence)["mean"][0] == pytest.approx([0, 7])
    assert convergence.get_xlim() == pytest.approx((0, 1 / 7), abs=1e-3)


def test_one_optimisation_shows_its_own_shapes_and_its_drag_in_counts(convert, release, out):
    convert(release.full_data())
    shapes, drag, *_ = draw_optimisation(open_view(out), "5", open_view(out, "trajectories")).axes
    np.testing.assert_array_equal(lines_of(shapes)["optimised"], release.optimized[5].T)
    np.testing.assert_array_equal(lines_of(shapes)["steps between"], release.shape(5, 0).T)
    assert drag.lines[0].get_ydata() == pytest.approx(
        [release.evaluation(5, step)["cd_val"] for step in range(8)]
    )


def test_without_trajectories_the_shapes_are_still_drawn(convert, out):
    convert()
    (shapes,) = draw_optimisation(open_view(out), "5").axes
    assert lines_of(shapes).keys() == {"initial", "optimised"}


def test_a_last_step_far_from_the_rest_becomes_a_line_and_leaves_them_the_width(convert, out):
    convert()
    _, drag, *_ = draw_optimisation(open_view(out), "5", open_view(out, "trajectories")).axes
    kept, final = drag.lines
    last = int(final.get_label().removeprefix("final, at step "))
    assert kept.get_xdata().max() < drag.get_xlim()[1] < last
