"""Faces grouped into patches, within which they can be wound alike."""

from dataclasses import dataclass

import numpy as np

from blendednet.mesh.topology import components, matching_pairs


@dataclass(frozen=True)
class Patches:
    count: int
    of_face: np.ndarray
    """Each face's patch."""
    against: np.ndarray
    """Whether a face is wound against its patch."""
    rim: np.ndarray
    """(3, R): the patch, start point and end point of each edge of a hole, in the patch's direction."""


def find_patches(points: np.ndarray, corners: np.ndarray) -> Patches:
    """Join faces across each edge that exactly two of them share, by point index and then by position.

    Indices come first so that bodies which merely touch stay apart. Corners are taken in ascending order,
    so nothing but `against` depends on how the file winds its faces.
    """
    face_count = corners.shape[1]
    a, b, c = corners
    low, high = corners.min(axis=0), corners.max(axis=0)
    middle = a + b + c - low - high
    descending = (a > b) ^ (b > c) ^ (a > c)
    # Edge e belongs to face e % face_count, and an ascending face walks its third edge backwards.
    starts, ends = np.concatenate([low, middle, low]), np.concatenate([middle, high, high])
    faces = np.tile(np.arange(face_count), 3)
    backwards = np.arange(3 * face_count) >= 2 * face_count

    one, other, loose = matching_pairs(starts * len(points) + ends)
    of_face, flipped = components(face_count, faces[one], faces[other], backwards[one] == backwards[other])

    faces = faces[loose]
    starts, ends = _weld(points, np.stack([starts[loose], ends[loose]]))
    backwards = backwards[loose] ^ flipped[faces] ^ (starts > ends)
    has_length = starts != ends
    patches, backwards = of_face[faces][has_length], backwards[has_length]
    starts, ends = np.minimum(starts, ends)[has_length], np.maximum(starts, ends)[has_length]
    one, other, loose = matching_pairs(starts * len(points) + ends)
    merged, turned = components(
        int(of_face.max()) + 1, patches[one], patches[other], backwards[one] == backwards[other]
    )

    edges = np.stack([merged[patches], starts, ends])[:, loose]
    rim = _uncancelled(edges, (backwards ^ turned[patches])[loose])
    return Patches(int(merged.max()) + 1, merged[of_face], descending ^ flipped ^ turned[of_face], rim)


def _weld(points: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`indices`, with one index for all those among them that are at the same place."""
    chosen = np.zeros(len(points), bool)
    chosen[indices] = True
    members = np.flatnonzero(chosen)
    order, starts_run = _sort_columns(points[members].T)
    members = members[order]
    representatives = np.empty(len(points), np.intp)
    representatives[members] = members[starts_run][np.cumsum(starts_run) - 1]
    return representatives[indices]


def _uncancelled(edges: np.ndarray, backwards: np.ndarray) -> np.ndarray:
    """The edges that a patch does not walk both ways. It does where a fin or another body is attached."""
    order, starts_run = _sort_columns(edges)
    balance = np.bincount(np.cumsum(starts_run) - 1, np.where(backwards[order], -1, 1))
    edges = edges[:, order[starts_run]]
    return np.where(balance > 0, edges, edges[[0, 2, 1]])[:, balance != 0]


def _sort_columns(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order that puts equal columns together, and where in it each new column starts."""
    order = np.lexsort(table)
    ordered = table[:, order]
    starts_run = np.ones(len(order), bool)
    starts_run[1:] = (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)
    return order, starts_run
