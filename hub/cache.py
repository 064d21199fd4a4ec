"""Where downloads, builds and other results are kept."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs


@dataclass(frozen=True)
class Cache:
    """The places inside the cache's folder. Asking for one makes nothing on disk."""

    root: Path

    @classmethod
    def at(cls, folder: str | os.PathLike[str] | None = None) -> Self:
        """Return the cache in `folder`, or else in `BLENDEDNET_HOME`, or else in the system's usual place."""
        root = folder or os.environ.get("BLENDEDNET_HOME") or platformdirs.user_cache_path("blendednet")
        return cls(Path(root).expanduser())

    def downloads(self, name: str) -> Path:
        """Return the folder for a dataset's published files."""
        return self.root / "downloads" / name

    def dataset(self, name: str, version: str) -> Path:
        """Return the folder for the build of one data version."""
        return self.root / "datasets" / name / version

    def versions_before(self, name: str, version: str) -> list[Path]:
        """Return the folders of a dataset's earlier data versions, the latest first."""
        folders = self.dataset(name, version).parent.glob("*.*.*")
        earlier = [folder for folder in folders if _numbers(folder.name) < _numbers(version)]
        return sorted(earlier, key=lambda folder: _numbers(folder.name), reverse=True)

    def lock(self, name: str) -> Path:
        """Return the file that a process locks while it downloads and builds a dataset."""
        return self.root / "locks" / f"{name}.lock"

    def entry(self, kind: str, *key: str) -> Path:
        """Return the place for `key` in the folder `kind`. Its name is a hash, so any text is a safe key."""
        text = "\0".join(key).encode(errors="backslashreplace")
        return self.root / kind / hashlib.sha256(text).hexdigest()[:24]


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)]
