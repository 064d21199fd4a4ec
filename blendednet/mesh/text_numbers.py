"""Numbers written as text."""

import numpy as np

from hub.errors import BadCase


def parse_numbers(text: bytes, dtype: np.dtype, what: str) -> np.ndarray:
    """The blank-separated numbers in `text`, as float64 or int64. The caller checks how many there are."""
    try:
        # Before NumPy 2.3, text that is no number ends the array with a warning. The extra number makes
        # the array come out short even when that text is last.
        return np.fromstring(text + b" 0", np.float64 if dtype.kind == "f" else np.int64, sep=" ")[:-1]
    except (ValueError, DeprecationWarning):
        kind = "a number" if dtype.kind == "f" else "an integer"
        raise BadCase(f"{what} has too few values, or text that is not {kind}") from None
