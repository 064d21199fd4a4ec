"""A checked surface with outward triangles, from a file's bytes or from arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from blendednet.mesh.boundaries import PLANES, find_boundaries, towards_the_fluid
from blendednet.mesh.fields import FieldOptions, check_array_names
from blendednet.mesh.formats import parse_vtk
from blendednet.mesh.geometry import (
    FACES_AT_ONCE,
    SIZE,
    doubled_normals,
    face_sums,
    point_geometry,
    up_axis,
)
from blendednet.mesh.orientation import inward_faces, is_wound_alike, openfoam_winding
from blendednet.mesh.raw import (
    MAX_CELLS,
    MAX_POINTS,
    check_limit,
    checked_indices,
    finite_float32,
)
from blendednet.mesh.triangle_mesh import TriangleMesh, make_triangle_mesh
from hub.errors import BadCase, UsageError

# OpenFOAM winds faces out of the fluid, though a file that another program saved again may not be.
_OPENFOAM = "probably inward"


class Polygons(NamedTuple):
    """A block of a file's own cells: their (K, 3) centres and vector areas, and the solver's values there."""

    centres: np.ndarray
    vector_areas: np.ndarray
    fields: dict[str, np.ndarray]


@dataclass(frozen=True)
class Surface:
    """N points and M outward triangles, with their areas and fields, in the units of their source."""

    points: np.ndarray
    """(N, 3) float32, in the file's order."""
    faces: np.ndarray
    """(M, 3) int32, wound outward."""
    normals: np.ndarray
    """(N, 3) float32, unit and outward."""
    areas: np.ndarray
    """(N,) float32: a third of the area of each adjoining face."""
    vector_areas: np.ndarray
    """(N, 3) float64: a third of the vector area of each adjoining face."""
    fields: dict[str, np.ndarray]
    """`cp` (N,) and `cf` (N, 3), float32. One that the source lacks is absent."""
    cell_fields: dict[str, np.ndarray] = field(default_factory=dict)
    """The solver's own values on the file's cells, where it gave them."""
    owners: np.ndarray | None = None
    """(M,) the cell that each face was cut from, if there are `cell_fields`."""

    def polygons(self) -> Iterator[Polygons]:
        """Yield the cells that `cell_fields` lie on, a block at a time."""
        assert self.owners is not None
        # Each block starts at the first face of a cell.
        starts = np.searchsorted(self.owners, self.owners[::FACES_AT_ONCE]).tolist()
        for start, stop in zip(starts, [*starts[1:], len(self.faces)], strict=True):
            faces, owners = self.faces[start:stop], self.owners[start:stop]
            first_faces = np.flatnonzero(np.diff(owners, prepend=-1))
            vectors = doubled_normals(self.points, faces) / 2
            areas = np.linalg.norm(vectors, axis=1, keepdims=True)
            middles = self.points[faces].mean(axis=1, dtype=np.float64)
            centres = np.add.reduceat(middles * areas, first_faces) / np.add.reduceat(areas, first_faces)
            fields = {name: values[owners[first_faces]] for name, values in self.cell_fields.items()}
            yield Polygons(centres, np.add.reduceat(vectors, first_faces), fields)


def read_surface(
    content: bytes,
    array_names: Mapping[str, str] | None = None,
    up: str = "z",
    q: float | None = None,
    p_inf: float = 0.0,
) -> Surface:
    """Read a `.vtk`, `.vtp` or `.vtu` surface and turn it outward, or raise `BadCase` with the reason.

    Args:
        content: The file's bytes. They decide the format.
        array_names: The file's own names for `cp`, `cf`, `cf_x`, `cf_y` or `cf_z`, if they are unusual.
        up: The axis that points up, `z` or `y`. A flat surface is taken to face it.
        q: The dynamic pressure, in the file's units. It makes coefficients of dimensional arrays.
        p_inf: The free stream's pressure, in the same units.

    >>> from blendednet.mesh.write import legacy_vtk_bytes
    >>> content = legacy_vtk_bytes(np.eye(3), np.array([[0, 1, 2]]), {"p": np.array([500.0, 0, -250])})
    >>> read_surface(content, q=500).fields["cp"].tolist()
    [1.0, 0.0, -0.5]
    """
    up_axis(up)
    check_array_names(array_names or {})
    return orient_mesh(make_triangle_mesh(parse_vtk(content), FieldOptions(array_names or {}, q, p_inf)), up)


def orient_mesh(
    triangles: TriangleMesh, up: str, winding: str | None = None, has_planes: bool = False
) -> Surface:
    """Wind a mesh's faces outward, in place, and bring its fields to the points.

    `winding` says that the file's faces all point `outward` or `inward`. With `has_planes`, the mesh may
    hold planes of the flow domain, such as the ground.
    """
    fields = triangles.fields
    if winding is None and fields.from_openfoam:
        winding = _OPENFOAM
    surface, kept, weights = _build(triangles.points, triangles.faces, up_axis(up), winding, has_planes)
    surface.fields.update(fields.on_points)
    if not fields.on_cells:
        return surface
    owners = triangles.owners[kept]
    for name, values in fields.on_cells.items():
        if name not in surface.fields:
            surface.fields[name] = _average_at_points(surface, values, owners, weights)
    return replace(surface, cell_fields=fields.on_cells, owners=owners)


def make_surface(
    points: np.ndarray, faces: np.ndarray, fields: Mapping[str, np.ndarray], up: str = "z"
) -> Surface:
    """Make a surface of arrays, checked and turned outward as `read_surface` does, or raise `BadCase`.

    Args:
        points: (N, 3) coordinates.
        faces: (M, 3) point indices of triangles, wound either way.
        fields: `cp` (N,) and `cf` (N, 3), or either, or neither.
        up: The axis that points up, `z` or `y`. A flat surface is taken to face it.

    >>> points = np.array([[0, 0, 0], [1, 0, 0], [0, 6, 0]])
    >>> surface = make_surface(points, np.array([[2, 1, 0]]), {"cp": np.zeros(3)})
    >>> surface.faces.tolist(), surface.normals[0].tolist(), surface.areas.tolist()
    ([[0, 1, 2]], [0.0, 0.0, 1.0], [1.0, 1.0, 1.0])
    """
    points, faces, up_column = np.asarray(points), np.asarray(faces), up_axis(up)
    if not faces.size:
        raise BadCase("it has no faces")
    for what, array, limit in (("points", points, MAX_POINTS), ("faces", faces, MAX_CELLS)):
        if array.ndim != 2 or array.shape[1] != 3:
            raise BadCase(f"the {what} have shape {array.shape}, not three columns")
        check_limit(len(array), limit, what)
    points = finite_float32(points, "the list of points")
    surface, _, _ = _build(points, checked_indices(faces, len(points)), up_column)
    shapes = {"cp": (len(points),), "cf": (len(points), 3)}
    for name, values in fields.items():
        if name not in shapes:
            raise UsageError(f"there is no field {name!r}; the fields are cp and cf")
        if np.shape(values) != shapes[name]:
            raise BadCase(f"{name} has shape {np.shape(values)}, not {shapes[name]}")
        surface.fields[name] = finite_float32(np.asarray(values), name)
    return surface


def _build(
    points: np.ndarray, faces: np.ndarray, up: int, winding: str | None = None, has_planes: bool = False
) -> tuple[Surface, np.ndarray | slice, np.ndarray]:
    """Turn `faces` outward, in place. Return their surface, which of them it kept, and twice their areas."""
    # Wide indices are quicker to look up, and narrow ones spare a large mesh's memory.
    index_type = np.intp if len(faces) <= FACES_AT_ONCE else np.int32
    corners = np.ascontiguousarray(faces.T, index_type)
    sums, sizes = face_sums(points, faces, corners)
    if not sums[SIZE].any():
        raise BadCase("it has no faces with any area")

    if winding == _OPENFOAM:
        winding = openfoam_winding(points, corners, sums)
    elif winding and not is_wound_alike(corners, len(points)):
        raise BadCase(f"its faces are not all wound one way, so they cannot all point {winding}")
    planes = _planes_of(points, faces) if has_planes and not winding else {}
    if winding:
        inward = np.full(len(faces), winding == "inward")
    elif planes:
        inward = _inward_beside_planes(points, faces, planes, up)
    else:
        inward = inward_faces(points, corners, sums, up)

    # A face is reversed by swapping its first and last corner.
    sign = 1.0
    if inward.all():
        faces[:, 0], faces[:, 2] = corners[2], corners[0]
        sign = -1.0
    elif inward.any():
        faces[:, 0] = np.where(inward, corners[2], corners[0])
        faces[:, 2] = np.where(inward, corners[0], corners[2])
        sums, _ = face_sums(points, faces, np.ascontiguousarray(faces.T))
    del corners

    normals, areas, vectors = point_geometry(points, faces, sums, sign)
    areas = finite_float32(areas, "the list of areas")
    # Faces without area are dropped only now, because they may be what joins their neighbours.
    kept = slice(None) if sizes.min() > 0 else np.flatnonzero(sizes)
    return Surface(points, faces[kept], normals, areas, vectors, {}), kept, sizes[kept]


def _planes_of(points: np.ndarray, faces: np.ndarray) -> dict[str, np.ndarray]:
    return {name: flags for name, flags in find_boundaries(points, faces).items() if name in PLANES}


def _inward_beside_planes(
    points: np.ndarray, faces: np.ndarray, planes: Mapping[str, np.ndarray], up: int
) -> np.ndarray:
    """Flag the inward faces. A plane of the domain must face the fluid, and the wall is judged alone."""
    inward, wall = np.zeros(len(faces), bool), np.ones(len(faces), bool)
    for name, flags in planes.items():
        inward[flags] = doubled_normals(points, faces[flags]) @ towards_the_fluid(name) < 0
        wall &= ~flags
    used, numbers = np.unique(faces[wall], return_inverse=True)
    wall_faces = numbers.reshape(-1, 3)
    corners = np.ascontiguousarray(wall_faces.T)
    sums, _ = face_sums(points[used], wall_faces, corners)
    inward[wall] = inward_faces(points[used], corners, sums, up)
    return inward


def _average_at_points(
    surface: Surface, on_cells: np.ndarray, owners: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return area-weighted means of the cells' values. A point that no face uses gets the whole surface's."""

    def summed(values: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(surface.points))
        for start in range(0, len(values), FACES_AT_ONCE):
            block = slice(start, start + FACES_AT_ONCE)
            np.add.at(sums, surface.faces[block].ravel(), values[block].repeat(3))
        unused = surface.areas == 0
        if unused.any():
            sums[unused] = np.cumsum(values)[-1]  # unlike `sum`, its order of additions is fixed
        return sums

    areas = summed(weights)
    columns = on_cells.reshape(len(on_cells), -1).T
    means = [(summed(column[owners] * weights) / areas).astype(np.float32) for column in columns]
    return np.stack(means, axis=1).reshape(-1, *on_cells.shape[1:])
