"""A store in the cache that stands for one config of an export, and fills as its arrays are asked for.

The index tells where every array will lie, so the table is whole from the start. Each Parquet file
becomes one shard when a row of it is first needed.
"""

import io
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from hub.errors import DataError
from hub.files import write_atomically
from hub.progress import progress_bar
from hub.publish.index import locate_arrays, read_index
from hub.publish.layout import rows_of_parts
from hub.publish.origin import Origin, fetch_checked
from hub.publish.record import Part, Record, index_path
from hub.publish.unpack import CHUNK_ROWS, layout_of, unpack
from hub.store.chunks import METADATA_FILE
from hub.store.manifest import MANIFEST_FILE, StoredFile, read_manifest

TABLE_FILE = "tables/rows.parquet"
INDEX_FILE = "tables/index.parquet"
WORK_FOLDER = ".fetching"
THREADS = 4


@dataclass(frozen=True)
class Mirror:
    folder: Path
    origin: Origin
    record: Record
    config: str

    @cached_property
    def shards(self) -> dict[str, Part]:
        return {f"arrays/{n:05d}.zarr": part for n, part in enumerate(self.record.views[self.config].parts)}

    def create(self) -> None:
        """Fetch the index and write everything but the arrays, unless that was done before."""
        if (self.folder / MANIFEST_FILE).is_file():
            return
        with self._working_on("index") as scratch:
            if (self.folder / MANIFEST_FILE).is_file():
                return
            path, manifest = index_path(self.config), self.record.manifest
            file = fetch_checked(self.origin, path, self.record.views[self.config].index, scratch)
            with self._checking(path):
                index = read_index(file, manifest, self.config)
                contents = {INDEX_FILE: file.read_bytes(), TABLE_FILE: self._table(index)}
                contents |= self._array_metadata(index)
            for name, content in contents.items():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self.folder / name, content)
            view = manifest.views[self.config].model_copy(update={"table": TABLE_FILE})
            files = {name: StoredFile.of(content) for name, content in contents.items()}
            local = manifest.model_copy(update={"views": {self.config: view}, "files": files})
            write_atomically(self.folder / MANIFEST_FILE, local.model_dump_json().encode())

    def fill(self, shards: Iterable[str]) -> None:
        """Make sure that these shards are on disk."""
        missing = [shard for shard in sorted(set(shards)) if not self._has(shard)]
        if not missing:
            return
        total = sum(self.shards[shard].file.size for shard in missing)
        pool = ThreadPoolExecutor(THREADS)
        try:
            with progress_bar(f"Fetching {self.config}", total, unit="B", unit_scale=True) as bar:
                for shard, _ in zip(missing, pool.map(self._fetch, missing), strict=True):
                    bar.update(self.shards[shard].file.size)
        finally:
            pool.shutdown(cancel_futures=True)

    def _table(self, index: pa.Table) -> bytes:
        buffer = io.BytesIO()
        pq.write_table(locate_arrays(index, self.record.manifest.views[self.config], self.shards), buffer)
        return buffer.getvalue()

    def _array_metadata(self, index: pa.Table) -> dict[str, bytes]:
        documents = {}
        for shard, rows in self._rows_of_shards(index).items():
            for name, array in self.record.manifest.views[self.config].arrays.items():
                chunks = -(-int(index[name].to_numpy()[rows].sum()) // CHUNK_ROWS)
                documents[f"{shard}/{name}/{METADATA_FILE}"] = layout_of(array).metadata(chunks)
        return documents

    def _rows_of_shards(self, index: pa.Table) -> dict[str, np.ndarray]:
        return dict(zip(self.shards, rows_of_parts(index, list(self.shards.values())), strict=True))

    def _has(self, shard: str) -> bool:
        arrays = self.record.manifest.views[self.config].arrays
        paths = (self.folder / shard / name / layout_of(array).data_file for name, array in arrays.items())
        return all(path.is_file() for path in paths)

    def _fetch(self, shard: str) -> None:
        with self._working_on(Path(shard).stem) as scratch:
            if self._has(shard):  # another process was quicker
                return
            part, draft = self.shards[shard], scratch / "shard"
            file = fetch_checked(self.origin, part.path(self.config), part.file, scratch / "download")
            with self._checking(part.path(self.config)):
                index = pq.ParquetFile(self.folder / INDEX_FILE).read(use_threads=False)
                expected = index.take(self._rows_of_shards(index)[shard])
                files = unpack(file, expected, self.record.manifest.views[self.config], draft)
            # Listed before they arrive: after a kill in between, the shard is simply fetched again.
            with self._working_on("manifest"):
                manifest = read_manifest(self.folder)
                manifest.files |= {f"{shard}/{name}": stored for name, stored in files.items()}
                write_atomically(self.folder / MANIFEST_FILE, manifest.model_dump_json().encode())
            for name in files:
                (self.folder / shard / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).replace(self.folder / shard / name)

    @contextmanager
    def _working_on(self, job: str) -> Iterator[Path]:
        """Hold `job` against other threads and processes, and give it a folder for temporary files."""
        scratch = self.folder / WORK_FOLDER / job
        try:
            scratch.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(scratch.with_suffix(".lock")):
                shutil.rmtree(scratch, ignore_errors=True)
                try:
                    yield scratch
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
        except OSError as error:
            raise DataError(f"Cannot cache {self.origin} in {self.folder}: {error}") from error

    @contextmanager
    def _checking(self, path: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError, pa.ArrowException) as error:
            # Arrow reports damage as an OSError without a number; a full disk has one.
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            raise DataError(f"{path} of {self.origin} is not a sound export: {error}") from error
