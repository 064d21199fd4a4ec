"""A `datasets` feature whose cells point into Zarr shards, and are decoded on access as images are."""

import io
import os
import warnings
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Array2D, List, Value
from datasets.features.features import register_feature

from hub.loading.values import export_values_of
from hub.store.reading import Rows
from hub.store.shard_reader import Slice

REFERENCE = b"zarr:"
# The NumPy and torch formats pass cells through a NumPy string, which drops trailing zero bytes.
INLINE_END = b"."


@dataclass
class StoredArray:
    """An array of `dtype` with any number of rows, and `width` columns unless it is one-dimensional.

    A cell is `zarr:OFFSET:LENGTH:FOLDER`, or a .npy file and a dot once it was changed or saved.
    """

    dtype: str
    width: int | None = None
    decode: bool = True
    id: str | None = field(default=None, repr=False)
    pa_type: ClassVar[pa.DataType] = pa.binary()
    _type: str = field(default="StoredArray", init=False, repr=False)

    def __call__(self) -> pa.DataType:
        return self.pa_type

    def decode_example(self, value: bytes, **_: Any) -> np.ndarray:
        if value.startswith(REFERENCE):
            _tag, offset, length, folder = value.split(b":", 3)
            return Slice(os.fsdecode(folder), int(offset), int(length)).read()
        return np.load(io.BytesIO(value), allow_pickle=False)

    def encode_example(self, value: Any) -> bytes:
        if isinstance(value, bytes):
            return value
        array = np.asarray(value)
        row_shape = () if self.width is None else (self.width,)
        if array.shape == (0,):
            array = np.empty((0, *row_shape), self.dtype)
        if array.ndim == 0 or array.shape[1:] != row_shape:
            # On TypeError, `map` gives the column whatever type its new values have.
            raise TypeError(f"an array of shape {array.shape} does not fit {self}")
        buffer = io.BytesIO()
        np.save(buffer, array.astype(self.dtype, casting="same_kind", copy=False), allow_pickle=False)
        return buffer.getvalue() + INLINE_END

    def cast_storage(self, storage: pa.Array) -> pa.Array:
        if storage.type in (pa.binary(), pa.large_binary(), pa.null()):
            return storage.cast(self.pa_type)
        if isinstance(storage, pa.ExtensionArray):
            storage = storage.storage
        cells = [self.encode_example(_to_numpy(cell)) if cell.is_valid else None for cell in storage]
        return pa.array(cells, self.pa_type)

    def embed_storage(self, storage: pa.Array, **_: Any) -> pa.Array:
        """Replace references with values, so that a saved copy outlives the store."""
        cells = [cell and self.encode_example(self.decode_example(cell)) for cell in storage.to_pylist()]
        return pa.array(cells, self.pa_type)

    def decoded_bytes(self, storage: pa.ChunkedArray) -> int:
        """How much larger the cells are once embedded."""
        references = storage.filter(pc.starts_with(storage, REFERENCE.decode())).to_pylist()
        rows = sum(int(cell.split(b":", 3)[2]) for cell in references)
        return rows * (self.width or 1) * np.dtype(self.dtype).itemsize

    def stock_feature(self) -> Any:
        """The equivalent that needs nothing but `datasets`. Nested lists would be 200 times as slow."""
        return List(Value(self.dtype)) if self.width is None else Array2D((None, self.width), self.dtype)

    def stock_storage(self, storage: pa.ChunkedArray) -> pa.Array:
        """The cells as values of `stock_feature`."""
        empty = np.empty((0, self.width or 1), self.dtype)
        arrays = [self.decode_example(cell) if cell else empty for cell in storage.to_pylist()]
        values = pa.array(np.concatenate([array.ravel() for array in [empty, *arrays]]))
        if self.width is not None:
            values = pa.ListArray.from_arrays(
                np.arange(0, len(values) + 1, self.width, dtype=np.int32), values
            )
        offsets = np.cumsum([0, *map(len, arrays)], dtype=np.int32)
        lists = pa.ListArray.from_arrays(
            offsets, values, mask=pa.array(storage.is_null().to_pylist(), pa.bool_())
        )
        return lists if self.width is None else self.stock_feature()().wrap_array(lists)


def _to_numpy(cell: pa.Scalar) -> np.ndarray:
    """One cell of a list column, without making a Python object of each number."""
    if not isinstance(cell, pa.ListScalar):
        raise TypeError(f"{cell.type} is not an array")
    rows = cell.values
    if not pa.types.is_nested(rows.type):
        return rows.to_numpy(zero_copy_only=False)
    if not hasattr(rows, "value_lengths") or len(pc.list_value_length(rows).unique()) > 1:
        raise TypeError("the rows of this array differ in length")
    values = rows.flatten().to_numpy(zero_copy_only=False)
    return values.reshape(len(rows), -1) if len(rows) else values


def references(rows: Rows, array: str) -> pa.ChunkedArray:
    shard, offset, length = (
        part.cast(pa.string()).cast(pa.binary()) for part in rows.locations[array].flatten()
    )
    root, leaf = os.fsencode(f"{rows.folder}{os.sep}"), os.fsencode(f"{os.sep}{array}")
    return pc.binary_join_element_wise(REFERENCE, offset, b":", length, b":", root, shard, leaf, b"")


with warnings.catch_warnings(action="ignore"):  # it announces that it is experimental
    register_feature(StoredArray, "StoredArray")
export_values_of(StoredArray)
