import numpy as np
import pytest

from airfoilopt.optimality import cog, compare, design_gaps, iog, ricog
from airfoilopt.optimization.record import FlowEvaluation, OptimizationRecord, Setup


def test_the_gaps_by_hand():
    assert iog([40, 55], 50).tolist() == pytest.approx([0.2, 0.1])
    assert cog([25, 40, 55, float("nan"), 50], 50) == pytest.approx(0.5 + 0.2 - 0.1)
    assert ricog(4.2, 9.03) == pytest.approx(53.5, abs=0.05)
    expected = {"drag_counts": 20, "lift": 0.2, "iog": 0.8 / 100 - 0.6 / 120}
    assert design_gaps(0.6, 0.012, 0.8, 0.8, 0.01) == pytest.approx(expected)


def record(*forces):
    steps = [FlowEvaluation.model_construct(meets_geometry=True, cl=cl, cd=cd) for cl, cd in forces]
    return OptimizationRecord.model_construct(setup=Setup.model_construct(cl_target=1), evaluations=steps)


def test_gaps_by_hand_are_from_the_best_feasible_result_of_any_start():
    cold = record((0.5, 0.01), (None, None), (1, 0.0125))
    warm = record((1.2, 0.01), (1, 0.02), (1, 0.01))
    gaps = compare({"cold": cold, "warm": warm})
    assert gaps["cold"] == pytest.approx({"cog": 1.7, "cog_absolute": 1.7, "ricog": 0, "ricog_absolute": 0})
    assert gaps["warm"] == pytest.approx(
        {"cog": 0.3, "cog_absolute": 0.7, "ricog": 100 * 1.4 / 1.7, "ricog_absolute": 100 / 1.7}
    )


def test_a_run_without_a_result_has_no_gap_and_a_negative_one_no_reduction():
    gaps = compare(
        {"cold": record((1.5, 0.01), (1, 0.01)), "worse": record((1, 0.02)), "failed": record((None, None))}
    )
    assert np.isnan([*gaps["failed"].values(), gaps["worse"]["ricog"]]).all()
    assert gaps["worse"]["ricog_absolute"] == 0
    assert np.isnan(compare({"cold": record((0.5, 0.01))})["cold"]["cog"])
