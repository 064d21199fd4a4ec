"""Metrics of lift, drag, moment and their ratio."""

import numpy as np

from baselines.scoring.statistics import Metric, among, mean, r2, spearman

COEFFICIENTS = ("cl", "cd", "cm")


def compare_forces(
    truth: np.ndarray, predicted: np.ndarray
) -> tuple[dict[str, Metric], dict[str, np.ndarray]]:
    """Metrics and per-case values, from (cases, 3) coefficients. Cases with no truth do not count."""
    metrics: dict[str, Metric] = {}
    cases: dict[str, np.ndarray] = {}
    for name, true, found in zip(
        (*COEFFICIENTS, "ld"), _with_ratio(truth), _with_ratio(predicted), strict=True
    ):
        known = np.flatnonzero(np.isfinite(true))
        if len(known):
            metrics[f"{name}/mae"] = among(known, mean(np.abs(found - true)[known]))
            metrics[f"{name}/r2"] = among(known, r2(true[known], found[known]))
            metrics[f"{name}/spearman"] = among(known, spearman(true[known], found[known]))
            cases |= {f"{name}/true": true, f"{name}/predicted": found}
    return metrics, cases


def _with_ratio(forces: np.ndarray) -> list[np.ndarray]:
    cl, cd, cm = forces.T
    return [cl, cd, cm, cl / cd]
