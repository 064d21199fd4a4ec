"""Join a builder's rows with the places of their arrays, and write each view's table."""

import io
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hub.build.journal import WORK_FOLDER, ShardRecord
from hub.builder import SPLITS, Assembly, View
from hub.errors import DataError
from hub.files import write_atomically
from hub.store.chunks import Layout
from hub.store.manifest import ArrayRecord, PartitionRecord, Statistics, StoredFile, ViewRecord
from hub.store.statistics import merge, moments_of
from hub.store.table import DIGEST_COLUMN, LOCATION, fingerprint, shared_geometry, split_column


class _Place(NamedTuple):
    shard: str
    offset: int
    length: int
    moments: np.ndarray


class Catalogue:
    """Everything that the shards hold, by item."""

    def __init__(self, records: Iterable[ShardRecord]) -> None:
        self.facts: dict[str, dict[str, Any]] = {}
        self.failures: dict[str, str] = {}
        self.digests: dict[str, str] = {}
        self.layouts: dict[str, Layout] = {}
        self.places: dict[str, dict[str, _Place]] = {}
        for record in records:
            self.failures |= record.failures
            self.layouts |= record.layouts
            for name, item in record.items.items():
                self.facts[name], self.digests[name] = item.facts, item.digest
                for array, placed in item.arrays.items():
                    place = _Place(record.path, placed.offset, placed.length, np.array(placed.moments))
                    self.places.setdefault(array, {})[name] = place


def write_view(
    folder: Path, config: str, assembly: Assembly, catalogue: Catalogue
) -> tuple[ViewRecord, StoredFile]:
    view = assembly.views[config]
    table, arrays = view.scalars, {}
    case_ids = table["case_id"].to_pylist()
    for partition, splits in assembly.partitions.items():
        column = pa.array([splits.get(case) for case in case_ids], pa.string())
        table = table.append_column(split_column(partition), column)
    for name in view.arrays:
        locations = pa.array(_locations(view, catalogue.places[name]), LOCATION)
        table = table.append_column(name, locations)
        lengths, layout = locations.field("length").unique().to_pylist(), catalogue.layouts[name]
        shape = [lengths[0] if len(lengths) == 1 else None, *layout.row_shape]
        arrays[name] = ArrayRecord(dtype=layout.dtype, shape=shape)
    if view.arrays:
        table = table.append_column(DIGEST_COLUMN, pa.array([catalogue.digests[item] for item in view.items]))
    partitions = {name: _describe(name, table, view, assembly, catalogue) for name in assembly.partitions}

    buffer = io.BytesIO()
    pq.write_table(table, buffer, compression="zstd")
    file = StoredFile.of(buffer.getvalue())
    path = f"tables/{config}-{file.sha256[:12]}.parquet"
    draft = folder / WORK_FOLDER / "table"
    write_atomically(draft, buffer.getvalue())
    (folder / path).parent.mkdir(exist_ok=True)
    draft.replace(folder / path)
    scalars, derived = view.scalars.column_names, list(view.derived)
    return ViewRecord(
        table=path, scalars=scalars, derived=derived, arrays=arrays, partitions=partitions
    ), file


def _locations(view: View, places: Mapping[str, _Place]) -> Iterator[tuple[str, int, int]]:
    for row, item in enumerate(view.items):
        place = places[item]
        start, length = (0, place.length) if view.windows is None else view.windows[row]
        yield place.shard, place.offset + start, length


def _describe(
    partition: str, table: pa.Table, view: View, assembly: Assembly, catalogue: Catalogue
) -> PartitionRecord:
    if partition not in assembly.overlapping and (overlap := shared_geometry(table, partition)):
        raise DataError(f"The splits would leak: {overlap}")
    splits = table[split_column(partition)].to_pylist()
    in_training = [split == "train" for split in splits]

    statistics = {}
    training = view.scalars.filter(pa.array(in_training, pa.bool_()))
    for name, column in zip(training.column_names, training.columns, strict=True):
        is_numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        if is_numeric and len(values := pc.drop_null(column).to_numpy()):
            statistics[name] = Statistics(**merge([moments_of(values[None])]))
    items = dict.fromkeys(item for item, used in zip(view.items, in_training, strict=False) if used)
    for name in view.statistics if items else ():
        statistics[name] = Statistics(**merge(np.array([catalogue.places[name][i].moments for i in items])))

    source_columns = [name for name in view.scalars.column_names if name not in view.derived]
    return PartitionRecord(
        fingerprint=fingerprint(table, source_columns, partition, assembly.attributes),
        rows={split: splits.count(split) for split in SPLITS},
        statistics=statistics,
    )
