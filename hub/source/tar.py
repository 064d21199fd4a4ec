"""A tar or tar.gz archive, whole or cut into numbered or lettered parts, inflated with ISA-L."""

import gzip
import hashlib
import io
import re
import tarfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from string import ascii_lowercase
from typing import IO, Any, ClassVar, cast

from isal import igzip, isal_zlib

from hub.builder import SourceFile
from hub.errors import DataError
from hub.source.containers import Select, SourceMember, member_name

GZIP_MAGIC = b"\x1f\x8b"
BLOCK_BYTES = 2**20
PARTS_SHOWN = 20

PART = re.compile(
    r"""
    (?P<whole> .+ \. (?: tar\.gz | tgz | tar ) )
    # Without the word "part", letters count only from "aa" to "az". Others may be a suffix such as "bak".
    (?P<joint> [._-] part [-_.]? | \. (?= \d | a[a-z]$ ) )
    (?P<number> \d{1,6} | [a-z]{2,3} )
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""The name of one part of an archive, numbered or lettered as `split` does it."""


FetchParts = Callable[[list[Path]], Iterator[Path]]
"""Yields where each of the parts can be read. It is asked for the next once a part is finished with."""


class Tar:
    """A `Container` that is a tar archive. `paths` are its parts in order, or the one whole file.

    With `fetch_parts`, the parts need not be there yet.
    """

    is_seekable: ClassVar[bool] = False

    def __init__(self, paths: list[Path], fetch_parts: FetchParts | None = None) -> None:
        self.paths = paths
        self._fetch_parts = fetch_parts
        self._joined: JoinedParts | None = None
        self._files: list[SourceFile] = []
        self._last_good_part = 0
        if fetch_parts is None:
            with paths[0].open("rb") as file:
                self._is_compressed(file.read(tarfile.BLOCKSIZE))

    @property
    def bytes_read(self) -> int:
        """How far the pass has got through the parts."""
        return self._joined.position if self._joined else 0

    def members(self, select: Select) -> Iterator[SourceMember]:
        """Yield each member whose name `select` accepts, and then check that the archive ends soundly.

        That check covers every byte, so a build must make at least one pass that runs to the end.
        """
        self._last_good_part = 0
        with JoinedParts(self.paths, self._fetch_parts or iter) as self._joined, self._naming_faults():
            yield from self._members(self._joined, select)
            self._files = self._joined.finished

    def files(self, select: Select) -> list[SourceFile]:
        """Return the parts. They were hashed on the way."""
        return self._files

    def _members(self, joined: "JoinedParts", select: Select) -> Iterator[SourceMember]:
        if self._is_compressed(joined.start):
            stream = cast(IO[bytes], igzip.IGzipFile(fileobj=cast(IO[bytes], joined)))
        else:
            stream = io.BufferedReader(joined)
        forward = _Forward(stream)
        archive = tarfile.TarFile(fileobj=cast(IO[bytes], forward))
        while entry := archive.next():
            self._last_good_part = joined.current
            name = member_name(entry.name)
            if name and entry.isfile() and select(name):
                yield SourceMember(name, entry.size, partial(self._read, archive, entry))

        # tarfile takes a garbled header for the end, and gzip checks its CRC only at the real one.
        if any(forward.last_read):
            raise tarfile.ReadError("a file header is garbled")
        while rest := stream.read(BLOCK_BYTES):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("data follows its end")

    def _is_compressed(self, start: bytes) -> bool:
        """Tell a tar.gz from a tar by its first block. Raise `DataError` if it is neither."""
        if start.startswith(GZIP_MAGIC) or b"ustar" in start:
            return start.startswith(GZIP_MAGIC)
        first = self.paths[0]
        if PART.fullmatch(first.name) and part_number(first.name) == 1:
            raise DataError(f"{first.parent} lacks {_part_name(first, -1)}, the first part.")
        raise DataError(f"{first} does not begin like a tar or tar.gz archive. Fetch it again.")

    def _read(self, archive: tarfile.TarFile, entry: tarfile.TarInfo) -> bytes:
        with self._naming_faults():
            if entry.issparse():
                return cast(IO[bytes], archive.extractfile(entry)).read()
            return archive.fileobj.read(entry.size)

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, gzip.BadGzipFile, isal_zlib.error, tarfile.TarError) as error:  # type: ignore[misc]
            raise DataError(self._diagnose(error)) from error

    def _diagnose(self, error: Exception) -> str:
        """Say which part is the likely cause of `error`."""
        assert self._joined
        current = self._joined.current
        last = self.paths[-1]
        if self._fetch_parts:
            return f"{self.paths[current].name} matches the host's checksum, but cannot be read ({error})."
        odd = _first_odd_sized(self.paths)
        if odd and self.paths.index(odd) <= current:
            return f"{odd} is incomplete: its size differs from the other parts'. Fetch it again."
        if isinstance(error, EOFError):
            causes = f"{last} is incomplete"
            if PART.fullmatch(last.name):
                causes += f", or {_part_name(last, 1)} and any later parts are missing"
            return f"The archive ends early: {causes}."

        # A wrong CRC shows at the very end, and says nothing of where the fault lies.
        first = 0 if isinstance(error, gzip.BadGzipFile) else self._last_good_part
        suspects = [part.name for part in self.paths[first : current + 1]]
        if len(suspects) == 1:
            return f"{self.paths[current]} is corrupt ({error}). Fetch it again."
        return (
            f"One of these parts in {last.parent} is corrupt ({error}): {', '.join(suspects)}. "
            "Compare their checksums with the host's."
        )


class _Forward:
    """The `seek` and `tell` that tarfile needs. Its own stream mode copies each member several times."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._position = 0
        self.last_read = b""

    def read(self, size: int) -> bytes:
        self.last_read = self._stream.read(size)
        self._position += len(self.last_read)
        if len(self.last_read) < size:
            raise EOFError
        return self.last_read

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        while self._position < position:
            self.read(min(BLOCK_BYTES, position - self._position))


class JoinedParts(io.RawIOBase):
    """Several files read as one, forward only. Each is hashed on the way."""

    def __init__(self, paths: list[Path], fetch_parts: FetchParts = iter) -> None:
        self.paths = paths
        self.finished: list[SourceFile] = []
        self.position = 0
        self._ready = fetch_parts(paths)
        self._file: io.RawIOBase = io.RawIOBase()  # For `close`, if the first part cannot be had.
        self._open_next()
        self.start = self._file.read(tarfile.BLOCKSIZE) or b""
        """The first bytes of the first part."""
        self._file.seek(0)

    @property
    def current(self) -> int:
        """The index of the part that is being read."""
        return min(len(self.finished), len(self.paths) - 1)

    def readable(self) -> bool:
        """Return True, as `io` asks of a stream that is read."""
        return True

    def readinto(self, buffer: Any) -> int:
        """Put the next bytes in `buffer`, and return how many. That is 0 only after the last part."""
        while len(self.finished) < len(self.paths):
            if count := self._file.readinto(buffer):
                self._hash.update(memoryview(buffer)[:count])
                self.position += count
                return count
            name = self.paths[self.current].name
            self.finished.append(SourceFile(name, self._file.tell(), self._hash.hexdigest()))
            self._file.close()
            if len(self.finished) < len(self.paths):
                self._open_next()
        return 0

    def close(self) -> None:
        """Close the part that is open."""
        self._file.close()
        super().close()

    def _open_next(self) -> None:
        self._file = next(self._ready).open("rb", buffering=0)
        self._hash = hashlib.sha256()


def part_number(name: str) -> int:
    """Return a part's number. Lettered parts count from `aa`, which is 0."""
    match = PART.fullmatch(name)
    assert match
    if match["number"].isdigit():
        return int(match["number"])
    letters = reversed(match["number"].lower())
    return sum(ascii_lowercase.index(letter) * 26**place for place, letter in enumerate(letters))


def in_order(parts: dict[int, Path]) -> list[Path]:
    """Return the parts by number, which may start at 0 or 1. Raise `DataError` if there is a gap.

    A missing first or last part shows only when the archive is read.
    """
    first = min(parts)
    missing = [number for number in range(min(first, 1), max(parts)) if number not in parts]
    if missing:
        names = ", ".join(_part_name(parts[first], number - first) for number in missing[:PARTS_SHOWN])
        raise DataError(f"{parts[first].parent} lacks {names}. Fetch every part of the archive.")
    return [parts[number] for number in sorted(parts)]


def _part_name(part: Path, step: int) -> str:
    """Return the name of the part that comes `step` after `part`."""
    match = PART.fullmatch(part.name)
    assert match
    number = part_number(part.name) + step
    width = len(match["number"])
    if match["number"].isdigit():
        ending = f"{number:0{width}d}"
    else:
        ending = "".join(ascii_lowercase[number // 26**place % 26] for place in reversed(range(width)))
    return match["whole"] + match["joint"] + ending


def _first_odd_sized(parts: list[Path]) -> Path | None:
    """Return the first part of an unusual size, if any. All but the last are cut to one size."""
    sizes = {part: part.stat().st_size for part in parts[:-1]}
    counts = Counter(sizes.values())
    usual = max(counts, key=lambda size: (counts[size], size), default=0)
    return next((part for part, size in sizes.items() if size != usual), None)
