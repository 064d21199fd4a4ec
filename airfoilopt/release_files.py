"""Pick the release's files out of a source, whatever folders wrap them."""

import re
from typing import NamedTuple

from airfoilopt.optimization.record import RECORD_FILE
from airfoilopt.upstream import FULL, THINNED
from hub.errors import DataError
from hub.source import Source

# The largest published file has 287 MB.
MAX_FILE_BYTES = 2**30

_OPTIMA = re.compile(
    r"(?:^|(?:^|/)optimized_data/)((?:train|test|val)/(?:init_airfoils|opt_airfoils|opt_params)\.npy)$"
)
_TRAJECTORIES = re.compile(rf"(?:^|/)((?:{THINNED}|{FULL})/train_test_val(?:_airfoils)?\.pkl)$")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class File(NamedTuple):
    name: str
    """As the source has it."""
    content: bytes

    @property
    def is_lfs_pointer(self) -> bool:
        return self.content.startswith(_LFS_POINTER)


def is_own_run(name: str) -> bool:
    return name.rpartition("/")[2] == RECORD_FILE


def _role(name: str) -> str:
    match = _OPTIMA.search(name) or _TRAJECTORIES.search(name)
    return match[1] if match else name * is_own_run(name)


def read_files(source: Source) -> dict[str, File]:
    """By folder and name, such as `val/opt_params.npy`. A run has its whole path."""
    files: dict[str, File] = {}
    for member in source.members(lambda name: bool(_role(name))):
        role = _role(member.name)
        if role in files:
            raise DataError(
                f"The source has both {files[role].name} and {member.name}. Point --source at one copy."
            )
        if member.size > MAX_FILE_BYTES:
            raise DataError(f"{member.name} has {member.size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")
        files[role] = File(member.name, member.read())
    return files
