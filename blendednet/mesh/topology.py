"""How triangles hang together, from their point indices alone."""

import numpy as np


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
