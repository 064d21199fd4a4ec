"""What the downloader needs to know about a place where files are published."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from hub.errors import DataError

if TYPE_CHECKING:
    from hub.fetch.host import Host


class HostError(DataError):
    """The host cannot or will not give the files, so the user is told how to get them by hand."""


@dataclass(frozen=True)
class RemoteFile:
    name: str
    """Its path in the download folder, with forward slashes."""
    size: int | None
    checksum_type: str
    checksum: str
    address: str
    """Its path and query on the host."""


@dataclass(frozen=True)
class Release:
    version: str
    licence: str | None
    files: tuple[RemoteFile, ...]


class Remote(Protocol):
    @property
    def origin(self) -> str:
        """The page where a person finds the files. A folder belongs to one origin."""

    def release(self, host: Host, version: str | None) -> Release:
        """Describe `version`, or else the newest. `host` is used only if that takes a request."""

    def select(self, listed: tuple[RemoteFile, ...]) -> tuple[RemoteFile, ...]:
        """The files to download, given the files of a release."""

    def server_of(self, file: RemoteFile) -> str:
        """The server that has `file`, unless the user names another."""
