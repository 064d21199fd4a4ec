"""The entry point: returns at once if a folder is finished, and otherwise has one process fill it."""

from __future__ import annotations

import errno
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hub.errors import DataError
from hub.fetch.names import lock_path
from hub.fetch.receipt import Receipt, read_receipt
from hub.fetch.remote import HostError, Remote

if TYPE_CHECKING:
    from hub.builder import About

SERVER_VARIABLE = "BLENDEDNET_SERVER"


def download(remote: Remote, folder: Path, about: About, server: str | None = None) -> Receipt:
    """Make `folder` hold the verified files that `remote` wants, carrying on from whatever is there.

    `server`, or else `BLENDEDNET_SERVER`, replaces the remote's host. Every failure is a `DataError`.
    """
    try:
        receipt = _receipt_of(remote, folder)
        # Takes no lock and writes nothing, so that a finished folder may be read-only.
        if receipt and _is_finished(receipt, remote, folder):
            return receipt
        return _fill(remote, folder, about, server or os.environ.get(SERVER_VARIABLE) or None)
    except HostError as error:
        raise DataError(
            f"{error}\nThe same command carries on from what is in {folder}. Or download the files by hand "
            f"from {remote.origin} and run\n    blendednet convert {shlex.quote(about.name)} --source FOLDER"
        ) from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DataError(
                f"The disk that holds {folder} is full. Free some space and run the same command: "
                "it carries on from what has arrived."
            ) from None
        raise DataError(f"Cannot download into {folder}: {error}") from None


def _fill(remote: Remote, folder: Path, about: About, mirror: str | None) -> Receipt:
    from hub.fetch.filling import Filling
    from hub.fetch.host import Host, usable_server

    if mirror and not folder.exists():
        usable_server(mirror)  # A folder that exists may have all the files, and so need no server.
    with _locked(folder):
        receipt = _receipt_of(remote, folder)
        if receipt and _is_finished(receipt, remote, folder):
            return receipt  # The process that held the lock did the work, and may be reading the receipt.
        return Filling(remote, folder, about, Host(mirror), receipt).run()


def _is_finished(receipt: Receipt, remote: Remote, folder: Path) -> bool:
    return receipt.complete and not receipt.lacking(remote.select(receipt.listed), folder)


def _receipt_of(remote: Remote, folder: Path) -> Receipt | None:
    receipt = read_receipt(folder)
    if receipt and receipt.origin != remote.origin:
        raise DataError(
            f"{folder} holds a download of {receipt.origin}, not of {remote.origin}. "
            "Choose another folder, or move this one away."
        )
    return receipt


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    import filelock

    from hub.progress import say

    lock_path(folder).parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(lock_path(folder))
    try:
        held = lock.acquire(timeout=0)
    except filelock.Timeout:
        say(f"Waiting for another process that is downloading into {folder}.")
        held = lock.acquire()
    with held:
        yield
