"""An O-mesh by conformal map: Karman-Trefftz to a near-circle, then Theodorsen-Garrick to a circle.

Its cells are right-angled, and its points move smoothly with the shape, which the gradients rely on.
"""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq

from airfoilopt.geometry import area, crosses_itself, spline, to_complex, to_points
from airfoilopt.su2.files import mesh_text
from hub.errors import DataError, UsageError

FAR_FIELD = 100
"""The radius of the outer boundary, in chords."""
_MODES, _SAMPLES_A_SIDE = 1024, 600
_NOSE_ARC, _TAIL_ARC = 0.002, 0.002
_EDGE_REACH = 0.2
_ITERATIONS, _RELAXATION, _SETTLED = 1000, 0.3, 1e-13


class MeshError(DataError):
    """The shape has no mesh."""


class MeshSize(NamedTuple):
    """How many points go around the airfoil, and how many layers of them reach to the far field."""

    around: int
    layers: int

    def __str__(self) -> str:
        return f"{self.around}x{self.layers}"

    @classmethod
    def parse(cls, text: str) -> "MeshSize":
        """Read a size such as `128x80`, or raise `UsageError`."""
        match = re.fullmatch(r"\s*(\d{1,4})\s*[x,]\s*(\d{1,3})\s*", text.lower())
        if match:
            around, layers = map(int, match.groups())
            if 32 <= around <= 1024 and 24 <= layers <= 512:
                return cls(around, layers)
        raise UsageError(
            f"A mesh is 32 to 1024 points around by 24 to 512 layers, such as 128x80, not {text!r}"
        )


def wall_spacing(reynolds: float) -> float:
    """Return the height in chords at which y+ is 1 on a turbulent flat plate."""
    return 1 / (reynolds * math.sqrt(0.013 / reynolds ** (1 / 7)))


@dataclass(frozen=True)
class ConformalMap:
    """Takes the outside of a circle to the outside of an airfoil. Places are complex numbers."""

    tail: complex
    pole: complex
    """A place inside the nose."""
    power: float
    """Karman and Trefftz's exponent, which opens the trailing edge's angle to a straight one."""
    centre: complex
    """Of the near-circle."""
    series: np.ndarray
    """Theodorsen and Garrick's coefficients, which take the circle to the near-circle."""

    @classmethod
    def of(cls, shape: np.ndarray) -> "ConformalMap":
        """Find the map of (N, 2) points that run counter-clockwise from the trailing edge."""
        if not area(shape) > 0 or crosses_itself(shape):
            raise MeshError("it crosses itself, or runs clockwise")
        with np.errstate(all="ignore"):
            outline, tail, pole, power = _closed_outline(shape)
            ratio = (outline[1:-1] - tail) / (outline[1:-1] - pole)
            turn = np.unwrap(np.angle(ratio))
            turn -= 2 * np.pi * np.round(turn[len(turn) // 2] / (2 * np.pi))  # zero at the nose
            opened = np.abs(ratio) ** (1 / power) * np.exp(1j * turn / power)
            near_circle = np.concatenate([[1], (1 + opened) / (1 - opened), [1]])
            centre, series = _circle_map(near_circle)
        return cls(tail, pole, power, centre, series)

    def grid(self, around: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """Return (len(heights), len(around)) complex points from the wall outward.

        `around` holds angles on the circle, and starts with 0, the trailing edge. `heights` holds the
        logarithms of the layers' radii, and starts with 0, the wall. A length of one chord on the airfoil is
        about two radii at mid-chord, and four far away.
        """
        heights = heights[:, None]
        # The map shrinks lengths to nothing at the trailing edge, so its layers are spread in return.
        edge = np.sin(around / 2)
        reach = np.hypot(edge, _EDGE_REACH * np.exp(-heights))
        logs = np.sqrt(edge**2 + 2 * heights * reach + heights**2) - edge + 1j * around
        points = self.at(logs)
        points[0, 0] = self.tail
        return points

    def at(self, logs: np.ndarray) -> np.ndarray:
        """Map places outside the unit circle, given by their logarithms, to places outside the airfoil."""
        with np.errstate(all="ignore"):
            near_circle = self.centre + np.exp(logs + np.polyval(self.series[::-1], np.exp(-logs)))
            closed = ((near_circle - 1) / (near_circle + 1)) ** self.power
            return (self.tail - closed * self.pole) / (1 - closed)


def o_mesh(shape: np.ndarray, reynolds: float, size: MeshSize) -> np.ndarray:
    """Mesh the outside of an (N, 2) shape, or raise `MeshError`.

    Returns (layers, around, 2) points: from the wall outward, and counter-clockwise from the trailing edge.
    """
    around = 2 * np.pi * np.arange(size.around) / size.around
    heights = stretched(2 * wall_spacing(reynolds), math.log(4 * FAR_FIELD), size.layers)
    mesh = to_points(ConformalMap.of(shape).grid(around, heights))
    # Each cell is measured from its own first corner, so that rounding cannot swamp the thinnest.
    corners = mesh.reshape(-1, 2)[cells(size)]
    if not (area(corners - corners[:, :1]) > 0).all():
        raise MeshError("its mesh folds over, as it does where the trailing edge has no thickness")
    return mesh


def cells(size: MeshSize) -> np.ndarray:
    """Return the (N, 4) point numbers of each cell's corners, counter-clockwise."""
    return ring_quads(np.arange(size.layers * size.around).reshape(size.layers, size.around))


def ring_quads(rings: np.ndarray) -> np.ndarray:
    """Join each closed ring of point numbers, a row of `rings`, to the next by (N, 4) quadrilaterals."""
    ahead = np.roll(rings, -1, axis=1)
    return np.stack([rings[:-1], rings[1:], ahead[1:], ahead[:-1]], axis=-1).reshape(-1, 4)


def o_mesh_text(mesh: np.ndarray) -> str:
    """Write an O-mesh in SU2's format, with the markers `wall` and `farfield`."""
    layers, around, _ = mesh.shape
    wall = np.column_stack([np.arange(around), np.roll(np.arange(around), -1)])
    markers = {"wall": wall, "farfield": wall + (layers - 1) * around}
    return mesh_text(mesh.reshape(-1, 2), cells(MeshSize(around, layers)), markers)


def _closed_outline(shape: np.ndarray) -> tuple[np.ndarray, complex, complex, float]:
    """Return dense complex points on the closed shape, and the `tail`, `pole` and `power` of its map."""
    points = to_complex(shape)
    tail = to_complex(shape[0] + shape[-1]) / 2
    # Shear each surface so that it ends on the tail.
    is_upper = np.arange(len(shape)) <= shape[:, 0].argmin()
    surface_end = np.where(is_upper, points[0], points[-1])
    nose_x = points.real.min()
    points = points + (tail - surface_end) * (points.real - nose_x) / (surface_end.real - nose_x)
    curve = spline(to_points(points))

    def at(places: np.ndarray | float) -> np.ndarray:
        return to_complex(curve(places))

    nose = _furthest_place(curve, tail)
    # The pole lies halfway to the centre of the circle through three points on the nose.
    before, tip, after = at(nose + np.array([-_NOSE_ARC, 0, _NOSE_ARC]))
    turn = np.angle((after - tip) / (tip - before))
    radius = abs(after - before) / (2 * abs(np.sin(turn)))
    pole = tip + radius / 2 * (tail - tip) / abs(tail - tip)

    wedge = np.angle((at(1 - _TAIL_ARC) - tail) / (at(_TAIL_ARC) - tail))
    power = 2 - wedge / np.pi

    crowded = (1 - np.cos(np.linspace(0, np.pi, _SAMPLES_A_SIDE))) / 2
    places = np.append(nose * crowded, nose + (1 - nose) * crowded[1:])
    return at(places), tail, pole, power


def _furthest_place(curve: CubicSpline, tail: complex) -> float:
    """Find the nose: the place along the curve, from 0 to 1, that is furthest from the tail."""

    def outward_speed(place: float) -> float:
        offset = to_complex(curve(place)) - tail
        return (np.conj(offset) * to_complex(curve(place, 1))).real

    coarse = np.linspace(0, 1, 2001)
    near = coarse[np.abs(to_complex(curve(coarse)) - tail).argmax()]
    try:
        return brentq(outward_speed, near - 6e-4, near + 6e-4, xtol=1e-15)
    except ValueError:
        raise MeshError("it has no rounded nose") from None


def _circle_map(near_circle: np.ndarray) -> tuple[complex, np.ndarray]:
    """Find the centre and c such that centre + s exp(sum c[n] / s^n) takes the unit circle to the curve."""
    lengths = np.abs(np.diff(near_circle))
    midpoints = (near_circle[1:] + near_circle[:-1]) / 2
    centre = (midpoints * lengths).sum() / lengths.sum()
    angles = np.unwrap(np.angle(near_circle - centre))
    if not (np.diff(angles) > 0).all() or angles[-1] - angles[0] < np.pi:
        raise MeshError("it is too far from an airfoil for a conformal map")
    log_radius = CubicSpline(angles, np.log(np.abs(near_circle - centre)), bc_type="periodic")
    even = 2 * np.pi * np.arange(_MODES) / _MODES
    shift = np.full(_MODES, angles[0])
    for _ in range(_ITERATIONS):
        series = 2 * np.conj(np.fft.rfft(log_radius(even + shift))) / _MODES
        series[[0, -1]] /= 2
        series[0] += 1j * (angles[0] - series.imag.sum())  # the trailing edge is at s = 1
        change = np.fft.fft(series, _MODES).imag - shift
        if np.abs(change).max() < _SETTLED:
            return centre, series
        shift += _RELAXATION * change
    raise MeshError("its conformal map does not settle")


def stretched(first: float, last: float, count: int) -> np.ndarray:
    """Return `count` heights from 0 to `last`, in steps that grow by one ratio from `first`."""
    steps = count - 1

    def overshoot(ratio: float) -> float:
        return first * (ratio**steps - 1) / (ratio - 1) - last

    ratio = brentq(overshoot, 1 + 1e-9, 4) if first * steps < last else 1
    heights = np.append(0, (ratio ** np.arange(steps)).cumsum())
    return last * heights / heights[-1]
