"""A release that the package makes itself, file by file, and feeds to the real converter."""

import csv
import hashlib
import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from blendednet.release.job import ReleaseJob
from hub.builder import SourceFile
from hub.source import Select, Source, SourceMember


class MadeCase(NamedTuple):
    """A case's name, its row in the table, and its surface file."""

    name: str
    row: dict[str, float]
    vtk: bytes


@dataclass
class MadeRelease(ABC):
    """Makes each file as it is asked for. It is a container to `hub.source.Source`.

    Its `repr` must change whenever its cases do.
    """

    is_seekable: ClassVar[bool] = False
    paths: list[Path] = field(default_factory=list, init=False, repr=False)
    bytes_read: int = field(default=0, init=False, repr=False)
    made: int = field(default=0, init=False, repr=False)
    _files: dict[str, SourceFile] = field(default_factory=dict, init=False, repr=False)

    @abstractmethod
    def __len__(self) -> int:
        """Return how many cases there are."""

    @abstractmethod
    def cases(self, split: str) -> Iterator[MadeCase]:
        """Make the cases of `train` or `test`."""

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """Yield each file's name and bytes: the surfaces of a split, then its table."""
        for split in ("train", "test"):
            rows = []
            for case in self.cases(split):
                rows.append({"case_name": case.name, **case.row})
                self.made += 1
                yield f"{split}/vtk/{case.name}.vtk", case.vtk
            table = io.StringIO()
            writer = csv.DictWriter(table, rows[0], lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
            yield f"{split}/cases.csv", table.getvalue().encode()

    def members(self, select: Select) -> Iterator[SourceMember]:
        """Yield the files whose names `select` takes, and note their checksums."""
        self.made = 0
        for name, content in self.contents():
            self._files[name] = SourceFile(name, len(content), hashlib.sha256(content).hexdigest())
            if select(name):
                yield SourceMember(name, len(content), lambda content=content: content)  # type: ignore[misc]

    def files(self, select: Select) -> list[SourceFile]:
        """Return the selected files."""
        return [file for name, file in self._files.items() if select(name)]


class MadeJob(ReleaseJob):
    """Converts a made release, as if it were BlendedNet++."""

    def __init__(self, release: MadeRelease, synthetic: bool) -> None:
        super().__init__(Source({"": release}), "x3", synthetic=synthetic)
        self._release = release
        self.items_key = repr(release)

    def fraction_read(self) -> float:
        """Return the share of the cases that were made so far."""
        return self._release.made / len(self._release)
