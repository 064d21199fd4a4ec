"""A table's planform parameters, their box, and its flight conditions. All come from the training split."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from baselines.inputs import constants, default_conditions
from baselines.scales import Condition, ranges_of, standardise_rows
from baselines.scoring.forces import COEFFICIENTS
from blendednet.planform import PARAMETERS
from hub.errors import DataError
from hub.store.reading import Rows, StoredView

DESIGNS_A_CASE = 100
# Of a parameter's range, so that a published bound such as 0.2 passes where the data stops at 0.1999.
BOX_TOLERANCE = 0.005


class DesignSpace(BaseModel):
    """Designs are arrays whose last axis follows `parameters`. Scaled, each has unit variance in training."""

    model_config = ConfigDict(allow_inf_nan=False)

    parameters: dict[str, Condition]
    conditions: dict[str, Condition]
    constants: dict[str, float] = {}
    coefficients: list[str]
    """`cl`, `cd` and, if the table has it, `cm`."""
    ratio: Condition
    """Of lift to drag."""

    @classmethod
    def from_view(cls, view: StoredView) -> Self:
        training = with_ratio(view, view.rows("train"))
        if len(training) < 2:
            raise DataError(f"{view.folder} has too few training cases in the partition {view.partition}")
        # The paper's condition vector has the altitude, though that acts through the Reynolds number.
        inputs = {n: Condition.of_column(n, training) for n in default_conditions(view, with_altitude=True)}
        if not inputs:
            raise DataError(f"{view.folder} has no numeric column that varies and could be an input")
        return cls(
            parameters={name: scale for name, scale in inputs.items() if name in PARAMETERS},
            conditions={name: scale for name, scale in inputs.items() if name not in PARAMETERS},
            constants=constants(view),
            coefficients=coefficients_of(view),
            ratio=Condition.of(lift_to_drag(training)),
        )

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return ranges_of(self.parameters | self.conditions, self.constants)

    @property
    def box(self) -> np.ndarray:
        """(2, P): the lowest and highest value of each parameter."""
        return np.array([(scale.low, scale.high) for scale in self.parameters.values()]).reshape(-1, 2).T

    def scale(self, designs: np.ndarray) -> np.ndarray:
        mean, std = self._moments
        return (designs - mean) / std

    def unscale(self, scaled: np.ndarray) -> np.ndarray:
        mean, std = self._moments
        return scaled * std + mean

    def planform(self, design: np.ndarray) -> dict[str, float]:
        """One design by name, with the parameters that never vary."""
        fixed = {name: value for name, value in self.constants.items() if name in PARAMETERS}
        return dict(zip(self.parameters, design.tolist(), strict=True)) | fixed

    def check(self, view: StoredView, rows: Rows) -> None:
        """Raise unless a model of this space can answer for these rows."""
        standardise_rows(self.parameters | self.conditions, rows)
        if missing := [name for name in coefficients_of(view) if name not in self.coefficients]:
            raise DataError(f"{view.manifest.name} is scored on {', '.join(missing)}, which this model lacks")

    def require_planform(self, owner: str) -> None:
        if not self.parameters:
            raise DataError(f"Inverse design varies some of {', '.join(PARAMETERS)}, and {owner} varies none")

    @property
    def _moments(self) -> np.ndarray:
        return np.array([(scale.mean, scale.std) for scale in self.parameters.values()]).reshape(-1, 2).T


def coefficients_of(view: StoredView) -> list[str]:
    table = view.table
    return [
        name for name in COEFFICIENTS if name in table.column_names and table[name].null_count < len(table)
    ]


def with_ratio(view: StoredView, rows: Rows) -> Rows:
    """The rows that have a lift and a positive drag. No other has a lift-to-drag ratio."""
    if not {"cl", "cd"} <= set(coefficients_of(view)):
        raise DataError(
            f"The table of {view.folder} lacks cl or cd. Convert it with a --table that has both."
        )
    return rows.take(np.flatnonzero(np.isfinite(rows.numbers("cl")) & (rows.numbers("cd") > 0)))


def lift_to_drag(rows: Rows) -> np.ndarray:
    return rows.numbers("cl") / rows.numbers("cd")
