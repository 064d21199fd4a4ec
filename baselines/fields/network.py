"""What a model of surface fields implements. Everything that it sees and returns is scaled."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from baselines.fields.loader import Batch
from baselines.fields.spec import FieldSpec
from baselines.training.learner import Learner
from baselines.training.settings import Settings
from hub.store.reading import Rows


class FieldNetwork(Learner):
    Sizes: ClassVar[type[Settings]] = Settings
    """The architecture's settings. One that training also has, such as `points`, gets the same value."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"default": {}}
    """Preset name -> the sizes and training settings that differ from their defaults."""

    needs_areas: ClassVar[bool] = False
    """Whether `loss` reads `batch.areas`."""

    def __init__(self, spec: FieldSpec, sizes: Any) -> None:
        super().__init__()
        self.spec, self.sizes = spec, sizes

    def forward(self, points: Tensor, normals: Tensor, conditions: Tensor) -> Tensor:
        """(B, P, 3), (B, P, 3) and (B, C) to (B, P, K)."""
        raise NotImplementedError

    def loss(self, predicted: Tensor, batch: Batch) -> Tensor:
        """The mean over the batch's cases. It also chooses the checkpoint, on validation."""
        return nn.functional.mse_loss(predicted, batch.targets)

    def prepare(self, training: Rows) -> None:
        """Called before training. A model without parameters does all its learning here."""

    def predict_surface(self, points: Tensor, normals: Tensor, conditions: Tensor, chunk: int) -> Tensor:
        """(N, 3), (N, 3) and (C,) to (N, K), for a surface of any size.

        `chunk` is how many points fit in memory at once, and must not change the result. This default
        is right only where a point's prediction depends on no other point.
        """
        pieces = zip(points.split(chunk), normals.split(chunk), strict=True)
        return torch.cat([self(some[None], theirs[None], conditions[None])[0] for some, theirs in pieces])
