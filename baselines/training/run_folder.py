"""The folder of a run, which belongs to one model, one dataset and one set of settings."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel

from hub.errors import DataError
from hub.files import write_atomically
from hub.store.reading import StoredView

RUN_FILE, LOCK_FILE = "run.json", ".run.lock"
CHECKPOINT_FILE, LOG_FILE, SCORE_FILE = "checkpoint.pt", "log.jsonl", "score.json"
PARTS_FOLDER, DESIGNS_FILE = "parts", "designs.npz"
# These do not change what is learnt, so a run may resume with others.
MACHINE_SETTINGS = ("keep", "workers", "cases_a_pass")

_WORK = {CHECKPOINT_FILE, SCORE_FILE, PARTS_FOLDER, DESIGNS_FILE, "model", "submission", "validation"}
_LITTER = {LOCK_FILE, f".{RUN_FILE}.draft", ".DS_Store"}


def describe_run(name: str, view: StoredView, *settings: BaseModel) -> dict[str, Any]:
    """What `run.json` holds."""
    description = {"model": name, "dataset": view.manifest.name, "partition": view.partition}
    description["fingerprint"] = view.division.fingerprint
    for group in settings:
        description |= group.model_dump(mode="json")
    return description


def results_folder(run: Path, split: str) -> Path:
    """A validation submission and its score are kept apart, so that neither passes for the test's."""
    return run if split == "test" else run / split


@contextmanager
def claim_run(folder: Path, description: Mapping[str, Any]) -> Iterator[None]:
    """Start a run in `folder`, or carry on the same one. Anything else that is there is left alone."""
    check_run(folder, description)  # before the lock, so that a refusal writes nothing
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / LOCK_FILE, blocking=False, preserve_lock_file=True))
        except Timeout:
            raise DataError(f"Another process is running in {folder}. Choose another --out.") from None
        check_run(folder, description)
        write_atomically(folder / RUN_FILE, json.dumps(description, indent=2).encode())
        yield


def check_run(folder: Path, description: Mapping[str, Any]) -> None:
    """Raise unless this run may use the folder. One that ended before saving any work has no claim on it."""
    entries = {entry.name for entry in folder.iterdir() if _has_content(entry)} if folder.exists() else set()
    if entries <= _LITTER:
        return
    earlier = _read_description(folder)
    if not {"model", "fingerprint"} <= earlier.keys():
        raise DataError(f"{folder} holds files that are not a run. Choose a new or empty --out.")
    if entries.isdisjoint(_WORK):
        return
    for name, value in description.items():
        if name.rpartition(".")[2] not in MACHINE_SETTINGS and earlier.get(name) != value:
            raise DataError(
                f"{folder} holds another run: its {name} is {earlier.get(name)}, not {value}. "
                "Choose another --out, or delete the folder."
            )


def _has_content(entry: Path) -> bool:
    return not entry.is_dir() or any(path.is_file() for path in entry.rglob("*"))


def _read_description(folder: Path) -> dict[str, Any]:
    try:
        description = json.loads((folder / RUN_FILE).read_bytes())
    except (OSError, ValueError):
        return {}
    return description if isinstance(description, dict) else {}
