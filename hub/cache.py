"""Where downloads and builds are kept."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def at(cls, folder: str | os.PathLike[str] | None = None) -> Self:
        root = folder or os.environ.get("BLENDEDNET_HOME") or platformdirs.user_cache_path("blendednet")
        return cls(Path(root).expanduser())

    def downloads(self, name: str) -> Path:
        return self.root / "downloads" / name

    def dataset(self, name: str, version: str) -> Path:
        return self.root / "datasets" / name / version

    def lock(self, name: str) -> Path:
        return self.root / "locks" / f"{name}.lock"
