"""Areas and normals of triangles, and each point's share of them.

Only +, -, *, / and square roots are used, in a fixed order, so every machine gets the same bits.
"""

import numpy as np

_FACES_IN_CACHE = 8192


def doubled_areas(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(3, M) vectors along the normals of the (3, M) `corners`, each twice as long as its face's area."""
    xyz = np.ascontiguousarray(points.T, np.float64)
    doubled = np.empty(corners.shape)
    for start in range(0, corners.shape[1], _FACES_IN_CACHE):
        block = slice(start, start + _FACES_IN_CACHE)
        a, b, c = (xyz.take(corner, axis=1) for corner in corners[:, block])
        # Both edges leave the middle corner, so that reversing a face negates the result exactly.
        c -= b
        a -= b
        for axis, (i, j) in enumerate([(1, 2), (2, 0), (0, 1)]):
            np.subtract(c[i] * a[j], c[j] * a[i], out=doubled[axis, block])
    return doubled


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Of (3, M) vectors."""
    x, y, z = vectors
    squared = x * x
    squared += y * y
    squared += z * z
    return np.sqrt(squared, out=squared)


def sum_at_points(faces: np.ndarray, values: np.ndarray, point_count: int) -> np.ndarray:
    """(N, K) sums of the (M, K) values of the faces that meet at each point, added in face order."""
    from scipy.sparse import csc_array

    starts = np.arange(0, faces.size + 1, 3, dtype=faces.dtype)
    return csc_array((np.ones(faces.size), faces.ravel(), starts), shape=(point_count, len(faces))) @ values


def point_geometry(
    points: np.ndarray, faces: np.ndarray, doubled: np.ndarray, doubled_sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Unit normals (float32), areas and vector areas (float64) at the points."""
    per_face = np.empty((len(faces), 7))
    for start in range(0, len(faces), _FACES_IN_CACHE):
        block = slice(start, start + _FACES_IN_CACHE)
        for axis in range(3):
            per_face[block, axis] = doubled[axis, block]
            np.divide(doubled[axis, block], doubled_sizes[block], out=per_face[block, 3 + axis])
        per_face[block, 6] = doubled_sizes[block]
    sums = sum_at_points(faces, per_face, len(points)).T
    areas, directions = sums[6] / 6, sums[3:6]
    sizes = lengths(directions)
    if (undefined := sizes < 1e-9).any():
        _borrow_directions(directions, undefined, areas > 0, points, faces, per_face[:, 3:6])
        sizes = lengths(directions)
    normals, vector_areas = np.empty((len(points), 3), np.float32), np.empty((len(points), 3))
    for axis in range(3):
        np.divide(directions[axis], sizes, out=normals[:, axis])
        np.divide(sums[axis], 6, out=vector_areas[:, axis])
    return normals, areas, vector_areas


def _borrow_directions(
    directions: np.ndarray,
    undefined: np.ndarray,
    used: np.ndarray,
    points: np.ndarray,
    faces: np.ndarray,
    face_normals: np.ndarray,
) -> None:
    """Where normals cancel, as on a knife edge, take the first face's; off the surface, a nearest point's."""
    if (cancelled := undefined & used).any():
        face, corner = np.nonzero(cancelled[faces])
        point, first = np.unique(faces[face, corner], return_index=True)
        directions[:, point] = face_normals[face[first]].T
    if not used.all():
        from scipy.spatial import KDTree

        # An exact search visits the whole surface for a point that is equally far from all of it.
        _, nearest = KDTree(points[used], balanced_tree=False).query(points[~used], eps=0.1)
        directions[:, ~used] = directions[:, np.flatnonzero(used)[nearest]]
