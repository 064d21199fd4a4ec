"""Find builders by entry point, importing only the one that is asked for."""

from importlib.metadata import entry_points

from hub.builder import Builder
from hub.errors import UsageError

GROUP = "hub.builders"


def builder_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def get_builder(name: str) -> Builder:
    for entry in entry_points(group=GROUP, name=name):
        return entry.load()()
    raise UsageError(f"Unknown dataset {name!r}. Choose from: {', '.join(builder_names())}")
