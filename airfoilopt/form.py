"""Bring any airfoil to the dataset's form."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from airfoilopt.dat import FEWEST_POINTS, read_dat
from airfoilopt.geometry import area, respace, spline, surfaces
from airfoilopt.naca import CODE, naca
from airfoilopt.validity import is_outline
from hub.errors import DataError, UsageError

# In chords.
_WIDEST_BASE = 0.05
_NEAR_EDGE = 0.01
_LEAST_AREA = 1e-3
_FINE = np.linspace(0, 1, 40_001)


@dataclass(frozen=True)
class Airfoil:
    name: str
    shape: np.ndarray
    """(192, 2), with the nose at the origin and the trailing edge closed at (1, 0)."""
    turned_deg: float
    """The incidence that its chord line had, nose up."""
    closed_gap: float
    """The thickness that its trailing edge had, in chords."""

    @property
    def changes(self) -> list[str]:
        """What was done to it that its owner might not expect."""
        turned = f"{self.name} was turned {self.turned_deg:.2f} degrees nose down, to put its chord on x."
        closed = f"The trailing edge of {self.name} was closed, from {self.closed_gap:.2%} of the chord."
        return [turned] * (abs(self.turned_deg) >= 0.05) + [closed] * (self.closed_gap >= 5e-4)


def load_airfoil(source: str) -> Airfoil:
    """From a coordinate file, or else from a NACA code."""
    if (path := Path(source).expanduser()).is_file():
        return to_dataset_form(read_dat(path), path.stem)
    if code := CODE.fullmatch(source.strip()):
        return to_dataset_form(naca(code[1]), f"NACA {code[1]}")
    raise UsageError(f"{source} is neither a file, nor a NACA code of four or five digits such as naca2412")


def to_dataset_form(points: np.ndarray, name: str = "The airfoil") -> Airfoil:
    """`points` go once around, in either direction and any units, with x aft."""
    points = points[np.append(True, np.diff(points, axis=0).any(axis=1))]
    if len(points) < FEWEST_POINTS or not np.ptp(points[:, 1]) < np.ptp(points[:, 0]) < 1e100:
        raise DataError(f"{name} is not an airfoil with x along its chord, in the first column")
    points = (points - points.min(axis=0)) / np.ptp(points[:, 0])
    points = _without_base(_from_trailing_edge(points if area(points) > 0 else points[::-1], name))

    if area(points) < _LEAST_AREA:
        raise DataError(f"{name} has no thickness. Are its points in order?")
    curve = spline(points)
    line, tail = curve(_FINE) @ [1, 1j], (points[0] + points[-1]) @ [1, 1j] / 2
    nose = np.abs(line - tail).argmax()
    chord = tail - line[nose]
    line = (line - line[nose]) / chord
    if (gap := abs(line[0] - line[-1])) > _WIDEST_BASE:
        raise DataError(f"{name} has a gap of {gap:.0%} of its chord between its ends. Is a part missing?")
    # Each surface is sheared onto the trailing edge, in proportion to x.
    end = np.where(np.arange(len(line)) <= nose, line[0], line[-1])
    line += line.real / end.real * (1 - end)
    # The second pass sees only 192 points, so the rounding of a dense file does not count as curvature.
    shape = respace(respace(np.column_stack([line.real, line.imag])[::20]))
    upper, lower = surfaces(shape, np.array([_NEAR_EDGE, 1 - _NEAR_EDGE]))
    if (upper - lower)[1] > 2 * (upper - lower)[0] > 0:
        raise DataError(f"{name} is blunter at the back than at the front. Its nose must be at the least x.")
    if not is_outline(shape):
        raise DataError(f"{name} crosses itself. Are its points in order?")
    return Airfoil(name, shape, -float(np.angle(chord, deg=True)), float(gap))


def _from_trailing_edge(points: np.ndarray, name: str) -> np.ndarray:
    """For a loop that starts elsewhere, such as at the nose, or that does not repeat its first point."""
    gap = points[0] - points[-1]
    if points[:, 0].argmax() in (0, len(points) - 1) and abs(gap[0]) <= abs(gap[1]) + _NEAR_EDGE / 10:
        return points
    if np.linalg.norm(gap) > 3 * np.linalg.norm(points[[0, -1]] - points[[1, -2]], axis=1).max():
        raise DataError(f"{name} does not end where it starts. Is a part missing?")
    loop = points if gap.any() else points[:-1]
    loop = np.roll(loop, -loop[:, 0].argmin(), axis=0)
    aft = np.flatnonzero(loop[:, 0] > 1 - _NEAR_EDGE)
    moves = np.abs(np.diff(loop[aft], axis=0))
    if len(across := aft[:-1][moves[:, 1] > 2 * moves[:, 0]]):  # a blunt edge
        return np.roll(loop, -across[0] - 1, axis=0)
    loop = np.roll(loop, -loop[:, 0].argmax(), axis=0)
    return np.concatenate([loop, loop[:1]])


def _without_base(points: np.ndarray) -> np.ndarray:
    """Points across a blunt trailing edge would make the spline ring."""
    for _ in range(2):
        moves = np.abs(np.diff(points, axis=0))
        on_base = (moves[:, 1] > 2 * moves[:, 0]) & (points[1:, 0] > 1 - _NEAR_EDGE)
        points = points[on_base.argmin() :][::-1]
    return points
