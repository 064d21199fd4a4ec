"""Make `datasets` write out values, where it would write the references that stand for them.

Its classes are wrapped rather than subclassed, since concatenating, interleaving, loading from disk and every
step of a stream return the stock ones. A dataset without our arrays is not affected.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa
from datasets import Dataset, Features, IterableDataset
from wrapt import wrap_function_wrapper

EXPORTS = ("to_csv", "to_dict", "to_json", "to_list", "to_pandas", "to_parquet", "to_polars", "to_sql")
BATCH_ROWS = 16


def export_values_of(kind: type) -> None:
    """`kind` is a feature that has `stock_feature` and `stock_storage`."""

    def with_values(method: Callable[..., Any], dataset: Any, args: Any, options: Any) -> Any:
        arrays = {name: f for name, f in (dataset.features or {}).items() if isinstance(f, kind)}
        if arrays:
            method = getattr(_with_stock_features(dataset, arrays), method.__name__)
        return method(*args, **options)

    for name in (*EXPORTS, "push_to_hub"):
        wrap_function_wrapper(Dataset, name, with_values)
        wrap_function_wrapper(IterableDataset, name, with_values)
    wrap_function_wrapper(Dataset, "batch", with_values)  # it cannot decode a list of arrays


def _with_stock_features(dataset: Any, arrays: dict[str, Any]) -> Any:
    features = Features({**dataset.features, **{name: f.stock_feature() for name, f in arrays.items()}})
    decoded = dataset.with_format("arrow").map(
        partial(_decode_columns, arrays), batched=True, batch_size=BATCH_ROWS, features=features
    )
    return decoded.with_format(dataset.format["type"] if isinstance(dataset, Dataset) else None)


def _decode_columns(arrays: dict[str, Any], batch: pa.Table) -> pa.Table:
    columns = {name: batch[name] for name in batch.column_names}
    return pa.table(columns | {name: feature.stock_storage(batch[name]) for name, feature in arrays.items()})
