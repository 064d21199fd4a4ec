"""How the optimiser's runs converge: section 4.2 of the thesis, as far as the columns go."""

from collections.abc import Mapping

import numpy as np

from airfoilopt.rows import Run
from airfoilopt.views import COUNTS_PER_UNIT_DRAG

PROGRESS = np.linspace(0, 1, 1000)


def along_run(run: Run, values: np.ndarray) -> np.ndarray:
    """A value of each evaluation, at each share of the run. NaN between steps that were not kept."""
    known = np.isfinite(values)
    steps = run["step"][known]
    if len(steps) < 2:
        return np.full(len(PROGRESS), np.nan)
    wanted = run["step"][0] + PROGRESS * (run["step"][-1] - run["step"][0])
    kept = np.isin(np.floor(wanted), steps) & np.isin(np.ceil(wanted), steps)
    return np.where(kept, np.interp(wanted, steps, values[known]), np.nan)


def run_curves(run: Run, cl_target: float, area_ratio_min: float) -> dict[str, np.ndarray]:
    """The quantities of figures 4.5, 4.6a, 4.7a and 4.7b."""
    turns = np.where(np.diff(run["step"]) == 1, np.abs(np.diff(run["alpha_deg"])), np.nan)
    quantities = {
        "drag_gap_counts": np.abs(run["cd"] - run["cd"][-1]) * COUNTS_PER_UNIT_DRAG,
        "alpha_step_deg": np.append(turns, np.nan),
        "lift_error": run["cl"] - cl_target,
        "area_over_bound": run["area_ratio"] / area_ratio_min,
    }
    return {name: along_run(run, values) for name, values in quantities.items()}


def aggregate(runs: Mapping[str, Run], problems: Mapping[str, Mapping[str, float]]) -> dict[str, np.ndarray]:
    """Each quantity's mean and standard deviation, as (2, 1000). NaN where under half of the runs have it."""
    curves = [
        run_curves(run, problems[c]["cl_target"], problems[c]["area_ratio_min"]) for c, run in runs.items()
    ]
    moments = {}
    for name in curves[0]:
        values = np.ma.masked_invalid([curve[name] for curve in curves])
        enough = 2 * values.count(axis=0) >= len(curves)
        moments[name] = np.where(
            enough, [values.mean(axis=0).filled(0), values.std(axis=0).filled(0)], np.nan
        )
    return moments
