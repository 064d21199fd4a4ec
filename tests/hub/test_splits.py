from collections import Counter

import pytest

from hub.splits import any_split, stable_fraction, training_or_validation

IDS = [f"shape {number}" for number in range(20_000)]


def test_the_fraction_is_the_start_of_a_sha256():
    # printf 'split:wing' | sha256sum
    assert stable_fraction("wing") == 0x10E39EF1C0B7 / 2**48


def test_shares_are_80_10_10_and_a_tenth():
    shares = Counter(map(any_split, IDS))
    assert [shares[name] / len(IDS) for name in ("train", "validation", "test")] == pytest.approx(
        [0.8, 0.1, 0.1], abs=0.01
    )
    assert Counter(map(training_or_validation, IDS))["validation"] / len(IDS) == pytest.approx(0.1, abs=0.01)


def test_another_purpose_draws_independently():
    both = sum(stable_fraction(name) < 0.1 and stable_fraction(name, "scarce") < 0.1 for name in IDS)
    assert both / len(IDS) == pytest.approx(0.01, abs=0.003)
