from collections import Counter

import numpy as np
import pytest

from baselines import Surrogate, open_view, train
from baselines.coefficients.model import Coefficients
from baselines.runs.fewer_cases import with_fewer_cases
from hub.errors import DataError, UsageError


def column(view, name, split="train"):
    return view.rows(split).scalars[name].to_pylist()


def test_sets_are_nested_take_whole_geometries_and_leave_the_other_splits_alone(small_demo):
    view, smaller = open_view(small_demo), set()
    sizes = Counter(column(view, "geometry_id"))
    for count in (1, 2, 7, 20, 39):
        fewer = with_fewer_cases(view, count)
        cases = set(column(fewer, "case_id"))
        assert len(cases) == count and smaller < cases
        assert sum(n < sizes[name] for name, n in Counter(column(fewer, "geometry_id")).items()) <= 1
        assert all(column(fewer, "case_id", s) == column(view, "case_id", s) for s in ("validation", "test"))
        smaller = cases
    with pytest.raises(UsageError, match="has 39 cases"):
        with_fewer_cases(view, 40)


def test_the_optimisers_steps_are_those_of_the_kept_cases(ruled_airfoils):
    fewer = with_fewer_cases(open_view(ruled_airfoils, "optima"), 3)
    assert set(column(fewer.sibling("trajectories"), "case_id")) == set(column(fewer, "case_id"))


def test_a_run_learns_its_scaling_from_the_kept_cases_alone(small_demo, tmp_path):
    score = train("mean", small_demo, tmp_path, train_cases=5)
    kept = with_fewer_cases(open_view(small_demo), 5).rows("train")
    pressures = np.concatenate([piece.read() for piece in kept.slices("cp")])
    assert Surrogate.from_pretrained(tmp_path).spec.channels["cp"].mean == pytest.approx(pressures.mean())
    assert (score.name, score.cases, score.not_ranked) == ("mean (5 cases)", 10, None)
    with pytest.raises(DataError, match="its train_cases is 5, not None"):
        train("mean", small_demo, tmp_path)


class OwnCoefficients(Coefficients):
    pass


def test_a_users_table_model_reuses_its_own_part_of_as_many_cases(ruled_table, tmp_path):
    first = train(OwnCoefficients, ruled_table, tmp_path / "first", train_cases=20, steps=3)
    again = train(
        OwnCoefficients, ruled_table, tmp_path / "again", train_cases=20, reuse=[tmp_path / "first"]
    )
    assert again.metrics == first.metrics
    with pytest.raises(UsageError, match="Give --set train_cases=20"):
        train(OwnCoefficients, ruled_table, tmp_path / "all", reuse=[tmp_path / "first"])
