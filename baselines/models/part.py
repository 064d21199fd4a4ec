"""A part: one separately trained network of a model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from baselines.training.devices import Placement
from baselines.training.settings import Settings, TableTraining, Training
from baselines.training.trainer import Loader, Trainable
from hub.store.reading import StoredView

Parts = Mapping[str, Any]
"""A model's parts by name. Those that a part `needs` are trained before it."""


class Part(Trainable):
    """One network, with its settings and the data that it learns from."""

    name: ClassVar[str]
    """Parts of one name are interchangeable between models."""
    needs: ClassVar[tuple[str, ...]] = ()
    """The names of the parts that its training depends on."""
    Sizes: ClassVar[type[Settings]] = Settings
    """The architecture's settings. One that training also has, such as `points`, gets the same value."""
    TrainingSettings: ClassVar[type[Training]] = Training
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"default": {}}
    """Preset name -> the sizes and training settings that differ from their defaults."""
    uses_optimiser: ClassVar[bool] = True
    """If not, `before_training` is all its learning, and it gets no share of a run's time limit."""
    version: ClassVar[int] = 1
    """As `Model.version`, for a part that is a model by itself."""
    alone_in: ClassVar[str | None] = None
    """For a part that is registered as a model by itself: the `module:Class` of the model that holds it."""

    def __init__(self, spec: Any, sizes: Any) -> None:
        super().__init__()
        self.spec = spec
        self.sizes = sizes
        self.training_settings: Any = self.TrainingSettings()
        """How it is being trained. A run replaces these defaults."""

    @classmethod
    def setting_names(cls) -> list[str]:
        """Return the names of its sizes and of its training settings."""
        return [*cls.Sizes.model_fields, *cls.TrainingSettings.model_fields]

    def before_training(self, view: StoredView, parts: Parts) -> None:
        """Learn from the training split whatever needs no optimiser, and keep it in buffers."""

    def make_loaders(
        self, view: StoredView, parts: Parts, settings: Any, placement: Placement
    ) -> tuple[Loader, Loader | None]:
        """Return the batches to train on, and those to validate on if there are enough cases."""
        raise NotImplementedError

    def after_training(self, view: StoredView) -> None:
        """Measure whatever depends on the chosen weights."""


class TablePart(Part):
    """A part that learns from a table in memory. `forward` takes a batch of `columns`, and gives its loss."""

    TrainingSettings = TableTraining

    def columns(self, view: StoredView, split: str, parts: Parts) -> Sequence[Tensor]:
        """Return the arguments of `forward` for every example of a split, an example a row."""
        raise NotImplementedError

    def make_loaders(
        self, view: StoredView, parts: Parts, settings: TableTraining, placement: Placement
    ) -> tuple[Loader, Loader | None]:
        training = TableLoader(self.columns(view, "train", parts), settings.batch_size, settings.seed)
        held_out = self.columns(view, "validation", parts)
        if not len(held_out[0]):
            return training, None
        return training, TableLoader(held_out, settings.cases_a_pass or settings.batch_size)

    @property
    def device(self) -> torch.device:
        """Where its weights are."""
        return next(iter(self.state_dict().values())).device

    def tensor(self, values: np.ndarray) -> Tensor:
        """Return the values as float32, on this part's device."""
        return torch.tensor(values, dtype=torch.float32, device=self.device)


class TableBatch(NamedTuple):
    """Some rows of a table."""

    cases: Tensor
    inputs: Sequence[Tensor]

    def to(self, device: torch.device) -> "TableBatch":
        """Return the same batch on `device`."""
        return TableBatch(self.cases, [column.to(device) for column in self.inputs])

    def parts(self, cases: int) -> list["TableBatch"]:
        """Split the batch into ones of at most `cases` rows."""
        if cases >= len(self.cases):
            return [self]
        pieces = [column.split(cases) for column in (self.cases, *self.inputs)]
        return [TableBatch(rows, inputs) for rows, *inputs in zip(*pieces, strict=True)]


class TableLoader:
    """Batches of a table. Each row comes once an epoch, in an order that the seed and the epoch fix."""

    def __init__(self, columns: Sequence[Tensor], batch_size: int, seed: int = 0) -> None:
        self._columns = columns
        self._seed = seed
        self._rows = len(columns[0])
        self._steps = -(-self._rows // batch_size)

    def __len__(self) -> int:
        return self._steps

    def epoch(self, number: int, first_step: int = 0) -> Iterator[TableBatch]:
        """Yield the batches of one epoch, from `first_step` on."""
        order = np.random.default_rng([self._seed, number]).permutation(self._rows)
        for rows in torch.from_numpy(order).tensor_split(self._steps)[first_step:]:
            yield TableBatch(rows, [column[rows] for column in self._columns])
