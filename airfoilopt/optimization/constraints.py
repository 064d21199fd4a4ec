"""The geometric constraints of the thesis's problem 3.1. All are linear in the cage's variables."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, minimize

from airfoilopt import ffd
from airfoilopt.geometry import area, surfaces
from hub.errors import UsageError

MOST_AREA = 1.2
THICKNESS_RATIOS = (0.15, 3.0)
# The thesis cuts the trailing edge off here, and holds that thickness.
TRAILING_EDGE_X = 0.99
_THICKNESS_X = np.linspace(0.01, TRAILING_EDGE_X, 101)
_THINNEST = 1e-4
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Geometry:
    """`lower <= matrix @ variables <= upper`, beside the variables' own bounds."""

    initial: np.ndarray
    matrix: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(cls, initial: np.ndarray, area_ratio_min: float) -> Self:
        def measures(variables: np.ndarray) -> np.ndarray:
            shape = ffd.deform(initial, variables)
            return np.append(area(shape), np.subtract(*surfaces(shape, _THICKNESS_X)))

        units, start = np.eye(ffd.VARIABLES), measures(np.zeros(ffd.VARIABLES))
        ratios = (
            np.array([measures(unit) - start for unit in units]).T / np.maximum(start, _THINNEST)[:, None]
        )
        twists = (units[: ffd.STATIONS] + units[ffd.STATIONS :])[[0, -1]] / ffd.BOUND
        changes = [(area_ratio_min, MOST_AREA), *[THICKNESS_RATIOS] * (len(_THICKNESS_X) - 1), (1, 1)]
        lower, upper = np.array([*(np.array(changes) - 1), (0, 0), (0, 0)]).T
        return cls(initial, np.vstack([ratios, twists]), lower, upper)

    def holds(self, variables: np.ndarray) -> bool:
        values = self.matrix @ variables
        return bool(((self.lower - _TOLERANCE <= values) & (values <= self.upper + _TOLERANCE)).all())

    def for_slsqp(self, scales: np.ndarray) -> list[LinearConstraint]:
        """On variables that are divided by `scales`. Any past the cage's are free."""
        matrix = np.pad(self.matrix, ((0, 0), (0, len(scales) - ffd.VARIABLES))) * scales
        equal = self.lower == self.upper
        return [
            LinearConstraint(matrix[rows], self.lower[rows], self.upper[rows]) for rows in (equal, ~equal)
        ]

    def nearest(self, target: np.ndarray) -> np.ndarray:
        """The least-squares fit to a shape, among the variables that meet every bound and constraint."""
        matrix, right = ffd.fitting_equations(self.initial, target)
        found = minimize(
            lambda z: (z @ matrix @ z / 2 - z @ right / ffd.BOUND, matrix @ z - right / ffd.BOUND),
            np.zeros(ffd.VARIABLES),
            jac=True,
            method="SLSQP",
            bounds=Bounds(-1, 1),
            constraints=self.for_slsqp(np.full(ffd.VARIABLES, ffd.BOUND)),
            options={"ftol": 1e-10, "maxiter": 300},
        )
        if not self.holds(variables := ffd.BOUND * found.x):
            raise UsageError("No deformation of this airfoil within the bounds meets the area constraint")
        return variables
