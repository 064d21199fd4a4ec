"""Which rows go in which file, and which files make up each config that stock `datasets` sees."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hub.builder import SPLITS
from hub.publish.record import Part, Record
from hub.store.manifest import ViewRecord
from hub.store.table import split_column


@dataclass(frozen=True)
class StockConfig:
    view: str
    partition: str
    files: dict[str, list[str]]
    """By split. Stock `datasets` cannot load an empty split, so those are left out."""
    filtered: bool
    """Whether the files also hold rows that the partition leaves out."""

    @property
    def name(self) -> str:
        return self.view if self.partition == "default" else f"{self.view}-{self.partition}"


def splits_of(table: pa.Table, partition: str) -> np.ndarray:
    """Each row's split, or "" if the partition leaves it out."""
    return np.array(table[split_column(partition)].fill_null("").to_pylist(), dtype=object)


def stored_splits(table: pa.Table, view: ViewRecord) -> Iterator[tuple[str, str, np.ndarray]]:
    """The partition, name and row positions of each split that needs files of its own.

    The others read the default partition's files, through a filter if they are smaller. Five
    partitions would otherwise hold most surfaces three or four times.
    """
    default = splits_of(table, "default")
    for partition in sorted(view.partitions, key=lambda name: name != "default"):
        splits = splits_of(table, partition)
        for split in SPLITS:
            shared = (default == split) & (splits != "") if view.arrays else default == split
            if partition == "default" or not np.array_equal(splits == split, shared):
                yield partition, split, np.flatnonzero(splits == split)


def cut(sizes: np.ndarray, limit: int) -> Iterator[slice]:
    """Runs of rows that stay within `limit` bytes. A larger row stands alone."""
    ends, start = np.cumsum(sizes), 0
    while start < len(sizes):
        stop = max(start + 1, int(ends.searchsorted(ends[start] - sizes[start] + limit, side="right")))
        yield slice(start, stop)
        start = stop


def rows_of_parts(table: pa.Table, parts: list[Part]) -> Iterator[np.ndarray]:
    """The positions in `table` of each part's rows. Raises ValueError if there are too few."""
    left: dict[tuple[str, str], np.ndarray] = {}
    for part in parts:
        key = part.partition, part.split
        if key not in left:
            left[key] = np.flatnonzero(splits_of(table, part.partition) == part.split)
        if len(left[key]) < part.rows:
            raise ValueError(f"the files of {part.split} have more rows than the split")
        yield left[key][: part.rows]
        left[key] = left[key][part.rows :]


def stock_configs(record: Record) -> Iterator[StockConfig]:
    for config, view in record.manifest.views.items():
        stored: dict[tuple[str, str], list[Part]] = {}
        for part in record.views[config].parts:
            stored.setdefault((part.partition, part.split), []).append(part)
        for partition, division in view.partitions.items():
            used = {
                split: stored.get((partition, split)) or stored["default", split]
                for split in SPLITS
                if division.rows[split]
            }
            if used:
                held = sum(part.rows for parts in used.values() for part in parts)
                files = {split: [part.path(config) for part in parts] for split, parts in used.items()}
                yield StockConfig(config, partition, files, filtered=held > sum(division.rows.values()))
