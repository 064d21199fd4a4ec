import pytest

from airfoilopt.su2.config import Flow, pressure_scale


def test_an_airfoil_follows_prandtl_and_glauert():
    assert pressure_scale(0.1, 0.3) == pytest.approx((1 - 0.09) ** 0.5 / (1 - 0.01) ** 0.5)


def test_a_finite_wing_by_hand_and_a_slender_one_that_ignores_the_mach_number():
    assert pressure_scale(0, 0.3, aspect_ratio=4, tan_sweep=1) == pytest.approx((0.5 + 2.16**0.5) / 2)
    assert pressure_scale(0, 0.3, aspect_ratio=0.01) == pytest.approx(1, abs=1e-5)


def test_there_is_no_step_at_the_floor():
    assert pressure_scale(0.2 - 1e-9, 0.2, 6, 0.5) == pytest.approx(1)
    assert [Flow(mach, 1e6, 0).at_least(0.2).mach for mach in (0.05, 0.2, 0.21)] == [0.2, 0.2, 0.21]


def test_only_a_raised_mach_number_is_blamed_for_sonic_flow():
    slow, raised = Flow(0.1, 1e6, 0), Flow(0.3, 1e6, 0)
    # By the isentropic tables, the critical Cp at Mach 0.3 is -6.95.
    assert [slow.is_made_sonic(raised, cp) for cp in (-6.9, -7)] == [False, True]
    assert not raised.is_made_sonic(raised, -7)
