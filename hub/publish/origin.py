"""Where an export's files come from."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from hub.errors import DataError
from hub.publish.record import Record
from hub.store.manifest import StoredFile
from hub.store.verify import damaged_files


class Origin(Protocol):
    """Its `str` names it in messages. It must pickle, since loader workers fetch too."""

    def fetch(self, path: str, scratch: Path) -> Path:
        """A local file with the content of `path`, which is in `scratch` if it had to be downloaded."""

    def damaged(self, files: Mapping[str, StoredFile]) -> dict[str, str]:
        """Path -> what is wrong, for each file that differs from its record. Downloads none of them."""


@dataclass(frozen=True)
class ExportedFolder:
    folder: Path

    def __str__(self) -> str:
        return str(self.folder)

    def fetch(self, path: str, scratch: Path) -> Path:
        return self.folder / path

    def damaged(self, files: Mapping[str, StoredFile]) -> dict[str, str]:
        return damaged_files(self.folder, files)


def check_files(origin: Origin, record: Record) -> None:
    """The card and the Croissant file may be edited, but must be there."""
    damaged = origin.damaged(record.data_files | record.documents)
    problems = [
        f"{path} {problem}"
        for path, problem in damaged.items()
        if path not in record.documents or problem == "is missing"
    ]
    if problems:
        raise DataError("\n".join([f"{origin} is damaged:", *problems, "Export or push the dataset again."]))


def fetch_checked(origin: Origin, path: str, expected: StoredFile, scratch: Path) -> Path:
    file = origin.fetch(path, scratch)
    if problem := expected.problem(file):
        raise DataError(f"{path} of {origin} {problem}. It was changed or damaged after it was exported.")
    return file


def local_name(*parts: str) -> str:
    """A file name that stands for text from elsewhere, without being made of it."""
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:24]
