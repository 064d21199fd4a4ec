"""Append encoded arrays to one shard: a Zarr group with one data file an array."""

import hashlib
import os
from pathlib import Path

import numpy as np

from hub.files import write_atomically
from hub.store.chunks import GROUP_METADATA, INDEX_DTYPE, METADATA_FILE, Layout, with_crc
from hub.store.encoding import EncodedArray
from hub.store.manifest import StoredFile


class _ArrayFile:
    def __init__(self, folder: Path, layout: Layout) -> None:
        folder.mkdir(parents=True)
        self.layout = layout
        self.file = (folder / layout.data_file).open("wb")
        self.hash = hashlib.sha256()
        self.size = 0
        self.index: list[tuple[int, int]] = []

    def append(self, chunks: list[bytes]) -> int:
        first_row = len(self.index) * self.layout.chunk_rows
        for chunk in chunks:
            self.index.append((self.size, len(chunk)))
            self._write(chunk)
        return first_row

    def finish(self) -> StoredFile:
        self._write(with_crc(np.array(self.index, INDEX_DTYPE).tobytes()))
        self.file.flush()
        os.fsync(self.file.fileno())
        self.file.close()
        return StoredFile(size=self.size, sha256=self.hash.hexdigest())

    def _write(self, content: bytes) -> None:
        self.file.write(content)
        self.hash.update(content)
        self.size += len(content)


class ShardWriter:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._arrays: dict[str, _ArrayFile] = {}

    @property
    def size(self) -> int:
        return sum(array.size for array in self._arrays.values())

    def append(self, name: str, array: EncodedArray) -> int:
        """Returns the row at which the array begins."""
        if name not in self._arrays:
            self._arrays[name] = _ArrayFile(self.folder / name, array.layout)
        if self._arrays[name].layout != array.layout:
            raise TypeError(f"items disagree on {name}: {self._arrays[name].layout} and {array.layout}")
        return self._arrays[name].append(array.chunks)

    def finish(self) -> dict[str, StoredFile]:
        """Complete the shard on disk. Returns its files, by path inside it."""
        files = {}
        documents = {METADATA_FILE: GROUP_METADATA} if self._arrays else {}
        for name, array in self._arrays.items():
            files[f"{name}/{array.layout.data_file}"] = array.finish()
            documents[f"{name}/{METADATA_FILE}"] = array.layout.metadata(len(array.index))
        for path, content in documents.items():
            write_atomically(self.folder / path, content)
            files[path] = StoredFile.of(content)
        return files

    def abandon(self) -> None:
        for array in self._arrays.values():
            # Closing the buffer instead would try to flush it to a disk that may be full.
            array.file.raw.close()
