"""Read the published release into cases. Upstream's names and units end here.

The release has three folders of optima, as .npy files. Its trajectories are a pickled table and pickled
shapes, with an entry for each of those folders. Only position ties them together, so all of it is checked.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from airfoilopt.dataset.array_files import load_arrays, load_frames, load_npy
from airfoilopt.dataset.cases import AirfoilCase, Trajectory
from airfoilopt.dataset.upstream import FULL, SHAPES, SPLIT_OF_FOLDER, TABLE, THINNED
from airfoilopt.geometry import POINTS
from airfoilopt.rows import COUNTS_PER_UNIT_DRAG
from hub.errors import DataError
from hub.files import LFS_POINTER_START

# Every pair of airfoils is compared. The largest published folder has 748.
MAX_CASES_A_FOLDER = 5_000
MISSING = -9999
# Upstream's name for each parameter, in the order of opt_params.npy, and ours.
PARAMETERS = {
    "mach": "mach",
    "reynolds": "reynolds",
    "cl_target": "cl_target",
    "area_target": "area_ratio_min",
    "alpha": "alpha_deg",
    "area_initial": "area_initial",
    "cd_val": "cd",
    "cl_val": "cl",
    "cl_con": "lift_error",
    "area_con": "area_ratio",
}

_OPTIMA_FILE = re.compile(
    r"(?:^|(?:^|/)optimized_data/)((?:train|test|val)/(?:init_airfoils|opt_airfoils|opt_params)\.npy)$"
)
_TRAJECTORIES_FILE = re.compile(rf"(?:^|/)((?:{THINNED}|{FULL})/train_test_val(?:_airfoils)?\.pkl)$")


class File(NamedTuple):
    """A file of the source, under its whole name there."""

    name: str
    content: bytes

    @property
    def is_lfs_pointer(self) -> bool:
        """Whether it is the stub that a clone without Git LFS leaves in place of the data."""
        return self.content.startswith(LFS_POINTER_START)


class _Optima(NamedTuple):
    """One upstream folder."""

    cases: list[AirfoilCase]
    parameters: np.ndarray
    """(cases, 10), as the file has them."""


def release_role(name: str) -> str | None:
    """Return which of the release's files a path is, such as `val/opt_params.npy`, whatever wraps it."""
    match = _OPTIMA_FILE.search(name) or _TRAJECTORIES_FILE.search(name)
    return match[1] if match else None


def is_missing(values: np.ndarray) -> np.ndarray:
    """Tell which values are not finite, or are upstream's mark for a missing one."""
    return ~np.isfinite(values) | (values == MISSING)


def read_release(files: Mapping[str, File], with_trajectories: bool) -> tuple[list[AirfoilCase], list[str]]:
    """Return the cases, and notes for the user on which files were used. `files` are by `release_role`."""
    folders = [_read_optima(files, folder) for folder in SPLIT_OF_FOLDER]
    cases = [case for folder in folders for case in folder.cases]
    notes = [
        f"{file.name} is a Git LFS pointer, not the data, and was not used. `git lfs pull` fetches it."
        for file in files.values()
        if file.is_lfs_pointer
    ]
    usable = {role: file for role, file in files.items() if not file.is_lfs_pointer}
    # Without trajectories, a table still gives the case numbers.
    preferred = (FULL, THINNED) if with_trajectories else (THINNED, FULL)
    chosen = next((folder for folder in preferred if f"{folder}/{TABLE}" in usable), None)
    if chosen is None:
        notes.append(
            f"The source has no {THINNED}/{TABLE}, so there are no trajectories, and each case is named by "
            "its folder and row in place of its upstream number."
        )
        return cases, notes

    table = usable[f"{chosen}/{TABLE}"]
    if not with_trajectories:
        notes.append("This download is for the optima. Ask for the config trajectories to fetch those too.")
        return [replace(case, trajectory=None) for case in _join_table(folders, table, None)], notes

    shapes = usable.get(f"{chosen}/{SHAPES}")
    kept = "every evaluation" if chosen == FULL else "about a quarter of the evaluations"
    coordinates = f"with shapes from {shapes.name}" if shapes else "without shapes"
    notes.append(f"The trajectories come from {table.name}: {kept}, {coordinates}.")
    return _join_table(folders, table, shapes), notes


def _in_our_units(parameters: np.ndarray) -> dict[str, Any]:
    """Turn one row of parameters, or (rows, 10), into values under our names. A missing one becomes NaN."""
    known = np.where(is_missing(parameters), np.nan, parameters)
    values = dict(zip(PARAMETERS.values(), known.T, strict=True))
    values["cd"] = values["cd"] / COUNTS_PER_UNIT_DRAG
    return values


def _read_optima(files: Mapping[str, File], folder: str) -> _Optima:
    """Read one upstream folder. Its cases are named by their row, since it has no case numbers."""
    initial = _read_array(files, f"{folder}/init_airfoils.npy", (2, POINTS))
    optimized = _read_array(files, f"{folder}/opt_airfoils.npy", (2, POINTS))
    parameters = _read_array(files, f"{folder}/opt_params.npy", (len(PARAMETERS),))
    place = files[f"{folder}/opt_params.npy"].name.rpartition("/")[0]
    if not len(initial) == len(optimized) == len(parameters):
        raise DataError(
            f"{place} has {len(initial)} initial airfoils, {len(optimized)} optimized ones and "
            f"{len(parameters)} rows of parameters. Its files must come from one release."
        )
    cases = [
        AirfoilCase(
            case_id=f"{folder}-row-{row}",
            split=SPLIT_OF_FOLDER[folder],
            place=f"{place}, row {row}",
            initial=initial[row].T,
            optimized=optimized[row].T,
            values=_in_our_units(parameters[row]),
        )
        for row in range(len(parameters))
    ]
    return _Optima(cases, parameters)


def _read_array(files: Mapping[str, File], role: str, row_shape: tuple[int, ...]) -> np.ndarray:
    if role not in files:
        raise DataError(
            f"The source has no optimized_data/{role}. Give the upstream repository, its data folder or a "
            "zip of either."
        )
    file = files[role]
    if file.is_lfs_pointer:
        raise DataError(f"{file.name} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    array = load_npy(file.content, file.name)
    if array.shape[1:] != row_shape or not 0 < len(array) <= MAX_CASES_A_FOLDER:
        raise DataError(
            f"{file.name} has the shape {array.shape}, not 1 to {MAX_CASES_A_FOLDER:,} rows of {row_shape}."
        )
    return array


def _join_table(folders: Sequence[_Optima], table: File, shapes: File | None) -> list[AirfoilCase]:
    """Return the cases of all folders, each with its upstream number as its id, and its trajectory."""
    frames = load_frames(table.content, table.name)
    _check_count(frames, table)
    arrays = []
    if shapes:
        arrays = load_arrays(shapes.content, shapes.name)
        _check_count(arrays, shapes)

    cases = []
    for index, folder_name in enumerate(SPLIT_OF_FOLDER):
        optima = folders[index]
        place = f"{table.name}, frame {index} ({folder_name})"
        numbers, steps, parameters = _frame_columns(frames[index], place)
        if shapes:
            _check_shapes(arrays[index], len(steps), f"{shapes.name}, array {index} ({folder_name})")
        case_rows = _rows_of_cases(numbers, steps, parameters, optima.parameters, place)
        for case, rows in zip(optima.cases, case_rows, strict=True):
            trajectory = Trajectory(steps[rows], _in_our_units(parameters[rows]))
            if shapes:
                coordinates = arrays[index][rows].transpose(0, 2, 1)
                trajectory = replace(trajectory, shapes=coordinates, shapes_file=shapes.name)
            cases.append(replace(case, case_id=str(numbers[rows.start]), trajectory=trajectory))

    number, count = Counter(case.case_id for case in cases).most_common(1)[0]
    if count > 1:
        raise DataError(f"{table.name} gives the number {number} to {count} cases.")
    return cases


def _check_count(entries: Sequence[object], file: File) -> None:
    if len(entries) != len(SPLIT_OF_FOLDER):
        raise DataError(f"{file.name} has {len(entries)} entries, not one each for train, test and val.")


def _check_shapes(array: np.ndarray, rows: int, place: str) -> None:
    if array.shape != (rows, 2, POINTS) or array.dtype.kind != "f":
        raise DataError(
            f"{place} is {array.dtype} of shape {array.shape}, but its table calls for floats of shape "
            f"{(rows, 2, POINTS)}. The two files must come from one folder of one release."
        )


def _frame_columns(frame: dict[str, np.ndarray], place: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the case number, the step and the ten parameters of each evaluation."""
    absent = [name for name in ("case_num", "slice_num", *PARAMETERS) if name not in frame]
    if absent:
        raise DataError(f"{place} lacks the columns {', '.join(absent)}.")
    for name in ("case_num", "slice_num"):
        values = frame[name]
        is_whole = (values >= 0) & (values < 2**31) & (values == np.floor(values))
        if not len(values) or not is_whole.all():
            raise DataError(f"{place}: {name} must hold whole numbers from zero up.")
    parameters = np.column_stack([frame[name] for name in PARAMETERS]).astype(np.float64)
    return frame["case_num"].astype(np.int64), frame["slice_num"].astype(np.int64), parameters


def _rows_of_cases(
    numbers: np.ndarray, steps: np.ndarray, parameters: np.ndarray, optima: np.ndarray, place: str
) -> list[slice]:
    """Cut a frame into the rows of each case. Each must end on exactly its optimum's parameters."""
    changes = np.flatnonzero(np.diff(numbers)) + 1
    case_rows = [slice(start, stop) for start, stop in pairwise([0, *changes, len(numbers)])]
    if len(case_rows) != len(optima):
        raise DataError(
            f"{place} has {len(case_rows)} runs of one case_num, but that folder of optimized_data has "
            f"{len(optima)} cases. The files must come from one release, with their rows in its order."
        )
    for index, rows in enumerate(case_rows):
        number = numbers[rows.start]
        if np.any(np.diff(steps[rows]) <= 0):
            raise DataError(f"{place}: slice_num does not rise through case {number}.")
        last, optimum = parameters[rows][-1], optima[index]
        differs = (last != optimum) & ~is_missing(last) & ~is_missing(optimum)
        if differs.any():
            column = int(differs.argmax())
            raise DataError(
                f"{place}: case {number} ends with {list(PARAMETERS)[column]} {last[column]}, but row "
                f"{index} of opt_params.npy has {optimum[column]}. The files must come from one release."
            )
    return case_rows
