"""Durable writes and checksums."""

import hashlib
import os
from pathlib import Path

BUILD_LOCK = ".build.lock"
"""Stays in a built folder, and marks it as one that a build may write to."""
LFS_POINTER_START = b"version https://git-lfs"
"""Begins the stub that a clone without Git LFS leaves in place of a file."""


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that, after a kill or a power cut, it holds either its old content or all the new."""
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def flush_to_disk(path: Path) -> None:
    """Wait until a file that was written earlier would survive a power cut."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def move_file(path: Path, target: Path) -> None:
    """Move a file to `target` in one step, replacing what is there. Missing folders are made."""
    target.parent.mkdir(parents=True, exist_ok=True)
    path.replace(target)


def size_of(path: Path) -> int:
    """Return a file's size in bytes, or 0 if it does not exist."""
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def sha256_of(path: Path) -> str:
    """Return the SHA-256 of a file, in hex digits."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
