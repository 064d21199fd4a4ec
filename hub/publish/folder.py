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


@contextmanager
def drafting_plainly(out: Path) -> Iterator[Path]:
    """Gives a folder in which to write a format that has no record, so `out` must be new or empty."""
    with _working_in(out) as draft:
        _check_empty(out)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        yield draft
        for entry in list(draft.iterdir()):
            entry.replace(out / entry.name)


@contextmanager
def drafting(out: Path, name: str) -> Iterator[Path]:
    """Gives a folder in which to write an export of the dataset `name`, the record last."""
    with _working_in(out) as draft:
        if (draft / RECORD_FILE).is_file():  # killed while moving
            _move_up(draft, out)
        _check_replaceable(out, name)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        yield draft
        _move_up(draft, out)


@contextmanager
def _working_in(out: Path) -> Iterator[Path]:
    """Hold `out` against other exports. Its draft is removed afterwards, unless that is a whole export."""
    work, is_new = out / WORK_FOLDER, not out.exists()
    draft = work / "draft"
    if out.is_file():
        raise DataError(f"{out} is a file. Choose a new or empty folder.")
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(blocking=False)
    except Timeout:
        raise DataError(f"Another process is exporting to {out}") from None
    try:
        with lock:
            try:
                yield draft
            finally:
                if not (draft / RECORD_FILE).is_file():
                    shutil.rmtree(draft, ignore_errors=True)
    finally:
        if not draft.exists():
            shutil.rmtree(work, ignore_errors=True)
        if is_new:
            with suppress(OSError):  # unless it is empty
                out.rmdir()


def _check_empty(out: Path) -> None:
    if any(entry.name != WORK_FOLDER for entry in out.iterdir()):
        raise DataError(f"{out} is not empty. Choose a new or empty folder.")


def _check_replaceable(out: Path, name: str) -> None:
    if not (out / RECORD_FILE).is_file():
        _check_empty(out)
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
