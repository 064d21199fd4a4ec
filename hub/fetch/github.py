"""Files at one commit of a GitHub repository."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import quote

from hub.fetch.remote import Release, RemoteFile

if TYPE_CHECKING:
    from hub.fetch.host import Host

RAW_SERVER = "https://raw.githubusercontent.com"
LFS_SERVER = "https://media.githubusercontent.com"


@dataclass(frozen=True)
class PinnedFile:
    path: str
    size: int | None
    checksum_type: str
    """`sha256`, or `git-blob` for the SHA-1 that `git hash-object` prints."""
    checksum: str
    lfs: bool = False
    """The raw server gives only the pointer of a file that is kept in Git LFS."""


@dataclass(frozen=True)
class GitHubCommit:
    repository: str
    """As `owner/name`."""
    commit: str
    files: tuple[PinnedFile, ...]

    @property
    def origin(self) -> str:
        return f"https://github.com/{self.repository}/tree/{self.commit}"

    def release(self, host: Host, version: str | None) -> Release:
        return Release(self.commit, licence=None, files=())

    def select(self, listed: tuple[RemoteFile, ...]) -> tuple[RemoteFile, ...]:
        return tuple(
            RemoteFile(file.path, file.size, file.checksum_type, file.checksum.lower(), self._address(file))
            for file in self.files
        )

    def server_of(self, file: RemoteFile) -> str:
        in_lfs = any(pinned.lfs and pinned.path == file.name for pinned in self.files)
        return LFS_SERVER if in_lfs else RAW_SERVER

    def _address(self, file: PinnedFile) -> str:
        return quote(f"{'/media' if file.lfs else ''}/{self.repository}/{self.commit}/{file.path}")
