"""Find the submissions in a folder. Links are never followed: the site would publish what they point to."""

import os
from collections.abc import Iterator
from pathlib import Path

from baselines.submission import Submission
from baselines.submission.card import CARD_FILE, PREDICTIONS_FILE
from hub.errors import DataError

SUBMISSION_PARTS = (CARD_FILE, PREDICTIONS_FILE, "submission")
DEEPEST = 6


def find_folders(root: Path, skipped: Path) -> list[Path]:
    """Every submission or run under `root`, and each folder directly in it that holds none."""
    found = list(_entries(root, skipped, DEEPEST))
    if root in found:
        return found
    explained = {
        root / path.relative_to(root).parts[0] for path in (*found, skipped) if path.is_relative_to(root)
    }
    return sorted([*found, *(set(_children(root, skipped)) - explained)])


def open_submission(folder: Path) -> Submission:
    inner = folder / "submission"
    for path in (
        folder,
        *(folder / part for part in SUBMISSION_PARTS),
        inner / CARD_FILE,
        inner / PREDICTIONS_FILE,
    ):
        if path.is_symlink():
            raise DataError(f"{path} is a symbolic link. Put the files themselves here.")
    return Submission(folder)


def _entries(folder: Path, skipped: Path, depth: int) -> Iterator[Path]:
    if folder.is_symlink() or not os.access(folder, os.R_OK | os.X_OK):
        yield folder  # opening it gives the reason
        return
    children = _children(folder, skipped) if depth else []
    if _is_entry(folder):
        yield folder
        # The search goes on, or one stray submission.json would hide every entry below it.
        children = [child for child in children if child.name != "submission" and not child.is_symlink()]
    for child in children:
        yield from _entries(child, skipped, depth - 1)


def _is_entry(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir()}
    is_run = "run.json" in names or names == {"submission"}
    return is_run or not names.isdisjoint((CARD_FILE, PREDICTIONS_FILE))


def _children(folder: Path, skipped: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if (path.is_symlink() or path.is_dir()) and not path.name.startswith(".") and path != skipped
    ]
