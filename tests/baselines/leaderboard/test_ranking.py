"""A larger error never ranks better, and equal entries are seldom told apart."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import Evaluator, open_view
from baselines.fields.channels import split_channels
from benchmarks.ties import share_told_apart
from blendednet import load_dataset
from tests.support.tables import inverse_columns

SIZES = st.floats(0, 1)
GROWTHS = st.floats(1.01, 10)


def check_worsening(evaluate, sizes, grown, growth):
    """`evaluate` takes each quantity's size of error, and gives a filled evaluator."""
    before, after = evaluate(sizes), evaluate(sizes | {grown: (sizes[grown] + 0.05) * growth})
    assert after.ranked_value() > before.ranked_value()


def worsenings(*quantities):
    """Draw the size of each quantity's error, which one grows and by how much, and a seed for the signs."""
    sizes = st.fixed_dictionaries(dict.fromkeys(quantities, SIZES))
    return given(sizes=sizes, grown=st.sampled_from(quantities), growth=GROWTHS, seed=st.integers(0, 99))


@pytest.fixture(scope="module")
def surfaces(small_demo):
    return open_view(small_demo), list(load_dataset(small_demo, split="test"))[:3]


@worsenings("cp", "cf_x", "cf_z")
def test_fields(surfaces, sizes, grown, growth, seed):
    view, rows = surfaces

    def evaluate(sizes):
        random = np.random.default_rng(seed)
        evaluator = Evaluator(view, "test", cases=[row["case_id"] for row in rows], only_ranked=True)
        for row in rows:
            truth = split_channels(row)
            errors = {name: values.std() * random.normal(size=len(values)) for name, values in truth.items()}
            evaluator.add(
                row["case_id"], **{name: truth[name] + sizes[name] * errors[name] for name in truth}
            )
        return evaluator

    check_worsening(evaluate, sizes, grown, growth)


@pytest.fixture(scope="module")
def table(ruled_table):
    return open_view(ruled_table, "scalars")


@worsenings("cl", "cd", "cm")
def test_coefficients(table, sizes, grown, growth, seed):
    """Where lift and drag err the same way, a larger error of one makes their ratio more right."""
    signs = dict(zip(sizes, np.random.default_rng(seed).choice([-1, 1], 3), strict=True))

    def evaluate(sizes):
        evaluator = Evaluator(table, "test")
        for row in table.rows("test").scalars.to_pylist():
            factors = {name: (1 + size) ** float(signs[name]) for name, size in sizes.items()}
            evaluator.add(row["case_id"], **{name: row[name] * factors[name] for name in sizes})
        return evaluator

    check_worsening(evaluate, sizes, grown, growth)


@pytest.fixture(scope="module")
def optima(ruled_airfoils):
    return open_view(ruled_airfoils), list(load_dataset(ruled_airfoils, split="test"))[:2]


@worsenings("x", "y", "alpha_deg")
def test_airfoil(optima, sizes, grown, growth, seed):
    view, rows = optima

    def evaluate(sizes):
        random = np.random.default_rng(seed)
        evaluator = Evaluator(view, "test", cases=[row["case_id"] for row in rows])
        for row in rows:
            x, y = np.array(row["optimized"]).T + 0.01 * random.normal(size=(2, 192)) * [
                [sizes["x"]],
                [sizes["y"]],
            ]
            alpha = row["alpha_deg"] + sizes["alpha_deg"] * random.choice([-1, 1])
            evaluator.add(row["case_id"], sample=0, x=x, y=y, alpha_deg=alpha)
        return evaluator

    check_worsening(evaluate, sizes, grown, growth)


@settings(max_examples=15)
@worsenings("first design", "other designs")
def test_inverse(table, sizes, grown, growth, seed):
    """What is predicted is the L/D, which b3 alone decides in this table."""
    row = table.rows("test").scalars.to_pylist()[seed % 12]
    uniform = {
        name: values[:100]
        for name, values in inverse_columns(table).items()
        if name not in ("case_id", "sample")
    }
    inward = np.sign(0.525 - row["b3"])

    def evaluate(sizes):
        misses = 0.005 + 0.015 * np.array([sizes["first design"], *[sizes["other designs"]] * 99])
        evaluator = Evaluator(table, "test", task="inverse", cases=[row["case_id"]])
        evaluator.add_samples(row["case_id"], **uniform | {"b3": row["b3"] + inward * misses})
        return evaluator

    check_worsening(evaluate, sizes, grown, growth)


@pytest.mark.parametrize("geometries", [2, 3, 5, 6, 8, 20, 100])
@pytest.mark.parametrize("seeds", [(1, 1), (3, 3), (1, 3)])
def test_equal_entries_are_told_apart_at_most_7_percent_of_the_time(geometries, seeds):
    assert share_told_apart(geometries, seeds, trials=1000) <= 0.07


@pytest.mark.parametrize("seeds", [(2, 2), (3, 3), (1, 3), (5, 5)])
def test_the_luck_of_seeds_does_not_tell_equal_entries_apart(seeds):
    assert share_told_apart(100, seeds, trials=1000, seed_spread=0.5) <= 0.07


@pytest.mark.parametrize("seeds", [(1, 1), (3, 3)])
def test_an_entry_with_twice_the_error_is_nearly_always_told_apart(seeds):
    assert share_told_apart(100, seeds, trials=100, worse_by=2) > 0.9
