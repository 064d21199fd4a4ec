"""Read the surfaces of a split, keep those that fit, and draw points from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import torch
from torch import Tensor

from baselines.fields.batch import (
    ScaledSurface,
    scale_surface,
    standardised,
)
from baselines.fields.channels import CHANNELS
from baselines.fields.spec import FieldSpec
from baselines.training.devices import spare_bytes
from hub.errors import UsageError
from hub.progress import progress_bar
from hub.store.reading import Rows
from hub.store.shards import take_together

if TYPE_CHECKING:
    from datasets import Dataset

Keep = Literal["auto", "disk", "memory", "device"]

AHEAD_BYTES, AHEAD_EPOCHS = 2**27, 16
_CPU = torch.device("cpu")
# From this share of a surface on, it is quicker to toss a coin for every point than to pick each one.
_DENSE_SHARE, _DENSE_POINTS = 1 / 32, 1024


def random_for(*keys: int) -> np.random.Generator:
    """Return a generator that depends on these numbers alone."""
    return np.random.default_rng(keys)


class SurfaceReader:
    """Reads and scales the surfaces of a split."""

    def __init__(self, rows: "Rows | Dataset", spec: FieldSpec, names: Sequence[str]) -> None:
        self.names = names
        self.widths: dict[str, tuple[int, ...]] = {"targets": (len(spec.channels),), "areas": ()}
        self._spec = spec
        self._point_scale, self._channel_scale = spec.point_scale, spec.channel_scale
        self._columns = ["points", "normals", *dict.fromkeys(CHANNELS[name][0] for name in spec.channels)]
        if "areas" in names:
            self._columns.append("areas")
        if "vector_areas" in names:
            self._columns.append("faces")

        self.lengths: list[int] | None = None
        """Each surface's points, where that is known without reading it."""
        if isinstance(rows, Rows):
            self._require(rows.locations.column_names)
            self.scalars = rows.scalars.to_pylist()
            self._slices = {name: rows.slices(name) for name in self._columns}
            self.lengths = [piece.length for piece in self._slices["points"]]
        elif hasattr(rows, "select_columns") and hasattr(rows, "__len__") and not isinstance(rows, dict):
            self._require(rows.column_names)
            numbers = [name for name, feature in rows.features.items() if type(feature).__name__ == "Value"]
            self.scalars = rows.select_columns(numbers).with_format("arrow")[:].to_pylist()
            self._dataset = rows.select_columns(self._columns).with_format("numpy")
        else:
            raise UsageError("A loader takes one split that is not streamed, such as data['train']")

    @property
    def point_bytes(self) -> int:
        """About how much memory a point takes. A closed surface has two faces for each."""
        numbers = sum(math.prod(self.widths.get(name, (3,))) for name in self.names)
        return 4 * (numbers + 3 if "faces" in self.names else numbers)

    @property
    def can_take(self) -> bool:
        """Whether some of a surface's points can be read without making all of its arrays."""
        return self.lengths is not None and "vector_areas" not in self.names

    def read(self, case: int) -> ScaledSurface:
        """Return one whole surface."""
        if self.lengths is None:
            row = self._dataset[case]
        else:
            row = {name: pieces[case].read() for name, pieces in self._slices.items()}
        return scale_surface(row, self._spec, self.names)

    def take(self, case: int, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return the arrays of `read` at these ascending rows, each as (columns, rows)."""
        columns: dict[str, list[int]] = {"points": [0, 1, 2], "normals": [0, 1, 2]}
        for channel in self._spec.channels:
            name, column = CHANNELS[channel]
            columns.setdefault(name, []).append(column)
        if "areas" in self.names:
            columns["areas"] = [0]
        block = take_together([(self._slices[name][case], chosen) for name, chosen in columns.items()], rows)
        points, normals, targets, areas = np.split(block, [3, 6, 6 + len(self._spec.channels)])
        for values, (shift, size) in ((points, self._point_scale), (targets, self._channel_scale)):
            standardised(values, shift[:, None], size[:, None], out=values)
        arrays = {"points": points, "normals": normals, "targets": targets, "areas": areas}
        return {name: arrays[name] for name in self.names}

    def _require(self, columns: Sequence[str]) -> None:
        if missing := [name for name in self._columns if name not in columns]:
            raise UsageError(f"These rows have no {missing[0]}. A loader takes a split of the config fields.")


@dataclass(frozen=True)
class _Surface:
    """A whole surface, wherever it is kept."""

    arrays: ScaledSurface
    areas: np.ndarray | None
    """A copy that stays in memory, for drawing by area."""


class SurfaceCache:
    """The surfaces that are kept once they are read, and where."""

    def __init__(self, source: SurfaceReader, keep: Keep, device: torch.device, processes: int) -> None:
        self._source = source
        self._surfaces: dict[int, _Surface] = {}
        self.device = device if keep == "device" else _CPU
        self._room = 0.0 if keep == "disk" else math.inf
        if keep == "auto":
            total = source.point_bytes * sum(source.lengths) if source.lengths else math.inf
            if device.type == "cuda" and total <= spare_bytes(device):
                self.device = device
            else:
                # Over the epochs every process meets every case.
                self._room = spare_bytes(_CPU) / processes
        if keep in ("memory", "device"):
            with progress_bar("Loading", len(source.scalars), unit="case") as bar:
                for case in range(len(source.scalars)):
                    self.whole(case)
                    bar.update()

    def has_place_for(self, case: int) -> bool:
        """Return whether the case is kept, or would be if it were read."""
        return case in self._surfaces or self._room > 0

    def whole(self, case: int) -> _Surface:
        """Return a whole surface, and keep it if there is room."""
        if case in self._surfaces:
            return self._surfaces[case]
        arrays = self._source.read(case)
        areas = arrays["areas"].numpy() if "areas" in arrays else None
        surface = _Surface({name: values.to(self.device) for name, values in arrays.items()}, areas)
        if self._room > 0:
            self._room -= sum(values.nbytes for values in arrays.values())
            self._surfaces[case] = surface
        return surface


class Draws:
    """Draws points of cases. Which points depends only on the seed, the epoch and the case."""

    def __init__(
        self, source: SurfaceReader, kept: SurfaceCache, points: int, seed: int, by_area: bool, pins: bool
    ) -> None:
        self._source, self._kept = source, kept
        self._points, self._seed, self._by_area, self._pins = points, seed, by_area, pins
        # A read costs as much for few points as for many, so each serves several epochs.
        epoch_bytes = (source.point_bytes + 8) * points * len(source.scalars)
        self._epochs_a_read = max(1, min(AHEAD_EPOCHS, AHEAD_BYTES // epoch_bytes))
        self._ahead: dict[int, dict[int, dict[str, np.ndarray]]] = {}
        """Case -> epoch -> its draw."""

    def draw(self, epoch: int, cases: Sequence[int]) -> dict[str, Tensor]:
        """Return the (B, P, ...) arrays of these cases, with the points' `indices`."""
        shape = (len(cases), self._points)
        device = self._kept.device
        pinned = self._pins and device == _CPU
        arrays = {
            name: torch.empty(*shape, *self._source.widths.get(name, (3,)), device=device, pin_memory=pinned)
            for name in self._source.names
        }
        indices = torch.empty(shape, dtype=torch.int64, pin_memory=self._pins)
        weights = torch.empty(shape) if "vector_areas" in arrays else None
        for slot, case in enumerate(cases):
            places = {name: values[slot] for name, values in arrays.items()}
            if self._source.can_take and not self._by_area and not self._kept.has_place_for(case):
                for name, values in self._from_disk(epoch, case).items():
                    _fill_columns(indices[slot] if name == "indices" else places[name], values)
                continue
            surface = self._kept.whole(case)
            chosen = self._choose(epoch, case, len(surface.arrays["points"]), surface.areas)
            indices[slot] = torch.from_numpy(chosen)
            _gather(surface.arrays, indices[slot], places)
            if weights is not None:
                weights[slot] = torch.as_tensor(self._weights(chosen, surface))
        arrays["indices"] = indices
        return arrays if weights is None else arrays | {"weights": weights}

    def _choose(self, epoch: int, case: int, length: int, areas: np.ndarray | None = None) -> np.ndarray:
        """Return ascending rows. A surface with too few points repeats each as evenly as it can."""
        random = random_for(self._seed, epoch, case)
        if self._by_area:
            assert areas is not None
            passed = areas.cumsum(dtype=np.float64)
            return passed.searchsorted(np.sort(random.random(self._points)) * passed[-1], side="right")
        rounds, rest = divmod(self._points, length)
        chosen = _subset(random, length, rest)
        if rounds:
            chosen = np.sort(np.concatenate([chosen, np.arange(rounds * length) % length]))
        return chosen

    def _weights(self, chosen: np.ndarray, surface: _Surface) -> np.ndarray | float:
        assert surface.areas is not None
        if self._by_area:
            return surface.areas.sum() / (self._points * surface.areas[chosen])
        return len(surface.areas) / self._points

    def _from_disk(self, epoch: int, case: int) -> dict[str, np.ndarray]:
        """Return one case's draw, with each array as (columns, P)."""
        assert self._source.lengths
        length = self._source.lengths[case]
        if self._epochs_a_read == 1:
            chosen = self._choose(epoch, case, length)
            return self._source.take(case, chosen) | {"indices": chosen[None]}
        draws = self._ahead.get(case, {})
        if epoch not in draws:
            # Cases run out in different epochs, so that the steps take even times.
            epochs = range(epoch, epoch + self._epochs_a_read - (epoch + case) % self._epochs_a_read)
            chosen = np.stack([self._choose(number, case, length) for number in epochs])
            rows, places = np.unique(chosen, return_inverse=True)
            arrays = self._source.take(case, rows) | {"indices": rows[None]}
            draws = self._ahead[case] = {
                number: {name: values[:, of_epoch] for name, values in arrays.items()}
                for number, of_epoch in zip(epochs, places.reshape(chosen.shape), strict=True)
            }
        return draws[epoch]


def _subset(random: np.random.Generator, length: int, count: int) -> np.ndarray:
    """Return `count` of the rows below `length`, ascending. Every such subset is equally likely."""
    share = (count + 3 * math.sqrt(count)) / length
    if count >= _DENSE_POINTS and _DENSE_SHARE <= share < 1:
        # Coin tosses give a few too many rows, whichever they are. Dropping some at random keeps it fair.
        tosses = random.bit_generator.random_raw(math.ceil(length / 8)).view(np.uint8)[:length]
        rows = np.flatnonzero(tosses <= int(256 * share))
        if len(rows) >= count:
            return np.delete(rows, random.choice(len(rows), len(rows) - count, replace=False, shuffle=False))
    rows = random.choice(length, count, replace=False, shuffle=False)
    rows.sort()
    return rows


def _gather(surface: ScaledSurface, rows: Tensor, places: dict[str, Tensor]) -> None:
    """Copy these rows of each array into its place in a batch."""
    if surface["points"].is_cpu:
        for name, place in places.items():
            # Quicker than torch's. The mode "raise" would buffer.
            surface[name].numpy().take(rows.numpy(), axis=0, out=place.numpy(), mode="clip")
        return
    rows = rows.to(surface["points"].device, non_blocking=rows.is_pinned())
    for name, place in places.items():
        torch.index_select(surface[name], 0, rows, out=place)


def _fill_columns(place: Tensor, columns: np.ndarray) -> None:
    """Write (columns, P) values to their (P, columns) place. A column at a time is the quickest way."""
    rows = place.numpy().reshape(len(place), -1)
    for index, column in enumerate(columns):
        rows[:, index] = column
