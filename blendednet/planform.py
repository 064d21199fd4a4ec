"""The parameters of a blended wing body or a plain wing: their bounds, their identity and their outline.

A planform is a mapping with lower-case keys. Lengths are fractions of the centreline length, and sweeps are
in degrees. Other keys, such as a case's flight condition, are ignored.
"""

import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from hub.errors import UsageError

Planform = Mapping[str, float]

BOUNDS: dict[str, tuple[float, float]] = {
    "b1": (0.10, 0.20),
    "b2": (0.05, 0.20),
    "b3": (0.35, 0.70),
    "c2": (0.55, 0.85),
    "c3": (0.18, 0.28),
    "c4": (0.06, 0.09),
    "s1": (40.0, 60.0),
    "s3": (20.0, 45.0),  # The paper's table stops at 40, but its data does not.
    "x3": (0.50, 0.65),
}
PARAMETERS = ("b1", "b2", "b3", "c2", "c3", "c4", "x3", "s1", "s2", "s3")
# A plain tapered wing has these in their place. Its root chord is 1, and its sweep is at the quarter chord.
PLAIN_WING_PARAMETERS = ("aspect_ratio", "taper", "sweep_deg")
# What a case may change besides its planform, and within what limits. `Aircraft` says what each means.
SHAPE_CHANGES: dict[str, tuple[float, float]] = {
    "twist_deg": (-15.0, 15.0),
    "elevon_deg": (-25.0, 25.0),
    "dihedral_deg": (-15.0, 15.0),
    "thickness_scale": (0.5, 1.5),
    "added_camber": (-0.06, 0.06),
}
SHAPE = (*PARAMETERS, *PLAIN_WING_PARAMETERS, *SHAPE_CHANGES)

# Larger than float32's error and smaller than a sixth digit: a tie rounds up however it was computed.
_TIE_BREAK = 1 + 2e-7


@dataclass(frozen=True)
class Stations:
    """The four sections of the right half, from the centreline to the tip. Each array is (4,)."""

    y: np.ndarray
    leading_x: np.ndarray
    chord: np.ndarray

    @property
    def area(self) -> float:
        """The area of both halves, with straight edges between the stations."""
        return float(2 * np.trapezoid(self.chord, self.y))


def geometry_id(planform: Planform) -> str:
    """Name a shape by its values at four significant digits. Splits depend on it, so it must never change.

    >>> geometry_id({"b1": 117.45 / 1000}) == geometry_id({"b1": 0.11745})
    True
    """
    values = _outline_values(planform)
    if not values:
        raise UsageError(f"A planform needs at least one of {', '.join(PARAMETERS)}; it has none.")
    # Adding zero turns -0.0 into 0.0.
    text = ",".join(f"{name}={value * _TIE_BREAK + 0.0:.3e}" for name, value in values.items())
    return hashlib.sha256(text.encode("ascii")).hexdigest()[:16]


def stations(planform: Planform) -> Stations:
    """Return where the four sections lie, or raise `UsageError` for an impossible planform.

    `x3` places the mid-chord of the third section. Without it, `s2` sweeps the leading edge up to there.
    """
    values = _outline_values(planform)
    if is_plain_wing(values):
        return _plain_stations(values)
    _require_outline(values)

    def setback(span: str, sweep: str) -> float:
        return values[span] * math.tan(math.radians(values[sweep]))

    second = setback("b1", "s1")
    third = values["x3"] - values["c3"] / 2 if "x3" in values else second + setback("b2", "s2")
    return Stations(
        y=np.cumsum([0.0, values["b1"], values["b2"], values["b3"]]),
        leading_x=np.array([0.0, second, third, third + setback("b3", "s3")]),
        chord=np.array([1.0, values["c2"], values["c3"], values["c4"]]),
    )


def has_x3(planform: Planform) -> bool:
    """Tell a BlendedNet++ planform, which has `x3`, from a BlendedNet one, which has `s2`."""
    return "x3" in _present(planform)


def is_plain_wing(planform: Planform) -> bool:
    """Tell a plain tapered wing, which has `aspect_ratio` and none of a blended wing body's parameters."""
    return "aspect_ratio" in _present(planform, PLAIN_WING_PARAMETERS) and not _present(planform)


def shape_changes(case: Planform) -> dict[str, float]:
    """Return the case's twist, flap and other `SHAPE_CHANGES`, or raise `UsageError` for one too large."""
    changes = _present(case, SHAPE_CHANGES)
    for name, value in changes.items():
        low, high = SHAPE_CHANGES[name]
        if not low <= value <= high:
            raise UsageError(f"The loft takes {name} from {low:g} to {high:g}, not {value:g}.")
    return changes


def shape_of(case: Planform) -> dict[str, float]:
    """Return all that a case says of its shape: its planform and its `SHAPE_CHANGES`."""
    return _outline_values(case) | shape_changes(case)


def extent(planform: Planform) -> tuple[float, float]:
    """Return the largest x and the half-span of the planform's loft."""
    outline = stations(planform)
    return float((outline.leading_x + outline.chord).max()), float(outline.y[-1])


def is_valid(planform: Planform) -> bool:
    """Tell whether it can be lofted, with no chord that grows outward and no forward-swept leading edge."""
    try:
        outline = stations(planform)
    except UsageError:
        return False
    return bool((np.diff(outline.chord) <= 0).all() and (np.diff(outline.leading_x) >= 0).all())


def _outline_values(planform: Planform) -> dict[str, float]:
    return _present(planform, PLAIN_WING_PARAMETERS if is_plain_wing(planform) else PARAMETERS)


def _present(planform: Planform, names: Iterable[str] = PARAMETERS) -> dict[str, float]:
    """Return the parameters that have a value. A table spells a missing one as None or NaN."""
    values = {name: float(planform[name]) for name in names if planform.get(name) is not None}
    return {name: value for name, value in values.items() if not math.isnan(value)}


def _plain_stations(wing: Planform) -> Stations:
    """Return a plain wing's sections: at its root, a quarter and a half of the way out, and its tip."""
    if missing := [name for name in PLAIN_WING_PARAMETERS if name not in wing]:
        raise UsageError(f"The plain wing lacks {', '.join(missing)}.")
    aspect_ratio, taper, sweep_deg = (wing[name] for name in PLAIN_WING_PARAMETERS)
    if not (0 < aspect_ratio < math.inf and 0 < taper < math.inf and -90 < sweep_deg < 90):
        raise UsageError(
            "A plain wing needs a positive aspect ratio and taper, and a sweep under 90 degrees."
        )
    outward = np.array([0, 0.25, 0.5, 1])
    y = outward * aspect_ratio * (1 + taper) / 4
    chord = 1 + (taper - 1) * outward
    return Stations(y, (1 - chord) / 4 + y * math.tan(math.radians(sweep_deg)), chord)


def _require_outline(values: Planform) -> None:
    missing = [name for name in BOUNDS if name != "x3" and name not in values]
    if "x3" not in values and "s2" not in values:
        missing.append("x3 or s2")
    if missing:
        raise UsageError(f"The planform lacks {', '.join(missing)}.")
    for name, value in values.items():
        is_sweep = name.startswith("s")
        if is_sweep and not -90 < value < 90:
            raise UsageError(f"The planform's {name} is {value:g}; a sweep lies between -90 and 90 degrees.")
        if not is_sweep and not 0 < value < math.inf:
            raise UsageError(f"The planform's {name} is {value:g}; a length must be positive and finite.")
