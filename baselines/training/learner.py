"""What the trainer needs of a network and its data."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, Self

import torch
from torch import Tensor, nn


class Batch(Protocol):
    @property
    def cases(self) -> Tensor: ...

    @property
    def inputs(self) -> Sequence[Tensor]: ...

    def to(self, device: torch.device) -> Self: ...

    def parts(self, cases: int) -> Sequence[Self]: ...


class Loader(Protocol):
    def __len__(self) -> int: ...

    def epoch(self, number: int, first_step: int = 0) -> Iterator[Batch]: ...


class Learner(nn.Module):
    def loss(self, predicted: Tensor, batch: Any) -> Tensor:
        """The mean over the batch's cases, from what `forward(*batch.inputs)` gave."""
        raise NotImplementedError
