"""What a Parquet file says that it holds."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from hub.errors import BadCase
from hub.workers.processes import Processes


def declared_values(path: Path, columns: Sequence[str]) -> int:
    """The most values in any of `columns`. Raises `OSError` if the footer is damaged.

    It is read in another process, because pyarrow aborts on some damaged descriptions of a column.
    """
    processes = Processes()
    try:
        answer = processes.run(partial(_count, columns), path)
    finally:
        processes.close_idle()
    if isinstance(answer, BadCase):
        raise OSError(f"its footer cannot be read: {answer}")
    return answer


def _count(columns: Sequence[str], path: Path) -> int:
    metadata = pq.read_metadata(path)
    declared = [0] * metadata.num_columns
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for index in range(metadata.num_columns):
            if (chunk := group.column(index)).path_in_schema.partition(".")[0] in columns:
                declared[index] += chunk.num_values
    return max(declared)
