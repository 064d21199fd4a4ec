"""The outer side of a face, by counting how often a line through it crosses the surface."""

from collections.abc import Iterator
from math import isqrt

import numpy as np

from blendednet.mesh.ragged import ranges
from hub.errors import BadCase

# Off-centre, so that in a regular mesh a line does not run through the edges of other faces.
_CORNER_WEIGHTS = (0.2871, 0.3209, 0.392)
_TESTS_PER_FACE = 200
_BATCH = 1 << 17


def outward_votes(
    points: np.ndarray, corners: np.ndarray, sources: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """For each of the faces `sources`: 1 if its normal points outward, -1 if inward, 0 if unclear.

    A line crosses a closed body an even number of times, so beyond a face's outer side it has an even number
    of crossings left. An odd total means that it left through a hole.
    """
    xyz = points.T.astype(np.float64)[:, corners]
    origins = sum(weight * xyz[:, corner, sources] for corner, weight in enumerate(_CORNER_WEIGHTS))
    assert isinstance(origins, np.ndarray)
    same_place = 1e-12 * np.abs(xyz).max()
    votes = np.zeros(len(sources))
    steepest = np.abs(normals).argmax(axis=0)
    for axis in np.unique(steepest):
        lines = np.flatnonzero(steepest == axis)
        rolled = [(axis + 1) % 3, (axis + 2) % 3, axis]
        triangles, starts = xyz[rolled], origins[rolled][:, lines]
        ahead, behind = np.zeros((2, len(lines)), np.intp)
        for face, line in _candidates(triangles[:2], starts[:2]):
            crossed, distances = _crossings(triangles[:, :, face] - starts[:, None, line])
            line, others = line[crossed], face[crossed] != sources[lines[line[crossed]]]
            np.add.at(ahead, line[others & (distances > same_place)], 1)
            np.add.at(behind, line[others & (distances < -same_place)], 1)
        votes[lines] = (behind % 2 - ahead % 2) * np.sign(normals[axis, lines])
    return votes


def _crossings(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which triangles the third axis passes through, and where."""
    u, v, depth = triangles
    weights = u[[1, 2, 0]] * v[[2, 0, 1]] - u[[2, 0, 1]] * v[[1, 2, 0]]
    crossed = (weights > 0).all(axis=0) | (weights < 0).all(axis=0)
    weights = weights[:, crossed]
    return crossed, (weights * depth[:, crossed]).sum(axis=0) / weights.sum(axis=0)


def _candidates(triangles: np.ndarray, spots: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of (face, spot) pairs that include every spot within a face's bounding box, in a plane."""
    count = spots.shape[1]
    # The spots go into bands of equal population along one axis, and are sorted along the other within each.
    by_u, by_v = np.argsort(spots, axis=1, kind="stable")
    band_size = isqrt(count)
    bands, v_ranks = np.empty((2, count), np.intp)
    bands[by_u], v_ranks[by_v] = np.arange(count) // band_size, np.arange(count)
    keys = bands * count + v_ranks
    order = np.argsort(keys)
    keys = keys[order]

    low, high = triangles.min(axis=1), triangles.max(axis=1)
    u_first, u_end = np.searchsorted(spots[0, by_u], [low[0], high[0]])
    v_first, v_end = np.searchsorted(spots[1, by_v], [low[1], high[1]])
    first_band = u_first // band_size
    band_counts = np.where(
        (u_end > u_first) & (v_end > v_first), (u_end - 1) // band_size - first_band + 1, 0
    )
    tests_left = _TESTS_PER_FACE * len(first_band)
    for faces, band in _batches(first_band, band_counts):
        first = np.searchsorted(keys, band * count + v_first[faces])
        spot_counts = np.searchsorted(keys, band * count + v_end[faces]) - first
        tests_left -= len(faces) + int(spot_counts.sum())
        if tests_left < 0:
            raise BadCase(
                "its faces are too fragmented to tell inside from outside; merge its coincident points"
            )
        for rows, positions in _batches(first, spot_counts):
            yield faces[rows], order[positions]


def _batches(starts: np.ndarray, lengths: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`ranges`, a bounded number of values at a time."""
    cuts = np.flatnonzero(np.diff(np.cumsum(lengths) // _BATCH)) + 1
    for chosen in np.split(np.arange(len(starts)), cuts):
        rows, values = ranges(starts[chosen], lengths[chosen])
        yield chosen[rows], values
