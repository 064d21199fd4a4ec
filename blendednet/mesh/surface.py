"""A checked surface with outward triangles, from a file's bytes or from arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from blendednet.mesh import legacy_vtk
from blendednet.mesh.axes import up_axis
from blendednet.mesh.cells import checked_indices, triangulate
from blendednet.mesh.fields import check_array_names, find_fields
from blendednet.mesh.geometry import (
    DOUBLED,
    SIZE,
    UNIT,
    face_table,
    point_geometry,
    sum_at_points,
    vector_areas,
)
from blendednet.mesh.limits import MAX_CELLS, MAX_FILE_BYTES, MAX_POINTS, check_limit
from blendednet.mesh.orientation import inward_faces
from blendednet.mesh.raw import Array, RawMesh, finite_float32
from hub.errors import BadCase, UsageError

__all__ = ["MAX_FILE_BYTES", "Surface", "make_surface", "read_surface", "vector_areas"]

_DUPLICATE_OR_HIDDEN = 1 | 32  # bits of VTK's ghost array


@dataclass(frozen=True)
class Surface:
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


def read_surface(content: bytes, array_names: Mapping[str, str] | None = None, up: str = "z") -> Surface:
    """Read a `.vtk`, `.vtp` or `.vtu` file, or raise `BadCase` with the reason.

    `array_names` maps `cp`, `cf`, `cf_x`, `cf_y` and `cf_z` to the file's own names.
    """
    array_names, up_column = array_names or {}, up_axis(up)
    check_array_names(array_names)
    mesh = _parse(content)
    points = finite_float32(mesh.points, "the list of points")
    faces, owners = triangulate(points, mesh.cells)
    cell_count = sum(map(len, mesh.cells))
    for array in mesh.arrays:
        # The pieces of a parallel run repeat their neighbours' cells, which must count once.
        if array.on_cells and array.name == "vtkGhostType" and array.components == 1:
            flags = finite_float32(_rows(array, cell_count), "the ghost array").clip(0, 255).astype(np.uint8)
            real = flags[owners] & _DUPLICATE_OR_HIDDEN == 0
            faces, owners = faces[real], owners[real]
    surface, kept, weights = _build(points, faces, up_column)

    def on_points(array: Array) -> np.ndarray:
        what = f"array {array.name!r}"
        if not array.on_cells:
            return finite_float32(_rows(array, len(points)), what)
        on_faces = finite_float32(_rows(array, cell_count)[owners[kept]], what)
        return _average_at_points(surface, on_faces, weights)

    surface.fields.update(find_fields(mesh.arrays, array_names, on_points))
    return surface


def make_surface(
    points: np.ndarray, faces: np.ndarray, fields: Mapping[str, np.ndarray], up: str = "z"
) -> Surface:
    """Check and orient triangles as `read_surface` does. `fields` may hold `cp` and `cf`, or nothing."""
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


def _parse(content: bytes) -> RawMesh:
    check_limit(len(content), MAX_FILE_BYTES, "bytes")
    content = bytes(content)
    if legacy_vtk.SIGNATURE.match(content):
        return legacy_vtk.read_legacy(content)
    if content[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        from blendednet.mesh.xml_vtk import read_xml

        return read_xml(content)
    if content.startswith(b"version https://git-lfs"):
        raise BadCase("it is a Git LFS pointer, not the surface; run `git lfs pull`")
    raise BadCase(
        f"it is not a VTK file: it starts with {content[:24]!r}" if content else "the file is empty"
    )


def _build(points: np.ndarray, faces: np.ndarray, up: int) -> tuple[Surface, np.ndarray | slice, np.ndarray]:
    """A surface without fields, which of `faces` it kept, and weights in proportion to their areas."""
    corners = np.ascontiguousarray(faces.T, np.intp)
    table = face_table(points, corners)
    sums = sum_at_points(faces, table, len(points)).T.copy()
    if not sums[SIZE].any():
        raise BadCase("it has no faces with any area")
    # Faces without area are dropped only afterwards, because they may be what joins their neighbours.
    inward = inward_faces(points, corners, table, sums, up)
    sign = 1.0
    if inward.all():
        faces[:, 0], faces[:, 2], sign = corners[2], corners[0], -1.0
    elif inward.any():
        faces[:, 0], faces[:, 2] = np.where(inward, corners[::-2], corners[::2])
        table[:, DOUBLED.start : UNIT.stop] *= np.where(inward, -1.0, 1.0)[:, None]
        sums = sum_at_points(faces, table, len(points)).T.copy()
    normals, areas, vectors = point_geometry(points, faces, table, sums, sign)
    areas, sizes = finite_float32(areas, "the list of areas"), table[:, SIZE]
    kept = slice(None) if sizes.min() > 0 else np.flatnonzero(sizes)
    return Surface(points, faces[kept], normals, areas, vectors, {}), kept, sizes[kept]


def _rows(array: Array, count: int) -> np.ndarray:
    values = array.load()
    if len(values) != count * array.components:
        place = "cells" if array.on_cells else "points"
        raise BadCase(
            f"array {array.name!r} has {len(values) // array.components:,} entries for {count:,} {place}"
        )
    return values if array.components == 1 else values.reshape(count, array.components)


def _average_at_points(surface: Surface, on_faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Area-weighted means. A point that no face uses gets the whole surface's."""
    weighted = np.column_stack([on_faces.reshape(len(weights), -1) * weights[:, None], weights])
    sums = sum_at_points(surface.faces, weighted, len(surface.points))
    if (unused := sums[:, -1] == 0).any():
        sums[unused] = np.cumsum(weighted, axis=0)[-1]  # unlike `sum`, its order of additions is fixed
    return (sums[:, :-1] / sums[:, -1:]).astype(np.float32).reshape(-1, *on_faces.shape[1:])
