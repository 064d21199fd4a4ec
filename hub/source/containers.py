"""What holds a source's files: the `Container` protocol, and its kinds for loose files and for a zip."""

import hashlib
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, ClassVar, Protocol

from hub.builder import SourceFile
from hub.errors import BadCase, DataError
from hub.files import BUILD_LOCK, sha256_of, size_of

# All that a build puts in its folder. Anything else there is the user's.
_BUILT = {"arrays", "tables", "manifest.json"}

Select = Callable[[str], bool]
"""Says whether the file with this name is wanted."""


@dataclass(frozen=True)
class SourceMember:
    """One file of a source. Its size is in bytes."""

    name: str
    size: int
    read: Callable[[], bytes]
    """Valid only until the next member is asked for. It raises `BadCase` if this member alone is damaged."""
    path: Path | None = None
    """Where it lies, if it is a loose file."""


class Container(Protocol):
    """Files that are read in one pass, in an order that the container chooses."""

    paths: list[Path]
    """The files on disk that hold the members."""

    is_seekable: ClassVar[bool]
    """Whether a pass pays nothing for the members that it does not select."""

    @property
    def bytes_read(self) -> int:
        """How far the pass has got through `paths`."""

    def members(self, select: Select) -> Iterator[SourceMember]:
        """Yield each member whose name `select` accepts. It is asked once for every member."""

    def files(self, select: Select) -> list[SourceFile]:
        """Return the files behind the selected members, with their checksums, after a complete pass."""


def member_name(raw: str) -> str | None:
    """Return a name with forward slashes and valid text, or None for hidden files and macOS's own."""
    text = raw.replace("\\", "/").encode(errors="backslashreplace").decode()
    pieces = [piece for piece in text.split("/") if piece not in ("", ".", "..")]
    is_hidden = any(piece.startswith(".") or piece == "__MACOSX" for piece in pieces)
    if is_hidden or not pieces:
        return None
    return "/".join(pieces)


def walk(root: Path, needed: tuple[str, ...] = ()) -> dict[str, Path]:
    """Return name -> path of each visible file under `root`, in a fixed order. Built datasets are left out.

    A broken link is an error if it ends in one of `needed`: an unmounted disk must not shrink a dataset.
    """

    def fail(error: OSError) -> None:
        raise error

    paths = {}
    for folder, subfolders, files in os.walk(root, onerror=fail, followlinks=True):
        here = Path(folder)
        is_loop = here.is_symlink() and any(here.samefile(above) for above in here.parents)
        if here != root and is_loop:
            subfolders.clear()
            continue
        left_out = _BUILT if BUILD_LOCK in files else set()
        subfolders[:] = sorted(filter(member_name, set(subfolders) - left_out))
        for file in sorted(set(files) - left_out):
            path = here / file
            name = member_name(str(path.relative_to(root)))
            if name is None:
                continue
            if path.is_file():
                paths[name] = path
            elif name.lower().endswith(needed) and not path.exists():
                raise DataError(f"{path} is a link to a file that is not there. Restore or remove it.")
    return paths


class Tree:
    """A `Container` of loose files, given as name -> path."""

    is_seekable: ClassVar[bool] = True

    def __init__(self, paths: dict[str, Path]) -> None:
        self.paths = list(paths.values())
        self.bytes_read = 0
        self._path_of = paths
        self._checksums: dict[str, str] = {}  # Of the files that were read.

    def members(self, select: Select) -> Iterator[SourceMember]:
        """Yield each file whose name `select` accepts."""
        self.bytes_read = 0
        for name, path in self._path_of.items():
            size = size_of(path)
            self.bytes_read += size
            if select(name):
                yield SourceMember(name, size, partial(self._read, name), path)

    def files(self, select: Select) -> list[SourceFile]:
        """Return the selected files. Those that were not read are hashed now."""
        files = []
        for name, path in self._path_of.items():
            if select(name):
                checksum = self._checksums.get(name) or sha256_of(path)
                files.append(SourceFile(name, path.stat().st_size, checksum))
        return files

    def _read(self, name: str) -> bytes:
        content = self._path_of[name].read_bytes()
        self._checksums[name] = hashlib.sha256(content).hexdigest()
        return content


class Zip:
    """A `Container` that is a zip archive."""

    is_seekable: ClassVar[bool] = True

    def __init__(self, path: Path) -> None:
        self.path = path
        self.paths = [path]
        self.bytes_read = 0

    def members(self, select: Select) -> Iterator[SourceMember]:
        """Yield each member whose name `select` accepts."""
        with self._open(self.path) as archive:
            for name, entry in self._selected(archive, select):
                self.bytes_read = entry.header_offset
                yield SourceMember(name, entry.file_size, partial(self._read, archive, entry))

    def files(self, select: Select) -> list[SourceFile]:
        """Return the archive itself."""
        return [SourceFile(self.path.name, self.path.stat().st_size, sha256_of(self.path))]

    def _open(self, file: Path | IO[bytes]) -> zipfile.ZipFile:
        with self._reporting_damage_as(DataError):
            return zipfile.ZipFile(file)

    def _selected(self, archive: zipfile.ZipFile, select: Select) -> Iterator[tuple[str, zipfile.ZipInfo]]:
        for entry in archive.infolist():
            name = member_name(entry.filename)
            if name and not entry.is_dir() and select(name):
                yield name, entry

    def _read(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
        # Damage to one member leaves the others sound.
        with self._reporting_damage_as(BadCase), archive.open(entry) as file:
            return file.read(entry.file_size + 1)  # Bounded, and far enough to check the CRC.

    @contextmanager
    def _reporting_damage_as(self, kind: type[DataError]) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError) as error:
            raise kind(f"{self.path} is incomplete or corrupt ({error}). Fetch it again.") from error
        except RuntimeError as error:  # A password, or a compression method that Python lacks.
            raise DataError(f"Cannot read {self.path} ({error}). Unpack it and give the folder.") from error
