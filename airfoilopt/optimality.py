"""The thesis's optimality gaps (section 2.4), and their values on the dataset's own runs."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from airfoilopt.rows import Run, first_value
from airfoilopt.views import COUNTS_PER_UNIT_DRAG


def iog(objective: ArrayLike, optimum: ArrayLike) -> np.ndarray:
    """The instantaneous optimality gap, as equation 2.16 has it: a share of the optimum."""
    return np.abs(np.subtract(objective, optimum)) / np.abs(optimum)


def cog(objectives: ArrayLike, optimum: float) -> float:
    """The cumulative gap of equation 2.17, over a run. An evaluation above the optimum subtracts."""
    return float(np.nansum(np.subtract(optimum, objectives) / optimum))


def ricog(gap: float, baseline_gap: float) -> float:
    """By how many percent a cumulative gap is below the baseline's. NaN unless that is positive."""
    return 100 * (baseline_gap - gap) / baseline_gap if baseline_gap > 0 else np.nan


def design_gaps(cl: float, cd: float, cl_target: float, best_cl: float, best_cd: float) -> dict[str, float]:
    """Table 6.2's three figures for one design. Its IOG is a plain difference of cl over cd in counts."""
    return {
        "drag_counts": abs(cd - best_cd) * COUNTS_PER_UNIT_DRAG,
        "lift": abs(cl - cl_target),
        "iog": abs(cl / cd - best_cl / best_cd) / COUNTS_PER_UNIT_DRAG,
    }


def unoptimized_gaps(runs: Mapping[str, Run], cl_targets: Mapping[str, float]) -> dict[str, dict[str, float]]:
    """For each case whose first evaluation is known: the initial airfoil's gaps, and the COG of its run."""
    gaps = {}
    for case, run in runs.items():
        first, last = (first_value(run, "cl"), first_value(run, "cd")), (run["cl"][-1], run["cd"][-1])
        if case in cl_targets and np.isfinite([*first, *last]).all():
            gaps[case] = design_gaps(*first, cl_targets[case], *last)
            gaps[case]["cog"] = cog(run["cl"] / run["cd"], last[0] / last[1])
    return gaps
