import numpy as np
import pytest

from blendednet.atmosphere import reynolds_number
from blendednet.planform import BOUNDS
from blendednet.sampling import sample_cases
from hub.errors import UsageError


def test_a_seed_gives_the_same_cases_everywhere():
    case = sample_cases(4, 0)[0]
    assert list(case) == [*BOUNDS, "alt_kft", "reynolds", "mach", "alpha_deg"]
    values = list(case.values())
    assert values[:6] == [0.187782, 0.0605689, 0.552138, 0.693476, 0.272993, 0.062439]
    assert values[6:] == [40.4022, 25.0904, 0.634087, 37.576, 17497500.0, 0.466844, 1.78088]
    assert sample_cases(4, 7)[3]["reynolds"] == 37910700.0


def test_every_variable_has_one_case_in_each_stratum_of_the_papers_range():
    cases = sample_cases(40, 3)
    for case in cases:
        case["log_length"] = np.log10(case["reynolds"] / reynolds_number(case["alt_kft"], case["mach"], 1))
    flight = {"alt_kft": (0, 40), "mach": (0.05, 0.5), "log_length": (-1, 1), "alpha_deg": (-8, 16)}
    for name, (low, high) in (BOUNDS | flight).items():
        assert sorted(int(40 * (case[name] - low) / (high - low)) for case in cases) == list(range(40)), name


def test_the_variables_are_independent():
    table = np.array(
        [[v for name, v in case.items() if name != "reynolds"] for case in sample_cases(1000, 0)]
    )
    assert np.abs(np.corrcoef(table.T) - np.eye(12)).max() < 0.12


def test_reynolds_numbers_are_spread_like_the_real_ones():
    reynolds = np.array([case["reynolds"] for case in sample_cases(5000, 0)])
    # The mean and deviation with which the authors standardise their training set.
    assert (reynolds.mean(), reynolds.std()) == pytest.approx((8.03e6, 12.03e6), rel=0.05)


def test_no_cases_can_be_asked_for():
    assert sample_cases(0, 0) == []


@pytest.mark.parametrize(("count", "seed"), [(-1, 0), (1, -1)])
def test_a_negative_count_or_seed_is_refused(count, seed):
    with pytest.raises(UsageError, match="negative"):
        sample_cases(count, seed)
