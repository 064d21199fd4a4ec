"""The checksums that hosts publish."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from hub.fetch.remote import HostError, RemoteFile

HEX_DIGITS = {"md5": 32, "sha1": 40, "sha256": 64, "sha512": 128, "git-blob": 40}
BLOCK_BYTES = 1 << 20


def require_checksum(file: RemoteFile) -> None:
    digits = HEX_DIGITS.get(file.checksum_type)
    if digits is None or not re.fullmatch(f"[0-9a-f]{{{digits}}}", file.checksum):
        raise HostError(
            f"{file.name} cannot be verified: its checksum is given as {file.checksum_type!r} "
            f"{file.checksum!r}. The known types are {', '.join(HEX_DIGITS)}."
        )


def checksum_of(path: Path, checksum_type: str, on_block: Callable[[int], object]) -> str:
    """`on_block` gets the length of each block, and may raise to stop the reading."""
    is_blob = checksum_type == "git-blob"
    digest = hashlib.new("sha1" if is_blob else checksum_type, usedforsecurity=False)
    if is_blob:
        digest.update(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            digest.update(block)
            on_block(len(block))
    return digest.hexdigest()
