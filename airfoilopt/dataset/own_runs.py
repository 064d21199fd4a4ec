"""Read a user's own optimisations into cases, which join the release's or stand alone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from airfoilopt.dataset.cases import OUTPUTS, AirfoilCase, Trajectory, geometry_ids, rms_distance
from airfoilopt.dataset.release import File
from airfoilopt.geometry import area, respace
from airfoilopt.optimization.record import PROBLEM, RECORD_FILE, OptimizationRecord
from hub.builder import SPLITS, Finding
from hub.errors import DataError
from hub.splits import any_split

PREFIX = "own/"
"""Starts the id of each such case."""

# RMS, in chords. Reading an airfoil from a file splines and turns it, which moves it by up to 8e-4.
_SAME_START = 2e-3


def is_own_run(name: str) -> bool:
    """Return whether a path in a source is the record of an optimisation."""
    return name.rpartition("/")[2] == RECORD_FILE


def read_own_runs(
    files: Sequence[File], published: Sequence[AirfoilCase]
) -> tuple[list[AirfoilCase], list[str], list[Finding]]:
    """Return the usable runs as cases, notes for the user, and the runs that were rejected.

    Beside `published` cases, a run takes the split of the airfoil that it starts from, and otherwise trains.
    Without any, the runs are split by a hash of their initial airfoil.
    """
    cases = []
    rejected = []
    solvers = set()
    for file in sorted(files):
        folder = PurePosixPath(file.name).parent.as_posix().removeprefix(".")
        case_id = PREFIX + (folder or "run")
        try:
            record = OptimizationRecord.parse(file.content, file.name)
            cases.append(_as_case(record, case_id, file.name))
            dissipation = "scalar" if record.method_version == 1 else "matrix"
            solvers.add(f"{record.solver} on {record.setup.mesh} with {dissipation} dissipation")
        except (DataError, ValueError) as error:
            rejected.append(Finding(case_id, file.name, str(error).removeprefix(f"{file.name}: ")))
    if not cases:
        return [], [], rejected

    if published:
        splits = _splits_beside(cases, published)
    else:
        splits = [any_split(geometry) for geometry in geometry_ids(cases, _SAME_START)]
    cases = [replace(case, split=split) for case, split in zip(cases, splits, strict=True)]
    note = f"{len(cases)} cases are your own runs, solved by {', '.join(sorted(solvers))} and not by ADflow."
    return cases, [note], rejected


def _as_case(record: OptimizationRecord, case_id: str, place: str) -> AirfoilCase:
    if not record.ending:
        raise DataError("the run is unfinished")
    best = record.best
    if not best:
        raise DataError("no evaluation meets the constraints")
    evaluations = list(record.evaluations)
    if evaluations[-1] is not best:
        evaluations.append(best)  # A trajectory ends on its optimum, as the release's do.

    initial = np.array(record.setup.initial)
    shapes = np.array([respace(np.array(evaluation.coordinates)) for evaluation in evaluations])
    values = {name: getattr(record.setup, name) for name in PROBLEM}
    values["area_initial"] = float(area(initial))
    histories = {}
    for name in OUTPUTS:
        # The None of a failed flow becomes NaN.
        histories[name] = np.array([getattr(evaluation, name) for evaluation in evaluations], float)
        values[name] = histories[name][-1]
    trajectory = Trajectory(np.arange(len(evaluations)), histories, shapes, place)
    return AirfoilCase(case_id, "train", place, initial, shapes[-1], values, trajectory)


def _splits_beside(cases: Sequence[AirfoilCase], published: Sequence[AirfoilCase]) -> list[str]:
    """Give each case the latest split of any published case with its initial airfoil, or else `train`."""
    shapes = np.array([case.initial for case in published])
    ranks = np.array([SPLITS.index(case.split) for case in published])
    splits = []
    for case in cases:
        is_twin = rms_distance(shapes, case.initial) < _SAME_START
        splits.append(SPLITS[ranks[is_twin].max(initial=0)])
    return splits
