"""Open an export as the `StoredView` that the rest of the package reads."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hub.cache import Cache
from hub.errors import DataError, UsageError
from hub.publish.mirror import Mirror
from hub.publish.origin import Origin, local_name
from hub.publish.record import parse_record
from hub.store.manifest import read_manifest
from hub.store.reading import Rows, StoredView
from hub.store.shard_reader import Slice


def shards_of(rows: Rows) -> list[str]:
    """A row's arrays are all in one shard."""
    columns = rows.locations.columns
    return pc.struct_field(columns[0], "shard").unique().to_pylist() if columns else []


@dataclass(frozen=True)
class MirroredRows(Rows):
    """Rows whose arrays are fetched when `slices` first asks where they are."""

    mirror: Mirror

    def take(self, positions: np.ndarray) -> "MirroredRows":
        taken = super().take(positions)
        return MirroredRows(taken.folder, taken.scalars, taken.locations, self.mirror)

    def slices(self, array: str) -> list[Slice]:
        self.mirror.fill(shards_of(self))
        return super().slices(array)


@dataclass(frozen=True)
class MirroredView(StoredView):
    """Its manifest describes every config, but its folder holds only this one."""

    mirror: Mirror
    open_config: Callable[[str], StoredView]

    def sibling(self, config: str) -> StoredView | None:
        return self.open_config(config) if config in self.manifest.views else None

    @cached_property
    def table(self) -> pa.Table:
        try:
            return super().table
        except DataError as error:
            raise DataError(
                f"The cached copy of {self.mirror.origin} is damaged. Delete {self.folder}."
            ) from error

    def rows(self, split: str) -> MirroredRows:
        rows = super().rows(split)
        return MirroredRows(rows.folder, rows.scalars, rows.locations, self.mirror)


def open_export(
    origin: Origin, content: bytes, config: str | None, partition: str, cache: Cache
) -> MirroredView:
    """`content` is the export's record."""
    record = parse_record(content, origin)
    views = record.manifest.views
    config = config or next(iter(views))
    if config not in views:
        raise UsageError(f"{origin} has no config {config!r}. It has: {', '.join(views)}")
    if partition not in (partitions := views[config].partitions):
        raise UsageError(f"{origin} has no partition {partition!r}. It has: {', '.join(partitions)}")

    # Named after the content, so a folder never changes meaning and equal exports share it.
    folder = cache.root.resolve() / "mirrors" / local_name(hashlib.sha256(content).hexdigest(), config)
    mirror = Mirror(folder, origin, record, config)
    mirror.create()
    local = read_manifest(folder)
    manifest = local.model_copy(update={"views": views | local.views})
    open_config = partial(open_export, origin, content, partition=partition, cache=cache)
    return MirroredView(folder, manifest, config, partition, mirror, open_config)
