"""The outer side of a face, by counting how often a line through it crosses the surface."""

from collections.abc import Iterator
from math import isqrt

import numpy as np

from blendednet.mesh.ragged import ranges
from hub.errors import BadCase

# Off-centre, so that in a regular mesh a line does not run through the edges of other faces.
_CORNER_WEIGHTS = np.array([[0.2871], [0.3209], [0.392]])
_LEAST_SLOPE = 0.02
_TESTS_PER_FACE = 200
_BATCH = 1 << 17


def outward_votes(
    points: np.ndarray, corners: np.ndarray, sources: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """For each of the faces `sources`: 1 if its normal points outward, -1 if inward, 0 if unclear.

    A line crosses a closed body an even number of times, so beyond a face's outer side it has an even number
    of crossings left. An odd total means that it left through a hole.
    """
    xyz = points.T.astype(np.float64).take(corners, axis=1)
    origins = (xyz[:, :, sources] * _CORNER_WEIGHTS).sum(axis=1)
    votes, slopes = np.zeros(len(sources)), np.abs(normals)
    # The axis nearest to the normal comes first. Where it leads through a hole, the others are tried.
    for axes in np.argsort(-slopes, axis=0, kind="stable"):
        for axis in range(3):
            steep_enough = slopes[axis] > _LEAST_SLOPE * slopes.max(axis=0)
            if len(lines := np.flatnonzero((axes == axis) & (votes == 0) & steep_enough)):
                rolled = [(axis + 1) % 3, (axis + 2) % 3, axis]
                ahead, behind = _count_crossings(xyz[rolled], origins[rolled][:, lines], sources[lines])
                votes[lines] = (behind % 2 - ahead % 2) * np.sign(normals[axis, lines])
    return votes


def _count_crossings(triangles: np.ndarray, starts: np.ndarray, own_faces: np.ndarray) -> np.ndarray:
    """How many other faces lie ahead of each start along the third axis, and how many behind."""
    same_place = 1e-12 * np.abs(starts).max()
    counts = np.zeros((2, len(own_faces)), np.intp)
    for face, line in _candidates(triangles[:2], starts[:2]):
        crossed, distances = _crossings(triangles.take(face, axis=2) - starts.take(line, axis=1)[:, None])
        line = line[crossed]
        others = face[crossed] != own_faces[line]
        np.add.at(counts[0], line[others & (distances > same_place)], 1)
        np.add.at(counts[1], line[others & (distances < -same_place)], 1)
    return counts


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
