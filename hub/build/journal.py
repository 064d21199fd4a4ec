"""Fill shards with finished items, and keep the record that lets a build carry on after a kill."""

import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from hub.errors import BadCase
from hub.files import write_atomically
from hub.store.chunks import Layout
from hub.store.encoding import EncodedItem
from hub.store.manifest import InnerPath, StoredFile
from hub.store.shard_writer import ShardWriter
from hub.store.statistics import Moments
from hub.store.verify import damaged_files

WORK_FOLDER = ".build"
SHARD_BYTES = 64 * 2**20
SHARD_ITEMS = 256


class PlacedArray(BaseModel):
    offset: int
    length: int
    moments: Moments | None


class ItemRecord(BaseModel):
    digest: str
    facts: dict[str, Any]
    arrays: dict[str, PlacedArray]


class ShardRecord(BaseModel):
    key: str
    path: str = ""
    files: dict[InnerPath, StoredFile] = {}
    layouts: dict[str, Layout] = {}
    items: dict[str, ItemRecord] = {}
    failures: dict[str, str] = {}


class Journal:
    """Records stay on disk until they are needed, so memory holds one shard's at a time."""

    def __init__(self, folder: Path, key: str, shard_items: int = SHARD_ITEMS) -> None:
        self._folder = folder
        self._work = folder / WORK_FOLDER
        self._key = key
        self._shard_items = shard_items
        self.files: dict[str, StoredFile] = {}
        self.done: set[str] = set()
        self._work.mkdir(exist_ok=True)
        self._recover()
        self._number = max((int(path.stem) + 1 for path in self._record_paths()), default=0)
        self._begin_shard()

    def _record_paths(self) -> list[Path]:
        return sorted(self._work.glob("[0-9]*.json"))

    def _recover(self) -> None:
        """Keep the shards that were finished from this very source and are still whole."""
        for path in self._record_paths():
            try:
                record = ShardRecord.model_validate_json(path.read_bytes())
            except ValidationError:
                record = None
            if record and record.key == self._key and not damaged_files(self._folder, record.files):
                self._count(record)
            else:
                path.unlink()

    def _count(self, record: ShardRecord) -> None:
        self.files |= record.files
        self.done |= record.items.keys() | record.failures.keys()

    def _begin_shard(self) -> None:
        draft = self._work / "shard"
        if draft.exists():
            shutil.rmtree(draft)
        self._writer = ShardWriter(draft)
        self._record = ShardRecord(key=self._key)

    def add(self, name: str, outcome: EncodedItem | BadCase) -> None:
        if isinstance(outcome, BadCase):
            self._record.failures[name] = str(outcome)
            return
        if self._record.layouts and self._record.layouts.keys().isdisjoint(outcome.arrays):
            # Another view's arrays. Kept apart, they can be added without changing shards that are in use.
            self.finish_shard()
        record, arrays = self._record, {}
        for array_name, array in outcome.arrays.items():
            offset = self._writer.append(array_name, array)
            arrays[array_name] = PlacedArray(offset=offset, length=array.length, moments=array.moments)
            record.layouts[array_name] = array.layout
        record.items[name] = ItemRecord(digest=outcome.digest, facts=outcome.facts, arrays=arrays)
        if self._writer.size >= SHARD_BYTES or len(record.items) >= self._shard_items:
            self.finish_shard()

    def finish_shard(self) -> None:
        record, files = self._record, self._writer.finish()
        content = hashlib.sha256("".join(path + files[path].sha256 for path in sorted(files)).encode())
        record.path = f"arrays/{self._number:05d}-{content.hexdigest()[:12]}.zarr"
        for path, file in files.items():
            # File by file, because an earlier build may have this same shard, and be in use.
            target = self._folder / record.path / path
            target.parent.mkdir(parents=True, exist_ok=True)
            (self._writer.folder / path).replace(target)
            record.files[f"{record.path}/{path}"] = file
        write_atomically(self._work / f"{self._number:05d}.json", record.model_dump_json().encode())
        self._count(record)
        self._number += 1
        self._begin_shard()

    def records(self) -> Iterator[ShardRecord]:
        return (ShardRecord.model_validate_json(path.read_bytes()) for path in self._record_paths())

    def close(self) -> None:
        self._writer.abandon()


def discard_journal(folder: Path) -> None:
    shutil.rmtree(folder / WORK_FOLDER, ignore_errors=True)
