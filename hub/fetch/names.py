"""Where things go in a download folder, and which of a host's names are fit to be paths."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from hub.fetch.remote import HostError

BOOKKEEPING = ".blendednet-download"


def receipt_path(folder: Path) -> Path:
    return folder / BOOKKEEPING / "receipt.json"


def lock_path(folder: Path) -> Path:
    return folder / BOOKKEEPING / "lock"


def partial_path(folder: Path, name: str) -> Path:
    return folder / BOOKKEEPING / f"{hashlib.sha256(name.encode()).hexdigest()[:24]}.partial"


def require_safe_names(names: Sequence[str]) -> None:
    """Applies the rules of Linux, macOS and Windows everywhere, so that a folder can move between them."""
    seen: dict[PurePosixPath, str] = {}
    for name in names:
        parts = [unicodedata.normalize("NFC", part).casefold().rstrip(". ") for part in name.split("/")]
        if not all(parts) or parts[0] == BOOKKEEPING or re.search(r"[\\:\x00-\x1f\x7f\ud800-\udfff]", name):
            raise HostError(f"The host names a file {name!r}, which is not safe as a path inside the folder.")
        path = PurePosixPath(*parts)
        if path in seen:
            raise HostError(f"The host's files {seen[path]!r} and {name!r} would be saved as one file.")
        seen[path] = name
    for path, name in seen.items():
        for parent in path.parents:
            if parent in seen:
                raise HostError(f"The host has {seen[parent]!r} both as a file and as a folder of {name!r}.")
