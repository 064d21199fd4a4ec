"""Read a .npy file of floats, believing its header only as far as its length bears it out."""

import io
import math
from tokenize import TokenError

import numpy as np

from hub.errors import DataError


def load_npy(content: bytes, file: str) -> np.ndarray:
    stream = io.BytesIO(content)
    try:
        is_first_version = np.lib.format.read_magic(stream) == (1, 0)
        npy = np.lib.format
        shape, _, dtype = (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(
            stream
        )
        if dtype.kind != "f":
            raise ValueError(f"it holds {dtype}")
        declared, present = math.prod(shape) * dtype.itemsize, len(content) - stream.tell()
        if declared != present:
            raise ValueError(f"its shape {shape} takes {declared:,} bytes, but it has {present:,}")
        return np.load(io.BytesIO(content), allow_pickle=False).astype(np.float64)
    except (ValueError, TypeError, SyntaxError, OverflowError, TokenError) as error:
        raise DataError(
            f"{file} is not a whole .npy file of floats: {str(error)[:200]}. Download it again."
        ) from None
