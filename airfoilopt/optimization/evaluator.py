"""Forces and their gradients at a point of the design space, each recorded as soon as it is known.

A point is the cage's 20 variables, and then alpha in degrees.
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp
from time import monotonic

import numpy as np

from airfoilopt import ffd
from airfoilopt.geometry import area
from airfoilopt.optimization.record import FlowEvaluation, OptimizationRecord
from airfoilopt.su2.config import OBJECTIVES, Flow
from airfoilopt.su2.mesh import MeshError, MeshSize, o_mesh
from airfoilopt.su2.run import TRANSIENT
from airfoilopt.su2.solver import Solution, Solver
from hub.errors import DataError
from hub.files import write_atomically

WORK_FOLDER = "su2"
_MESH_STEP = 1e-6
# A resumed optimiser repeats its arithmetic, but another machine may round it otherwise.
_SAME_POINT = 1e-9


class FlowEvaluator:
    """Answers from the record where it can, and from SU2 otherwise. So a resumed optimiser replays its path.

    Args:
        record: The run so far. New evaluations are added to it, and saved.
        folder: The run's folder.
        minutes: The time limit of each call of SU2.
        on_evaluation: Called after each new evaluation.
    """

    def __init__(
        self,
        record: OptimizationRecord,
        folder: Path,
        minutes: float,
        on_evaluation: Callable[[], object] = lambda: None,
    ) -> None:
        self.record = record
        self.folder = folder
        self.constraints = ffd.Constraints.of(np.array(record.setup.initial), record.setup.area_ratio_min)
        # A folder for each sitting, since the solver of a killed one may still be writing.
        (folder / WORK_FOLDER).mkdir(exist_ok=True)
        sitting = Path(mkdtemp(dir=folder / WORK_FOLDER))
        self.solver = Solver(sitting, MeshSize.parse(record.setup.mesh), minutes)
        self._on_evaluation = on_evaluation
        self._last_solve: tuple[list[float], Solution] | None = None

    def recorded(self, point: np.ndarray) -> FlowEvaluation | None:
        """Return the record's evaluation at this point, if it has one."""
        for evaluation in self.record.evaluations:
            if np.abs(evaluation.point - point).max() < _SAME_POINT:
                return evaluation
        return None

    def forces(self, point: np.ndarray) -> FlowEvaluation:
        """Return the evaluation at this point, solving its flow if need be."""
        if evaluation := self.recorded(point):
            return evaluation
        solution = self._solve(point)
        shape = self._shape(point)
        evaluation = FlowEvaluation(
            point=point.tolist(),
            coordinates=shape.round(9).tolist(),
            area_ratio=area(shape) / area(self.constraints.initial),
            meets_geometry=self.constraints.holds(point[:-1]),
            **solution.model_dump(include={"status", "cl", "cd", "seconds"}),
        )
        if solution.status != "converged":
            self._keep_log(f"flow-{len(self.record.evaluations)}", solution.log)
        self.record.evaluations.append(evaluation)
        self.record.save(self.folder)
        self._on_evaluation()
        return evaluation

    def gradients(self, evaluation: FlowEvaluation) -> dict[str, list[float]]:
        """Return the 21 derivatives of `cl` and of `cd`. It is empty if the flow or an adjoint failed."""
        if evaluation.gradients is None:
            started = monotonic()
            evaluation.gradients = self._adjoint_gradients(evaluation)
            evaluation.seconds += monotonic() - started
            self.record.save(self.folder)
        return evaluation.gradients

    def finish(self, ending: str) -> None:
        """Record why the run ended, and remove SU2's files."""
        self.record.ending = ending
        self.record.save(self.folder)
        shutil.rmtree(self.folder / WORK_FOLDER, ignore_errors=True)

    def _shape(self, point: np.ndarray) -> np.ndarray:
        return ffd.deform(self.constraints.initial, point[:-1])

    def _flow(self, point: np.ndarray) -> Flow:
        return Flow(self.record.setup.mach, self.record.setup.reynolds, float(point[-1]))

    def _solve(self, point: np.ndarray) -> Solution:
        """Solve the flow at this point, unless the solver's folder already holds it."""
        if not self._last_solve or self._last_solve[0] != point.tolist():
            self._last_solve = point.tolist(), self.solver.solve(self._shape(point), self._flow(point))
        _, solution = self._last_solve
        self._stop_if_transient(solution)
        return solution

    def _stop_if_transient(self, solution: Solution) -> None:
        """Raise if the machine or the time limit ended a solve, since that must not steer the run."""
        if solution.status in TRANSIENT:
            raise DataError(
                f"SU2 {solution.status}; its log is in {self.solver.folder}. "
                "Run the command again to resume, with a larger --max-minutes if it needs one."
            )

    def _adjoint_gradients(self, evaluation: FlowEvaluation) -> dict[str, list[float]]:
        """Chain the effect of each mesh point, from the adjoint, with how each variable moves the points."""
        if evaluation.cd is None:
            return {}
        point = np.array(evaluation.point)
        solution = self._solve(point)
        if solution.status != "converged":
            return {}
        try:
            motions = self._mesh_motions(point)
        except MeshError:
            return {}
        gradients = {}
        for objective in OBJECTIVES:
            result = self.solver.sensitivities(self._flow(point), solution, objective)
            if isinstance(result, Solution):
                self._stop_if_transient(result)
                self._keep_log(f"adjoint-{self.record.evaluations.index(evaluation)}", result.log)
                return {}
            to_mesh, to_alpha = result
            to_variables = motions @ to_mesh.ravel()
            gradients[objective] = [*to_variables.tolist(), float(to_alpha)]
        return gradients

    def _mesh_motions(self, point: np.ndarray) -> np.ndarray:
        """Return the derivatives of the mesh's coordinates by each variable, as (20, 2 * mesh points)."""

        def mesh_at(design: np.ndarray) -> np.ndarray:
            return o_mesh(self._shape(design), self.record.setup.reynolds, self.solver.size).ravel()

        steps = _MESH_STEP * np.eye(ffd.VARIABLES, len(point))
        moved = np.array([mesh_at(point + step) for step in steps])
        return (moved - mesh_at(point)) / _MESH_STEP

    def _keep_log(self, name: str, log: str) -> None:
        write_atomically(self.folder / f"failed-{name}.log", log.encode())
