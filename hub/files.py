"""Durable writes and checksums."""

import hashlib
import os
from pathlib import Path

BUILD_LOCK = ".build.lock"
"""Stays in a built folder, and marks it as one that a build may write to."""


def write_atomically(path: Path, content: bytes) -> None:
    """After a kill or a power cut, `path` holds either its old content or all of the new."""
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
