"""Answer for many cases a block at a time, so that slow sampling shows progress and survives a kill."""

import io
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from zipfile import BadZipFile

import numpy as np
import torch

from baselines.models.model import Model
from baselines.training.run_folder import DESIGNS_FILE
from hub.errors import DataError
from hub.files import write_atomically
from hub.progress import progress_bar

SAVE_SECONDS = 20


def answer_in_blocks(
    model: Model, solve: Callable[[slice, torch.Generator], np.ndarray], cases: int, seed: int, folder: Path
) -> tuple[np.ndarray, float]:
    """Call `solve` on each block of cases. Return the results joined, and the seconds that they took.

    A block has the model's option `cases_a_block`, and its own seed. Finished blocks are kept in `folder`,
    and are used again only by the same weights.
    """
    path = folder / DESIGNS_FILE
    block = model.options.cases_a_block
    maker = model.digest()
    results, seconds = _restore(path, maker)
    done = sum(map(len, results))
    saved_at = seconds
    with progress_bar("Designing", cases, initial=done, unit="case") as bar:
        for first in range(done, cases, block):
            block_seed = int(np.random.default_rng([seed, first]).integers(2**63))
            generator = torch.Generator().manual_seed(block_seed)
            started = monotonic()
            results.append(solve(slice(first, first + block), generator))
            seconds += monotonic() - started
            bar.update(len(results[-1]))
            if seconds - saved_at >= SAVE_SECONDS or first + block >= cases:
                _save(path, maker, results, seconds)
                saved_at = seconds
    return np.concatenate(results), seconds


def _save(path: Path, maker: str, results: list[np.ndarray], seconds: float) -> None:
    content = io.BytesIO()
    np.savez(content, results=np.concatenate(results), seconds=seconds, model=maker)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content.getvalue())


def _restore(path: Path, maker: str) -> tuple[list[np.ndarray], float]:
    """Return the results and seconds that the same maker saved, if any."""
    if not path.exists():
        return [], 0.0
    try:
        with np.load(path) as saved:
            if saved["model"] != maker:
                return [], 0.0
            return [saved["results"]], float(saved["seconds"])
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise DataError(f"{path} is damaged. Delete it to sample from the start.") from error
