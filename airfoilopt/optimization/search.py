"""SLSQP within a budget of flow evaluations, and a last trim of alpha onto the target lift."""

import numpy as np
from scipy.optimize import Bounds, minimize

from airfoilopt import ffd
from airfoilopt.optimization.evaluator import Evaluator
from airfoilopt.optimization.record import Evaluation
from airfoilopt.su2.trim import LIFT_A_DEGREE

ALPHA_BOUNDS = (0.0, 10.0)
TRIMS = 2
# SLSQP's first step is the gradient itself, so drag is in a unit that makes it this share of a bound.
_SCALES = np.array([ffd.BOUND] * ffd.VARIABLES + [2.0])
_FIRST_MOVE = 0.3
_LOWER, _UPPER = np.array([(-ffd.BOUND, ffd.BOUND)] * ffd.VARIABLES + [ALPHA_BOUNDS]).T
_ROUNDS = 3
_LONGEST_TURN = 2.0
_LIFT_PRICE = 0.05


class _OutOfBudget(Exception):
    pass


class _NoGradient(Exception):
    pass


class Search:
    """Every choice follows from the evaluations so far, and never from later ones that a record may hold."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._setup = evaluator, evaluator.record.setup
        self._seen: list[Evaluation] = []

    def run(self) -> str:
        """Returns why it ended."""
        start, ending = np.array(self._setup.start), "the adjoint failed in each of its attempts"
        if self._forces(start, self._setup.budget).cd is None:
            return f"the flow at the start is {self._seen[0].status}"
        for attempt in range(_ROUNDS):
            try:
                ending = self._descend(start, 0.5**attempt)
                break
            except _OutOfBudget:
                ending = "the budget of evaluations is spent"
                break
            except _NoGradient:
                if not (usable := [own for own in self._seen if own.gradients]):
                    break
                start = np.array(min(usable, key=self._merit).point)
        self._trim()
        return ending

    def _forces(self, point: np.ndarray, budget: int) -> Evaluation:
        known = self._evaluator.known(point)
        if not any(own is known for own in self._seen):
            if len(self._seen) >= budget:
                raise _OutOfBudget
            self._seen.append(known := self._evaluator.forces(point))
        assert known
        return known

    def _descend(self, start: np.ndarray, boldness: float) -> str:
        scales, target = boldness * _SCALES, self._setup.cl_target

        def at(scaled: np.ndarray) -> Evaluation:
            return self._forces(np.clip(scaled * scales, _LOWER, _UPPER), self._setup.budget - TRIMS)

        def slope(scaled: np.ndarray, name: str) -> np.ndarray:
            if not (gradients := self._evaluator.gradients(at(scaled))):
                raise _NoGradient
            return np.array(gradients[name]) * scales

        unit = np.abs(slope(start / scales, "cd") / scales * _SCALES).max() / _FIRST_MOVE

        # A failed flow reads as far worse than the start, so the line search backs away from it.
        def drag(scaled: np.ndarray) -> float:
            return (3 * (self._seen[0].cd or 0) if (cd := at(scaled).cd) is None else cd) / unit

        def lift(scaled: np.ndarray) -> float:
            return -1 if (cl := at(scaled).cl) is None else cl - target

        found = minimize(
            drag,
            start / scales,
            jac=lambda scaled: slope(scaled, "cd") / unit,
            method="SLSQP",
            bounds=Bounds(_LOWER / scales, _UPPER / scales),
            constraints=[
                {"type": "eq", "fun": lift, "jac": lambda scaled: slope(scaled, "cl")},
                *self._evaluator.geometry.for_slsqp(scales),
            ],
            options={"ftol": 2e-6 / unit, "maxiter": self._setup.budget},
        )
        return "the optimiser converged" if found.success else f"SLSQP stopped: {found.message}"

    def _merit(self, evaluation: Evaluation) -> float:
        """Drag, with a price on missing the lift that is more than trimming would cost."""
        if evaluation.cl is None or evaluation.cd is None or not evaluation.meets_geometry:
            return np.inf
        return evaluation.cd + _LIFT_PRICE * abs(evaluation.cl - self._setup.cl_target)

    def _trim(self) -> None:
        """SLSQP meets its constraint only in the limit, which a budget may not reach."""
        current = min(self._seen, key=self._merit)
        slopes = [own.gradients["cl"][-1] for own in self._seen if own.gradients]
        slope = max(slopes[-1], LIFT_A_DEGREE / 4) if slopes else LIFT_A_DEGREE
        for _ in range(TRIMS):
            if current.cl is None or self._evaluator.record.is_feasible(current):
                return
            point = np.array(current.point)
            turn = np.clip((self._setup.cl_target - current.cl) / slope, -_LONGEST_TURN, _LONGEST_TURN)
            point[-1] = np.clip(point[-1] + turn, *ALPHA_BOUNDS)
            current = self._forces(point, self._setup.budget)
