"""Geometry ids and partitions, both from the distances between initial airfoils."""

import hashlib
from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from hub.builder import SPLITS

# RMS over the 384 coordinates, in chords. The release's twins are 2.4e-6 apart, and the next closest
# pair in two splits 1.2e-4.
SAME_SHAPE = 1e-4
SIMILAR_SHAPE = 1e-3

_BLOCK = 500


def _within(shapes: np.ndarray, distance: float) -> np.ndarray:
    flat = shapes.reshape(len(shapes), -1)
    radius = distance * np.sqrt(flat.shape[1])
    return np.vstack([cdist(flat[i : i + _BLOCK], flat) < radius for i in range(0, len(flat), _BLOCK)])


def geometry_ids(shapes: np.ndarray, distance: float = SAME_SHAPE) -> list[str]:
    """Twins share the least of their hashes. Hashing rounded coordinates would part nearly every pair."""
    _, groups = connected_components(_within(shapes, distance), directed=False)
    hashes = [hashlib.sha256(shape.astype("<f8").tobytes()).hexdigest()[:16] for shape in shapes]
    least: dict[int, str] = {}
    for digest, group in sorted(zip(hashes, groups, strict=True)):
        least.setdefault(group, digest)
    return [least[group] for group in groups]


def partitions(
    case_ids: Sequence[str], splits: Sequence[str], geometries: Sequence[str], shapes: np.ndarray
) -> dict[str, dict[str, str]]:
    """A case is only ever dropped for one in a later split, so the test set is the thesis's in all three."""
    rank = np.array([SPLITS.index(split) for split in splits])
    is_later = rank[None, :] > rank[:, None]
    _, geometry = np.unique(geometries, return_inverse=True)
    has_twin = (is_later & (geometry[None, :] == geometry[:, None])).any(axis=1)
    has_similar = (is_later & _within(shapes, SIMILAR_SHAPE)).any(axis=1)
    dropped = {"default": has_twin, "paper": np.zeros_like(has_twin), "strict": has_twin | has_similar}
    return {
        name: {case: split for case, split, drop in zip(case_ids, splits, drops, strict=True) if not drop}
        for name, drops in dropped.items()
    }
