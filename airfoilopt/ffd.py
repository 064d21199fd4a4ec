"""The optimiser's free-form deformation: a cage of ten stations above the airfoil, and ten below.

The thesis gives only the count. With this cage, cubic along x and linear in y, the true changes fit to 6e-5
chords, and their variables stop at the thesis's bound.
"""

import numpy as np
from scipy.interpolate import BSpline

from airfoilopt.geometry import spline, surfaces

STATIONS = 10
VARIABLES = 2 * STATIONS
BOUND = 0.025
_DEGREE = 3
_MARGIN = 0.05
_STATION_X = np.linspace(-0.001, 1.001, STATIONS)
_KNOTS = np.concatenate([[0] * _DEGREE, np.linspace(0, 1, STATIONS - _DEGREE + 1), [1] * _DEGREE])
_FINE = np.linspace(0, 1, 3000)
# At the nose y is ill-defined by x, so points there count less in a fit.
_NOSE, _LEAST_WEIGHT = 0.03, 0.02
_RIDGE = 1e-5


def basis(initial: np.ndarray) -> np.ndarray:
    """(N, 20): how far each point rises with each variable. The top's come first, from the nose aft."""
    x, y = initial.T
    places = np.interp(x, BSpline(_KNOTS, _STATION_X, _DEGREE)(_FINE), _FINE)
    along = BSpline.design_matrix(places, _KNOTS, _DEGREE).toarray()
    upper, lower = surfaces(initial, _STATION_X)
    height = ((y - along @ (lower - _MARGIN)) / (along @ (upper - lower + 2 * _MARGIN)))[:, None]
    return np.hstack([along * height, along * (1 - height)])


def deform(initial: np.ndarray, variables: np.ndarray) -> np.ndarray:
    return np.column_stack([initial[:, 0], initial[:, 1] + basis(initial) @ variables])


def fit(initial: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The variables that bring `initial` nearest the curve of `target`, wherever its points lie."""
    return np.linalg.solve(*fitting_equations(initial, target))


def fitting_equations(initial: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal equations of that fit: a matrix and its right-hand side."""
    x, y = initial.T
    upper, lower = surfaces(spline(target)(_FINE), x)
    rise = np.where(np.arange(len(x)) <= x.argmin(), upper, lower) - y
    columns = basis(initial)
    weighted = columns.T * np.clip(x / _NOSE, _LEAST_WEIGHT, 1)
    return weighted @ columns + _RIDGE * np.eye(VARIABLES), weighted @ rise
