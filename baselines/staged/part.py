"""One separately trained piece of a model."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from baselines.training.learner import Learner
from baselines.training.settings import Settings
from hub.store.reading import StoredView

Parts = Mapping[str, Any]
"""A model's parts by name. Those that a part `needs` are trained before it."""


class Part(Learner):
    """`forward` takes a batch of `columns` and gives its loss. Without parameters, `prepare` is all."""

    name: ClassVar[str]
    """Parts of one name are interchangeable between models."""
    needs: ClassVar[tuple[str, ...]] = ()
    Sizes: ClassVar[type[Settings]] = Settings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"default": {}}

    def __init__(self, spec: Any, sizes: Any) -> None:
        super().__init__()
        self.spec, self.sizes = spec, sizes

    def prepare(self, view: StoredView, parts: Parts) -> None:
        """Learn from the training split whatever needs no optimiser, and keep it in buffers."""

    def columns(self, view: StoredView, split: str, parts: Parts) -> Sequence[Tensor]:
        """What `forward` takes, for every example of a split."""
        raise NotImplementedError

    def finish(self, view: StoredView) -> None:
        """Called with the chosen weights."""

    def loss(self, predicted: Tensor, batch: Any) -> Tensor:
        return predicted

    @property
    def device(self) -> torch.device:
        return next(iter(self.state_dict().values())).device

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)
