"""`load_dataset`."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from datasets import (
    Dataset,
    DatasetDict,
    DatasetInfo,
    Features,
    IterableDataset,
    IterableDatasetDict,
    NamedSplit,
    ReadInstruction,
)
from datasets.table import InMemoryTable

from hub.builder import SPLITS
from hub.errors import UsageError
from hub.loading.dataset import StoredDataset
from hub.loading.feature import StoredArray, references
from hub.publish.mirror import Mirror
from hub.publish.view import MirroredView
from hub.resolve import Data, announce, open_view
from hub.store.reading import StoredView

STREAM_SHARDS = 64

Batches = Iterator[tuple[Any, pa.Table]]


def load_dataset(
    path: Data,
    config: str | None = None,
    *,
    split: str | Sequence[str] | None = None,
    partition: str = "default",
    streaming: bool = False,
    revision: str | None = None,
    cache_dir: Data | None = None,
) -> Any:
    """Load a dataset as `datasets` objects, downloading and building it first if it is missing.

    Args:
        path: A name from `blendednet list`, a built or exported folder, or a Hub id such as `org/name`.
        config: The view: `fields` or `scalars` for aircraft, `optima` or `trajectories` for airfoils.
        split: `train`, `validation` or `test`, a slice or sum such as `train[:10%]`, or a list of those.
        partition: How cases are divided into splits.
        streaming: Return iterable datasets. From a Hub, files are fetched as their rows are reached.
        revision: The data version to insist on, such as `1.0.0`. On a Hub, any tag, branch or commit.
        cache_dir: Used in place of `BLENDEDNET_HOME`.

    Returns:
        A `DatasetDict` of the three splits, or a `Dataset` for each `split` that was asked for. Arrays
        stay on disk, and come as NumPy arrays when a row is read.
    """
    for spec in split if isinstance(split, list | tuple) else [split or "all"]:
        _pieces(str(spec), dict.fromkeys(SPLITS, 2**40))  # a typo must not wait for a download
    view = open_view(path, config, partition, revision=revision, cache_dir=cache_dir)
    announce(view)

    def load(spec: Any) -> Any:
        dataset = _as_dataset(view, str(spec))
        mirror = view.mirror if isinstance(view, MirroredView) and view.record.arrays else None
        if streaming:
            return _as_stream(dataset, mirror)
        if mirror:
            _fetch_arrays(mirror, dataset.data.table)
        return dataset

    if split is None:
        return (IterableDatasetDict if streaming else DatasetDict)({name: load(name) for name in SPLITS})
    return [load(spec) for spec in split] if isinstance(split, list | tuple) else load(split)


def _pieces(spec: str, rows: dict[str, int]) -> list[Any]:
    try:
        return ReadInstruction.from_spec("+".join(SPLITS) if spec == "all" else spec).to_absolute(rows)
    except ValueError as error:
        raise UsageError(f"Cannot read the split {spec!r}: {error}") from error


def _as_dataset(view: StoredView, spec: str) -> Dataset:
    pieces = _pieces(spec, view.division.rows)
    table = pa.concat_tables(_table(view, p.splitname).slice(p.from_, max(0, p.to - p.from_)) for p in pieces)

    features = Features.from_arrow_schema(table.schema)
    for name, array in view.record.arrays.items():
        features[name] = StoredArray(array.dtype, array.shape[1] if len(array.shape) > 1 else None)
    manifest = view.manifest
    info = DatasetInfo(
        description=f"{manifest.label}: {manifest.summary}",
        citation=manifest.citation,
        license=manifest.licence,
        features=features,
        dataset_name=manifest.name,
        config_name=view.config,
        version=manifest.version,
    )
    # `datasets` would otherwise hash the whole table. Cells hold the folder, so it is part of the identity.
    identity = os.fsencode(f"{view.folder}:{view.record.table}:{view.partition}:{spec}")
    return (StoredDataset if view.record.arrays else Dataset)(
        InMemoryTable(table),
        info=info,
        split=NamedSplit(pieces[0].splitname) if len(pieces) == 1 else None,
        fingerprint=hashlib.sha256(identity).hexdigest()[:16],
    )


def _table(view: StoredView, split: str) -> pa.Table:
    rows = view.rows(split)
    table = rows.scalars
    for name in view.record.arrays:
        table = table.append_column(name, references(rows, name))
    return table


def _fetch_arrays(mirror: Mirror, table: pa.Table) -> None:
    """Fetch the shards that the references in `table` point to. A row's arrays are all in one."""
    array = next(iter(mirror.record.manifest.views[mirror.config].arrays))
    folders = {cell.split(b":", 3)[3] for cell in table[array].to_pylist()}
    mirror.fill(Path(os.fsdecode(folder)).parent.relative_to(mirror.folder).as_posix() for folder in folders)


def _fetching(mirror: Mirror, generate: Callable[..., Batches], **options: Any) -> Batches:
    for key, table in generate(**options):
        _fetch_arrays(mirror, table)
        yield key, table


def _as_stream(dataset: Dataset, mirror: Mirror | None) -> Any:
    if not len(dataset):
        return IterableDataset.from_generator(partial(iter, ()), features=dataset.features)
    stream = dataset.to_iterable_dataset(num_shards=min(STREAM_SHARDS, len(dataset)))
    if mirror:
        source = stream._ex_iterable
        source.generate_tables_fn = partial(_fetching, mirror, source.generate_tables_fn)
    stream._info, stream._split = dataset.info.copy(), dataset.split
    return stream
