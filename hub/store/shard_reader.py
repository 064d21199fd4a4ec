"""Read rows of a stored array, checking every chunk. Holds no open file, so it is safe after a fork."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hub.errors import DataError
from hub.store.chunks import CRC_BYTES, INDEX_DTYPE, METADATA_FILE, Layout, checked, decode_chunk


class Slice(NamedTuple):
    """Consecutive rows of the Zarr array in `folder`."""

    folder: str
    offset: int
    length: int

    def read(self) -> np.ndarray:
        layout = self.layout
        values = np.empty((self.length, layout.width or 1), layout.dtype)
        for start, columns in self._pieces():
            # A column at a time is three times as fast as one transposed copy.
            for index, column in enumerate(columns):
                values[start : start + len(column), index] = column
        return values.reshape(self.length, *layout.row_shape)

    def take(self, rows: np.ndarray, columns: Sequence[int]) -> np.ndarray:
        """Some of the values, as (columns, rows). `rows` must be in ascending order."""
        values = np.empty((len(columns), len(rows)), self.layout.dtype)
        begin, rows = 0, rows.astype(np.intp, copy=False)
        for start, chunk in self._pieces():
            end = rows.searchsorted(start + chunk.shape[1])
            within = rows[begin:end] - start
            for taken, column in zip(values, columns, strict=True):
                chunk[column].take(within, out=taken[begin:end], mode="clip")  # "raise" would buffer
            begin = end
        return values

    @property
    def layout(self) -> Layout:
        return _open_array(self.folder).layout

    def _pieces(self) -> Iterator[tuple[int, np.ndarray]]:
        """For each chunk, the first row of the slice that it holds, and those rows as (columns, rows)."""
        layout, path, index = _open_array(self.folder)
        rows, stop = layout.chunk_rows, self.offset + self.length
        try:
            with path.open("rb", buffering=0) as file:
                for number in range(self.offset // rows, -(-stop // rows)):
                    position, size = index[number].tolist()
                    file.seek(position)
                    compressed = checked(file.read(size))
                    first = max(self.offset, number * rows)
                    columns = decode_chunk(compressed, layout)
                    yield first - self.offset, columns[:, first - number * rows : stop - number * rows]
        except (FileNotFoundError, IndexError, ValueError) as error:
            raise _unreadable(self.folder, error) from error


class _Array(NamedTuple):
    layout: Layout
    path: Path
    chunk_index: np.ndarray


@lru_cache(maxsize=8192)
def _open_array(folder: str) -> _Array:
    """Cached for good: a shard's name holds a hash of its content."""
    try:
        layout, chunks = Layout.from_metadata(Path(folder, METADATA_FILE).read_bytes())
        path = Path(folder, layout.data_file)
        index_bytes = 2 * chunks * INDEX_DTYPE.itemsize
        with path.open("rb") as file:
            data_bytes = file.seek(max(0, file.seek(0, os.SEEK_END) - index_bytes - CRC_BYTES))
            content = checked(file.read())
        index = np.frombuffer(content, INDEX_DTYPE).reshape(chunks, 2)
        if sum(index[:, 1].tolist()) != data_bytes:  # a file cut after a chunk also ends in a valid CRC
            raise ValueError("it is cut short")
        return _Array(layout, path, index)
    except (FileNotFoundError, ValueError) as error:
        raise _unreadable(folder, error) from error


def _unreadable(folder: str, error: Exception) -> DataError:
    if isinstance(error, FileNotFoundError):
        return DataError(
            f"{error.filename} is missing. If the dataset was moved or rebuilt since, load it again."
        )
    return DataError(f"{folder} is damaged: {error}. Convert the dataset again to repair it.")
