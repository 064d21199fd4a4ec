"""A depth buffer in NumPy: which triangle each pixel shows, without OpenGL.

Sorting triangles by depth, as matplotlib does, goes wrong on thin wings and takes seconds on a real mesh.
"""

from dataclasses import dataclass

import numpy as np

from blendednet.mesh.axes import up_axis

SIDES = ("upper", "lower")
BATCH_PIXELS = 2**21
MARGIN_PIXELS = 3
STEP_SHARE = 0.02
"""A jump in depth of this share of the picture's size is drawn as an outline."""


@dataclass(frozen=True)
class Raster:
    """One view of a surface. It is found once, and paints any number of fields."""

    covered: np.ndarray
    outline: np.ndarray
    corners: np.ndarray
    """For each covered pixel, the three points of its triangle."""
    weights: np.ndarray

    def paint(self, values: np.ndarray) -> np.ndarray:
        """An image of values given at the points, with NaN off the surface. Row 0 is the top."""
        image = np.full(self.covered.shape, np.nan)
        image[self.covered] = np.einsum("ij,ij->i", values[self.corners], self.weights)
        return image


def project(points: np.ndarray, side: str, up: str) -> np.ndarray:
    """Each point's place rightward, downward and towards someone who sees that side with the nose on top."""
    height = up_axis(up)
    towards = 1 if side == "upper" else -1
    rightward = towards * (1 if up == "z" else -1)
    return points[:, [3 - height, 0, height]] * np.array([rightward, 1.0, towards])


def rasterise(projected: np.ndarray, faces: np.ndarray, width: int, height: int) -> Raster:
    """Fit the faces into an image, at one scale in both directions."""
    placed = _fit(projected, faces, width, height)
    x, y, z = (placed[:, axis][faces] for axis in range(3))
    doubled_area = (x[:, 1] - x[:, 0]) * (y[:, 2] - y[:, 0]) - (x[:, 2] - x[:, 0]) * (y[:, 1] - y[:, 0])
    rows = np.floor(y.max(axis=1)) - np.ceil(y.min(axis=1)) + 1
    seen = np.flatnonzero((rows > 0) & (np.abs(doubled_area) > 1e-9))

    nearest = np.full(width * height, -np.inf)
    face_at, weights_at = np.zeros(width * height, np.intp), np.zeros((width * height, 3))
    # Batches keep memory flat however many layers lie behind a pixel.
    work = np.cumsum(np.abs(doubled_area[seen]) / 2 + rows[seen]) // BATCH_PIXELS
    for batch in np.split(seen, np.flatnonzero(np.diff(work)) + 1):
        triangle, column, row, weights = _fragments(x[batch], y[batch], doubled_area[batch])
        pixel, depth = row * width + column, np.einsum("ij,ij->i", weights, z[batch][triangle])
        np.maximum.at(nearest, pixel, depth)
        front = np.flatnonzero(depth == nearest[pixel])
        face_at[pixel[front]], weights_at[pixel[front]] = batch[triangle[front]], weights[front]
    covered = np.isfinite(nearest)
    outline = _outline(nearest.reshape(height, width))
    return Raster(covered.reshape(height, width), outline, faces[face_at[covered]], weights_at[covered])


def bounds(projected: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the points that faces use: a file may also hold far-field points."""
    used = projected[np.bincount(faces.ravel(), minlength=len(projected)) > 0]
    return used.min(axis=0), used.max(axis=0)


def _fit(projected: np.ndarray, faces: np.ndarray, width: int, height: int) -> np.ndarray:
    low, high = bounds(projected, faces)
    room = np.array([width, height]) - 1 - 2 * MARGIN_PIXELS
    unit = ((high - low)[:2] / room).max() or 1.0
    return (projected - (low + high) / 2) / unit + [(width - 1) / 2, (height - 1) / 2, 0]


def _fragments(x: np.ndarray, y: np.ndarray, doubled_area: np.ndarray) -> tuple[np.ndarray, ...]:
    """The triangle, column, row and barycentric weights of each pixel centre inside each triangle."""
    x1, x2, y1, y2 = (np.roll(values, -shift, axis=1) for values in (x, y) for shift in (1, 2))
    # A corner's weight is slope * column + rise * row + constant.
    slope, rise, constant = (part / doubled_area[:, None] for part in (y1 - y2, x2 - x1, x1 * y2 - x2 * y1))
    triangle, row = _whole_numbers(y.min(axis=1), y.max(axis=1))
    slope, start = slope[triangle], rise[triangle] * row[:, None] + constant[triangle]
    with np.errstate(divide="ignore", invalid="ignore"):
        zero_at = -start / slope
    # The slack closes cracks that rounding would open along shared edges.
    left = np.maximum(np.where(slope > 0, zero_at, -np.inf).max(axis=1), x.min(axis=1)[triangle]) - 1e-6
    right = np.minimum(np.where(slope < 0, zero_at, np.inf).min(axis=1), x.max(axis=1)[triangle]) + 1e-6
    span, column = _whole_numbers(left, right)
    return triangle[span], column, row[span], slope[span] * column[:, None] + start[span]


def _whole_numbers(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every integer in each closed range, after the index of its range."""
    first = np.ceil(low).astype(np.intp)
    counts = np.maximum(np.floor(high).astype(np.intp) - first + 1, 0)
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (first - (np.cumsum(counts) - counts))[owner]


def _outline(depth: np.ndarray) -> np.ndarray:
    """The pixels just behind a silhouette."""
    padded = np.pad(depth, 1, constant_values=-np.inf)
    beside = np.maximum.reduce([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])
    return beside > depth + STEP_SHARE * max(depth.shape)
