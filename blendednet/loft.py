"""Turn a planform into a closed surface of the whole aircraft: x aft, y to the right, z up."""

import math
from dataclasses import dataclass

import numpy as np

from blendednet import sections
from blendednet.planform import Planform, Stations, stations
from hub.errors import UsageError

FEWEST_POINTS = 100

_POINTS_AROUND_PER_RING = 1.6
# Fixed shares, so that the faces depend on the point count alone and points move smoothly with the planform.
_INNER_SEGMENT_SHARES = (0.22, 0.22)
# Exact in float32 below 4, and coarse enough to hide the last digits of a machine's sine and cosine.
_GRID = 2.0**-22


@dataclass(frozen=True)
class Loft:
    """Rings of constant y from the left tip to the right: `points` reshapes to (rings, around, 3)."""

    points: np.ndarray
    """(N, 3) float32."""
    faces: np.ndarray
    """(M, 3) int32, wound outward."""
    stations: Stations
    ring_y: np.ndarray
    """The y of each ring."""
    angles: np.ndarray
    """Glauert's angle of each point of a ring: from the leading edge, over the top and back underneath."""


def loft(planform: Planform, points: int = 4000) -> Loft:
    """A ruled surface through the four sections, with flat tips and about this many points."""
    if points < FEWEST_POINTS:
        raise UsageError(f"A loft needs at least {FEWEST_POINTS} points, not {points}.")
    outline = stations(planform)
    right = _right_rings(outline, round((math.sqrt(points / _POINTS_AROUND_PER_RING) - 1) / 2))
    ring_y = np.concatenate([-right[:0:-1], right])
    angles = _angles(round(points / len(ring_y) / 2))

    weights = station_weights(outline, ring_y)
    grid = np.empty((len(ring_y), len(angles), 3))
    chordwise = np.outer(weights @ outline.chord, sections.chord_fraction(angles))
    grid[..., 0] = (weights @ outline.leading_x)[:, None] + chordwise
    grid[..., 1] = ring_y[:, None]
    grid[..., 2] = (weights * outline.chord) @ sections.height(angles)
    faces = _faces(len(ring_y), len(angles))
    return Loft(snap(grid.reshape(-1, 3), _GRID), faces, outline, ring_y, angles)


def station_weights(outline: Stations, y: np.ndarray) -> np.ndarray:
    """How much of each station the surface holds at each y, as (len(y), 4)."""
    return np.column_stack([np.interp(np.abs(y), outline.y, alone) for alone in np.eye(len(outline.y))])


def snap(values: np.ndarray, step: float) -> np.ndarray:
    """Round to multiples of `step`, as float32 without negative zeros."""
    return (np.rint(values / step) * step + 0.0).astype(np.float32)


def _right_rings(outline: Stations, intervals: int) -> np.ndarray:
    """A ring on every station, evenly between them, and closer towards the tip, where the load falls fast."""
    body, blend = (max(1, round(share * intervals)) for share in _INNER_SEGMENT_SHARES)
    even = np.linspace(0, 1, intervals - body - blend + 1)
    _, second, third, tip = outline.y
    return np.concatenate(
        [
            np.linspace(0, second, body, endpoint=False),
            np.linspace(second, third, blend, endpoint=False),
            third + (tip - third) * (even + np.sin(even * np.pi / 2)) / 2,
        ]
    )


def _angles(intervals_a_side: int) -> np.ndarray:
    """Dense at the leading edge. Less so at the trailing edge, where float32 would merge the two sides."""
    even = np.linspace(0, np.pi, intervals_a_side + 1)[1:-1]
    x = (sections.chord_fraction(even) + 1 - np.cos(even / 2)) / 2
    upper = np.arccos(1 - 2 * x)
    return np.concatenate([[0.0], upper, [np.pi], 2 * np.pi - upper[::-1]])


def _faces(rings: int, around: int) -> np.ndarray:
    """The upper right quarter and its mirror images, so that the thin aft sides never cut each other."""
    index = np.arange(rings * around, dtype=np.int32).reshape(rings, around)
    chordwise = np.arange(around // 2 + 1)
    faces = []
    for half, is_left in ((index[rings // 2 :], False), (index[rings // 2 :: -1], True)):
        upper, lower = half[:, chordwise], half[:, -chordwise]
        triangles = np.concatenate([_sheet(upper), _sheet(lower)[:, ::-1], _tip(upper[-1], lower[-1])])
        faces.append(triangles[:, ::-1] if is_left else triangles)
    return np.concatenate(faces)


def _sheet(index: np.ndarray) -> np.ndarray:
    """Triangles that face up when rows run along y and columns along x. Sweep shortens this diagonal."""
    inner_fore, inner_aft = index[:-1, :-1], index[:-1, 1:]
    outer_fore, outer_aft = index[1:, :-1], index[1:, 1:]
    corners = (inner_fore, inner_aft, outer_fore, inner_aft, outer_aft, outer_fore)
    return np.stack(corners, axis=-1).reshape(-1, 3)


def _tip(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    # The two sides share their ends, which would give one triangle without area at each.
    return _sheet(np.array([upper, lower]))[1:-1]
