"""Get, load and benchmark on aerodynamic design data. This package holds what is particular to aircraft."""

from typing import TYPE_CHECKING, Any

import hub
from hub import DataError

if TYPE_CHECKING:
    from hub import load_dataset

__all__ = ["DataError", "load_dataset"]


def __getattr__(name: str) -> Any:
    if name == "load_dataset":
        return hub.load_dataset
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
