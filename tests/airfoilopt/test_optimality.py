import pytest

from airfoilopt.optimality import cog, design_gaps, iog, ricog


def test_the_gaps_by_hand():
    assert iog([40, 55], 50).tolist() == pytest.approx([0.2, 0.1])
    assert cog([25, 40, 55, float("nan"), 50], 50) == pytest.approx(0.5 + 0.2 - 0.1)
    assert ricog(4.2, 9.03) == pytest.approx(53.5, abs=0.05)
    expected = {"drag_counts": 20, "lift": 0.2, "iog": 0.8 / 100 - 0.6 / 120}
    assert design_gaps(0.6, 0.012, 0.8, 0.8, 0.01) == pytest.approx(expected)
