"""One optimisation in its folder: SLSQP within a budget of flows, then a trim onto the target lift."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.optimize import Bounds, minimize

from airfoilopt import ffd
from airfoilopt.dat import dat_text
from airfoilopt.geometry import START_ALPHA_DEG
from airfoilopt.optimization.evaluator import FlowEvaluator
from airfoilopt.optimization.record import PROBLEM, RECORD_FILE, FlowEvaluation, OptimizationRecord, Setup
from airfoilopt.su2.mesh import MeshSize
from airfoilopt.su2.run import ADJOINT, FLOW, find_program, version_of
from airfoilopt.su2.solver import LIFT_PER_DEGREE, METHOD_VERSION
from hub.errors import DataError
from hub.files import write_atomically
from hub.folders import claim
from hub.progress import progress_bar

RESULT_FILE = "optimized.dat"
ALPHA_BOUNDS = (0.0, 10.0)
TRIMS = 2
"""The evaluations of a budget that are kept back for trimming."""

# Each has a value for the cage's 20 variables, and then one for alpha in degrees.
_LOWER = np.append(np.full(ffd.VARIABLES, -ffd.BOUND), ALPHA_BOUNDS[0])
_UPPER = np.append(np.full(ffd.VARIABLES, ffd.BOUND), ALPHA_BOUNDS[1])
_SCALES = np.append(np.full(ffd.VARIABLES, ffd.BOUND), 2.0)
# SLSQP's first step is the gradient itself. Drag is given in a unit that makes that this share of a bound.
_FIRST_MOVE = 0.3
_ATTEMPTS = 3
_LONGEST_TURN_DEG = 2.0
_LIFT_PRICE = 0.05

Design = tuple[np.ndarray, float]
"""A shape and its angle of attack in degrees."""


def make_setup(
    initial: np.ndarray, problem: Mapping[str, float], warm: Design | None, size: MeshSize, budget: int
) -> Setup:
    """State an optimisation, or raise `UsageError` if no shape can meet its constraints.

    Args:
        initial: The (192, 2) airfoil that sets the bounds and the constraints, whatever the start.
        problem: Its `mach`, `reynolds`, `cl_target` and `area_ratio_min`.
        warm: A design to start from, which is fitted to those constraints. None starts from `initial`.
        size: The mesh.
        budget: The most flow evaluations.
    """
    constraints = ffd.Constraints.of(initial, problem["area_ratio_min"])
    if warm:
        shape, alpha_deg = warm
        start = [*constraints.nearest(shape), np.clip(alpha_deg, *ALPHA_BOUNDS)]
    else:
        constraints.nearest(initial)  # only to refuse a problem that has no solution
        start = [*np.zeros(ffd.VARIABLES), START_ALPHA_DEG]
    stated = {name: problem[name] for name in PROBLEM}
    return Setup(initial=initial.tolist(), start=start, mesh=str(size), budget=budget, **stated)


def optimize(setup: Setup, folder: Path, minutes: float) -> OptimizationRecord:
    """Run an optimisation in `folder`, or carry on from where the same call left it there.

    `minutes` limits each call of SU2. The best design, if there is one, is also written as `optimized.dat`.
    """
    find_program(ADJOINT)  # so that a build without it fails before the first flow
    solver = version_of(find_program(FLOW))
    with claim(folder, "an optimisation", lambda: _earlier_run(setup, folder) is not None, keep_lock=True):
        record = _earlier_run(setup, folder)
        record = record or OptimizationRecord(solver=solver, method_version=METHOD_VERSION, setup=setup)
        if not record.ending:
            if record.method_version != METHOD_VERSION:
                raise DataError(
                    f"The optimisation in {folder} was begun with another scheme, whose drag differs. Choose "
                    "another --out, or finish it with the release that began it."
                )
            record.save(folder)
            with progress_bar(
                "Optimising", setup.budget, initial=len(record.evaluations), unit="flow"
            ) as bar:
                evaluator = FlowEvaluator(record, folder, minutes, bar.update)
                ending = _Search(evaluator).run()
                evaluator.finish(ending)
        if best := record.best:
            title = f"Optimized at Mach {setup.mach:g}, alpha {best.alpha_deg:.4f} deg"
            write_atomically(folder / RESULT_FILE, dat_text(title, np.array(best.coordinates)).encode())
    return record


def _earlier_run(setup: Setup, folder: Path) -> OptimizationRecord | None:
    """Read the folder's record, if it has one. The record of another setup raises `DataError`."""
    path = folder / RECORD_FILE
    if not path.is_file():
        return None
    record = OptimizationRecord.parse(path.read_bytes(), str(path))
    for name, value in setup:
        if not _is_same(value, getattr(record.setup, name)):
            setting = "number of evaluations" if name == "budget" else name
            raise DataError(f"{folder} holds an optimisation with another {setting}. Choose another --out.")
    return record


def _is_same(wanted: object, recorded: object) -> bool:
    """Compare one field of two setups. Lists are computed, so another machine may round them otherwise."""
    if isinstance(wanted, list) and isinstance(recorded, list):
        return len(wanted) == len(recorded) and np.allclose(wanted, recorded, rtol=0, atol=1e-7)
    return wanted == recorded


class _OutOfBudget(Exception):
    """The search asked for one flow too many."""


class _NoGradient(Exception):
    """An adjoint failed, so SLSQP cannot go on from where it is."""


class _Search:
    """Chooses the points to evaluate.

    Each choice follows from the points visited so far, never from later ones that a resumed record holds.
    """

    def __init__(self, evaluator: FlowEvaluator) -> None:
        self._evaluator = evaluator
        self._setup = evaluator.record.setup
        self._visited: list[FlowEvaluation] = []

    def run(self) -> str:
        """Search, and return why the search ended."""
        start = np.array(self._setup.start)
        first = self._visit(start, self._setup.budget)
        if first.cd is None:
            return f"the flow at the start is {first.status}"
        ending = self._descend_with_retries(start)
        self._trim()
        return ending

    def _visit(self, point: np.ndarray, budget: int) -> FlowEvaluation:
        """Evaluate a point. Only the first visit counts against the budget."""
        recorded = self._evaluator.recorded(point)
        for evaluation in self._visited:
            if evaluation is recorded:
                return evaluation
        if len(self._visited) >= budget:
            raise _OutOfBudget
        evaluation = self._evaluator.forces(point)
        self._visited.append(evaluation)
        return evaluation

    def _descend_with_retries(self, start: np.ndarray) -> str:
        """Descend. After a failed adjoint, start again from the best point with half as long a step."""
        for attempt in range(_ATTEMPTS):
            try:
                return self._descend(start, boldness=0.5**attempt)
            except _OutOfBudget:
                return "the budget of evaluations is spent"
            except _NoGradient:
                with_gradients = [evaluation for evaluation in self._visited if evaluation.gradients]
                if not with_gradients:
                    break
                start = np.array(min(with_gradients, key=self._merit).point)
        return "the adjoint failed in each of its attempts"

    def _descend(self, start: np.ndarray, boldness: float) -> str:
        """Run SLSQP on scaled variables, and return why it stopped."""
        scales = boldness * _SCALES

        def visit(scaled: np.ndarray) -> FlowEvaluation:
            point = np.clip(scaled * scales, _LOWER, _UPPER)
            return self._visit(point, self._setup.budget - TRIMS)

        def gradient(scaled: np.ndarray, name: str) -> np.ndarray:
            gradients = self._evaluator.gradients(visit(scaled))
            if not gradients:
                raise _NoGradient
            return np.array(gradients[name]) * scales

        steepest = np.abs(gradient(start / scales, "cd") / scales * _SCALES).max()
        drag_unit = steepest / _FIRST_MOVE
        # A failed flow reads as far worse than the start, so the line search backs away from it.
        failed_cd = 3 * (self._visited[0].cd or 0)

        def drag(scaled: np.ndarray) -> float:
            cd = visit(scaled).cd
            return (failed_cd if cd is None else cd) / drag_unit

        def lift_error(scaled: np.ndarray) -> float:
            cl = visit(scaled).cl
            return -1 if cl is None else cl - self._setup.cl_target

        meets_lift = {"type": "eq", "fun": lift_error, "jac": lambda scaled: gradient(scaled, "cl")}
        result = minimize(
            drag,
            start / scales,
            jac=lambda scaled: gradient(scaled, "cd") / drag_unit,
            method="SLSQP",
            bounds=Bounds(_LOWER / scales, _UPPER / scales),
            constraints=[meets_lift, *self._evaluator.constraints.for_slsqp(scales)],
            options={"ftol": 2e-6 / drag_unit, "maxiter": self._setup.budget},
        )
        return "the optimiser converged" if result.success else f"SLSQP stopped: {result.message}"

    def _merit(self, evaluation: FlowEvaluation) -> float:
        """Return the drag, plus a price for missing the lift that is more than trimming would cost."""
        if evaluation.cl is None or evaluation.cd is None or not evaluation.meets_geometry:
            return np.inf
        return evaluation.cd + _LIFT_PRICE * abs(evaluation.cl - self._setup.cl_target)

    def _trim(self) -> None:
        """Turn the best design onto the target lift, which SLSQP meets only in the limit."""
        slope = LIFT_PER_DEGREE
        for evaluation in self._visited:
            if evaluation.gradients:
                # The latest adjoint knows the slope best, unless it is near the stall.
                slope = max(evaluation.gradients["cl"][-1], LIFT_PER_DEGREE / 4)
        current = min(self._visited, key=self._merit)
        for _ in range(TRIMS):
            if current.cl is None or self._evaluator.record.is_feasible(current):
                return
            shortfall = self._setup.cl_target - current.cl
            turn = np.clip(shortfall / slope, -_LONGEST_TURN_DEG, _LONGEST_TURN_DEG)
            point = np.array(current.point)
            point[-1] = np.clip(current.alpha_deg + turn, *ALPHA_BOUNDS)
            current = self._visit(point, self._setup.budget)
