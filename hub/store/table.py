"""The Parquet table of a view: its bookkeeping columns, and what is computed from them."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from hub.builder import SPLITS

DIGEST_COLUMN = "arrays_digest"
LOCATION = pa.struct({"shard": pa.string(), "offset": pa.int64(), "length": pa.int64()})


def split_column(partition: str) -> str:
    return "split" if partition == "default" else f"split_{partition}"


def is_bookkeeping(column: str) -> bool:
    """Whether the store may need this column name itself."""
    return column in (DIGEST_COLUMN, "split") or column.startswith("split_")


def fingerprint(
    table: pa.Table, source_columns: Iterable[str], partition: str, attributes: Mapping[str, Any]
) -> str:
    """A hash of the source values and split membership of the rows that `partition` uses."""
    splits = split_column(partition)
    columns = {name: name for name in source_columns} | {"split": splits}
    if DIGEST_COLUMN in table.column_names:
        columns[DIGEST_COLUMN] = DIGEST_COLUMN
    rows = table.select(list(columns.values())).filter(table[splits].is_valid())
    digest = hashlib.sha256(json.dumps(attributes, sort_keys=True).encode())
    for name in sorted(columns):
        digest.update(json.dumps([name, rows[columns[name]].to_pylist()]).encode())
    return digest.hexdigest()[:32]


def shared_geometry(table: pa.Table, partition: str) -> str | None:
    """Describes a geometry that `partition` puts in two splits, if there is one."""
    first_seen: dict[str, tuple[str, str]] = {}
    columns = (table[name].to_pylist() for name in ("geometry_id", "case_id", split_column(partition)))
    for geometry, case, split in zip(*columns, strict=True):
        if split in SPLITS:
            other_case, other_split = first_seen.setdefault(geometry, (case, split))
            if other_split != split:
                return (
                    f"partition {partition!r} has one geometry in two splits: "
                    f"{other_case} ({other_split}) and {case} ({split})"
                )
    return None
