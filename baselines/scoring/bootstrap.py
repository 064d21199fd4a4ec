"""Intervals by resampling geometries: cases of one shape are not independent."""

from collections.abc import Mapping, Sequence

import numpy as np

from baselines.scoring.statistics import Metric

RESAMPLES = 1000
AT_ONCE = 50
SEED = 0


def resample(metrics: Mapping[str, Metric], geometry_ids: Sequence[str]) -> dict[str, np.ndarray]:
    """Each metric on each resample. Entries on one dataset get the same resamples, so they can be paired."""
    geometries, geometry_of_case = np.unique(geometry_ids, return_inverse=True)
    count = len(geometries)
    random = np.random.RandomState(SEED)  # the one generator whose stream NumPy keeps fixed
    parts: dict[str, list[np.ndarray]] = {name: [] for name in metrics}
    for _ in range(RESAMPLES // AT_ONCE):
        draws = random.randint(count, size=(AT_ONCE, count), dtype=np.int64)
        weights = np.array([np.bincount(draw, minlength=count) for draw in draws], float)[:, geometry_of_case]
        for name, metric in metrics.items():
            parts[name].append(metric(weights))
    return {name: np.concatenate(values) for name, values in parts.items()}


def interval(samples: np.ndarray) -> tuple[float, float]:
    """The central 95% of the resamples on which the metric is defined."""
    defined = samples[np.isfinite(samples)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)
