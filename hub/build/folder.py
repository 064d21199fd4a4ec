"""The folder that a build writes to.

Shards and tables are named after their content, so a new build grows beside the old one, and
replacing the manifest switches from one to the other in a single step.
"""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hub.errors import DataError
from hub.files import BUILD_LOCK
from hub.progress import say
from hub.store.manifest import MANIFEST_FILE, Manifest, NewerFormat, read_manifest

OWN_ENTRY = re.compile(r"arrays/\d{5,}-[0-9a-f]{12}\.zarr|tables/[\w-]+-[0-9a-f]{12}\.parquet")


def earlier_build(folder: Path) -> Manifest | None:
    try:
        return read_manifest(folder)
    except NewerFormat:
        raise
    except DataError:
        return None


@contextmanager
def claim(folder: Path, name: str) -> Iterator[Manifest | None]:
    """Hold `folder` against other builds. Gives the complete build that it already has, if any."""
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{folder} is a file. Choose another --out.")
    entries = {entry.name for entry in folder.iterdir()} if folder.exists() else set()
    if entries and BUILD_LOCK not in entries and not (MANIFEST_FILE in entries and earlier_build(folder)):
        raise DataError(f"{folder} holds files that blendednet did not make. Choose a new or empty --out.")
    folder.mkdir(parents=True, exist_ok=True)

    lock = FileLock(folder / BUILD_LOCK, preserve_lock_file=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another process that is building {folder}")
        lock.acquire()
    try:
        earlier = earlier_build(folder)
        if earlier and earlier.name != name:
            raise DataError(f"{folder} holds the dataset {earlier.name}. Choose another --out for {name}.")
        yield earlier
    finally:
        lock.release()


def remove_unused(folder: Path, used_files: Iterable[str]) -> None:
    """Delete the shards and tables of replaced or abandoned builds, and nothing else."""
    used = {"/".join(path.split("/")[:2]) for path in used_files}
    for path in [*folder.glob("arrays/*"), *folder.glob("tables/*")]:
        entry = path.relative_to(folder).as_posix()
        if OWN_ENTRY.fullmatch(entry) and entry not in used:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
