"""Numbers written as text."""

import warnings

import numpy as np

from hub.errors import BadCase


def parse_numbers(text: bytes, dtype: np.dtype, what: str) -> np.ndarray:
    """Every blank-separated number in `text`, as float64 or int64 according to the kind of `dtype`."""
    with warnings.catch_warnings():
        # Before NumPy 2.3, text that is no number only warns.
        warnings.simplefilter("error", DeprecationWarning)
        try:
            # The extra number keeps blank text from being read as one value.
            return np.fromstring(text + b" 0", np.float64 if dtype.kind == "f" else np.int64, sep=" ")[:-1]
        except (ValueError, DeprecationWarning):
            kind = "a number" if dtype.kind == "f" else "an integer"
            raise BadCase(f"{what} has too few values, or text that is not {kind}") from None
