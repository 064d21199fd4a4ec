"""Colour scales that a few extreme points cannot wash out."""

from dataclasses import dataclass

import numpy as np

BANDS = 31
"""Odd, so that zero error lies in the middle of a band."""
TAIL = 0.01


@dataclass(frozen=True)
class Scale:
    label: str
    colours: str
    low: float
    high: float


def field_scale(label: str, colours: str, values: np.ndarray, areas: np.ndarray) -> Scale:
    """Leaves out 1% of the area at each end. Meshes crowd at edges, so counting points would mislead."""
    low, high = _quantiles(values, areas, TAIL, 1 - TAIL)
    if low == high:
        low, high = float(values.min()), float(values.max())
    padding = 0 if low < high else abs(low) / 10 or 1
    return Scale(label, colours, low - padding, high + padding)


def error_scale(label: str, errors: np.ndarray, areas: np.ndarray, field: Scale) -> Scale:
    (limit,) = _quantiles(np.abs(errors), areas, 1 - TAIL)
    limit = limit or float(np.abs(errors).max()) or (field.high - field.low) / 100
    return Scale(label, "RdBu_r", -limit, limit)


def _quantiles(values: np.ndarray, areas: np.ndarray, *shares: float) -> list[float]:
    return np.quantile(values, shares, weights=areas.astype(float), method="inverted_cdf").tolist()
