"""One build of `airfoilopt`: from a source's files to the configs `optima` and `trajectories`."""

import hashlib
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from airfoilopt.dataset.cases import (
    INPUTS,
    OUTPUTS,
    SIMILAR_SHAPE,
    AirfoilCase,
    Trajectory,
    geometry_ids,
    partitions,
    rms_distance,
)
from airfoilopt.dataset.own_runs import PREFIX, is_own_run, read_own_runs
from airfoilopt.dataset.release import File, is_missing, read_release, release_role
from airfoilopt.dataset.upstream import is_optima_download
from airfoilopt.geometry import POINTS
from airfoilopt.optimization.record import RECORD_FILE
from hub.builder import Assembly, Converted, Finding, Item, Job, View
from hub.errors import BadCase, DataError
from hub.source import Source, open_source

# The largest published file has 287 MB.
MAX_FILE_BYTES = 2**30


class _Contents(NamedTuple):
    """All that a source holds."""

    cases: list[AirfoilCase]
    notes: list[str]
    rejected: list[Finding]


class AirfoilJob(Job):
    """Builds a source that holds the release, a user's own optimisations, or both."""

    def __init__(self, source: Path) -> None:
        self._source = open_source(
            source, suffixes=(".npy", ".pkl", RECORD_FILE), unpacked=("opt_params.npy",)
        )
        self._with_trajectories = not is_optima_download(source)
        self._fraction_read = 0.0
        self.convert = convert_shapes
        self.chunk_rows = dict.fromkeys(("initial", "optimized", "coordinates"), POINTS)
        self.items_key = [self._source.key, self._with_trajectories]

    @cached_property
    def _contents(self) -> _Contents:
        release_files, run_files = _read_files(self._source)
        if run_files and not release_files:
            return _Contents(*read_own_runs(run_files, published=[]))
        published, notes = read_release(release_files, self._with_trajectories)
        runs, run_notes, rejected = read_own_runs(run_files, published)
        return _Contents(published + runs, notes + run_notes, rejected)

    def fraction_read(self) -> float:
        """Return the share of the items that `items` has got through."""
        return self._fraction_read

    def items(self, done: Container[str]) -> Iterator[Item]:
        """Yield each case's initial and optimized shapes, and then the shapes of each trajectory."""
        items = []
        # The optima go first, so that their shards come out the same when trajectories are added later.
        for case in self._contents.cases:
            shapes = {"initial": case.initial, "optimized": case.optimized}
            items.append(Item(_optimum_item(case.case_id), shapes))
        for case in self._contents.cases:
            if case.trajectory and case.trajectory.shapes is not None:
                items.append(Item(_trajectory_item(case.case_id), {"coordinates": case.trajectory.shapes}))
        for index, item in enumerate(items):
            self._fraction_read = index / len(items)
            if item.name not in done:
                yield item

    def assemble(self, facts: Mapping[str, dict[str, Any]], failures: Mapping[str, str]) -> Assembly:
        """Make the views and the partitions of the cases whose shapes converted."""
        cases = []
        trajectories = {}
        rejected = list(self._contents.rejected)
        for case in self._contents.cases:
            if reason := failures.get(_optimum_item(case.case_id)):
                rejected.append(Finding(case.case_id, case.place, reason))
                continue
            cases.append(case)
            if case.trajectory is None:
                continue
            if reason := failures.get(_trajectory_item(case.case_id)):
                rejected.append(Finding(case.case_id, case.trajectory.shapes_file, reason, ("trajectories",)))
            else:
                trajectories[case.case_id] = case.trajectory
        if not cases:
            raise DataError(f"No case is usable. The first, {rejected[0].file}: {rejected[0].reason}.")

        geometries = geometry_ids(cases)
        geometry_of = {case.case_id: geometry for case, geometry in zip(cases, geometries, strict=True)}
        views = {"optima": _optima_view(cases, geometry_of)}
        if trajectories:
            views["trajectories"] = _trajectories_view(trajectories, geometry_of)

        splits_of = partitions(cases, geometries)
        # `paper` reproduces the thesis, so it has a user's runs only when there is nothing else.
        published = {case.case_id: case.split for case in cases if not case.case_id.startswith(PREFIX)}
        if published:
            splits_of["paper"] = published
        return Assembly(
            views=views,
            partitions=splits_of,
            sources=self._source.files(_is_used),
            rejected=rejected,
            flagged=_stray_endings(cases),
            notes=self._contents.notes,
            overlapping=("paper",),
        )


def convert_shapes(shapes: Mapping[str, np.ndarray]) -> Converted:
    """Turn each named (..., 192, 2) array into float64 rows of x and y. A missing value rejects the item."""
    arrays = {}
    digest = hashlib.sha256()
    for name, shape in shapes.items():
        if is_missing(shape).any():
            raise BadCase(f"{name} has missing or infinite values")
        arrays[name] = np.ascontiguousarray(shape, "<f8").reshape(-1, 2)
        digest.update(arrays[name].tobytes())
    return Converted(arrays, digest.hexdigest())


def _is_used(name: str) -> bool:
    return is_own_run(name) or release_role(name) is not None


def _read_files(source: Source) -> tuple[dict[str, File], list[File]]:
    """Return the release's files by their `release_role`, and the records of a user's runs."""
    files: dict[str, File] = {}
    for member in source.members(_is_used):
        role = release_role(member.name) or member.name
        if role in files:
            raise DataError(
                f"The source has both {files[role].name} and {member.name}. Point --source at one copy."
            )
        if member.size > MAX_FILE_BYTES:
            raise DataError(f"{member.name} has {member.size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")
        files[role] = File(member.name, member.read())
    release_files = {role: file for role, file in files.items() if not is_own_run(role)}
    run_files = [file for role, file in files.items() if is_own_run(role)]
    return release_files, run_files


# A case is two items, so that the fingerprint of `optima` is the same with intermediate shapes and without.
def _optimum_item(case_id: str) -> str:
    return f"optimum {case_id}"


def _trajectory_item(case_id: str) -> str:
    return f"trajectory {case_id}"


def _optima_view(cases: Sequence[AirfoilCase], geometry_of: Mapping[str, str]) -> View:
    """Make a row for each case."""
    case_ids = [case.case_id for case in cases]
    columns = {}
    for name in (*INPUTS, *OUTPUTS):
        columns[name] = np.array([case.values[name] for case in cases])
    return View(
        scalars=_table(case_ids, geometry_of, columns),
        arrays=("initial", "optimized"),
        items=[_optimum_item(case_id) for case_id in case_ids],
        statistics=("initial", "optimized"),
    )


def _trajectories_view(trajectories: Mapping[str, Trajectory], geometry_of: Mapping[str, str]) -> View:
    """Make a row for each evaluation. The rows have coordinates only if every trajectory has them."""
    case_ids = []
    windows = []
    for case_id, trajectory in trajectories.items():
        for position in range(len(trajectory.steps)):
            case_ids.append(case_id)
            windows.append((position * POINTS, POINTS))
    columns = {"step": np.concatenate([trajectory.steps for trajectory in trajectories.values()])}
    for name in OUTPUTS:
        columns[name] = np.concatenate([trajectory.values[name] for trajectory in trajectories.values()])
    scalars = _table(case_ids, geometry_of, columns)
    if any(trajectory.shapes is None for trajectory in trajectories.values()):
        return View(scalars)
    return View(
        scalars,
        arrays=("coordinates",),
        items=[_trajectory_item(case_id) for case_id in case_ids],
        windows=windows,
        statistics=("coordinates",),
    )


def _table(case_ids: list[str], geometry_of: Mapping[str, str], columns: dict[str, np.ndarray]) -> pa.Table:
    """Put the two ids before the numeric columns, in which NaN becomes null."""
    ids = {"case_id": case_ids, "geometry_id": [geometry_of[case_id] for case_id in case_ids]}
    numbers = {name: pa.array(values, mask=np.isnan(values)) for name, values in columns.items()}
    return pa.table(ids | numbers)


def _stray_endings(cases: Sequence[AirfoilCase]) -> list[Finding]:
    """Flag each trajectory whose last shape is not its case's optimum, and refuse the source if most are not.

    Only position ties a shape to its row, so this is the one sign that the files do not belong together.
    """
    findings = []
    for case in cases:
        if case.trajectory is None or case.trajectory.shapes is None:
            continue
        last = case.trajectory.shapes[-1]
        if is_missing(last).any():
            continue
        distance = rms_distance(last, case.optimized)
        if distance > SIMILAR_SHAPE:
            reason = f"the last shape is {distance:.2g} RMS from the optimized airfoil"
            findings.append(Finding(case.case_id, case.trajectory.shapes_file, reason, ("trajectories",)))
    if 2 * len(findings) > len(cases):
        first = findings[0]
        raise DataError(
            f"{first.file} does not line up with its table: {len(findings)} of {len(cases)} trajectories "
            f"end away from their optimum. In case {first.case_id}, {first.reason}."
        )
    return findings
