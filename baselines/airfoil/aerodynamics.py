"""Solve airfoils in SU2: one by itself, or submissions beside the true optima, for the thesis's Table 6.2."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from airfoilopt.form import Airfoil
from airfoilopt.optimality import design_gaps
from airfoilopt.rows import COUNTS_PER_UNIT_DRAG
from airfoilopt.su2.config import Flow
from airfoilopt.su2.run import require_converged
from airfoilopt.su2.solver import AirfoilSolving, Solution, solve_airfoils, solve_at_lift
from baselines.airfoil.task import TASK, read_designs, read_truth
from baselines.scoring.result import Estimate
from baselines.scoring.score import check_card, estimate
from baselines.scoring.statistics import mean
from baselines.submission import Submission
from hub.errors import DataError
from hub.resolve import announce, open_view
from hub.store.reading import Rows, StoredView

OPTIMA = "true optima"
GAPS = ("drag_counts", "lift", "iog")


@dataclass(frozen=True)
class Designs:
    """The N airfoils of a submission, or the true optima."""

    name: str
    case: np.ndarray
    """(N,): each design's row in the split."""
    shapes: np.ndarray
    """(N, 192, 2), in chords."""
    angles: np.ndarray
    """(N,), in degrees."""


class Solve(NamedTuple):
    """One design's flow."""

    case_id: str
    solution: Solution
    log: Path


@dataclass(frozen=True)
class SolvedEntry:
    """One entry's solves, and their gaps from the true optima."""

    name: str
    solves: list[Solve]
    compared: int
    """How many designs converged together with their case's optimum. `metrics` cover only those."""
    metrics: dict[str, Estimate]

    @property
    def failures(self) -> list[dict[str, str]]:
        """The `case_id`, `status` and `log` of each solve that did not converge."""
        return [
            {"case_id": case_id, "status": solution.status, "log": str(log)}
            for case_id, solution, log in self.solves
            if solution.status != "converged"
        ]

    def records(self) -> list[dict[str, Any]]:
        """Return a table row for each solve."""
        records = []
        for case_id, solution, log in self.solves:
            results = solution.model_dump(include={"status", "cl", "cd", "iterations"})
            records.append({"case_id": case_id, **results, "log": str(log)})
        return records

    def facts(self) -> dict[str, Any]:
        """Return its counts, failures and metrics, for a command's JSON."""
        return {
            "name": self.name,
            "designs": len(self.solves),
            "compared": self.compared,
            "failures": self.failures,
            "metrics": {name: metric.model_dump() for name, metric in self.metrics.items()},
        }


def solve_one(
    airfoil: Airfoil, request: Mapping[str, float], solving: AirfoilSolving
) -> tuple[float, Solution, Path]:
    """Solve an airfoil at `mach`, `reynolds`, and either `alpha` or the angle that gives `cl`.

    Returns:
        Alpha in degrees from its file's x axis, the converged flow, and its log.
    """
    mach, reynolds = request["mach"], request["reynolds"]
    if "alpha" in request:
        flow = Flow(mach, reynolds, request["alpha"] + airfoil.turned_deg)
        [(solution, log)] = solve_airfoils([(airfoil.shape, flow)], solving)
        require_converged(solution, log)
        return request["alpha"], solution, log

    last = solve_at_lift(airfoil.shape, mach, reynolds, request["cl"], solving)
    alpha = last.alpha_deg - airfoil.turned_deg
    if not last.has_lift:
        status = last.solution.status
        found = f"cl {last.solution.cl:.3f}" if status == "converged" else f"the status '{status}'"
        raise DataError(
            f"No angle was found that gives cl {request['cl']:g}, so the airfoil may stall first. "
            f"The last solve, at alpha {alpha:.2f}, has {found}. See {last.log}"
        )
    return alpha, last.solution, last.log


def open_cases(
    data: str, partition: str | None, split: str, submissions: Sequence[Submission]
) -> tuple[StoredView, Rows]:
    """Open a dataset and the scored rows of `split`. The partition defaults to the first submission's."""
    if not partition and submissions:
        partition = submissions[0].card.partition
    view = open_view(data, TASK.config, partition or "default")
    announce(view)
    return view, TASK.scored_rows(view, split)


def submitted_designs(submission: Submission, view: StoredView, rows: Rows, samples: int) -> Designs:
    """Read the first `samples` designs of each case from a submission."""
    check_card(submission.card, view)
    TASK.require(submission)
    case, shapes, angles = read_designs(submission, rows)
    place_in_case = np.arange(len(case)) - np.searchsorted(case, case)
    kept = place_in_case < samples
    return Designs(submission.card.name, case[kept], shapes[kept], angles[kept])


def true_optima(rows: Rows) -> Designs:
    """Return the dataset's own design for each row."""
    shapes, angles = read_truth(rows)
    return Designs(OPTIMA, np.arange(len(rows)), shapes, angles)


def solve_entries(entries: Sequence[Designs], rows: Rows, solving: AirfoilSolving) -> list[SolvedEntry]:
    """Solve the true optima and every entry, and measure each entry against the optima's solutions.

    The first result is that of the optima, which are measured against the dataset's own figures.
    """
    cases = rows.scalars.to_pylist()
    optima = true_optima(rows)
    optima_solves, *entry_solves = _solve([optima, *entries], cases, solving)
    references = [solve.solution.model_dump(include={"cl", "cd"}) for solve in optima_solves]
    solved = [_measure(optima, optima_solves, cases, rows)]
    for entry, solves in zip(entries, entry_solves, strict=True):
        solved.append(_measure(entry, solves, references, rows))
    return solved


def _solve(
    entries: Sequence[Designs], cases: Sequence[Mapping], solving: AirfoilSolving
) -> list[list[Solve]]:
    """Solve all designs as one batch, and return each entry's solves."""
    problems = []
    for entry in entries:
        for case, shape, angle in zip(entry.case, entry.shapes, entry.angles, strict=True):
            problems.append((shape, Flow(cases[case]["mach"], cases[case]["reynolds"], angle)))
    results = iter(solve_airfoils(problems, solving))
    solves = []
    for entry in entries:
        solves.append([Solve(cases[case]["case_id"], *next(results)) for case in entry.case])
    return solves


def _measure(entry: Designs, solves: list[Solve], references: Sequence[Mapping], rows: Rows) -> SolvedEntry:
    """Average an entry's gaps from each case's reference `cl` and `cd`: within a case, then over cases."""
    totals = {name: np.zeros(len(rows)) for name in (*GAPS, "drag_bias_counts", "lift_to_target")}
    counts = np.zeros(len(rows))
    targets = rows.numbers("cl_target")
    for case, solve in zip(entry.case, solves, strict=True):
        cl, cd = solve.solution.cl, solve.solution.cd
        best_cl, best_cd = references[case]["cl"], references[case]["cd"]
        if cl is None or cd is None or best_cl is None or best_cd is None:
            continue
        gaps = design_gaps(cl, cd, cl_target=best_cl, best_cl=best_cl, best_cd=best_cd)
        gaps["drag_bias_counts"] = (cd - best_cd) * COUNTS_PER_UNIT_DRAG
        gaps["lift_to_target"] = abs(cl - targets[case])
        for name, gap in gaps.items():
            totals[name][case] += gap
        counts[case] += 1
    with np.errstate(all="ignore"):
        means = {name: mean(total / counts, counts > 0) for name, total in totals.items()}
        metrics, _ = estimate(means, rows)
    return SolvedEntry(entry.name, solves, int(counts.sum()), metrics)
