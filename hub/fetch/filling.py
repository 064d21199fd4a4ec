"""Fills a locked folder: fixes the version, verifies the files that are there, and fetches the rest."""

import os
import shutil
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hub.builder import About
from hub.errors import DataError
from hub.fetch.checksums import checksum_of, require_checksum
from hub.fetch.host import Host, usable_server
from hub.fetch.names import partial_path, require_safe_names
from hub.fetch.parallel import run_in_parallel
from hub.fetch.receipt import Receipt, SavedFile, write_receipt
from hub.fetch.remote import HostError, Remote, RemoteFile
from hub.fetch.transfer import Transfer, size_of
from hub.progress import progress_bar, say

LFS_POINTER_START = b"version https://git-lfs"


class Filling:
    def __init__(
        self, remote: Remote, folder: Path, about: About, host: Host, earlier: Receipt | None
    ) -> None:
        self.remote, self.folder, self.about, self.host = remote, folder, about, host
        # Files that are all there can be verified offline, against the recorded list.
        if earlier and all((folder / file.name).exists() for file in remote.select(earlier.listed)):
            self.receipt = earlier
        else:
            self.receipt = self._ask_host(earlier)

    def run(self) -> Receipt:
        wanted = self.remote.select(self.receipt.listed)
        require_safe_names([file.name for file in wanted])
        for file in wanted:
            require_checksum(file)
        self._record(replace(self.receipt, complete=False, files=self._still_ours(wanted)))

        self._verify_present(self.receipt.lacking(wanted, self.folder))
        if missing := self.receipt.lacking(wanted, self.folder):
            self._announce(wanted, missing)
            self._require_space(missing)
            self._fetch(missing)
        self._record(replace(self.receipt, complete=True))
        return self.receipt

    def _ask_host(self, earlier: Receipt | None) -> Receipt:
        try:
            release = self.remote.release(self.host, earlier.version if earlier else None)
        except HostError as error:
            if earlier is None:
                raise
            raise HostError(
                f"{error} This folder stays on version {earlier.version}; an empty one gets the latest."
            ) from None
        saved = earlier.files if earlier else ()
        checksums = {file.name: file.checksum for file in release.files}
        for file in saved:
            if checksums.get(file.name, file.checksum) != file.checksum:
                raise DataError(
                    f"{self.folder} holds {file.name} with checksum {file.checksum}, but this server lists "
                    f"{checksums[file.name]} for the same version, {release.version}. To keep two releases "
                    "from mixing, use the server that began the download, or an empty folder."
                )
        licence = release.licence or self.about.licence
        return Receipt(self.remote.origin, release.version, licence, False, saved, release.files)

    def _still_ours(self, wanted: Sequence[RemoteFile]) -> tuple[SavedFile, ...]:
        """A changed file stays on the receipt until it is replaced: that is the permission to replace it."""
        names = {file.name for file in wanted}
        return tuple(
            file
            for file in self.receipt.files
            if file.is_untouched(self.folder) or (file.name in names and (self.folder / file.name).is_file())
        )

    def _verify_present(self, files: Sequence[RemoteFile]) -> None:
        present = [file for file in files if os.path.lexists(self.folder / file.name)]
        for file in present:
            if not (self.folder / file.name).is_file():
                raise self._in_the_way(file, "is not a file")
        ours = {file.name for file in self.receipt.files}
        total = sum(size_of(self.folder / file.name) for file in present)
        with progress_bar("Verifying", total, unit="B", unit_scale=True) as bar:
            for file in present:
                path = self.folder / file.name
                status = path.stat()
                if file.size not in (None, status.st_size):
                    fault = f"has {status.st_size:,} bytes, not {file.size:,}"
                elif (found := checksum_of(path, file.checksum_type, bar.update)) != file.checksum:
                    fault = f"has {file.checksum_type} checksum {found}, not {file.checksum}"
                else:
                    self._count(file, status)
                    continue
                if file.name not in ours:
                    raise self._in_the_way(file, "is a Git LFS pointer" if _is_lfs_pointer(path) else fault)
                say(f"{path} has changed since it was verified: it {fault}.")

    def _in_the_way(self, file: RemoteFile, fault: str) -> DataError:
        return DataError(
            f"{self.folder / file.name} {fault}. This download did not put it there, so it is left alone. "
            "Move it away and run the same command, or choose another folder."
        )

    def _announce(self, wanted: Sequence[RemoteFile], missing: Sequence[RemoteFile]) -> None:
        urls = (usable_server(self.host.mirror or self.remote.server_of(file)) for file in missing)
        hosts = " and ".join(sorted({url.host for url in urls}))
        total, left = sum(file.size or 0 for file in wanted), self._bytes_left(missing)
        bound = "at least " if any(file.size is None for file in wanted) else ""
        rest = f" ({_in_units(left)} to go)" if left < total else ""
        say(
            f"Downloading {self.about.name} from {hosts} into {self.folder}\n"
            f"Version: {self.receipt.version}\n"
            f"Size: {bound}{_in_units(total)} in {len(wanted)} file{'s' * (len(wanted) != 1)}{rest}\n"
            f"Licence: {self.receipt.licence}\n"
            f"Please cite: {self.about.citation}"
        )

    def _require_space(self, missing: Sequence[RemoteFile]) -> None:
        needed, free = self._bytes_left(missing), shutil.disk_usage(self.folder).free
        if needed > free:
            raise DataError(
                f"{self.about.name} needs {_in_units(needed)} more disk space in {self.folder}, which has "
                f"{_in_units(free)} free. Free some, or use another disk with --out or BLENDEDNET_HOME."
            )

    def _bytes_left(self, missing: Sequence[RemoteFile]) -> int:
        return sum(max(0, (file.size or 0) - size_of(self._partial(file))) for file in missing)

    def _fetch(self, missing: Sequence[RemoteFile]) -> None:
        sizes = [file.size for file in missing if file.size is not None]
        total = sum(sizes) if len(sizes) == len(missing) else None
        held = sum(size_of(self._partial(file)) for file in missing)
        with progress_bar("Downloading", total, initial=held, unit="B", unit_scale=True, delay=0) as bar:
            counting = threading.Lock()

            def advance(count: int) -> None:
                with counting:
                    bar.update(count)

            transfers = [
                Transfer(self.host, self.remote.server_of(file), file, self._partial(file), advance)
                for file in missing
            ]
            run_in_parallel(Transfer.run, transfers, self._give_final_name, self.host.patience.stop)

    def _give_final_name(self, transfer: Transfer) -> None:
        file, path = transfer.file, self.folder / transfer.file.name
        if os.path.lexists(path) and all(saved.name != file.name for saved in self.receipt.files):
            self._verify_present([file])  # The user put it there while the download ran.
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        transfer.partial.replace(path)
        self._count(file, path.stat())

    def _count(self, file: RemoteFile, status: os.stat_result) -> None:
        saved = SavedFile(file.name, status.st_size, file.checksum_type, file.checksum, status.st_mtime_ns)
        self._record(self.receipt.including(saved))
        self._partial(file).unlink(missing_ok=True)

    def _record(self, receipt: Receipt) -> None:
        write_receipt(self.folder, receipt)
        self.receipt = receipt

    def _partial(self, file: RemoteFile) -> Path:
        return partial_path(self.folder, file.name)


def _is_lfs_pointer(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(LFS_POINTER_START)) == LFS_POINTER_START


def _in_units(size: int) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} bytes"
