"""Turn one exported Parquet file back into a shard."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hub.store.chunks import Layout, encode_chunks
from hub.store.encoding import EncodedArray
from hub.store.manifest import ArrayRecord, StoredFile, ViewRecord
from hub.store.shard_writer import ShardWriter

CHUNK_ROWS = 8192


def layout_of(array: ArrayRecord) -> Layout:
    return Layout(array.dtype, array.shape[1] if len(array.shape) > 1 else None, CHUNK_ROWS)


def unpack(path: Path, expected: pa.Table, view: ViewRecord, shard: Path) -> dict[str, StoredFile]:
    """Write the arrays of `path` to `shard`. Raises ValueError unless its rows are `expected`."""
    writer, done = ShardWriter(shard), 0
    layouts = {name: layout_of(array) for name, array in view.arrays.items()}
    waiting = {name: np.empty((layout.width or 1, 0), layout.dtype) for name, layout in layouts.items()}

    def append(name: str, columns: np.ndarray) -> None:
        chunks = encode_chunks(columns, layouts[name])
        writer.append(name, EncodedArray(layouts[name], columns.shape[1], chunks, None))

    try:
        with pq.ParquetFile(path) as file:
            if file.metadata.num_rows != len(expected):
                raise ValueError(f"it has {file.metadata.num_rows} rows, not {len(expected)}")
            for number in range(file.num_row_groups):
                group = file.read_row_group(number, use_threads=False)
                rows, done = expected.slice(done, len(group)), done + len(group)
                _check_scalars(group, rows, view)
                for name, layout in layouts.items():
                    values = _values(group[name], rows[name].to_numpy(), layout, name)
                    columns = np.concatenate([waiting[name], values.T], axis=1)
                    whole = columns.shape[1] // CHUNK_ROWS * CHUNK_ROWS
                    append(name, columns[:, :whole])
                    waiting[name] = columns[:, whole:].copy()
        for name, columns in waiting.items():
            append(name, columns)
        return writer.finish()
    finally:
        writer.abandon()


def _check_scalars(group: pa.Table, rows: pa.Table, view: ViewRecord) -> None:
    for name in [*view.scalars, *view.arrays]:
        if group.column_names.count(name) != 1:
            raise ValueError(f"it lacks the column {name}")
    for name in view.scalars:
        # By their text, because NaN does not equal itself.
        if repr(group[name].to_pylist()) != repr(rows[name].to_pylist()):
            raise ValueError(f"its {name} differs from the index")


def _values(column: pa.ChunkedArray, lengths: np.ndarray, layout: Layout, name: str) -> np.ndarray:
    """All cells, end to end, as (rows, width)."""
    cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(cells, pa.ExtensionArray):
        cells = cells.storage
    for size in (lengths, *layout.row_shape):
        is_list = isinstance(cells, pa.ListArray) and not cells.null_count
        if not is_list or np.any(pc.list_value_length(cells).to_numpy() != size):
            raise ValueError(f"its {name} has another shape than recorded")
        cells = cells.flatten()
    if cells.type != pa.type_for_alias(layout.dtype) or cells.null_count:
        raise ValueError(f"its {name} is not all {layout.dtype}")
    return cells.to_numpy().reshape(-1, layout.width or 1)
