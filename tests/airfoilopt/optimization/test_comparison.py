import numpy as np
import pytest

from airfoilopt.optimization.comparison import compare
from airfoilopt.optimization.record import Evaluation, Record, Setup


def record(*forces):
    steps = [Evaluation.model_construct(meets_geometry=True, cl=cl, cd=cd) for cl, cd in forces]
    return Record.model_construct(setup=Setup.model_construct(cl_target=1), evaluations=steps)


def test_gaps_by_hand_are_from_the_best_feasible_result_of_any_start():
    cold = record((0.5, 0.01), (None, None), (1, 0.0125))
    warm = record((1.2, 0.01), (1, 0.02), (1, 0.01))
    found = compare({"cold": cold, "warm": warm})
    assert found["cold"] == pytest.approx({"cog": 1.7, "cog_absolute": 1.7, "ricog": 0, "ricog_absolute": 0})
    assert found["warm"] == pytest.approx(
        {"cog": 0.3, "cog_absolute": 0.7, "ricog": 100 * 1.4 / 1.7, "ricog_absolute": 100 / 1.7}
    )


def test_a_run_without_a_result_has_no_gap_and_a_negative_one_no_reduction():
    found = compare(
        {"cold": record((1.5, 0.01), (1, 0.01)), "worse": record((1, 0.02)), "failed": record((None, None))}
    )
    assert np.isnan([*found["failed"].values(), found["worse"]["ricog"]]).all()
    assert found["worse"]["ricog_absolute"] == 0
    assert np.isnan(compare({"cold": record((0.5, 0.01))})["cold"]["cog"])
