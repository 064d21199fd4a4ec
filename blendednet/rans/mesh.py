"""Mesh the air round the right half of an aircraft, and turn the mesh's wall back into a whole surface.

The wall is a mesh of quadrilaterals, and each layer out to the far field is a larger copy of it. Along the
wing, a layer has a ring in each plane of constant y, from that section's O-mesh. A round cap closes the last.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize_scalar

from airfoilopt.geometry import to_points
from airfoilopt.su2.mesh import ConformalMap, MeshError, ring_quads, stretched, wall_spacing
from blendednet.aircraft import Aircraft
from blendednet.loft import right_rings, sheet_triangles
from blendednet.mesh.surface import Surface, make_surface
from blendednet.planform import Planform, stations

FAR_FIELD = 15
"""In centreline lengths or in half-spans, whichever is longer."""
# How far points move from the trailing edge to the nose, and from both edges to mid-chord.
_TOWARDS_NOSE, _TOWARDS_MIDDLE = 0.2, -0.5
_SECTION_POINTS = 161

# The columns of a solved wall.
POINT, CP, CF = slice(0, 3), 3, slice(4, 7)
FIELDS = slice(3, 7)
_MIRROR = np.array([1, -1, 1, 1, 1, -1, 1])


@dataclass(frozen=True)
class Resolution:
    """How many points a mesh has in each direction, and how the points of each layer are numbered.

    Its `repr` is part of a solve's key in the cache.
    """

    around: int
    layers: int
    segments: tuple[int, int, int]
    """Intervals along the span of the body, the blend and the outer wing."""
    over_tip: int
    """Intervals from the upper side to the lower, over the cap. It is even."""

    @cached_property
    def rings(self) -> np.ndarray:
        """The (rings, around) point numbers: outward from y = 0, and forward from the tail over the top."""
        return np.arange((sum(self.segments) + 1) * self.around).reshape(-1, self.around)

    @cached_property
    def cap(self) -> np.ndarray:
        """The cap's grid of point numbers: from top to bottom, and from tail to nose. Its rim is a ring."""
        half = self.over_tip // 2
        along = np.arange(half, self.around // 2 - half + 1)
        down = np.arange(self.over_tip + 1)
        tip = self.rings[-1]
        cap = np.empty((len(down), len(along)), int)
        cap[0], cap[-1] = tip[along], tip[-along]
        cap[:, 0], cap[:, -1] = tip[along[0] - down], tip[along[-1] + down]
        inside = cap[1:-1, 1:-1]
        inside[:] = self.rings.size + np.arange(inside.size).reshape(inside.shape)
        return cap

    @property
    def quads(self) -> np.ndarray:
        """The (K, 4) point numbers of a layer's quadrilaterals, wound into the aircraft."""
        cap = self.cap
        on_cap = np.stack([cap[:-1, :-1], cap[1:, :-1], cap[1:, 1:], cap[:-1, 1:]], axis=-1)
        return np.concatenate([ring_quads(self.rings), on_cap.reshape(-1, 4)])

    @property
    def triangles(self) -> np.ndarray:
        """The (M, 3) point numbers of the wall's triangles, wound outward."""
        nose = self.around // 2
        from_the_nose = np.arange(nose + 1)
        upper = sheet_triangles(self.rings[:, nose - from_the_nose])
        lower = sheet_triangles(self.rings[:, from_the_nose - nose])[:, ::-1]
        # The cap's lower half mirrors its upper half, as the wing's does.
        middle = self.over_tip // 2
        upper_cap = sheet_triangles(self.cap[: middle + 1, ::-1])
        lower_cap = sheet_triangles(self.cap[: middle - 1 : -1, ::-1])[:, ::-1]
        return np.concatenate([upper, lower, upper_cap, lower_cap])


RESOLUTIONS = {
    "coarse": Resolution(32, 20, (2, 2, 5), 2),
    "medium": Resolution(48, 28, (3, 3, 7), 4),
    "fine": Resolution(72, 42, (5, 4, 11), 6),
}


@dataclass(frozen=True)
class VolumeMesh:
    """A mesh of bricks, with lengths in centreline lengths. Its points are numbered from the wall outward."""

    layers: np.ndarray
    """(layers, points a layer, 3)."""
    size: Resolution

    @property
    def points(self) -> np.ndarray:
        """The (N, 3) coordinates."""
        return self.layers.reshape(-1, 3)

    @property
    def grid(self) -> np.ndarray:
        """The (layers, points a layer) point numbers."""
        return np.arange(len(self.points)).reshape(self.layers.shape[:2])

    @property
    def bricks(self) -> np.ndarray:
        """The (M, 8) point numbers of each brick's corners."""
        quads = self.grid[:, self.size.quads]
        return np.concatenate([quads[:-1], quads[1:]], axis=-1).reshape(-1, 8)

    @property
    def markers(self) -> dict[str, np.ndarray]:
        """The (K, 4) quadrilaterals of each boundary, by its name in SU2's settings."""
        wall, far_field = self.grid[[0, -1]][:, self.size.quads]
        return {"wall": wall, "farfield": far_field, "symmetry": ring_quads(self.grid[:, self.size.rings[0]])}


def volume_mesh(aircraft: Aircraft, planform: Planform, reynolds: float, size: Resolution) -> VolumeMesh:
    """Mesh the air round the planform's aircraft, or raise `MeshError`."""
    outline = stations(planform)
    y = right_rings(outline, size.segments)
    cuts = aircraft.cut(planform, y)
    if not (cuts.chord.real > 0).all():
        raise MeshError("its leading and trailing edges cross")
    first_layer = wall_spacing(reynolds)
    far_field = FAR_FIELD * max(1, y[-1])

    # Counter-clockwise from the trailing edge is Glauert's angle run backwards.
    sections = aircraft.sections(cuts, np.linspace(np.pi, -np.pi, _SECTION_POINTS))
    planes = []
    for section, leading, chord in zip(sections, cuts.leading, cuts.chord, strict=True):
        mapping = ConformalMap.of(to_points(section))
        around = _angles_round(mapping, size.around)
        # Steps that grow by one ratio in the radius itself leave enough layers for the outer flow.
        radii = stretched(2 * (first_layer / abs(chord)), 4 * (far_field / abs(chord)), size.layers)
        planes.append(leading + chord * mapping.grid(around, np.log1p(radii)))

    places = np.concatenate(planes, axis=1)
    rings = np.stack(np.broadcast_arrays(places.real, y.repeat(size.around), places.imag), axis=-1)
    return VolumeMesh(np.concatenate([rings, _inside_of_cap(rings, size)], axis=1), size)


def _angles_round(mapping: ConformalMap, count: int) -> np.ndarray:
    """Return the angles on a section's circle that its points have. The middle one is the nose."""

    def x_on_wall(angle: float) -> float:
        return float(mapping.at(np.array(1j * angle)).real)

    nose = minimize_scalar(x_on_wall, bounds=(np.pi - 1, np.pi + 1), method="bounded").x
    even = 2 * np.pi * np.arange(count) / count
    crowded = even + _TOWARDS_NOSE * np.sin(even) + _TOWARDS_MIDDLE * np.sin(2 * even) / 2
    return crowded + (nose - np.pi) * np.sin(crowded / 2) ** 2


def _inside_of_cap(rings: np.ndarray, size: Resolution) -> np.ndarray:
    """Return each layer's points inside the cap: half circles from the last ring's top to its bottom."""
    upper, lower = rings[:, None, size.cap[0, 1:-1]], rings[:, None, size.cap[-1, 1:-1]]
    centre, upward = (upper + lower) / 2, (upper - lower) / 2
    outward = np.linalg.norm(upward, axis=-1, keepdims=True) * [0, 1, 0]
    turn = np.linspace(0, np.pi, size.over_tip + 1)[1:-1, None, None]
    return (centre + upward * np.cos(turn) + outward * np.sin(turn)).reshape(len(rings), -1, 3)


def whole_surface(wall: np.ndarray, size: Resolution) -> Surface:
    """Mirror the wall of a solved half model into a closed surface with `cp` and `cf`.

    `wall` has a row for each point of a layer: x, y, z, cp and the three frictions.
    """
    wall = wall.copy()
    tail, above, below = size.rings[:, [0, 1, -1]].T
    # The fields of the sharp trailing edge's tiny cells mean nothing, nor do those where the cap ends in it.
    wall[tail, FIELDS] = (wall[above, FIELDS] + wall[below, FIELDS]) / 2
    wall[size.cap[1:-1, 1], FIELDS] = wall[size.cap[1:-1, 2], FIELDS]
    # The centreline is its own mirror image, so it has no friction to one side.
    centreline = size.rings[0]
    wall[centreline] = (wall[centreline] + wall[centreline] * _MIRROR) / 2

    values = np.concatenate([wall, wall[size.around :] * _MIRROR]).astype(np.float32)
    mirror_image = np.concatenate([centreline, np.arange(len(wall), len(values))])
    right = size.triangles
    faces = np.concatenate([right, mirror_image[right][:, ::-1]])
    return make_surface(values[:, POINT], faces, {"cp": values[:, CP], "cf": values[:, CF]})
