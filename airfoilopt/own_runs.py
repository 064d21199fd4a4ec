"""A user's own optimisations, as cases that join the release's or stand alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from airfoilopt.geometry import area, respace
from airfoilopt.optimization.record import Evaluation, Record
from airfoilopt.release import Case, Release
from airfoilopt.release_files import File
from airfoilopt.splits import geometry_ids
from airfoilopt.trajectories import PARAMETERS, Trajectory
from airfoilopt.views import COUNTS_PER_UNIT_DRAG
from hub.builder import SPLITS, Finding
from hub.errors import DataError
from hub.splits import any_split

PREFIX = "own/"
# RMS, in chords. Reading an airfoil from a file splines and turns it, which moves it by up to 8e-4.
_SAME_START = 2e-3


def with_own_runs(release: Release, files: Sequence[File]) -> Release:
    """A run that starts from a published airfoil takes its split. Others train, or alone go by hash."""
    cases, rejected, solvers = [], [], set()
    for file in sorted(files):
        case_id = PREFIX + (PurePosixPath(file.name).parent.as_posix().removeprefix(".") or "run")
        try:
            record = Record.parse(file.content, file.name)
            cases.append(_case(case_id, file.name, record))
            solvers.add(f"{record.solver} on {record.setup.mesh}")
        except (DataError, ValueError) as error:
            rejected.append(Finding(case_id, file.name, str(error).removeprefix(f"{file.name}: ")))
    splits = _splits(cases, release.cases)
    cases = [replace(case, split=split) for case, split in zip(cases, splits, strict=True)]
    note = f"{len(cases)} cases are your own runs, solved by {', '.join(sorted(solvers))} and not by ADflow."
    return Release([*release.cases, *cases], [*release.notes, *[note] * bool(cases)], rejected)


def _splits(own: Sequence[Case], published: Sequence[Case]) -> list[str]:
    if not published:
        shapes = np.array([case.initial for case in own])
        return [any_split(group) for group in geometry_ids(shapes, _SAME_START)] if own else []
    shapes = np.array([c.initial for c in published])
    ranks = np.array([SPLITS.index(c.split) for c in published])
    distances = (np.sqrt(((shapes - case.initial) ** 2).mean(axis=(1, 2))) for case in own)
    return [SPLITS[ranks[apart < _SAME_START].max(initial=0)] for apart in distances]


def _case(case_id: str, place: str, record: Record) -> Case:
    if not record.ending:
        raise DataError("the run is unfinished")
    if not (best := record.best):
        raise DataError("no evaluation meets the constraints")
    # A trajectory ends on its optimum, as the release's do.
    steps = [*record.evaluations, *[best] * (best is not record.evaluations[-1])]
    initial = np.array(record.setup.initial)
    shapes = np.array([respace(np.array(s.coordinates)) for s in steps])
    rows = [_parameters(record, step, float(area(initial))) for step in steps]
    parameters = np.array([[row[name] for name in PARAMETERS] for row in rows])
    trajectory = Trajectory(-1, np.arange(len(steps)), parameters, shapes, place)
    return Case(case_id, "train", place, initial, shapes[-1], parameters[-1], trajectory)


def _parameters(record: Record, step: Evaluation, area_initial: float) -> Mapping[str, float]:
    setup, (cl, cd) = record.setup, np.array([step.cl, step.cd], float)
    problem = {"mach": setup.mach, "reynolds": setup.reynolds, "cl_target": setup.cl_target}
    problem |= {"area_target": setup.area_ratio_min, "area_initial": area_initial}
    found = {"alpha": step.alpha_deg, "cd_val": cd * COUNTS_PER_UNIT_DRAG, "cl_val": cl}
    return problem | found | {"cl_con": cl - setup.cl_target, "area_con": step.area_ratio}
