"""Which faces are wound inward."""

import numpy as np

from blendednet.mesh.geometry import DOUBLED, ONE, SIZE
from blendednet.mesh.one_body import rim_of_one_body
from blendednet.mesh.patches import Patches, find_patches
from blendednet.mesh.rays import outward_votes
from blendednet.mesh.topology import components

_RAYS_PER_PATCH = 16
_MAJORITY = 0.8


def inward_faces(
    points: np.ndarray, corners: np.ndarray, table: np.ndarray, sums: np.ndarray, up: int
) -> np.ndarray:
    """A flag for each of the (3, M) `corners`, given their face table and its (8, N) sums at the points."""
    if (rim := rim_of_one_body(corners, sums[ONE])) is not None:
        apex = points[0].astype(np.float64)
        volume = sum(((points[:, axis] - apex[axis]) * sums[axis]).sum() for axis in range(3)) / 18
        if rim.size:
            volume += _lid_volumes(points, apex, np.vstack([np.zeros_like(rim[0]), rim]), 1)[0]
        area = sums[SIZE].sum() / 6
        if abs(volume) > area * _flatness(points, area):
            return np.full(len(table), volume < 0)

    a, b, c = corners
    proper = (a != b) & (b != c) & (a != c)
    chosen = slice(None) if proper.all() else proper
    corners, table = np.ascontiguousarray(corners[:, chosen]), table[chosen]
    patches = find_patches(points, corners)
    aligned = np.multiply(table.T[DOUBLED], 1.0 - 2.0 * patches.against, order="C")
    inward_patches = _inward_patches(points, corners, aligned, table[:, SIZE].copy(), patches, up)
    inward = np.zeros(len(proper), bool)
    inward[chosen] = patches.against ^ inward_patches[patches.of_face]
    return inward


def _inward_patches(
    points: np.ndarray, corners: np.ndarray, doubled: np.ndarray, sizes: np.ndarray, patches: Patches, up: int
) -> np.ndarray:
    """Each patch is decided by the first of these signs that is clear, the most trustworthy first."""

    def per_patch(values: np.ndarray) -> np.ndarray:
        return np.bincount(patches.of_face, values, patches.count)

    anchors = corners.min(axis=0)  # the same corner however the face is wound
    areas = per_patch(sizes) / 2
    centre = np.array([(column.take(anchors) * sizes).sum() for column in points.T]) / sizes.sum()
    noise = areas * _flatness(points.take(anchors[sizes > 0], axis=0), areas)
    away_from_centre = per_patch(_cone_volumes(points, centre, anchors, doubled))
    enclosed = away_from_centre + _lid_volumes(points, centre, patches.rim, patches.count)

    is_open = (np.bincount(patches.rim[0], minlength=patches.count) > 0) & (areas > 0)
    signs = np.zeros(patches.count)
    if np.count_nonzero(is_open) > 1:
        faces = np.flatnonzero(is_open[patches.of_face] & (sizes > 0))
        signs = _signs_by_rays(
            points, corners[:, faces], doubled[:, faces], sizes[faces], patches.of_face[faces], patches.count
        )
    for volumes in (enclosed, away_from_centre):
        signs = np.where((signs == 0) & (np.abs(volumes) > noise), volumes, signs)
    if not signs.all():
        for axis in (up, 3 - up, 0):
            facing = per_patch(doubled[axis])
            signs = np.where((signs == 0) & (np.abs(facing) > 1e-4 * areas), facing, signs)
    return signs < 0


def _flatness(points: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """The mean thickness below which a volume may be nothing but the rounding of the points."""
    return 2.0**-25 * float(max(points.max(), -points.min())) + 1e-6 * np.sqrt(areas)


def _cone_volumes(
    points: np.ndarray, apex: np.ndarray, anchors: np.ndarray, doubled: np.ndarray
) -> np.ndarray:
    """The signed volume between `apex` and each face, of which `anchors` names one corner."""
    volumes = np.zeros(len(anchors))
    for axis in range(3):
        heights = ((points[:, axis].astype(np.float64) - apex[axis]) / 6).take(anchors)
        heights *= doubled[axis]
        volumes += heights
    return volumes


def _lid_volumes(points: np.ndarray, apex: np.ndarray, rim: np.ndarray, patch_count: int) -> np.ndarray:
    """What each patch's volume gains when every hole is closed by a fan from the middle of its rim."""
    patch, starts, ends = rim
    nodes, numbers = np.unique(patch * len(points) + rim[1:], return_inverse=True)
    left, right = numbers.reshape(2, -1)
    holes = components(len(nodes), left, right, np.zeros(len(left), bool))[0][left]
    start, end = points[starts] - apex, points[ends] - apex
    weights = np.sqrt(np.square(end - start).sum(axis=1)) + np.finfo(float).tiny
    moments = np.stack([np.bincount(holes, weights * x) for x in (start + end).T / 2], axis=1)
    middles = moments / np.bincount(holes, weights)[:, None]
    return np.bincount(patch, (np.cross(end, start) * middles[holes]).sum(axis=1) / 6, patch_count)


def _signs_by_rays(
    points: np.ndarray,
    corners: np.ndarray,
    doubled: np.ndarray,
    sizes: np.ndarray,
    of_face: np.ndarray,
    count: int,
) -> np.ndarray:
    """Open patches may close a body between them without sharing a point. Zero where rays do not agree."""
    order = np.argsort(of_face, kind="stable")
    patch, areas = of_face[order], np.bincount(of_face, sizes, count)
    # Spread the rays evenly over each patch's area.
    shares = sizes[order] / areas[patch] * _RAYS_PER_PATCH
    sources = order[np.diff(np.floor(np.cumsum(shares) + 0.5), prepend=0) > 0]
    votes = outward_votes(points, np.sort(corners, axis=0), sources, doubled[:, sources])
    balance, cast = (
        np.bincount(of_face[sources], votes, count),
        np.bincount(of_face[sources], votes != 0, count),
    )
    return np.where(np.abs(balance) >= (2 * _MAJORITY - 1) * cast, balance, 0.0)
