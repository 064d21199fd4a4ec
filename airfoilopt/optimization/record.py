"""`optimization.json`: a run's problem and every evaluation. Resuming and converting both read it."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from airfoilopt.geometry import POINTS
from hub.errors import DataError
from hub.files import write_atomically
from hub.store.manifest import first_problem

RECORD_FILE = "optimization.json"
FORMAT_VERSION = 1
LIFT_TOLERANCE = 0.005
PROBLEM = ("mach", "reynolds", "cl_target", "area_ratio_min")
"""The numbers that state a problem, as `Setup` and the dataset's columns name them."""

Shape = Annotated[list[tuple[float, float]], Field(min_length=POINTS, max_length=POINTS)]


class _Finite(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Setup(_Finite):
    """All that decides a run: its problem, its start, its mesh and its budget."""

    initial: Shape
    mach: float
    reynolds: float
    cl_target: float
    area_ratio_min: float
    start: list[float]
    """The cage's 20 variables, then alpha in degrees."""
    mesh: str
    budget: int
    """The most flow evaluations."""


class FlowEvaluation(_Finite):
    """One design and its forces. Only a flow that converged has `cl` and `cd`."""

    point: list[float]
    """The cage's 20 variables, then alpha in degrees."""
    coordinates: Shape
    area_ratio: float
    meets_geometry: bool
    status: str
    cl: float | None = None
    cd: float | None = None
    gradients: dict[str, list[float]] | None = None
    """Of `cl` and `cd`, if the optimiser asked for them. Empty if an adjoint failed."""
    seconds: float = 0

    @property
    def alpha_deg(self) -> float:
        """The angle of attack."""
        return self.point[-1]


class OptimizationRecord(_Finite):
    """A run, as far as it has got."""

    format_version: int = FORMAT_VERSION
    solver: str
    method_version: int = 1
    """The `METHOD_VERSION` of its solves."""
    setup: Setup
    evaluations: list[FlowEvaluation] = []
    ending: str | None = None
    """Why it ended. None until it has."""

    @classmethod
    def parse(cls, content: bytes, name: str) -> Self:
        """Read the content of a record's file. `name` starts the message of any `DataError`."""
        try:
            record = cls.model_validate_json(content)
        except ValidationError as error:
            raise DataError(f"{name}: {first_problem(error)}") from error
        if record.format_version > FORMAT_VERSION:
            raise DataError(f"{name} was written by a later release. Upgrade blendednet to read it.")
        return record

    def save(self, folder: Path) -> None:
        """Write the record into the run's folder."""
        write_atomically(folder / RECORD_FILE, self.model_dump_json().encode())

    def is_feasible(self, evaluation: FlowEvaluation) -> bool:
        """Return whether an evaluation meets the target lift and the geometric constraints."""
        if evaluation.cl is None or not evaluation.meets_geometry:
            return False
        return abs(evaluation.cl - self.setup.cl_target) <= LIFT_TOLERANCE

    @property
    def best(self) -> FlowEvaluation | None:
        """The feasible evaluation with the least drag, if there is one."""
        feasible = filter(self.is_feasible, self.evaluations)
        return min(feasible, key=lambda evaluation: evaluation.cd or 0, default=None)
