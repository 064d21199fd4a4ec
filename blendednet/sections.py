"""The airfoils at the four stations, each a camber line with a half-thickness above and below it.

Every function takes chord fractions `x` and gives fractions of the chord, a row a station. Trailing edges are
closed, so that the loft is too.
"""

import numpy as np
from numpy.polynomial.polynomial import polyval

# The NACA 251 mean line: reflexed, with a design lift of 0.3.
_REFLEX_JOINT, _REFLEX_K1, _REFLEX_K2_BY_K1 = 0.441, 3.191, 0.1355

# An approximation of the NASA SC(2)-0412: least squares through its published ordinates, its base closed.
_SUPERCRITICAL_CAMBER = (-0.0044, 0.0508, -0.2713, 0.4222)
_SUPERCRITICAL_THICKNESS = (0.1875, -0.4111, 1.4284, -1.6914, 0.4901)

THICKNESS_RATIOS = np.array([0.18, 0.18, 0.12, 0.12])


def camber(x: np.ndarray) -> np.ndarray:
    """The mean lines of NACA 25118, NACA 25118, about SC(2)-0412, and NACA 0012."""
    body = _reflexed_mean_line(x)
    return np.array([body, body, x * (1 - x) * polyval(x, _SUPERCRITICAL_CAMBER), np.zeros_like(body)])


def half_thickness(x: np.ndarray) -> np.ndarray:
    """Half the thickness of the same four sections."""
    naca = 5 * (0.2969 * np.sqrt(x) + polyval(x, (0.0, -0.1260, -0.3516, 0.2843, -0.1036)))
    supercritical = np.sqrt(x) * (1 - x) * polyval(x, _SUPERCRITICAL_THICKNESS)
    return np.array([0.18 * naca, 0.18 * naca, supercritical, 0.12 * naca])


def chord_fraction(angle: np.ndarray) -> np.ndarray:
    """Glauert's angle is 0 at the leading edge and pi at the trailing edge, and returns underneath."""
    return (1 - np.cos(angle)) / 2


def height(angle: np.ndarray) -> np.ndarray:
    """The surface's z at Glauert's angle."""
    x = chord_fraction(angle)
    return camber(x) + np.sign(np.sin(angle)) * half_thickness(x)


def _reflexed_mean_line(x: np.ndarray) -> np.ndarray:
    joint, ratio = _REFLEX_JOINT, _REFLEX_K2_BY_K1
    cubic = np.where(x < joint, 1.0, ratio) * (x - joint) ** 3
    return _REFLEX_K1 / 6 * (cubic - ratio * (1 - joint) ** 3 * x + joint**3 * (1 - x))
