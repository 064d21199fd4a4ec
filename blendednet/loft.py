"""Turn a planform into a closed surface of the whole aircraft: x aft, y to the right, z up."""

import math
from dataclasses import dataclass

import numpy as np

from blendednet.aircraft import Aircraft, aircraft_of, chord_fraction
from blendednet.planform import Planform, Stations, stations
from hub.errors import UsageError

FEWEST_POINTS = 100

_POINTS_AROUND_PER_RING = 1.6
# A fixed share, so that the faces depend on the point count alone and points move smoothly with the planform.
_INNER_SEGMENT_SHARE = 0.22
# Exact in float32 below 4, and coarse enough to hide the last digits of a machine's sine and cosine.
_GRID = 2.0**-22


@dataclass(frozen=True)
class Loft:
    """An aircraft's surface, in rings of constant y from the left tip to the right.

    `points` reshapes to (rings, around, 3).
    """

    points: np.ndarray
    """(N, 3) float32."""
    faces: np.ndarray
    """(M, 3) int32, wound outward."""
    stations: Stations
    ring_y: np.ndarray
    """The y of each ring."""
    angles: np.ndarray
    """Glauert's angle of each point of a ring: from the leading edge, over the top and back underneath."""


def loft(planform: Planform, points: int = 4000, aircraft: Aircraft | None = None) -> Loft:
    """Make a planform's closed surface, with flat tips, the nose at the origin and a centreline length of 1.

    Args:
        planform: The lengths `b1 b2 b3 c2 c3 c4` as fractions of the centreline, the sweeps `s1 s3` in
            degrees, and either the length `x3` or the sweep `s2`. Or a plain wing's `aspect_ratio`,
            `taper` and `sweep_deg`. It may have `twist_deg`, `elevon_deg`, `dihedral_deg`,
            `thickness_scale` and `added_camber`. Other keys are ignored.
        points: About how many points the surface has; at least 100.
        aircraft: The sections and edges. By default, BlendedNet++'s with `x3`, and BlendedNet's with `s2`.

    >>> planform = dict(b1=0.15, b2=0.1, b3=0.5, c2=0.7, c3=0.2, c4=0.08, s1=45, s3=45, x3=0.6)
    >>> surface = loft(planform, points=1000)
    >>> surface.points.shape, surface.faces.shape
    ((1000, 3), (1996, 3))
    >>> float(surface.points[:, 1].max())  # the half-span, b1 + b2 + b3
    0.75
    """
    if points < FEWEST_POINTS:
        raise UsageError(f"A loft needs at least {FEWEST_POINTS} points, not {points}.")
    outline = stations(planform)
    intervals = round((math.sqrt(points / _POINTS_AROUND_PER_RING) - 1) / 2)
    inner = max(1, round(_INNER_SEGMENT_SHARE * intervals))
    right_y = right_rings(outline, (inner, inner, intervals - 2 * inner))
    ring_y = np.concatenate([-right_y[:0:-1], right_y])
    angles = _angles(round(points / len(ring_y) / 2))

    grid = ring_points(aircraft_of(planform, aircraft), planform, ring_y, angles)
    faces = _ring_faces(np.arange(len(ring_y) * len(angles), dtype=np.int32).reshape(grid.shape[:2]))
    return Loft(snap(grid.reshape(-1, 3), _GRID), faces, outline, ring_y, angles)


def ring_points(aircraft: Aircraft, planform: Planform, y: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Return the (len(y), len(angles), 3) points of the surface at each y and each of Glauert's angles."""
    cuts = aircraft.cut(planform, y)
    rings = cuts.place(aircraft.sections(cuts, angles))
    return np.stack(np.broadcast_arrays(rings.real, y[:, None], rings.imag), axis=-1)


def snap(values: np.ndarray, step: float) -> np.ndarray:
    """Round to multiples of `step`, as float32 without negative zeros."""
    return (np.rint(values / step) * step + 0.0).astype(np.float32)


def right_rings(outline: Stations, intervals: tuple[int, int, int]) -> np.ndarray:
    """Return the y of rings that cut the three segments of the right half into this many intervals.

    They are evenly spaced, but closer towards the tip, where the load falls fast.
    """
    body, blend, wing = intervals
    even = np.linspace(0, 1, wing + 1)
    _, second, third, tip = outline.y
    return np.concatenate(
        [
            np.linspace(0, second, body, endpoint=False),
            np.linspace(second, third, blend, endpoint=False),
            third + (tip - third) * (even + np.sin(even * np.pi / 2)) / 2,
        ]
    )


def _angles(intervals_a_side: int) -> np.ndarray:
    """Return Glauert's angles round a ring.

    They are dense at the leading edge, and less so at the trailing edge, where float32 would merge the sides.
    """
    even = np.linspace(0, np.pi, intervals_a_side + 1)[1:-1]
    x = (chord_fraction(even) + 1 - np.cos(even / 2)) / 2
    upper = np.arccos(1 - 2 * x)
    return np.concatenate([[0.0], upper, [np.pi], 2 * np.pi - upper[::-1]])


def _ring_faces(index: np.ndarray) -> np.ndarray:
    """Join (rings, around) point numbers, in a loft's order, by outward triangles, and close both tips.

    The upper right quarter is mirrored, so that the thin aft sides never cut each other.
    """
    rings, around = index.shape
    chordwise = np.arange(around // 2 + 1)
    faces = []
    for half, is_left in ((index[rings // 2 :], False), (index[rings // 2 :: -1], True)):
        upper, lower = half[:, chordwise], half[:, -chordwise]
        tip = np.array([upper[-1], lower[-1]])
        sheets = sheet_triangles(upper), sheet_triangles(lower)[:, ::-1], sheet_triangles(tip)
        triangles = np.concatenate(sheets)
        # Where the two sides share a point, as they do at both ends of a tip, a triangle has no area.
        has_area = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
        triangles = triangles[has_area]
        faces.append(triangles[:, ::-1] if is_left else triangles)
    return np.concatenate(faces)


def sheet_triangles(index: np.ndarray) -> np.ndarray:
    """Cut a grid of point numbers into triangles, which face up if rows run along y and columns along x.

    Each cell is cut along the diagonal that sweep shortens.
    """
    inner_fore, inner_aft = index[:-1, :-1], index[:-1, 1:]
    outer_fore, outer_aft = index[1:, :-1], index[1:, 1:]
    corners = (inner_fore, inner_aft, outer_fore, inner_aft, outer_aft, outer_fore)
    return np.stack(corners, axis=-1).reshape(-1, 3)
