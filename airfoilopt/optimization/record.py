"""`optimization.json`: a run's problem and every evaluation. Resuming and converting both read it."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from airfoilopt.geometry import POINTS
from hub.errors import DataError
from hub.store.manifest import first_problem

RECORD_FILE = "optimization.json"
FORMAT_VERSION = 1
LIFT_TOLERANCE = 0.005

Shape = Annotated[list[tuple[float, float]], Field(min_length=POINTS, max_length=POINTS)]


class _Finite(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Setup(_Finite):
    """What makes one run another's equal."""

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


class Evaluation(_Finite):
    point: list[float]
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
        return self.point[-1]


class Record(_Finite):
    format_version: int = FORMAT_VERSION
    solver: str
    setup: Setup
    evaluations: list[Evaluation] = []
    ending: str | None = None
    """Why it ended. None until it has."""

    @classmethod
    def parse(cls, content: bytes, name: str) -> Self:
        try:
            record = cls.model_validate_json(content)
        except ValidationError as error:
            raise DataError(f"{name}: {first_problem(error)}") from error
        if record.format_version > FORMAT_VERSION:
            raise DataError(f"{name} was written by a later release. Upgrade blendednet to read it.")
        return record

    def is_feasible(self, evaluation: Evaluation) -> bool:
        lift = evaluation.cl
        return (
            evaluation.meets_geometry
            and lift is not None
            and abs(lift - self.setup.cl_target) <= LIFT_TOLERANCE
        )

    @property
    def best(self) -> Evaluation | None:
        """The least drag among the evaluations that meet every constraint."""
        return min(filter(self.is_feasible, self.evaluations), key=lambda own: own.cd or 0, default=None)
