"""Shapes in the dataset's form: (192, 2) points in chords, counter-clockwise from the trailing edge."""

import numpy as np
from scipy.interpolate import CubicSpline

POINTS = 192
START_ALPHA_DEG = 2.5
# Measured on the release: points are as dense along the curve as 1 + curvature / 100.
_DOUBLING_CURVATURE = 100
_FINE = np.linspace(0, 1, 4001)


def area(shapes: np.ndarray) -> np.ndarray:
    """Of (..., N, 2) outlines, by the shoelace formula. Negative if clockwise."""
    x, y = np.moveaxis(shapes, -1, 0)
    return (x * np.roll(y, -1, axis=-1) - np.roll(x, -1, axis=-1) * y).sum(axis=-1) / 2


def arc_lengths(shape: np.ndarray) -> np.ndarray:
    return np.append(0, np.linalg.norm(np.diff(shape, axis=0), axis=1).cumsum())


def spline(shape: np.ndarray) -> CubicSpline:
    """The curve through the points, from 0 at the first to 1 at the last."""
    lengths = arc_lengths(shape)
    fractions, distinct = np.unique(lengths / lengths[-1], return_index=True)
    return CubicSpline(fractions, shape[distinct])


def respace(shape: np.ndarray) -> np.ndarray:
    """The same curve, with its points placed as the dataset's are."""
    curve = spline(shape)
    (dx, dy), (ddx, ddy) = curve(_FINE, 1).T, curve(_FINE, 2).T
    speed = np.hypot(dx, dy)
    density = speed * (1 + np.abs(dx * ddy - dy * ddx) / speed**3 / _DOUBLING_CURVATURE)
    passed = np.append(0, (density[1:] + density[:-1]).cumsum())
    return curve(np.interp(np.linspace(0, passed[-1], POINTS), passed, _FINE))


def surfaces(shape: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The upper and the lower y at each x."""
    nose = shape[:, 0].argmin()
    return np.interp(x, *shape[nose::-1].T), np.interp(x, *shape[nose:].T)


def proportions(shape: np.ndarray) -> dict[str, float]:
    """The greatest thickness, and the camber furthest from the chord line."""
    upper, lower = surfaces(shape, _FINE[::40])
    camber = (upper + lower) / 2
    return {"thickness": float((upper - lower).max()), "camber": float(camber[np.abs(camber).argmax()])}


def with_area_at_least(shape: np.ndarray, least: float) -> np.ndarray:
    """Thickened about its camber line, if it has less."""
    camber = np.mean(surfaces(shape, shape[:, 0]), axis=0)
    factor = max(1, least / area(shape)) if area(shape) > 0 else 1
    return np.column_stack([shape[:, 0], camber + factor * (shape[:, 1] - camber)])


def curve_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The RMS distance from each outline to the other, along their lengths: wherever their points lie."""
    return float(np.sqrt((_mean_square_gap(first, second) + _mean_square_gap(second, first)) / 2))


def _mean_square_gap(shape: np.ndarray, other: np.ndarray) -> float:
    # Midpoints of equal pieces of the outline. One that has no length is a point.
    lengths = arc_lengths(shape)
    along = (np.arange(POINTS) + 0.5) / POINTS * lengths[-1]
    x, y = (np.interp(along, lengths, shape[:, axis])[:, None] - other[:-1, axis] for axis in (0, 1))
    dx, dy = np.diff(other, axis=0).T
    share = np.clip((x * dx + y * dy) / np.maximum(dx * dx + dy * dy, np.finfo(float).tiny), 0, 1)
    return ((x - share * dx) ** 2 + (y - share * dy) ** 2).min(axis=1).mean()
