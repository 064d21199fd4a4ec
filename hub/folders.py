"""Output folders. A command writes only to one that is new, empty or its own, and to one at a time."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from hub.errors import DataError, UsageError
from hub.files import move_file, sha256_of, write_atomically
from hub.progress import say

_CHOOSE_ANOTHER = "Choose a new or empty folder."


def is_free(folder: Path) -> bool:
    """Return whether `folder` is missing, or holds only hidden entries and empty folders."""
    if not folder.exists():
        return True
    if not folder.is_dir():
        return False
    visible = (entry for entry in folder.iterdir() if not entry.name.startswith("."))
    return all(entry.is_dir() and not entry.is_symlink() and is_free(entry) for entry in visible)


def choose_folder(given: Path | None, default: str) -> Path:
    """Return `given` if it is free, or else, without it, the first new one of `default`, `default-2`, ..."""
    if given is None:
        names = (Path(default if number == 1 else f"{default}-{number}") for number in count(1))
        return next(name for name in names if not name.exists())
    if not is_free(given):
        raise UsageError(f"{given} already holds files. Choose a new or empty --out.")
    return given


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write each content under its path in `folder`. Missing folders are made."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)


def check_usable(folder: Path, kind: str, is_resumable: Callable[[], bool]) -> None:
    """Raise unless `folder` is free, or holds work that may go on. The arguments are those of `claim`."""
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{folder} is a file. {_CHOOSE_ANOTHER}")
    if not is_resumable() and not is_free(folder):
        raise DataError(f"{folder} holds files that are not {kind}. {_CHOOSE_ANOTHER}")


@contextmanager
def claim(
    folder: Path,
    kind: str,
    is_resumable: Callable[[], bool],
    *,
    lock: str = ".lock",
    keep_lock: bool = False,
    wait: bool = False,
) -> Iterator[None]:
    """Make `folder` if need be, and hold it against other processes. A refusal writes nothing.

    Args:
        folder: Where the work goes.
        kind: What the work is, for messages, such as "a run".
        is_resumable: Says whether the folder holds such work. It raises if that work must be left alone.
        lock: The lock file's path in the folder.
        keep_lock: Leave the lock file afterwards, as a mark that the folder is ours.
        wait: Wait for another process that holds the folder, in place of failing.
    """
    check_usable(folder, kind, is_resumable)
    folder.mkdir(parents=True, exist_ok=True)
    file_lock = FileLock(folder / lock, preserve_lock_file=keep_lock)
    try:
        held = file_lock.acquire(blocking=False)
    except Timeout:
        if not wait:
            raise DataError(f"Another process is writing {kind} to {folder}.") from None
        say(f"Waiting for another process that is writing {kind} to {folder}")
        held = file_lock.acquire()
    with held:
        try:
            # The other process may have changed the folder since the first look.
            check_usable(folder, kind, is_resumable)
            yield
        finally:
            if not keep_lock:
                # On Unix, filelock leaves the file, but a process that waits for it notices that it has gone.
                # On Windows, only filelock can remove it, and does.
                with suppress(OSError):
                    (folder / lock).unlink()


@dataclass(frozen=True)
class Output:
    """A kind of output that is written whole and replaces its earlier self, such as an export or a site.

    Its files are written to a hidden draft, and are moved up once all are there. The earlier output stays
    usable until then. Any other file in the folder is left alone.
    """

    kind: str
    """What the output is, for messages, such as "a leaderboard"."""
    record: str
    """The file that lists the others. A folder or a draft that has it holds a complete output."""
    read_files: Callable[[Path], Mapping[str, str | None]]
    """Reads a folder's record, and gives path -> SHA-256. None lets a file be replaced even if edited."""
    work_folder: str = ".draft"

    def check(self, out: Path) -> None:
        """Raise `DataError` unless `out` is free, or holds such an output that nobody has edited."""
        check_usable(out, self.kind, lambda: self._is_ours(out))
        for name, sha256 in self._files_in(out).items():
            path = _inside(out, name)
            if sha256 and path.exists() and sha256_of(path) != sha256:
                raise DataError(f"{path} was edited, and would be replaced. Move it away first.")

    @contextmanager
    def replacing(self, out: Path) -> Iterator[Path]:
        """Hold `out`, and give an empty draft. Write the files there, and the record last."""
        is_new = not out.exists()
        draft = self._draft_of(out)
        try:
            with claim(out, self.kind, lambda: self._is_ours(out), lock=f"{self.work_folder}.lock"):
                if (draft / self.record).is_file():  # An earlier run was killed while it moved its draft.
                    self._check_draft(out)
                    self._move_up(out)
                try:
                    self.check(out)
                    shutil.rmtree(draft, ignore_errors=True)
                    draft.mkdir(parents=True)
                    yield draft
                    self._check_draft(out)
                except BaseException:
                    shutil.rmtree(draft.parent, ignore_errors=True)
                    raise
                self._move_up(out)
        finally:
            if is_new:
                with suppress(OSError):  # It goes only if it is empty.
                    out.rmdir()

    def _draft_of(self, out: Path) -> Path:
        return out / self.work_folder / "draft"

    def _is_ours(self, out: Path) -> bool:
        return (out / self.record).is_file() or (self._draft_of(out) / self.record).is_file()

    def _files_in(self, folder: Path) -> Mapping[str, str | None]:
        return self.read_files(folder) if (folder / self.record).is_file() else {}

    def _check_draft(self, out: Path) -> None:
        """Raise `DataError` if moving the draft up would replace a file of the user's."""
        self.check(out)
        draft = self._draft_of(out)
        for name in self._files_in(draft).keys() - self._files_in(out).keys():
            if _inside(out, name).exists() and (draft / name).exists():
                raise DataError(f"{out / name} is a file of your own, and would be replaced. Move it away.")

    def _move_up(self, out: Path) -> None:
        """Replace the output with the complete draft. After a kill, calling this again finishes the work.

        The first file that a record lists goes last and comes first, so it can be an index of the others.
        """
        draft = self._draft_of(out)
        for name in reversed([self.record, *self._files_in(out)]):
            (out / name).unlink(missing_ok=True)
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):  # It goes only if it is empty.
                    (out / folder).rmdir()
        for name in [*self._files_in(draft), self.record]:
            if (draft / name).exists():
                move_file(draft / name, out / name)
        shutil.rmtree(draft.parent)


def _inside(folder: Path, name: str) -> Path:
    """Return the path of a file that a record lists. Raise `DataError` if it leads out of the folder."""
    path = folder / name
    if not path.parent.resolve().is_relative_to(folder.resolve()):
        raise DataError(f"{path} leads out of {folder}. Remove that link, or choose a new or empty folder.")
    return path


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """Hold a place in the cache against other threads and processes, and clear it before and after.

    Its name is fixed, unlike a temporary folder's, so the next use removes what a killed one left.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        shutil.rmtree(folder, ignore_errors=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
