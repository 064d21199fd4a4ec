"""A dataset on a Dataverse server."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from hub.fetch.remote import HostError, Release, RemoteFile

if TYPE_CHECKING:
    from hub.fetch.host import Host

NAMES_SHOWN = 20


@dataclass(frozen=True)
class Dataverse:
    server: str
    doi: str
    wanted: tuple[str, ...] = ("*",)
    """`fnmatch` patterns. A file is wanted if its name, with or without its folder, matches any of them."""

    @property
    def persistent_id(self) -> str:
        return "doi:" + self.doi.removeprefix("https://doi.org/").removeprefix("doi:")

    @property
    def origin(self) -> str:
        return f"{self.server.rstrip('/')}/dataset.xhtml?persistentId={self.persistent_id}"

    def release(self, host: Host, version: str | None) -> Release:
        from hub.fetch.dataverse_api import read_release

        return read_release(host, self.server, self.persistent_id, version)

    def select(self, listed: tuple[RemoteFile, ...]) -> tuple[RemoteFile, ...]:
        if selected := tuple(file for file in listed if self._wants(file.name)):
            return selected
        names = sorted(repr(file.name) for file in listed)
        shown = ", ".join(names[:NAMES_SHOWN]) or "no files"
        more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
        raise HostError(
            f"No file of {self.persistent_id} matches {' or '.join(self.wanted)}. The host has {shown}{more}."
        )

    def server_of(self, file: RemoteFile) -> str:
        return self.server

    def _wants(self, path: str) -> bool:
        names = (path, path.rpartition("/")[2])
        return any(fnmatchcase(name, pattern) for name in names for pattern in self.wanted)
