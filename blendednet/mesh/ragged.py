"""Index arithmetic for rows of unequal length."""

import numpy as np


def ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every `range(start, start + length)` joined: the row that each value is from, and the values."""
    rows = np.repeat(np.arange(len(starts)), lengths)
    return rows, np.arange(len(rows)) + (starts + lengths - np.cumsum(lengths))[rows]
