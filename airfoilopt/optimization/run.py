"""One optimisation in its folder, from a cold or a warm start."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from airfoilopt import ffd
from airfoilopt.dat import dat_text
from airfoilopt.geometry import START_ALPHA_DEG
from airfoilopt.optimization.constraints import Geometry
from airfoilopt.optimization.evaluator import Evaluator
from airfoilopt.optimization.record import RECORD_FILE, Record, Setup
from airfoilopt.optimization.search import ALPHA_BOUNDS, Search
from airfoilopt.su2.install import ADJOINT, FLOW, find_program, version_of
from airfoilopt.su2.mesh import MeshSize
from hub.errors import DataError
from hub.files import write_atomically
from hub.progress import progress_bar

RESULT_FILE, LOCK_FILE = "optimized.dat", ".lock"
PROBLEM = ("mach", "reynolds", "cl_target", "area_ratio_min")

Design = tuple[np.ndarray, float]
"""A shape and its angle of attack in degrees."""


def make_setup(
    initial: np.ndarray, problem: Mapping[str, float], warm: Design | None, size: MeshSize, budget: int
) -> Setup:
    """Bounds and constraints are the initial airfoil's from either start. A warm one is fitted to them."""
    geometry = Geometry.of(initial, problem["area_ratio_min"])
    fitted = geometry.nearest(warm[0] if warm else initial)  # it also refuses a problem that has no solution
    start = (
        [*fitted, np.clip(warm[1], *ALPHA_BOUNDS)] if warm else [*np.zeros(ffd.VARIABLES), START_ALPHA_DEG]
    )
    stated = {name: problem[name] for name in PROBLEM}
    return Setup(initial=initial.tolist(), start=start, mesh=str(size), budget=budget, **stated)


def optimize(setup: Setup, folder: Path, minutes: float) -> Record:
    """Carries on from whatever the same call left in `folder`. `minutes` limits each call of SU2."""
    find_program(ADJOINT)
    fresh = Record(solver=version_of(find_program(FLOW)), setup=setup)
    _earlier(setup, folder)  # before the lock, so that a refusal writes nothing
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / LOCK_FILE, blocking=False, preserve_lock_file=True):
            record = _earlier(setup, folder) or fresh
            if not record.ending:
                _search(record, folder, minutes)
            if best := record.best:
                title = f"Optimized at Mach {setup.mach:g}, alpha {best.alpha_deg:.4f} deg"
                write_atomically(folder / RESULT_FILE, dat_text(title, np.array(best.coordinates)).encode())
    except Timeout:
        raise DataError(f"Another process is optimising in {folder}") from None
    return record


def _search(record: Record, folder: Path, minutes: float) -> None:
    with progress_bar("Optimising", record.setup.budget, initial=len(record.evaluations), unit="flow") as bar:
        write_atomically(folder / RECORD_FILE, record.model_dump_json().encode())
        evaluator = Evaluator(record, folder, minutes, bar.update)
        evaluator.finish(Search(evaluator).run())


def _earlier(setup: Setup, folder: Path) -> Record | None:
    if not (path := folder / RECORD_FILE).is_file():
        if folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
            raise DataError(
                f"{folder} holds files that are not an optimisation. Choose a new or empty --out."
            )
        return None
    record = Record.parse(path.read_bytes(), str(path))
    for name, value in setup:
        theirs = getattr(record.setup, name)
        if np.shape(value) != np.shape(theirs) or not (value == theirs or _is_close(value, theirs)):
            name = "number of evaluations" if name == "budget" else name
            raise DataError(f"{folder} holds an optimisation with another {name}. Choose another --out.")
    return record


def _is_close(ours: object, theirs: object) -> bool:
    return isinstance(ours, list) and np.allclose(ours, np.array(theirs), rtol=0, atol=1e-7)
