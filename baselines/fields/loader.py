"""Feed a model: seeded draws of each surface's points, or whole surfaces, scaled and batched."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import torch

from baselines.fields.batch import (
    MESH_ARRAYS,
    Batch,
    MeshBatch,
    pack,
    scaled_conditions,
    stream_matrices,
)
from baselines.fields.draws import Draws, Keep, SurfaceCache, SurfaceReader, random_for
from baselines.fields.spec import FieldSpec
from hub.errors import UsageError
from hub.store.reading import Rows

if TYPE_CHECKING:
    from datasets import Dataset

Transform = Callable[[Any, torch.Generator], Any]


class SurfaceLoader:
    """Batches of a split. Each case comes exactly once an epoch, across all ranks.

    A batch depends on the seed and the epoch alone: not on `keep`, `device` or `workers`.

    Args:
        rows: One split of a `fields` view, or of `load_dataset`, which may be filtered or selected.
        spec: The scaling, from `FieldSpec.from_view`.
        points: How many to draw of each case, for a `Batch`. None gives whole surfaces, in a `MeshBatch`.
        batch_size: Cases a step, over all ranks together. Batches are evened out, so some are smaller.
        by_area: Draw each point in proportion to its area, with repeats. By default all are equally likely.
        mirror: Reflect half of the cases, at random, in the plane of symmetry.
        transform: `transform(batch, generator)` returns the batch to use. The generator is seeded.
            Both are on the CPU, so with a transform no case is kept on `device`.
        areas: Also give each drawn point's area.
        indices: Also give each drawn point's row in its surface.
        forces: Also give what `batch.forces` needs.
        keep: `auto` keeps each case once it is read, on `device` if all fit there, and else in memory while
            there is room. `disk` keeps none. `memory` and `device` load all at once.
        device: Where the batches are going. They come on it if the cases are kept there, and else on
            the CPU, pinned for CUDA. So always call `batch.to(device)`.
        workers: Threads that read ahead.

    >>> from baselines import open_view
    >>> view = open_view("blendednet-rans")
    >>> batch = next(iter(SurfaceLoader(view.rows("train"), FieldSpec.from_view(view), points=100)))
    >>> batch.targets.shape
    torch.Size([8, 100, 3])
    """

    def __init__(
        self,
        rows: "Rows | Dataset",
        spec: FieldSpec,
        *,
        points: int | None = 8192,
        batch_size: int = 8,
        seed: int = 0,
        shuffle: bool = True,
        by_area: bool = False,
        mirror: bool = False,
        transform: Transform | None = None,
        areas: bool = False,
        indices: bool = False,
        forces: bool = False,
        keep: Keep = "auto",
        device: torch.device | str = "cpu",
        workers: int = 0,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        if batch_size < 1 or (points is not None and points < 1):
            raise UsageError("A loader needs positive sizes")
        if not 0 <= rank < world_size or keep not in get_args(Keep):
            raise UsageError(f"A loader needs a rank below the world size, and a keep of {get_args(Keep)}")
        if points is None and by_area:
            raise UsageError("by_area draws points, so it needs a number of them")
        if mirror:
            _check_mirrorable(spec)

        names = ["points", "normals", "targets"]
        if areas or forces or by_area:
            names.append("areas")
        if forces:
            names.append("vector_areas")
        self._source = SurfaceReader(rows, spec, MESH_ARRAYS if points is None else names)
        cases = len(self._source.scalars)
        if cases < world_size:
            raise UsageError(f"{cases} cases are too few for {world_size} processes")
        device = torch.device(device)
        if device == torch.device("cuda") and torch.cuda.is_initialized():
            device = torch.device("cuda", torch.cuda.current_device())  # A new thread would take GPU 0.
        self._kept = SurfaceCache(
            self._source, keep, torch.device("cpu") if transform else device, world_size
        )
        self._pins = device.type == "cuda"
        self._draws = Draws(self._source, self._kept, points, seed, by_area, self._pins) if points else None

        self._spec = spec
        self._conditions = scaled_conditions(self._source.scalars, spec)
        gives_forces = forces or points is None
        self._to_stream = stream_matrices(self._source.scalars, spec) if gives_forces else None
        self._seed, self._shuffle = seed, shuffle
        self._mirror, self._transform = mirror, transform
        self._gives_indices = indices
        self._rank, self._world_size = rank, world_size
        # Threads, since decoding releases the interpreter, and processes would need shared memory.
        self._threads = ThreadPoolExecutor(workers) if workers else None
        self._workers = workers
        # Every rank takes the same number of steps, none of them empty, so that none waits for another.
        self._steps = min(math.ceil(cases / batch_size), cases // world_size)
        self._next_epoch = 0

    def __len__(self) -> int:
        return self._steps

    def __iter__(self) -> Iterator[Any]:
        """Return the batches of the next epoch, starting from 0."""
        self._next_epoch += 1
        return self.epoch(self._next_epoch - 1)

    def epoch(self, number: int, first_step: int = 0) -> Iterator[Any]:
        """Yield the batches of one epoch, from `first_step` on."""
        order = np.arange(len(self._conditions))
        if self._shuffle:
            random_for(self._seed, number).shuffle(order)
        steps = np.array_split(order[self._rank :: self._world_size], self._steps)[first_step:]
        for cases, batch in zip(steps, self._read_ahead(number, steps), strict=True):
            if self._mirror:
                tosses = [random_for(self._seed, number, case, 1).random() < 0.5 for case in cases]
                batch = batch.mirrored(torch.tensor(tosses))
            if self._transform:
                seed = random_for(self._seed, number, cases[0], 2).integers(2**63)
                batch = self._transform(batch, torch.Generator().manual_seed(int(seed)))
                if not isinstance(batch, Batch | MeshBatch):
                    raise UsageError("A transform must return the batch, such as from dataclasses.replace")
            if self._pins:
                batch = batch.pin_memory()
            # Conditions and indices are made on the CPU, even where the points are not.
            yield batch if self._kept.device.type == "cpu" else batch.to(self._kept.device)

    def _read_ahead(self, epoch: int, steps: Sequence[np.ndarray]) -> Iterator[Batch | MeshBatch]:
        if self._threads is None:
            yield from (self._batch(epoch, cases.tolist()) for cases in steps)
            return
        waiting: deque[Future] = deque()
        for cases in steps:
            waiting.append(self._threads.submit(self._batch, epoch, cases.tolist()))
            if len(waiting) > self._workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def _batch(self, epoch: int, cases: list[int]) -> Batch | MeshBatch:
        rows = torch.tensor(cases)
        conditions = self._conditions[rows]
        to_stream = None if self._to_stream is None else self._to_stream[rows]
        if self._draws is None:
            surfaces = [self._kept.whole(case).arrays for case in cases]
            return pack(surfaces, self._spec, rows, conditions, to_stream)

        arrays = self._draws.draw(epoch, cases)
        arrays.setdefault("areas", torch.empty(len(cases), 0))
        if not self._gives_indices:
            del arrays["indices"]
        return Batch(rows, conditions, spec=self._spec, to_stream=to_stream, **arrays)


def _check_mirrorable(spec: FieldSpec) -> None:
    if spec.reference.half_model:
        raise UsageError("These surfaces are half models, so a mirrored one would be like no test case")
    if spec.constants.get("beta_deg"):
        raise UsageError("Every case has the same sideslip, so a mirrored one would have another flow")
    if f"cf_{'y' if spec.reference.up == 'z' else 'z'}" in spec.channels:
        raise UsageError("A model of the spanwise friction cannot be trained on mirrored cases")
