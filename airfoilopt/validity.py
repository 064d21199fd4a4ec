"""Whether a shape is an airfoil that meets its bound, with the tolerances that the true optima need."""

import numpy as np

from airfoilopt.geometry import area

# True optima miss their bound by up to 0.0021 in ratio.
AREA_TOLERANCE = 0.0025
# In chords. Over half of the true shapes cross themselves at the very end of the trailing edge.
TRAILING_EDGE = 0.025
END_TOLERANCE = 0.01


def is_outline(shape: np.ndarray) -> bool:
    """Of unit chord, closed at (1, 0), counter-clockwise, and not crossing itself."""
    ends = [*(shape[0] - (1, 0)), *(shape[-1] - (1, 0)), shape[:, 0].min(), shape[:, 0].max() - 1]
    return bool(np.abs(ends).max() <= END_TOLERANCE and area(shape) > 0 and not crosses_itself(shape))


def meets_area(
    shapes: np.ndarray, area_initial: np.ndarray | float, ratio_min: np.ndarray | float
) -> np.ndarray:
    return area(shapes) >= (ratio_min - AREA_TOLERANCE) * area_initial


def fault_of(shape: np.ndarray, area_initial: float, ratio_min: float) -> str | None:
    if not is_outline(shape):
        return "crosses itself, or is not closed at a unit chord"
    return None if meets_area(shape, area_initial, ratio_min) else "below the area bound"


def crosses_itself(shape: np.ndarray) -> bool:
    """Anywhere but between two segments that both lie at the trailing edge."""
    steps = np.diff(shape, axis=0)
    x, y = shape[None, :, 0] - shape[:-1, :1], shape[None, :, 1] - shape[:-1, 1:]
    side = np.sign(steps[:, :1] * y - steps[:, 1:] * x)  # of each point, from each segment
    straddles = np.triu(side[:, :-1] * side[:, 1:] < 0, 2) & (side[:, :-1] * side[:, 1:] < 0).T
    at_edge = np.minimum(shape[:-1, 0], shape[1:, 0]) > 1 - TRAILING_EDGE
    return bool((straddles & ~np.outer(at_edge, at_edge)).any())
