"""A source whose files are still on their host, and are fetched as they are read."""

import io
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import IO, cast

from hub.builder import SourceFile
from hub.errors import BadCase, HostError
from hub.fetch.download_folder import Download
from hub.fetch.transfer import NoRanges
from hub.progress import say
from hub.source.containers import Container, Select, SourceMember, Tree, Zip
from hub.source.source import Source, arrange
from hub.source.tar import Tar, in_order

SPAN_BYTES = 2**24
"""Members that lie together are fetched in one request of up to this size."""
MOST_PREFETCHED_BYTES = 2**27
"""A larger member is fetched only when it is read."""
TRIES = 4


class RemoteSource(Source):
    """The files of a `Download`. The other arguments are those of `open_source`."""

    def __init__(self, download: Download, suffixes: tuple[str, ...], unpacked: tuple[str, ...]) -> None:
        self._download = download
        names = sorted(file.name for file in download.files)
        layout = arrange({name: download.folder / name for name in names}, suffixes, unpacked)
        containers: dict[str, Container] = {"": RemoteTree(layout.loose, download)} if layout.loose else {}
        for name, parts in layout.archives.items():
            if name.lower().endswith(".zip"):
                containers[layout.prefix(name)] = RemoteZip(name, download)
            else:
                containers[layout.prefix(name)] = Tar(in_order(parts), self._fetch_parts)
        super().__init__(containers, layout.unread, layout.others)

    def _identify(self) -> tuple[str, int]:
        return self._download.key, sum(file.size or 0 for file in self._download.files)

    def _fetch_parts(self, paths: list[Path]) -> Iterator[Path]:
        download = self._download
        return download.fetch([path.name for path in paths], download.keeps_parts)


class RemoteTree(Tree):
    """Loose files. Those that are selected are saved in the download's folder first."""

    def __init__(self, paths: dict[str, Path], download: Download) -> None:
        super().__init__(paths)
        self._download = download

    def members(self, select: Select) -> Iterator[SourceMember]:
        """Yield each file whose name `select` accepts."""
        selected = dict.fromkeys(filter(select, self._path_of))
        self._download.save(selected)
        return super().members(lambda name: name in selected)


@dataclass
class _Span:
    """Members that lie together, from the byte `start` up to `stop`."""

    start: int
    stop: int
    members: list[tuple[str, zipfile.ZipInfo]]


class RemoteZip(Zip):
    """A zip of which only the directory and the selected members are fetched. Each is checked by its CRC."""

    def __init__(self, name: str, download: Download) -> None:
        super().__init__(download.folder / name)
        self._name, self._download = name, download

    def members(self, select: Select) -> Iterator[SourceMember]:
        """Yield each member whose name `select` accepts. It is asked of all before the first is read."""
        if self._name not in self._download.missing or not self._is_read_by_ranges():
            self._download.save([self._name])
            yield from super().members(select)
            return

        spans = self._spans(list(self._selected(self._archive, select)))
        contents = self._download.prefetch(self._prefetch, spans)
        for span, content in zip(spans, contents, strict=True):
            for name, entry in span.members:
                self._file.hold(span.start, content)
                self.bytes_read = entry.header_offset
                yield SourceMember(name, entry.file_size, partial(self._read_checked, entry))

    def files(self, select: Select) -> list[SourceFile]:
        """Return the archive, if it is in the download's folder."""
        return [] if self._name in self._download.missing else super().files(select)

    def _is_read_by_ranges(self) -> bool:
        """Fetch the directory, and return whether the host allowed that."""
        try:
            return bool(self._download.missing[self._name].size and self._archive)
        except NoRanges:
            say(f"The host gives no ranges of {self._name}, so all of it is fetched")
            return False

    @cached_property
    def _file(self) -> "_RangedFile":
        return _RangedFile(self._download.missing[self._name].size or 0, self._fetch_until_agreed)

    @cached_property
    def _archive(self) -> zipfile.ZipFile:
        return self._open(cast(IO[bytes], self._file))

    @cached_property
    def _stops(self) -> dict[int, int]:
        """The byte at which each member starts -> that at which the next one starts, or the directory."""
        starts = {entry.header_offset for entry in self._archive.infolist()}
        if starts and not 0 <= min(starts) <= max(starts) < self._archive.start_dir:
            raise HostError(f"The directory of {self._name} is corrupt: a member lies outside the archive.")
        return dict(pairwise(sorted([*starts, self._archive.start_dir])))

    def _spans(self, members: Sequence[tuple[str, zipfile.ZipInfo]]) -> list[_Span]:
        spans: list[_Span] = []
        for name, entry in members:
            start, stop = entry.header_offset, self._stops[entry.header_offset]
            if not (spans and spans[-1].stop == start and stop - spans[-1].start <= SPAN_BYTES):
                spans.append(_Span(start, stop, []))
            spans[-1].stop = stop
            spans[-1].members.append((name, entry))
        return spans

    def _prefetch(self, span: _Span) -> bytes:
        return b"" if span.stop - span.start > MOST_PREFETCHED_BYTES else self._fetch(span.start, span.stop)

    def _read_checked(self, entry: zipfile.ZipInfo) -> bytes:
        """Read a member. If it is damaged, tell a fault of the network from one of the archive."""
        try:
            return self._read(self._archive, entry)
        except BadCase:
            start = entry.header_offset
            self._file.hold(start, self._fetch_until_agreed(start, self._stops[start]))
            return self._read(self._archive, entry)

    def _fetch_until_agreed(self, start: int, stop: int) -> bytes:
        """Fetch bytes until two answers are the same. Nothing else vouches for the directory."""
        answers = []
        for extra in range(1, TRIES + 1):
            # Another range each time, so that no cache on the way repeats its answer.
            first = max(0, start - extra)
            content = self._fetch(first, stop)[start - first :]
            if content in answers:
                return content
            answers.append(content)
        raise HostError(
            f"Cannot read {self._name}: its bytes {start:,} to {stop:,} arrived differently each time. "
            "Something on the network may be changing them."
        )

    def _fetch(self, start: int, stop: int) -> bytes:
        return self._download.read_range(self._download.missing[self._name], start, stop)


class _RangedFile(io.RawIOBase):
    """A file of `size` bytes, as zipfile needs it. What is not held in memory is fetched."""

    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._size, self._fetch = size, fetch
        self._position = 0
        self.hold(0, b"")

    def hold(self, start: int, content: bytes) -> None:
        self._start, self._content = start, content

    def read(self, size: int = -1) -> bytes:
        start = min(self._position, self._size)
        stop = self._position = self._size if size < 0 else min(start + size, self._size)
        if self._start <= start and stop <= self._start + len(self._content):
            return self._content[start - self._start : stop - self._start]
        return self._fetch(start, stop)

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        if origins[whence] + offset < 0:
            raise OSError("a position before the start of the file")
        self._position = origins[whence] + offset
        return self._position
