"""The check for the optional dependencies, made before anything imports them."""

import importlib.util

from hub.errors import DataError


def require_torch() -> None:
    if not all(importlib.util.find_spec(name) for name in ("torch", "accelerate", "safetensors")):
        raise DataError("Models need torch. Install it with: pip install 'blendednet[baselines]'")
