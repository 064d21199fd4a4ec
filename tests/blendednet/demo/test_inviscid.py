import numpy as np
import pytest

from blendednet.demo.inviscid import local_sweep, outer_flow
from blendednet.demo.lattice import solve_load
from blendednet.planform import Stations, stations
from tests.support.planforms import PLANFORM

SPAN = np.array([0.0, 10, 20, 40])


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
