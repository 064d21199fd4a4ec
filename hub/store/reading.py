"""Open a built dataset. Fast, and free of `datasets` and torch: scoring and training read through here."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hub.builder import SPLITS, Finding
from hub.errors import DataError, UsageError
from hub.store.manifest import Manifest, PartitionRecord, StoredFile, ViewRecord, read_manifest
from hub.store.shard_reader import Slice
from hub.store.table import split_column


@dataclass(frozen=True)
class Rows:
    """The rows of one split."""

    folder: Path
    scalars: pa.Table
    locations: pa.Table
    """A column for each array."""

    def __len__(self) -> int:
        return self.scalars.num_rows

    def take(self, positions: np.ndarray) -> "Rows":
        return Rows(self.folder, self.scalars.take(positions), self.locations.take(positions))

    def slices(self, array: str) -> list[Slice]:
        shards, offsets, lengths = (part.to_pylist() for part in self.locations[array].flatten())
        folders = {shard: str(self.folder / shard / array) for shard in set(shards)}
        return [Slice(folders[shard], *span) for shard, *span in zip(shards, offsets, lengths, strict=True)]

    def numbers(self, column: str) -> np.ndarray:
        """A scalar column as float64, with NaN for null."""
        return self.scalars[column].cast(pa.float64()).to_numpy()


@dataclass(frozen=True)
class StoredView:
    """One config of a built dataset, divided by one partition."""

    folder: Path
    manifest: Manifest
    config: str
    partition: str

    @property
    def record(self) -> ViewRecord:
        return self.manifest.views[self.config]

    @property
    def division(self) -> PartitionRecord:
        return self.record.partitions[self.partition]

    @property
    def rejected(self) -> list[Finding]:
        return self.manifest.rejected_from(self.config)

    @cached_property
    def table(self) -> pa.Table:
        path = self.folder / self.record.table
        content = path.read_bytes() if path.is_file() else b""
        if StoredFile.of(content) != self.manifest.files.get(self.record.table):
            raise DataError(f"{path} is missing or damaged. Convert the dataset again to repair it.")
        table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        for array in self.record.arrays:
            for shard in pc.struct_field(table[array], "shard").unique().to_pylist():
                if f"{shard}/{array}/zarr.json" not in self.manifest.files:
                    raise DataError(f"{path} points to {shard}, which is not part of this dataset")
        return table

    def sibling(self, config: str) -> "StoredView | None":
        """Another config of the same build and partition, if it has it."""
        return open_folder(self.folder, config, self.partition) if config in self.manifest.views else None

    def rows(self, split: str) -> Rows:
        if split not in SPLITS:
            raise UsageError(f"Unknown split {split!r}. Choose from: {', '.join(SPLITS)}")
        rows = self.table.filter(pc.equal(self.table[split_column(self.partition)], split))
        return Rows(self.folder, rows.select(self.record.scalars), rows.select(list(self.record.arrays)))


def open_folder(folder: Path, config: str | None = None, partition: str = "default") -> StoredView:
    manifest = read_manifest(folder)
    config = config or next(iter(manifest.views))
    if config not in manifest.views:
        raise UsageError(f"{folder} has no config {config!r}. It has: {', '.join(manifest.views)}")
    if partition not in (partitions := manifest.views[config].partitions):
        raise UsageError(f"{manifest.name} has no partition {partition!r}. It has: {', '.join(partitions)}")
    return StoredView(folder.resolve(), manifest, config, partition)
