"""Send a run's log to TensorBoard or Weights & Biases."""

import importlib.util
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from hub.errors import DataError, UsageError

TRACKERS = ("tensorboard", "wandb")
WANDB_PROJECT = "blendednet"

Track = Callable[[Mapping[str, float], int], None]
"""Takes an entry of the log, and its step."""


def check_trackers(names: Collection[str]) -> None:
    """Refuse a tracker that is unknown, or whose package is missing."""
    for name in names:
        if name not in TRACKERS:
            raise UsageError(f"Unknown tracker {name!r}. Choose from: {', '.join(TRACKERS)}")
        if not importlib.util.find_spec(name):
            raise DataError(f"Tracking with {name} needs its package. Install it with: pip install {name}")


@contextmanager
def tracking(
    names: Collection[str], folder: Path, title: str, settings: Mapping[str, Any]
) -> Iterator[Track]:
    """Start these trackers, with their files in `folder`, and give the function that logs to all of them."""
    with ExitStack() as started:
        if "tensorboard" in names:
            from torch.utils.tensorboard import SummaryWriter

            writer = started.enter_context(SummaryWriter(folder / "tensorboard"))
        if "wandb" in names:
            import wandb

            project = os.environ.get("WANDB_PROJECT", WANDB_PROJECT)
            run = started.enter_context(
                wandb.init(project=project, name=title, dir=folder, config=dict(settings))
            )

        def track(entry: Mapping[str, float], step: int) -> None:
            if "tensorboard" in names:
                for name, value in entry.items():
                    writer.add_scalar(name, value, step)
            if "wandb" in names:
                run.log(dict(entry), step=step)

        yield track
