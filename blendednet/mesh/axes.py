"""The axis convention: x points aft, and either z or y points up."""

from hub.errors import UsageError


def up_axis(up: str) -> int:
    """The column of a point that holds its height."""
    if up not in ("y", "z"):
        raise UsageError(f"the up axis must be 'y' or 'z', not {up!r}")
    return "xyz".index(up)
