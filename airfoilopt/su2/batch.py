"""Many solves in parallel, each kept in the cache under a hash of all that decides it."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, TypeVar

from pydantic import ValidationError

from airfoilopt.su2.run import FLOW, TRANSIENT, Outcome, find_program, version_of
from hub.cache import Cache
from hub.errors import DataError
from hub.files import write_atomically
from hub.progress import progress_bar
from hub.workers import Pool, open_pool

Solved = TypeVar("Solved", bound=Outcome, covariant=True)


class FlowProblem(Protocol[Solved]):
    """A shape in a flow: an airfoil or an aircraft. It must pickle."""

    @property
    def solution_type(self) -> type[Solved]:
        """The class that a cached solution is read back as."""

    def identity(self) -> bytes:
        """Return all that decides the solution."""

    def solve(self, folder: Path, minutes: float) -> Solved:
        """Solve it in an empty folder."""


@dataclass(frozen=True)
class Solving:
    """Where to solve, and for how long at most each solve may run."""

    minutes: float
    workers: int | None = None
    scheduler: str | None = None


def solve_all(problems: Sequence[FlowProblem[Solved]], solving: Solving) -> list[tuple[Solved, Path]]:
    """Solve what the cache lacks. Return each problem's solution, and the file that has its log."""
    results: dict[int, tuple[Solved, Path]] = {}
    solve_each(problems, solving, lambda index, solution, log: results.update({index: (solution, log)}))
    return [results[index] for index in range(len(problems))]


def solve_each(
    problems: Sequence[FlowProblem[Solved]], solving: Solving, on_solved: Callable[[int, Solved, Path], None]
) -> None:
    """Solve as `solve_all` does, but keep no solution in memory.

    `on_solved` gets a problem's index, its solution and its log, as soon as they are known.
    """
    cache = Cache.at().root / "solves"
    cache.mkdir(parents=True, exist_ok=True)
    with ExitStack() as after_the_pool, open_pool(solving.workers, solving.scheduler) as pool:
        # A cluster's workers may have another SU2 than this machine.
        version = pool.start(_version, None)() if solving.scheduler else _version(None)
        if isinstance(version, DataError):
            raise version
        # Equal problems share one entry of the cache, and are solved once.
        indices_of: dict[Path, list[int]] = {}
        for index, problem in enumerate(problems):
            key = hashlib.sha256(version.encode() + problem.identity()).hexdigest()[:32]
            indices_of.setdefault(cache / key, []).append(index)

        # Closing the pool ends its solves, so an interruption does not wait for them.
        threads = after_the_pool.enter_context(ThreadPoolExecutor(pool.size))
        waiting = iter(indices_of)
        running: dict[Future[Solved], Path] = {}
        with progress_bar("Solving", len(indices_of), unit="flow") as bar:
            for _ in indices_of:
                for entry in islice(waiting, pool.size - len(running)):
                    problem = problems[indices_of[entry][0]]
                    running[threads.submit(_recall_or_solve, problem, entry, pool, solving.minutes)] = entry
                future = next(as_completed(running))
                entry = running.pop(future)
                for index in indices_of[entry]:
                    on_solved(index, future.result(), entry.with_suffix(".log"))
                bar.update()


def _recall_or_solve(problem: FlowProblem[Solved], entry: Path, pool: Pool, minutes: float) -> Solved:
    """Read the solution from the cache's `entry`, or else solve it in the pool and write it there."""
    if cached := _recall(entry, problem.solution_type):
        return cached
    solution = pool.start(_solve, (problem, minutes))()
    if isinstance(solution, DataError):
        raise DataError(f"SU2 could not be run: {solution}")
    # Each is kept as it ends, so a kill loses nothing that waited behind a slow one.
    write_atomically(entry.with_suffix(".log"), solution.log.encode())
    write_atomically(entry.with_suffix(".json"), solution.model_dump_json(exclude={"log"}).encode())
    return solution


def _recall(entry: Path, solution_type: type[Solved]) -> Solved | None:
    """Return the cached solution, unless it is missing, damaged or worth another try."""
    try:
        solution = solution_type.model_validate_json(entry.with_suffix(".json").read_bytes())
    except (OSError, ValidationError):
        return None
    return None if solution.status in TRANSIENT else solution


def _version(_: None) -> str | DataError:
    """Return SU2's version, or why there is none. A pool calls this, and always passes one argument."""
    try:
        return version_of(find_program(FLOW))
    except DataError as error:
        return error


def _solve(work: tuple[FlowProblem[Solved], float]) -> Solved:
    problem, minutes = work
    with TemporaryDirectory(prefix="blendednet-su2-") as scratch:
        return problem.solve(Path(scratch), minutes)
