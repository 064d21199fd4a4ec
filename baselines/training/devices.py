"""Where a model runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import torch

from hub.errors import DataError

if TYPE_CHECKING:
    from accelerate import Accelerator


def best_device() -> torch.device:
    """CUDA, then a Mac's MPS, then the CPU. accelerate's own `ACCELERATE_USE_CPU=1` forces the CPU."""
    if os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true", "yes", "on"):
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def make_accelerator(mixed_precision: bool, device: torch.device | None = None) -> "Accelerator":
    from accelerate import Accelerator

    kind = (device or best_device()).type
    if kind == "cuda" and mixed_precision:
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return Accelerator(mixed_precision="bf16" if has_bf16 else "fp16")
    # Without `cpu`, each of torchrun's processes would train a model of its own. MPS cannot be shared.
    on_cpu = kind == "cpu" or (kind == "mps" and "LOCAL_RANK" in os.environ)
    return Accelerator(cpu=on_cpu, mixed_precision="no")


def describe_hardware(device: torch.device, processes: int = 1) -> str:
    if device.type == "cpu":
        threads = processes * torch.get_num_threads()
        return f"{threads} CPU thread{'s' * (threads > 1)}"
    return f"{processes} x {torch.cuda.get_device_name(device) if device.type == 'cuda' else device.type}"


def seed_device(seed: int, device: torch.device) -> None:
    # torch.manual_seed visits every back end, which takes a good part of a small model's step.
    (torch.default_generator if device.type == "cpu" else torch).manual_seed(seed)


@contextmanager
def memory_advice(advice: str) -> Iterator[None]:
    """Turn each allocator's own wording for a lack of memory into one plain error."""
    try:
        yield
    except RuntimeError as error:
        if not any(
            words in str(error) for words in ("out of memory", "allocate memory", "not enough memory")
        ):
            raise
        raise DataError(f"Out of memory. {advice}") from error
