"""Triangles from the cells of a file."""

import numpy as np

from blendednet.mesh.limits import MAX_CELLS, check_limit
from blendednet.mesh.polygons import triangulate_polygons
from blendednet.mesh.ragged import ranges
from blendednet.mesh.raw import PIXEL, POLYGON, QUAD, STRIP, TRIANGLE, Cells
from hub.errors import BadCase

_WITHOUT_AREA = [0, 1, 2, 3, 4, 21, 35, 68, 75]
_VOLUMES = [*range(10, 17), *range(24, 28), 29, 31, 32, 33, 37, 41, 42, *range(71, 75), *range(78, 82)]
_CORNERS = {TRIANGLE: 3, PIXEL: 4, QUAD: 4}


def triangulate(points: np.ndarray, blocks: list[Cells]) -> tuple[np.ndarray, np.ndarray]:
    """The triangles, in the order of their cells, and the number of each one's cell."""
    faces, owners, first_cell = [], [], 0
    for block in blocks:
        if len(block):
            block_faces, block_owners = _triangulate_block(points, block)
            block_owners += first_cell
            faces.append(block_faces)
            owners.append(block_owners)
            first_cell += len(block)
    if not any(map(len, faces)):
        raise BadCase("it has no faces")
    return (faces[0], owners[0]) if len(faces) == 1 else (np.concatenate(faces), np.concatenate(owners))


def checked_indices(indices: np.ndarray, point_count: int) -> np.ndarray:
    """An int32 copy of point indices."""
    if indices.dtype.kind not in "iu":
        raise BadCase("the point indices of its cells are not integers")
    native = indices.astype(indices.dtype.newbyteorder("="), order="C")
    if native.size and not 0 <= native.min() <= native.max() < point_count:
        wrong = native.min() if native.min() < 0 else native.max()
        raise BadCase(f"a cell refers to point {wrong}, but there are {point_count:,} points")
    return native.astype(np.int32, copy=False)


def _triangulate_block(points: np.ndarray, block: Cells) -> tuple[np.ndarray, np.ndarray]:
    _check_types(np.atleast_1d(block.types))
    connectivity = checked_indices(block.connectivity, len(points))
    offsets, sizes = _checked_offsets(block.offsets, len(connectivity))
    if np.all((block.types == POLYGON) | (block.types == TRIANGLE)) and (sizes == 3).all():
        return connectivity.reshape(-1, 3), np.arange(len(sizes))

    types = np.broadcast_to(block.types, sizes.shape)
    for cell_type, corners in _CORNERS.items():
        if (wrong := (types == cell_type) & (sizes != corners)).any():
            raise BadCase(f"a cell of type {cell_type} has {sizes[wrong][0]} points instead of {corners}")
    is_face = (types >= TRIANGLE) & (types <= QUAD) & (sizes >= 3)
    check_limit(int((sizes[is_face] - 2).sum()), 2 * MAX_CELLS, "triangles")
    # A pixel lists its corners row by row, not around its edge.
    third = offsets[:-1][types == PIXEL] + 2
    connectivity[third], connectivity[third + 1] = connectivity[third + 1], connectivity[third]

    strips = np.flatnonzero(is_face & (types == STRIP))
    parts = [_unroll_strips(connectivity, offsets[strips], sizes[strips], strips)]
    polygons = np.flatnonzero(is_face & (types != STRIP))
    polygons = polygons[np.argsort(sizes[polygons], kind="stable")]
    for alike in np.split(polygons, np.flatnonzero(np.diff(sizes[polygons])) + 1):
        if len(alike):
            size = sizes[alike[0]]
            loops = connectivity[offsets[alike, None] + np.arange(size)]
            parts.append((triangulate_polygons(points, loops).reshape(-1, 3), np.repeat(alike, size - 2)))
    faces, owners = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(owners, kind="stable")
    return faces.take(order, axis=0), owners[order]


def _check_types(types: np.ndarray) -> None:
    others = types[(types < TRIANGLE) | (types > QUAD)]
    others = others[~np.isin(others, _WITHOUT_AREA)]
    if volumes := np.count_nonzero(np.isin(others, _VOLUMES)):
        raise BadCase(f"it is a volume mesh ({volumes:,} solid cells); export the wall surface alone")
    if len(others):
        raise BadCase(f"it has cells of VTK type {others[0]}; only linear surface cells are read")


def _checked_offsets(offsets: np.ndarray, corner_count: int) -> tuple[np.ndarray, np.ndarray]:
    if offsets.dtype.kind not in "iu":
        raise BadCase("the offsets of its cells are not integers")
    offsets = offsets.astype(np.int64)
    sizes = np.diff(offsets)
    if offsets[0] != 0 or offsets[-1] != corner_count or offsets.min() < 0 or sizes.min() < 0:
        raise BadCase(f"the offsets of its cells do not rise from 0 to the {corner_count:,} listed corners")
    return offsets, sizes


def _unroll_strips(
    connectivity: np.ndarray, starts: np.ndarray, sizes: np.ndarray, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    strip, first = ranges(starts, sizes - 2)
    odd = (first - starts[strip]) % 2  # every second triangle of a strip is listed backwards
    return connectivity[np.stack([first + odd, first + 1 - odd, first + 2], axis=1)], cells[strip]
