"""Target ratios at flight conditions, and the box to search."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Problem:
    """A row is one design to find. Designs and conditions are scaled; targets are not."""

    conditions: Tensor
    targets: Tensor
    box: Tensor
    """(2, P), for all rows. A fixed parameter has equal bounds."""

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Tensor | slice) -> "Problem":
        return Problem(self.conditions[rows], self.targets[rows], self.box)

    def repeated(self, count: int) -> "Problem":
        return self.take(torch.arange(len(self)).repeat_interleave(count))

    def project(self, designs: Tensor) -> Tensor:
        return designs.clamp(self.box[0], self.box[1])

    def uniform(self, generator: torch.Generator) -> Tensor:
        shares = torch.rand((len(self), self.box.shape[1]), generator=generator).to(self.box)
        return self.project(torch.lerp(self.box[0], self.box[1], shares))

    def free(self, designs: Tensor, moves: Tensor) -> Tensor:
        """`moves`, but for the parts that push against a bound."""
        return moves * torch.where(moves > 0, designs < self.box[1], designs > self.box[0])
