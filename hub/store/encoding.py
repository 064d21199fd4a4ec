"""A worker's share of a build: convert one item, and compress and summarise its arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hub.builder import Converted
from hub.store.chunks import Layout, encode_chunks
from hub.store.statistics import Moments, moments_of


@dataclass(frozen=True)
class EncodedArray:
    layout: Layout
    length: int
    chunks: list[bytes]
    moments: Moments | None


@dataclass(frozen=True)
class EncodedItem:
    arrays: dict[str, EncodedArray]
    digest: str
    facts: dict[str, Any]


def encode_array(array: np.ndarray, chunk_rows: int) -> EncodedArray:
    layout = Layout(array.dtype.name, array.shape[1] if array.ndim == 2 else None, chunk_rows)
    columns = np.ascontiguousarray(array.reshape(len(array), -1).T)
    moments = moments_of(columns) if array.dtype.kind == "f" else None
    return EncodedArray(layout, len(array), encode_chunks(columns, layout), moments)


def encode_item(
    convert: Callable[[Any], Converted], chunk_rows: Mapping[str, int], payload: Any
) -> EncodedItem:
    converted = convert(payload)
    arrays = {name: encode_array(array, chunk_rows[name]) for name, array in converted.arrays.items()}
    return EncodedItem(arrays, converted.digest, converted.facts)
