"""Cut the tables of evaluations into cases, checking that they line up with the optima."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from airfoilopt.geometry import POINTS
from airfoilopt.pickles import load_arrays, load_frames
from airfoilopt.release_files import File
from airfoilopt.upstream import SPLIT_OF_FOLDER
from hub.errors import DataError

PARAMETERS = (
    *("mach", "reynolds", "cl_target", "area_target", "alpha"),
    *("area_initial", "cd_val", "cl_val", "cl_con", "area_con"),
)
MISSING = -9999


@dataclass(frozen=True)
class Trajectory:
    number: int
    steps: np.ndarray
    parameters: np.ndarray
    """A row an evaluation, in the order of `PARAMETERS`."""
    shapes: np.ndarray | None
    """(evaluations, 192, 2)"""
    shapes_file: str


def is_missing(values: np.ndarray) -> np.ndarray:
    return ~np.isfinite(values) | (values == MISSING)


def read_trajectories(table: File, shapes: File | None, optima: Sequence[np.ndarray]) -> list[Trajectory]:
    """One for each row of `optima`, which has the parameters of each upstream folder."""
    frames = load_frames(table.content, table.name)
    _check_count(frames, table)
    arrays = load_arrays(shapes.content, shapes.name) if shapes else []
    if shapes:
        _check_count(arrays, shapes)

    trajectories = []
    for index, folder in enumerate(SPLIT_OF_FOLDER):
        place = f"{table.name}, frame {index} ({folder})"
        numbers, steps, parameters = _columns(frames[index], place)
        if shapes:
            _check_shapes(arrays[index], len(steps), f"{shapes.name}, array {index} ({folder})")
        for rows in _cases(numbers, steps, parameters, optima[index], place):
            coordinates = arrays[index][rows].transpose(0, 2, 1) if shapes else None
            number, file = int(numbers[rows.start]), shapes.name if shapes else ""
            trajectories.append(Trajectory(number, steps[rows], parameters[rows], coordinates, file))

    number, count = Counter(trajectory.number for trajectory in trajectories).most_common(1)[0]
    if count > 1:
        raise DataError(f"{table.name} gives the number {number} to {count} cases.")
    return trajectories


def _check_count(entries: Sequence[object], file: File) -> None:
    if len(entries) != len(SPLIT_OF_FOLDER):
        raise DataError(f"{file.name} has {len(entries)} entries, not one each for train, test and val.")


def _check_shapes(array: np.ndarray, rows: int, place: str) -> None:
    if array.shape != (rows, 2, POINTS) or array.dtype.kind != "f":
        raise DataError(
            f"{place} is {array.dtype} of shape {array.shape}, but its table calls for floats of shape "
            f"{(rows, 2, POINTS)}. The two files must come from one folder of one release."
        )


def _columns(frame: dict[str, np.ndarray], place: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if absent := [name for name in ("case_num", "slice_num", *PARAMETERS) if name not in frame]:
        raise DataError(f"{place} lacks the columns {', '.join(absent)}.")
    for name in ("case_num", "slice_num"):
        values = frame[name]
        if not (len(values) and np.all((values >= 0) & (values < 2**31) & (values == np.floor(values)))):
            raise DataError(f"{place}: {name} must hold whole numbers from zero up.")
    parameters = np.column_stack([frame[name] for name in PARAMETERS]).astype(np.float64)
    return frame["case_num"].astype(np.int64), frame["slice_num"].astype(np.int64), parameters


def _cases(
    numbers: np.ndarray, steps: np.ndarray, parameters: np.ndarray, optima: np.ndarray, place: str
) -> list[slice]:
    """Only position ties a case to its optimum, so each must end on exactly that optimum's parameters."""
    starts = [0, *(np.flatnonzero(np.diff(numbers)) + 1), len(numbers)]
    if len(starts) - 1 != len(optima):
        raise DataError(
            f"{place} has {len(starts) - 1} runs of one case_num, but that folder of optimized_data has "
            f"{len(optima)} cases. The files must come from one release, with their rows in its order."
        )
    cases = [slice(start, stop) for start, stop in pairwise(starts)]
    for row, (rows, optimum) in enumerate(zip(cases, optima, strict=True)):
        if np.any(np.diff(steps[rows]) <= 0):
            raise DataError(f"{place}: slice_num does not rise through case {numbers[rows.start]}.")
        last = parameters[rows.stop - 1]
        differs = (last != optimum) & ~is_missing(last) & ~is_missing(optimum)
        if differs.any():
            column = int(differs.argmax())
            raise DataError(
                f"{place}: case {numbers[rows.start]} ends with {PARAMETERS[column]} {last[column]}, but row "
                f"{row} of opt_params.npy has {optimum[column]}. The files must come from one release."
            )
    return cases
