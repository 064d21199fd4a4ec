"""Check an export's index, and turn it into a store's table before any array is fetched."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hub.builder import SPLITS
from hub.publish.layout import rows_of_parts, splits_of
from hub.publish.record import Part
from hub.store.manifest import Manifest, ViewRecord
from hub.store.table import DIGEST_COLUMN, LOCATION, fingerprint, split_column

_LONGEST_ARRAY = 2**31


def read_index(path: Path, manifest: Manifest, config: str) -> pa.Table:
    """Raises ValueError unless the file holds the rows that the manifest describes."""
    view, table = manifest.views[config], pq.ParquetFile(path).read(use_threads=False)
    _check_columns(table, view)
    source_columns = [name for name in view.scalars if name not in view.derived]
    for name, partition in view.partitions.items():
        splits = splits_of(table, name).tolist()
        if {split: splits.count(split) for split in SPLITS} != partition.rows:
            raise ValueError(f"the splits of {name} have other sizes than recorded")
        if (found := fingerprint(table, source_columns, name, manifest.attributes)) != partition.fingerprint:
            raise ValueError(f"{name} has fingerprint {found}, not {partition.fingerprint}")
    return table.replace_schema_metadata()


def _check_columns(table: pa.Table, view: ViewRecord) -> None:
    labels = [*map(split_column, view.partitions), *[DIGEST_COLUMN] * bool(view.arrays)]
    if sorted(table.column_names) != sorted([*view.scalars, *view.arrays, *labels]):
        raise ValueError("it has other columns than recorded")
    for name in [*labels, "case_id", "geometry_id"]:
        if table[name].type != pa.string():
            raise ValueError(f"{name} is not text")
    allowed = (pa.types.is_string, pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
    for name in view.scalars:
        if not any(is_kind(table[name].type) for is_kind in allowed):
            raise ValueError(f"{name} is neither text nor a number")
    for name, array in view.arrays.items():
        if table[name].type != pa.int64() or table[name].null_count:
            raise ValueError(f"{name} has no lengths")
        lengths, fixed = table[name].to_numpy(), array.shape[0]
        if np.any((lengths < 0) | (lengths >= _LONGEST_ARRAY)) or (fixed and np.any(lengths != fixed)):
            raise ValueError(f"{name} has impossible lengths")


def locate_arrays(index: pa.Table, view: ViewRecord, shards: Mapping[str, Part]) -> pa.Table:
    """Each part becomes the shard that `shards` names, with its rows end to end."""
    table, held = index, list(rows_of_parts(index, list(shards.values())))
    for name in view.arrays:
        lengths = index[name].to_numpy()
        homes, offsets = np.full(len(index), "", object), np.zeros(len(index), np.int64)
        # Backwards, so that a row that is in two parts is read from the default partition's.
        for shard, rows in reversed(list(zip(shards, held, strict=True))):
            homes[rows], offsets[rows] = shard, np.cumsum(lengths[rows]) - lengths[rows]
        if np.any(homes == ""):
            raise ValueError("some rows are in no file")
        fields = [pa.array(homes, pa.string()), pa.array(offsets), pa.array(lengths)]
        locations = pa.StructArray.from_arrays(fields, fields=list(LOCATION))
        table = table.set_column(table.column_names.index(name), name, locations)
    return table
