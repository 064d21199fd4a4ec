"""A split's shapes and optimisation runs, as arrays."""

from collections import defaultdict

import numpy as np

from airfoilopt.geometry import POINTS
from hub.store.reading import Rows

Run = dict[str, np.ndarray]
"""`step`, `alpha_deg`, `cl`, `cd` and `area_ratio` of each evaluation that was kept. NaN is missing."""

RUN_COLUMNS = ("step", "alpha_deg", "cl", "cd", "area_ratio")


def read_shapes(rows: Rows, array: str) -> np.ndarray:
    return np.array([piece.read() for piece in rows.slices(array)], np.float64).reshape(-1, POINTS, 2)


def read_runs(rows: Rows) -> dict[str, Run]:
    """By case, from the config `trajectories`."""
    columns = {name: rows.numbers(name) for name in RUN_COLUMNS}
    positions = defaultdict(list)
    for position, case in enumerate(rows.scalars["case_id"].to_pylist()):
        positions[case].append(position)
    return {case: {name: values[own] for name, values in columns.items()} for case, own in positions.items()}


def first_value(run: Run, name: str) -> float:
    """The initial airfoil's, at the starting angle."""
    return float(run[name][0]) if run["step"][0] == 0 else np.nan
