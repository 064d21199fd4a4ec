"""Runs of one problem from several starts, by their cumulative optimality gaps."""

from collections.abc import Mapping

import numpy as np

from airfoilopt.optimality import cog, iog, ricog
from airfoilopt.optimization.record import Record
from hub.errors import DataError

COLD = "cold"


def ratios(record: Record) -> np.ndarray:
    """cl / cd of each evaluation. A failed one was paid for and gave nothing, so it is zero."""
    return np.array([own.cl / own.cd if own.cl is not None and own.cd else 0 for own in record.evaluations])


def best_ratio(records: Mapping[str, Record]) -> float:
    results = [best for record in records.values() if (best := record.best)]
    if not results:
        raise DataError("No start reached the target lift, so there is no optimum to measure gaps from")
    least = min(results, key=lambda own: own.cd or 0)
    assert least.cl is not None and least.cd
    return least.cl / least.cd


def compare(records: Mapping[str, Record]) -> dict[str, dict[str, float]]:
    """In the thesis's COG a step that overshoots the lift cancels others, so an absolute one is beside it."""
    optimum = best_ratio(records)
    gaps = {
        start: {
            "cog": cog(ratios(record), optimum),
            "cog_absolute": float(iog(ratios(record), optimum).sum()),
        }
        for start, record in records.items()
    }
    return {
        start: own | {f"ri{name}": ricog(gap, gaps[COLD][name]) for name, gap in own.items()}
        for start, own in gaps.items()
    }


def gap_curve(record: Record, optimum: float, shares: np.ndarray) -> np.ndarray:
    """The COG so far, at each share of the run."""
    gaps = np.cumsum(1 - ratios(record) / optimum)
    return np.interp(shares, np.linspace(0, 1, len(gaps)), gaps)
