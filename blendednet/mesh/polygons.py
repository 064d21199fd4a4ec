"""Triangles that cover polygons exactly, concave ones too."""

import numpy as np

from blendednet.mesh.limits import MAX_CONCAVE_CORNERS, check_limit
from hub.errors import BadCase

_TRIES_PER_CORNER = 64


def triangulate_polygons(points: np.ndarray, loops: np.ndarray) -> np.ndarray:
    """(P, n - 2, 3) triangles for (P, n) polygons, wound as those are.

    The cuts depend neither on a polygon's direction nor on the corner at which it starts.
    """
    count, size = loops.shape
    if size == 3:
        return loops[:, None]
    rows, steps = np.arange(count), np.arange(size)
    first = loops.argmin(axis=1)
    backwards = loops[rows, first - 1] < loops[rows, (first + 1) % size]
    loops = loops[rows[:, None], (first[:, None] + np.where(backwards[:, None], -steps, steps)) % size]

    triangles = loops[:, np.stack([np.zeros(size - 2, int), steps[1:-1], steps[2:]], axis=1)]
    flat = _flatten(points, loops)
    folded = (_turn(flat[:, :, :1], flat[:, :, 1:-1], flat[:, :, 2:]) < 0).any(axis=1)
    if folded.any():
        check_limit(size, MAX_CONCAVE_CORNERS, "corners in one concave polygon")
        triangles[folded] = loops[rows[folded, None, None], _clip_ears(flat[:, folded])]
    return np.where(backwards[:, None, None], triangles[:, :, ::-1], triangles)


def _flatten(points: np.ndarray, loops: np.ndarray) -> np.ndarray:
    """(2, P, n) coordinates of each polygon as seen along its normal, so that it runs anticlockwise."""
    xyz = points.T[:, loops].astype(np.float64)
    x, y, z = xyz - xyz[:, :, :1]

    def area(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return (u[:, :-1] * v[:, 1:] - v[:, :-1] * u[:, 1:]).sum(axis=1, keepdims=True)

    normal = area(y, z), area(z, x), area(x, y)
    nx, ny, nz = normal / np.maximum(np.abs(normal).max(axis=0), np.finfo(float).tiny)
    # Two axes at right angles to the normal: its cross product with x or z, and with that in turn.
    steep = np.abs(nz) > np.abs(nx)
    ux, uy, uz = np.where(steep, 0, -ny), np.where(steep, -nz, nx), np.where(steep, ny, 0)
    vx, vy, vz = ny * uz - nz * uy, nz * ux - nx * uz, nx * uy - ny * ux
    return np.stack([x * ux + y * uy + z * uz, x * vx + y * vy + z * vz])


def _turn(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """Positive where a, b, c run anticlockwise."""
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _clip_ears(flat: np.ndarray) -> np.ndarray:
    """Corner numbers of the triangles. All the polygons advance together, each trying one corner a step."""
    _, count, size = flat.shape
    before = np.tile(np.roll(np.arange(size), 1), (count, 1))
    after = np.tile(np.roll(np.arange(size), -1), (count, 1))
    remaining = np.ones((count, size), bool)
    tip, clipped, misses = np.zeros((3, count), np.intp)
    triangles = np.empty((count, size - 2, 3), np.intp)
    for _ in range(_TRIES_PER_CORNER * size):
        rows = np.flatnonzero(clipped < size - 2)
        if not len(rows):
            return triangles
        ear = np.stack([before[rows, tip[rows]], tip[rows], after[rows, tip[rows]]])
        a, b, c = (flat[:, rows, corner][:, :, None] for corner in ear)
        others = flat[:, rows]
        inside = (_turn(a, b, others) >= 0) & (_turn(b, c, others) >= 0) & (_turn(c, a, others) >= 0)
        inside &= remaining[rows] & (others != a).any(0) & (others != b).any(0) & (others != c).any(0)
        is_ear = (_turn(a, b, c)[:, 0] > 0) & ~inside.any(axis=1)
        # A whole lap without an ear: the rest is flat or twisted, and any cut keeps its vector area.
        stuck = misses[rows] >= size - clipped[rows]
        cut = is_ear | stuck
        misses[rows] = np.where(is_ear & ~stuck, 0, misses[rows] + 1)
        tip[rows] = np.where(cut, ear[0], ear[2])
        rows, (left, middle, right) = rows[cut], ear[:, cut]
        triangles[rows, clipped[rows]] = ear[:, cut].T
        after[rows, left], before[rows, right], remaining[rows, middle] = right, left, False
        clipped[rows] += 1
    raise BadCase(f"a polygon of {size:,} corners is too intricate to cut; save the surface as triangles")
