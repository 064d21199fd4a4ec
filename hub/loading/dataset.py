"""A `datasets.Dataset` that knows that some of its cells are references.

The stock class gives right rows without this, but would decode every array to filter on a scalar,
and hold a mapped copy in memory.
"""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import pyarrow as pa
from datasets import Dataset
from datasets.fingerprint import generate_random_fingerprint
from datasets.formatting import Formatter, get_formatter
from datasets.formatting.formatting import LazyRow

from hub.loading.feature import StoredArray

BATCH_BYTES = 2**26
ROW_FORMATS = (None, "numpy", "torch", "jax", "tensorflow")


def _adopt(dataset: Dataset) -> Dataset:
    dataset.__class__ = StoredDataset
    return dataset


def _keeping_class(method: Callable[..., Dataset]) -> Callable[..., Dataset]:
    @wraps(method)
    def keeping(self: Dataset, *args: Any, **options: Any) -> Dataset:
        return _adopt(method(self, *args, **options))

    return keeping


def _arguments(method: Callable[..., Any], *args: Any, **options: Any) -> dict[str, Any]:
    """All arguments but `self`, by name."""
    bound = inspect.signature(method).bind(None, *args, **options)
    bound.apply_defaults()
    return {name: value for name, value in bound.arguments.items() if name != "self"}


class StoredDataset(Dataset):
    # The other transforms either copy `self` or go through these and `map`.
    select = _keeping_class(Dataset.select)
    repeat = _keeping_class(Dataset.repeat)
    add_column = _keeping_class(Dataset.add_column)
    add_item = _keeping_class(Dataset.add_item)

    @property
    def _arrays(self) -> dict[str, StoredArray]:
        return {name: feature for name, feature in self.features.items() if isinstance(feature, StoredArray)}

    def _estimate_nbytes(self) -> int:
        """`save_to_disk` sizes its files and batches by this."""
        extra = sum(feature.decoded_bytes(self.data[name]) for name, feature in self._arrays.items())
        return super()._estimate_nbytes() + extra * len(self) // max(1, len(self.data))

    def _batch_rows(self) -> int:
        return max(1, BATCH_BYTES * len(self) // max(1, self._estimate_nbytes()))

    @wraps(Dataset.map)
    def map(self, *args: Any, **options: Any) -> Dataset:
        call = _arguments(Dataset.map, *args, **options)
        call["writer_batch_size"] = min(call["writer_batch_size"] or 1000, self._batch_rows())
        if not (self.cache_files or call["keep_in_memory"] or call["cache_file_name"]):
            call["cache_file_name"] = self._get_cache_file_path(generate_random_fingerprint())
        return _adopt(Dataset.map(self, **call))

    @wraps(Dataset.filter)
    def filter(self, *args: Any, **options: Any) -> Dataset:
        call, style = _arguments(Dataset.filter, *args, **options), self.format
        function = call["function"] or bool
        if call["batched"] or call["input_columns"] or inspect.iscoroutinefunction(function):
            return Dataset.filter(self, **call)
        if style["type"] not in ROW_FORMATS:
            return Dataset.filter(self, **call | {"batch_size": self._batch_rows()})
        formatter = get_formatter(style["type"], features=self.features, **style["format_kwargs"])
        mask = partial(_mask, function, formatter, call["with_indices"], call["with_rank"])
        call |= {"function": mask, "batched": True, "with_indices": True, "with_rank": True}
        kept = Dataset.filter(self.with_format("arrow"), **call)
        return kept.with_format(
            style["type"], self._format_columns, style["output_all_columns"], **style["format_kwargs"]
        )


def _mask(
    function: Callable[..., Any],
    formatter: Formatter,
    with_indices: bool,
    with_rank: bool,
    batch: pa.Table,
    indices: list[int],
    rank: int | None,
    /,
    **options: Any,
) -> list[bool]:
    """Show `function` rows that decode a column only when it is looked at."""
    mask = []
    for position, index in enumerate(indices):
        extras = [index] * with_indices + [rank] * with_rank
        mask.append(bool(function(LazyRow(batch.slice(position, 1), formatter), *extras, **options)))
    return mask
