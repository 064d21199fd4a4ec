"""Moments that merge, so that statistics can follow a split chosen after the arrays were written."""

from collections.abc import Sequence

import numpy as np

Moments = list[list[float]]
"""For each column: count, mean, sum of squared deviations, minimum, maximum."""


def moments_of(columns: np.ndarray) -> Moments:
    moments = []
    for column in columns:
        deviations = column.astype(np.float64)
        mean = deviations.mean()
        deviations -= mean
        squares = np.einsum("i,i->", deviations, deviations)
        moments.append([float(x) for x in (len(column), mean, squares, column.min(), column.max())])
    return moments


def merge(parts: Sequence[Moments] | np.ndarray) -> dict[str, list[float]]:
    """The mean, population standard deviation, minimum and maximum of each column over all parts."""
    counts, means, squares, lows, highs = np.moveaxis(np.asarray(parts), 2, 0)
    total = counts.sum(axis=0)
    mean = (counts * means).sum(axis=0) / total
    variance = (squares + counts * (means - mean) ** 2).sum(axis=0) / total
    return {
        "mean": mean.tolist(),
        "std": np.sqrt(variance).tolist(),
        "min": lows.min(axis=0).tolist(),
        "max": highs.max(axis=0).tolist(),
    }
