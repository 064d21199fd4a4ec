"""The folder that an export goes in.

Files are written to a hidden draft, which stock `datasets` ignores, and are moved up when all are
there. An earlier export stays usable until then, and other files in its folder are left alone.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hub.errors import DataError
from hub.publish.record import CARD_FILE, CROISSANT_FILE, DATA_FILE, RECORD_FILE, read_record

WORK_FOLDER = ".export"


def check_new_or_empty(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise DataError(f"{out} is a file. Choose a new or empty folder.")
    if out.exists() and any(out.iterdir()):
        raise DataError(f"{out} is not empty. Choose a new or empty folder.")


@contextmanager
def drafting(out: Path, name: str) -> Iterator[Path]:
    """Gives a folder in which to write an export of the dataset `name`, the record last."""
    work = out / WORK_FOLDER
    draft = work / "draft"
    if not (out / RECORD_FILE).is_file() and not work.is_dir():
        check_new_or_empty(out)
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(blocking=False)
    except Timeout:
        raise DataError(f"Another process is exporting to {out}") from None
    try:
        with lock:
            try:
                if (draft / RECORD_FILE).is_file():  # killed while moving
                    _move_up(draft, out)
                _check_replaceable(out, name)
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                yield draft
                _move_up(draft, out)
            finally:
                if not (draft / RECORD_FILE).is_file():
                    shutil.rmtree(draft, ignore_errors=True)
    finally:
        if not draft.exists():
            shutil.rmtree(work, ignore_errors=True)


def _check_replaceable(out: Path, name: str) -> None:
    if not (out / RECORD_FILE).is_file():
        if any(entry.name != WORK_FOLDER for entry in out.iterdir()):
            raise DataError(f"{out} is not empty. Choose a new or empty folder.")
        return
    earlier = read_record(out)
    if earlier.manifest.name != name:
        raise DataError(f"{out} holds an export of {earlier.manifest.name}. Choose another folder.")
    for document, file in earlier.documents.items():
        if (out / document).exists() and file.problem(out / document):
            raise DataError(f"{out / document} was edited, and would be replaced. Move it away first.")


def _move_up(draft: Path, out: Path) -> None:
    """Can be repeated after a kill. The card moves first, so that stock `datasets` misses absent files."""
    new = read_record(draft).data_files
    (out / RECORD_FILE).unlink(missing_ok=True)
    if (draft / CARD_FILE).exists():
        for path in [*out.glob("index/*"), *out.glob("data/*/*/*")]:
            if DATA_FILE.fullmatch(path.relative_to(out).as_posix()):
                path.unlink()
                with suppress(OSError):
                    path.parent.rmdir()
                    path.parent.parent.rmdir()
    for name in (CARD_FILE, CROISSANT_FILE, *new, RECORD_FILE):
        if (draft / name).exists():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(out / name)
