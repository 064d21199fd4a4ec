"""Seeded batches of a table that is held in memory."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class TableBatch(NamedTuple):
    cases: Tensor
    inputs: Sequence[Tensor]

    def to(self, device: torch.device) -> "TableBatch":
        return TableBatch(self.cases, [column.to(device) for column in self.inputs])

    def parts(self, cases: int) -> list["TableBatch"]:
        if cases >= len(self.cases):
            return [self]
        pieces = zip(*(whole.split(cases) for whole in (self.cases, *self.inputs)), strict=True)
        return [TableBatch(rows, inputs) for rows, *inputs in pieces]


class TableLoader:
    """Each row comes once an epoch, in an order that depends on the seed and the epoch alone."""

    def __init__(self, columns: Sequence[Tensor], batch_size: int, seed: int = 0) -> None:
        self._columns, self._seed, self._rows = columns, seed, len(columns[0])
        self._steps = -(-self._rows // batch_size)

    def __len__(self) -> int:
        return self._steps

    def epoch(self, number: int, first_step: int = 0) -> Iterator[TableBatch]:
        order = torch.from_numpy(np.random.default_rng([self._seed, number]).permutation(self._rows))
        for rows in order.tensor_split(self._steps)[first_step:]:
            yield TableBatch(rows, [column[rows] for column in self._columns])
