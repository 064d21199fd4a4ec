"""How triangles hang together, from their point indices alone."""

from functools import cache

import numpy as np

_FEW_FACES = 4096
_FACES_IN_CACHE = 16384


def is_one_closed_body(corners: np.ndarray, faces_at_points: np.ndarray) -> bool:
    """Whether the (3, M) `corners` form one consistently wound topological sphere on all the points."""
    point_count = len(faces_at_points)
    euler_characteristic_is_two = corners.shape[1] == 2 * point_count - 4
    return (
        euler_characteristic_is_two
        and _edges_cancel(corners, point_count)
        and not _repeats_an_edge(corners, faces_at_points)
        and _is_connected(corners, point_count)
    )


def components(
    count: int, left: np.ndarray, right: np.ndarray, opposed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Join nodes `left[i]` and `right[i]`, which face opposite ways where `opposed[i]`.

    Returns each node's component, numbered from 0, and whether it is opposed to that component's first node.
    """
    if not len(left):
        return np.arange(count), np.zeros(count, bool)
    # Each node hangs on its lowest neighbour. The lowest bit of a link says whether the two are opposed.
    links = np.arange(0, 2 * count, 2)
    np.minimum.at(links, np.maximum(left, right), np.minimum(left, right) << 1 | opposed)
    while not np.array_equal(links, further := links.take(links >> 1) ^ (links & 1)):
        links = further
    root_numbers = np.cumsum(links >> 1 == np.arange(count)) - 1
    trees, flipped = root_numbers.take(links >> 1), (links & 1).astype(bool)

    # The trees are the next round's nodes; their number at least halves every two rounds.
    between = np.flatnonzero(trees.take(left) != trees.take(right))
    left, right = left.take(between), right.take(between)
    opposed = opposed.take(between) ^ flipped.take(left) ^ flipped.take(right)
    merged, tree_flipped = components(root_numbers[-1] + 1, trees.take(left), trees.take(right), opposed)
    return merged.take(trees), flipped ^ tree_flipped.take(trees)


def matching_pairs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two positions of each key that occurs exactly twice, and the positions of all the other keys."""
    position_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + position_bits < 64:
        # Sorting keys with their positions attached is several times as fast as argsort.
        packed = keys << position_bits | np.arange(len(keys))
        packed.sort()
        order, keys = packed & ((1 << position_bits) - 1), packed >> position_bits
    else:
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
    starts_run = np.ones(len(keys) + 2, bool)
    starts_run[1 : len(keys)] = keys[1:] != keys[:-1]
    starts_pair = starts_run[:-2] & ~starts_run[1:-1] & starts_run[2:]
    first = np.flatnonzero(starts_pair)
    return order.take(first), order.take(first + 1), order[~(starts_pair | np.roll(starts_pair, 1))]


def _edges_cancel(corners: np.ndarray, point_count: int) -> bool:
    """Whether every edge is walked as often forwards as backwards.

    With a random number at each point, (a - b)(b - c)(c - a) is the sum of ab(b - a) over a face's three
    edges. That term changes sign with the edge's direction, so only then is the total zero (modulo 2**64).
    """
    labels, total = _random_labels(point_count.bit_length()), 0
    for start in range(0, corners.shape[1], _FACES_IN_CACHE):
        a, b, c = (labels.take(corner) for corner in corners[:, start : start + _FACES_IN_CACHE])
        total += int(np.einsum("i,i,i->", a - b, b - c, c - a))
    return total % 2**64 == 0


@cache
def _random_labels(bits: int) -> np.ndarray:
    return np.random.PCG64(0).random_raw(1 << bits)


def _repeats_an_edge(corners: np.ndarray, faces_at_points: np.ndarray) -> bool:
    """Two bodies that share an edge pass every other test, even when one is inside out.

    Sorting every edge is slow. Each end of a shared one has the faces of both bodies, so in a large mesh
    only edges between points with more than the usual six are looked at.
    """
    if corners.shape[1] > _FEW_FACES:
        a, b, c = (faces_at_points > 6).take(corners)
        corners = corners.take(np.flatnonzero(a & b | b & c | c & a), axis=1)
    edges = np.sort(corners * len(faces_at_points) + corners[[1, 2, 0]], axis=None)
    return bool((edges[1:] == edges[:-1]).any())


def _is_connected(corners: np.ndarray, point_count: int) -> bool:
    """`components` without directions, on whole faces, stopping as soon as the answer is known."""
    parents, count = _hang_on_lowest(corners, point_count)
    if count == 1:
        return True
    trees = _tree_numbers(parents)
    # A quarter of the faces joins nearly all the trees, which leaves the rest almost nothing to do.
    for sample in (corners[:, ::4], corners):
        links = trees.take(sample)
        while (between := (links[0] != links[1]) | (links[1] != links[2])).any():
            links = links.take(np.flatnonzero(between), axis=1)
            parents, count = _hang_on_lowest(links, count)
            if count == 1:
                return True
            merged = _tree_numbers(parents)
            links, trees = merged.take(links), merged.take(trees)
    return False


def _hang_on_lowest(corners: np.ndarray, count: int) -> tuple[np.ndarray, int]:
    """Each node's lowest neighbour or itself, and the number of trees that this makes."""
    parents, lowest = np.arange(count), corners.min(axis=0)
    for corner in corners:
        np.minimum.at(parents, corner, lowest)
    return parents, int(np.count_nonzero(parents == np.arange(count)))


def _tree_numbers(parents: np.ndarray) -> np.ndarray:
    while not np.array_equal(parents, further := parents.take(parents)):
        parents = further
    return (np.cumsum(parents == np.arange(len(parents))) - 1).take(parents)
