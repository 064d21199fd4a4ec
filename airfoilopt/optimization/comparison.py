"""Runs of one problem from several starts, by their cumulative optimality gaps."""

from collections.abc import Mapping

import numpy as np

from airfoilopt.optimality import cog, iog, ricog
from airfoilopt.optimization.record import Record

COLD = "cold"


def ratios(record: Record) -> np.ndarray:
    """cl / cd of each evaluation. A failed one was paid for and gave nothing, so it is zero."""
    return np.array([own.cl / own.cd if own.cl is not None and own.cd else 0 for own in record.evaluations])


def best_ratio(records: Mapping[str, Record]) -> float:
    """NaN if no start met the constraints."""
    results = [
        (best.cd, best.cl) for record in records.values() if (best := record.best) and best.cd and best.cl
    ]
    return min(results)[1] / min(results)[0] if results else np.nan


def compare(records: Mapping[str, Record]) -> dict[str, dict[str, float]]:
    """NaN for a run without a result, which would otherwise gain by ending early.

    In the thesis's COG a step that overshoots the lift cancels others, so an absolute one is beside it.
    """
    gaps, optimum = {}, best_ratio(records)
    for start, record in records.items():
        found = ratios(record)
        own = {"cog": cog(found, optimum), "cog_absolute": float(iog(found, optimum).sum())}
        gaps[start] = own if record.best else dict.fromkeys(own, np.nan)
    return {
        start: own | {f"ri{name}": ricog(gap, gaps[COLD][name]) for name, gap in own.items()}
        for start, own in gaps.items()
    }


def gap_curve(record: Record, optimum: float, shares: np.ndarray) -> np.ndarray:
    """The COG so far, at each share of the run."""
    gaps = np.cumsum(1 - ratios(record) / optimum) if record.best else np.array([np.nan])
    return np.interp(shares, np.linspace(0, 1, len(gaps)), gaps)
