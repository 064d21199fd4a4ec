"""Many solves in parallel, each kept in the cache under a hash of all that decides it."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydantic import ValidationError

from airfoilopt.su2.config import Flow, config_text
from airfoilopt.su2.install import FLOW, find_program, version_of
from airfoilopt.su2.mesh import MeshSize
from airfoilopt.su2.solver import PASSING, Solution, Solver
from hub.cache import Cache
from hub.errors import DataError
from hub.files import write_atomically
from hub.progress import progress_bar
from hub.workers.pools import open_pool

# Raise it when the mesh of a shape changes.
MESHER_VERSION = 1


@dataclass(frozen=True)
class Solving:
    """How to solve, and where."""

    size: MeshSize
    minutes: float
    workers: int | None = None
    scheduler: str | None = None


def solve_all(designs: Sequence[tuple[np.ndarray, Flow]], solving: Solving) -> list[tuple[Solution, Path]]:
    """Each design's solution, always from the free stream, and the file that has its log."""
    (folder := Cache.at().root / "solves").mkdir(parents=True, exist_ok=True)
    with open_pool(solving.workers, solving.scheduler) as pool:
        version = pool.start(_version, None)() if solving.scheduler else _version(None)
        if isinstance(version, DataError):
            raise version
        paths = [folder / _key(*design, solving.size, version) for design in designs]
        solutions = {path: _cached(path) for path in paths}
        needed = {path: design for path, design in zip(paths, designs, strict=True) if not solutions[path]}

        def solve_and_keep(path: Path) -> None:
            if isinstance(solution := pool.start(_solve, (*needed[path], solving))(), DataError):
                raise DataError(f"SU2 could not be run: {solution}")
            write_atomically(path.with_suffix(".log"), solution.log.encode())
            write_atomically(path.with_suffix(".json"), solution.model_dump_json(exclude={"log"}).encode())
            solutions[path] = solution

        # Each is kept as it ends, so a kill loses nothing that waited behind a slow one.
        threads, cached = ThreadPoolExecutor(pool.size), len(solutions) - len(needed)
        try:
            with progress_bar("Solving", len(solutions), initial=cached, unit="flow") as bar:
                for ended in as_completed([threads.submit(solve_and_keep, path) for path in needed]):
                    ended.result()
                    bar.update()
        finally:
            threads.shutdown(cancel_futures=True)
    return [(own, path.with_suffix(".log")) for path in paths if (own := solutions[path])]


def _version(_: None) -> str | DataError:
    try:
        return version_of(find_program(FLOW))
    except DataError as error:
        return error


def _solve(work: tuple[np.ndarray, Flow, Solving]) -> Solution:
    shape, flow, solving = work
    with TemporaryDirectory(prefix="blendednet-su2-") as scratch:
        return Solver(Path(scratch), solving.size, solving.minutes).solve(shape, flow)


def _key(shape: np.ndarray, flow: Flow, size: MeshSize, version: str) -> str:
    settings = f"{version} {MESHER_VERSION} {size}\n{config_text(flow)}"
    return hashlib.sha256(settings.encode() + np.asarray(shape, "<f8").tobytes()).hexdigest()[:32]


def _cached(path: Path) -> Solution | None:
    try:
        solution = Solution.model_validate_json(path.with_suffix(".json").read_bytes())
    except (OSError, ValidationError):
        return None
    return None if solution.status in PASSING else solution
