"""The folder of a run, which belongs to one model, one dataset and one set of settings."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hub.errors import DataError
from hub.files import write_atomically

RUN_FILE, LOCK_FILE = "run.json", ".run.lock"
# These do not change what is learnt, so a run may resume with others.
MACHINE_SETTINGS = ("keep", "workers", "cases_a_pass")


@contextmanager
def claim_run(folder: Path, description: Mapping[str, Any]) -> Iterator[None]:
    """Start a run in `folder`, or carry on the same one. Anything else that is there is left alone."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = {entry.name for entry in folder.iterdir()}
    if entries and entries.isdisjoint((RUN_FILE, LOCK_FILE)):
        raise DataError(f"{folder} holds files that are not a run. Choose a new or empty --out.")
    try:
        with FileLock(folder / LOCK_FILE, blocking=False, preserve_lock_file=True):
            if (folder / RUN_FILE).exists():
                _check_same(folder, description)
            write_atomically(folder / RUN_FILE, json.dumps(description, indent=2).encode())
            yield
    except Timeout:
        raise DataError(f"Another process is running in {folder}. Choose another --out.") from None


def _check_same(folder: Path, description: Mapping[str, Any]) -> None:
    try:
        earlier = dict(json.loads((folder / RUN_FILE).read_bytes()))
    except (TypeError, ValueError) as error:
        raise DataError(f"{folder / RUN_FILE} is damaged. Choose another --out.") from error
    for name, value in description.items():
        if name not in MACHINE_SETTINGS and earlier.get(name) != value:
            raise DataError(
                f"{folder} holds another run: its {name} is {earlier.get(name)}, not {value}. "
                "Choose another --out, or delete the folder."
            )
