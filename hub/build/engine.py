"""One build, from claiming its folder to writing the manifest.

Shards and tables are named after their content. So a new build grows beside the old one, and
replacing the manifest switches from one to the other in a single step.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hub.build.cutting import achievable, cut, items_needed
from hub.build.journal import SHARD_ITEMS, WORK_FOLDER, Journal, convert_items
from hub.build.replacing import adds_nothing_to, check_nothing_is_lost, default_splits
from hub.build.room import make_room
from hub.build.views import Catalogue, describe_partitions, write_view
from hub.builder import Assembly, Builder, Job, SourceFile
from hub.cache import code_of, package_of
from hub.errors import DataError
from hub.fetch import read_receipt
from hub.files import BUILD_LOCK, write_atomically
from hub.folders import claim
from hub.progress import say
from hub.store.manifest import (
    MANIFEST_FILE,
    SUBSET_FORMAT_VERSION,
    Manifest,
    NewerFormat,
    StoredFile,
    Upstream,
    ViewRecord,
    damaged_files,
    read_manifest,
)
from hub.store.reading import view_of
from hub.store.table import shards_in
from hub.subset import WHOLE, SelectiveJob, StreamingBuilder, Subset
from hub.workers import Pool, open_pool

if TYPE_CHECKING:
    from hub.fetch.delivery import Delivery

_SHARD_OR_TABLE = re.compile(r"arrays/\d{5,}-[0-9a-f]{12}\.zarr|tables/[\w-]+-[0-9a-f]{12}\.parquet")


def build(
    builder: Builder,
    source: "Path | Delivery | None",
    out: Path,
    options: Mapping[str, Any] | None = None,
    *,
    subset: Subset = WHOLE,
    workers: int | None = None,
    scheduler: str | None = None,
    real_only: bool = False,
    overwrite: bool = False,
    shard_items: int = SHARD_ITEMS,
) -> Manifest:
    """Build a dataset, carrying on from whatever the same call left in its folder.

    Args:
        builder: The dataset's builder.
        source: Its files, or None if it needs none. A `StreamingBuilder` also takes a `Delivery`.
        out: A new or empty folder, or one that holds a build of the same dataset.
        options: Keywords for `builder.job`.
        subset: The part to build. It is added to a subset that `out` holds, and a whole build is kept.
        workers: The number of processes that convert. By default there is one a core.
        scheduler: The address of a Dask cluster that converts in their place.
        real_only: Refuse a source that proves to be synthetic.
        overwrite: Replace an earlier build even if its cases are lost or change split.
        shard_items: The most items that one shard holds.

    Returns:
        The manifest of the build that `out` now holds.
    """
    name = builder.about.name
    new_job = partial(builder.job, source, **(options or {}))  # type: ignore[arg-type]
    new_pool = partial(open_pool, workers, scheduler)
    work = _Build(
        builder, new_job(), new_job, new_pool, source, out, subset, real_only, overwrite, shard_items
    )
    is_resumable = partial(_is_build_folder, out, name)
    try:
        with claim(out, f"a build of {name}", is_resumable, lock=BUILD_LOCK, keep_lock=True, wait=True):
            manifest = work.run()
            _remove_unused(out, manifest.files)
            if not manifest.subset:  # A subset's journal lets it be extended.
                shutil.rmtree(out / WORK_FOLDER, ignore_errors=True)
            return manifest
    except (OSError, MemoryError) as error:
        cause = "out of memory" if isinstance(error, MemoryError) else error
        raise DataError(
            f"The build in {out} stopped: {cause}. The same command carries on from here."
        ) from error


@dataclass(frozen=True)
class _Build:
    """The work of `build`, once the folder is held."""

    builder: Builder
    job: Job
    new_job: Callable[[], Job]
    new_pool: Callable[[], AbstractContextManager[Pool]]
    source: "Path | Delivery | None"
    out: Path
    subset: Subset
    real_only: bool
    overwrite: bool
    shard_items: int

    @property
    def items_key(self) -> str:
        """Finished shards are reused while this stays the same."""
        about = self.builder.about
        return _hash(code_of(self.builder), about.name, about.version, self.job.items_key)

    @property
    def build_key(self) -> str:
        """A finished build is up to date while this stays the same."""
        key = _hash(self.items_key, self.job.assembly_key, asdict(self.subset))
        return f"{code_of(self.builder)}-{key}"

    def run(self) -> Manifest:
        """Return the manifest that the folder ends with: the earlier one, or a new one."""
        earlier = _earlier_build(self.out)
        if earlier is None or self.overwrite:
            return self._replace(earlier, protected=None)
        if earlier.subset:
            return replace(self, subset=earlier.subset.union(self.subset))._replace(earlier, earlier)
        has_arrays = any(view.arrays for view in earlier.views.values())
        if not self.subset.is_whole and (has_arrays or not self.subset.arrays):
            say(
                f"{self.out} holds the whole dataset, so it is kept. --overwrite replaces it with the subset."
            )
            return earlier
        return self._replace(earlier, earlier)

    def _replace(self, earlier: Manifest | None, protected: Manifest | None) -> Manifest:
        """Build beside the `earlier` build, and switch to the new one unless `protected` says otherwise."""
        out = self.out
        earlier_splits = {}
        if protected:
            if protected.build_key == self.build_key and not damaged_files(out, protected.files):
                say(f"{out} is up to date")
                return protected
            earlier_splits = default_splits(out, protected)
            self.job.continue_from(earlier_splits)

        manifest = self._write_data(earlier.files if earlier else {}, earlier_splits)
        if protected:
            if adds_nothing_to(protected, manifest, out):
                say(f"{out} already holds these rows and more, so it is kept")
                return protected
            check_nothing_is_lost(protected, manifest, out)
        elif earlier and manifest.subset:
            manifest.files = _files_with_rows(out, manifest)
        write_atomically(out / MANIFEST_FILE, manifest.model_dump_json(indent=1).encode())
        return manifest

    def _write_data(self, files_in_use: Iterable[str], earlier_splits: Mapping[str, str]) -> Manifest:
        """Write the shards and the tables, and return their manifest, which is not yet on disk."""
        with closing(Journal(self.out, self.items_key, self.shard_items)) as journal:
            _remove_unused(self.out, [*journal.files, *files_in_use])
            if journal.done:
                say(f"Resuming: {len(journal.done)} cases are already converted")
            delivery = None if isinstance(self.source, Path) else self.source
            if delivery:
                assert isinstance(self.builder, StreamingBuilder)
                make_room(delivery, self.subset, self.out, self.builder.case_bytes, bool(journal.done))
            with self.new_pool() as pool:
                self._convert(journal, pool, earlier_splits)
            if delivery:
                delivery.finish(fetch_rest=self.subset.is_whole)

        catalogue = Catalogue(journal.records())
        assembly = self.job.assemble(catalogue.facts, catalogue.failures)
        views = {}
        files = dict(journal.files)
        for config, rows in cut(assembly, self.subset).items():
            view, table_file = write_view(self.out, config, rows, catalogue)
            views[config] = view
            files[view.table] = table_file
        if assembly.synthetic and self.real_only:
            raise DataError(f"A synthetic source cannot be cached as {self.builder.about.name}. Give --out.")
        manifest = self._manifest(assembly, views, files)
        if not self.subset.is_whole:
            _mark_as_subset(manifest, achievable(self.subset, assembly), assembly, catalogue)
        return manifest

    def _convert(self, journal: Journal, pool: Pool, earlier_splits: Mapping[str, str]) -> None:
        """Put the items that the subset needs in the journal."""
        job = self.job
        if isinstance(job, SelectiveJob):
            job.narrow(self.subset, frozenset(journal.surveyed), self.out / WORK_FOLDER / self.items_key)
        if isinstance(job, SelectiveJob) or self.subset.is_whole:
            convert_items(job, journal, pool)
            return

        # This job tells a case's split only at the end. So all are surveyed, and some are converted again.
        surveyor = self.new_job()
        surveyor.continue_from(earlier_splits)
        convert_items(surveyor, journal, pool, skipped=journal.surveyed, keep=False)
        catalogue = Catalogue(journal.records())
        needed = items_needed(surveyor.assemble(catalogue.facts, catalogue.failures), self.subset)
        convert_items(job, journal, pool, skipped=journal.surveyed - needed)

    def _manifest(
        self, assembly: Assembly, views: dict[str, ViewRecord], files: dict[str, StoredFile]
    ) -> Manifest:
        about = self.builder.about
        columns: set[str] = set()
        for view in views.values():
            columns.update(view.scalars, view.arrays)
        return Manifest(
            name=about.name,
            version=about.version,
            summary=about.summary,
            licence=about.licence,
            licence_id=about.licence_id,
            citation=about.citation,
            columns={name: meaning for name, meaning in about.columns.items() if name in columns},
            faults=list(about.faults),
            synthetic=about.synthetic or assembly.synthetic,
            upstream=self._upstream(assembly.sources),
            attributes=assembly.attributes,
            facts={**about.facts, **assembly.facts},
            views=views,
            overlapping=list(assembly.overlapping),
            rejected=assembly.rejected,
            flagged=assembly.flagged,
            notes=assembly.notes,
            build_key=self.build_key,
            sources=assembly.sources,
            files=files,
        )

    def _upstream(self, used: Sequence[SourceFile]) -> Upstream | None:
        """Return who published the source, if every file that was used came from them."""
        about = self.builder.about
        if self.source is None:
            origin = f"the {package_of(self.builder)} package's own data"
            return Upstream(origin=origin, version=about.version) if about.bundled else None
        if not isinstance(self.source, Path):
            return Upstream(origin=self.source.receipt.origin, version=self.source.receipt.version)
        receipt = read_receipt(self.source)
        if receipt is None or not receipt.complete:
            return None
        verified = {(file.name, file.size) for file in receipt.files}
        if any((file.name, file.size) not in verified for file in used):
            return None
        return Upstream(origin=receipt.origin, version=receipt.version)


def _mark_as_subset(manifest: Manifest, subset: Subset, assembly: Assembly, catalogue: Catalogue) -> None:
    """Record what the build holds, and the partitions of the whole where every case was read."""
    manifest.format_version = SUBSET_FORMAT_VERSION
    manifest.subset = subset
    for config, record in manifest.views.items():
        is_known = not (record.arrays and assembly.has_unread_items)
        if is_known and not manifest.held_of(config).has_every_case:
            manifest.whole[config] = describe_partitions(assembly.views[config], assembly, catalogue)


def _files_with_rows(folder: Path, manifest: Manifest) -> dict[str, StoredFile]:
    """Return the manifest's files, without the shards that no row points to."""
    used = set()
    for config, record in manifest.views.items():
        table = view_of(folder, manifest, config).table
        used.add(record.table)
        for array in record.arrays:
            used.update(shards_in(table[array]))
    return {path: file for path, file in manifest.files.items() if _entry_of(path) in used}


def _entry_of(path: str) -> str:
    """Return the shard or the table that a file of a store belongs to."""
    return "/".join(path.split("/")[:2])


def _hash(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _earlier_build(folder: Path) -> Manifest | None:
    """Return the manifest of the folder's finished build, if it has a sound one."""
    try:
        return read_manifest(folder)
    except NewerFormat:
        raise
    except DataError:
        return None


def _is_build_folder(folder: Path, name: str) -> bool:
    """Return whether a build has used the folder. Raise if building `name` there would destroy something."""
    earlier = _earlier_build(folder)
    if earlier and earlier.name != name:
        raise DataError(f"{folder} holds the dataset {earlier.name}. Choose another --out for {name}.")
    has_work_folder = (folder / WORK_FOLDER).exists()  # Looked for first, since a build makes it second.
    if earlier or (folder / BUILD_LOCK).exists():
        return True
    if has_work_folder:  # It is hidden, so the folder may pass for empty.
        raise DataError(f"{folder / WORK_FOLDER} is not ours, and would be deleted. Choose another --out.")
    return False


def _remove_unused(folder: Path, used_files: Iterable[str]) -> None:
    """Delete the shards and tables of replaced or abandoned builds, and nothing else."""
    used_entries = set(map(_entry_of, used_files))
    for path in [*folder.glob("arrays/*"), *folder.glob("tables/*")]:
        entry = path.relative_to(folder).as_posix()
        if entry in used_entries or not _SHARD_OR_TABLE.fullmatch(entry):
            continue
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
