"""Check a built dataset against its manifest."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hub.progress import progress_bar
from hub.store.manifest import StoredFile, read_manifest
from hub.store.reading import StoredView
from hub.store.table import fingerprint, shared_geometry


def damaged_files(folder: Path, files: Mapping[str, StoredFile]) -> dict[str, str]:
    """Path -> what is wrong, for each file that differs from its record."""
    damaged = {}
    total = sum(file.size for file in files.values())
    with ThreadPoolExecutor(4) as pool, progress_bar("Checking", total, unit="B", unit_scale=True) as bar:
        problems = pool.map(lambda path: files[path].problem(folder / path), files)
        for path, problem in zip(files, problems, strict=True):
            bar.update(files[path].size)
            if problem:
                damaged[path] = problem
    return damaged


def find_problems(folder: Path) -> list[str]:
    manifest = read_manifest(folder)
    damaged = damaged_files(folder, manifest.files)
    problems = [f"{path} {problem}" for path, problem in damaged.items()]
    for config, view in manifest.views.items():
        if view.table in damaged:
            continue
        table = StoredView(folder, manifest, config, "default").table
        source_columns = [name for name in view.scalars if name not in view.derived]
        for name, partition in view.partitions.items():
            found = fingerprint(table, source_columns, name, manifest.attributes)
            if found != partition.fingerprint:
                problems.append(f"{config}/{name} has fingerprint {found}, not {partition.fingerprint}")
            if name not in manifest.overlapping and (overlap := shared_geometry(table, name)):
                problems.append(overlap)
    return problems
