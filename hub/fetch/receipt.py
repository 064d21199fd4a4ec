"""The record of what a folder holds, which lets a finished download work offline and without rehashing."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from hub.fetch.names import receipt_path
from hub.fetch.remote import RemoteFile
from hub.files import write_atomically


@dataclass(frozen=True)
class SavedFile:
    name: str
    size: int
    checksum_type: str
    checksum: str
    mtime_ns: int

    def is_untouched(self, folder: Path) -> bool:
        try:
            status = (folder / self.name).stat()
        except (OSError, ValueError):
            return False
        return (status.st_size, status.st_mtime_ns) == (self.size, self.mtime_ns)


@dataclass(frozen=True)
class Receipt:
    origin: str
    """The page of the dataset or commit, even if a mirror supplied the files."""
    version: str
    licence: str
    complete: bool
    """Whether the latest download ran to its end, and none of `files` has changed since."""
    files: tuple[SavedFile, ...]
    """The files that have been verified, in order of name."""
    listed: tuple[RemoteFile, ...] = ()
    """All that the host lists for this version, so that choosing among them takes no request."""
    format: Literal[1] = 1

    def lacking(self, wanted: tuple[RemoteFile, ...], folder: Path) -> list[RemoteFile]:
        intact = {(file.name, file.checksum) for file in self.files if file.is_untouched(folder)}
        return [file for file in wanted if (file.name, file.checksum) not in intact]

    def including(self, saved: SavedFile) -> "Receipt":
        files = {file.name: file for file in (*self.files, saved)}
        return replace(self, files=tuple(files[name] for name in sorted(files)))


def read_receipt(folder: Path) -> Receipt | None:
    """The receipt of the download in `folder`, or None if it has no readable one."""
    try:
        text = receipt_path(folder).read_bytes()
    except OSError:
        return None

    from pydantic import TypeAdapter, ValidationError

    try:
        receipt = TypeAdapter(Receipt).validate_json(text)
    except ValidationError:
        return None
    untouched = all(file.is_untouched(folder) for file in receipt.files)
    return replace(receipt, complete=receipt.complete and untouched)


def write_receipt(folder: Path, receipt: Receipt) -> None:
    write_atomically(receipt_path(folder), json.dumps(asdict(receipt), indent=1).encode())
