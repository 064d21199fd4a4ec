"""Where downloads and builds are kept, and how to tell that other code made them."""

import hashlib
import os
import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module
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


@cache
def code_digest(*packages: str) -> str:
    """Return a hash of the Python source of these top-level packages, or modules."""
    digest = hashlib.sha256()
    for name in sorted(set(packages)):
        for file in _source_files(name):
            digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()[:16]


def package_of(builder: object) -> str:
    """Return the name of the top-level package that defines a builder."""
    return type(builder).__module__.partition(".")[0]


def _source_files(name: str) -> list[Path]:
    module = import_module(name)
    files: list[Path] = []
    for folder in getattr(module, "__path__", ()):
        files += Path(folder).rglob("*.py")
    if files:
        return sorted(files)
    file = getattr(module, "__file__", None)  # A notebook's module has none.
    return [Path(file)] if file else []
