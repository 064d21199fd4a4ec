"""Write a submission one case at a time, from any framework."""

import os
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from baselines.submission.card import CARD_FILE, PREDICTIONS_FILE, Card
from hub.errors import UsageError
from hub.files import write_atomically
from hub.store.manifest import first_problem

ROW_GROUP_BYTES = 2**24


class SubmissionWriter:
    """Use it in a `with` block. The submission appears, or replaces an older one, only if all goes well.

    Args:
        folder: Where to write.
        name: What the entry is called.
        task: Such as `fields`.
        **details: Other keys of `submission.json`: `partition`, `fingerprint`, `authors`, `links`,
            `parameters`, `training_minutes`, `seconds_per_case`, `hardware`.
    """

    def __init__(self, folder: str | os.PathLike[str], name: str, task: str, **details: Any) -> None:
        try:
            self.card = Card(name=name, task=task, **details)
        except ValidationError as error:
            raise UsageError(f"The submission's {first_problem(error)}") from error
        self.folder = Path(folder)
        self._draft = self.folder / f".{PREDICTIONS_FILE}.draft"
        self._file: pq.ParquetWriter | None = None
        self._schema: pa.Schema | None = None
        self._rows: list[pa.RecordBatch] = []
        self._waiting_bytes = 0

    def add(self, case_id: str, **columns: Any) -> None:
        """Add a row. A value is a number or a one-dimensional array: NumPy, JAX, a CPU tensor or a list."""
        self._append(case_id, {name: np.asarray(value)[None] for name, value in columns.items()})

    def add_samples(self, case_id: str, **columns: Any) -> None:
        """Add all of a case's rows, numbered in `sample`. Each value's first axis runs over the samples."""
        arrays = {name: np.asarray(values) for name, values in columns.items()}
        counts = {values.shape[:1] for values in arrays.values()}
        if len(counts) != 1 or not (count := counts.pop()):
            raise UsageError(f"{case_id}: every column needs one entry for each sample")
        self._append(case_id, {"sample": np.arange(count[0])} | arrays)

    def _append(self, case_id: str, columns: dict[str, np.ndarray]) -> None:
        cells = {name: _cells(case_id, name, columns[name]) for name in sorted(columns)}
        count = max(map(len, cells.values()), default=1)
        row = pa.record_batch({"case_id": pa.array([str(case_id)] * count, pa.string()), **cells})
        self._schema = self._schema or row.schema
        if row.schema != self._schema:
            raise UsageError(f"{case_id} has other columns, or kinds of values, than the first case had")
        self._rows.append(row)
        self._waiting_bytes += row.nbytes
        if self._waiting_bytes >= ROW_GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._file is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._file = pq.ParquetWriter(
                self._draft, self._schema, use_dictionary=False, write_page_checksum=True
            )
        if self._rows:
            self._file.write_table(pa.Table.from_batches(self._rows))
        self._rows, self._waiting_bytes = [], 0

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if error is None and self._schema is None:
                raise UsageError("No case was added to the submission")
            if error is None:
                self._flush()
            if self._file:
                self._file.close()
            if error is None:
                self._draft.replace(self.folder / PREDICTIONS_FILE)
                card = self.card.model_dump_json(indent=2, exclude_none=True)
                write_atomically(self.folder / CARD_FILE, card.encode())
        finally:
            self._draft.unlink(missing_ok=True)


def _cells(case_id: str, name: str, values: np.ndarray) -> pa.Array:
    """One for each entry of the first axis."""
    if values.ndim == 1:
        return pa.array(values.tolist(), pa.int64() if name == "sample" else pa.float64())
    if values.shape[2:] not in ((), (1,)):
        raise UsageError(f"{case_id}: {name} has shape {values.shape[1:]}, but must be one value a point")
    offsets = np.arange(len(values) + 1) * values.shape[1]
    return pa.ListArray.from_arrays(offsets, pa.array(values.ravel().astype(np.float32)))
