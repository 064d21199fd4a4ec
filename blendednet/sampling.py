"""Draw cases from the design space of BlendedNet++, or from a wider one with twist, flaps and plain wings."""

import random
from collections.abc import Mapping

from blendednet.atmosphere import reynolds_number
from blendednet.planform import BOUNDS
from hub.errors import UsageError

Bounds = Mapping[str, tuple[float, float]]

FLIGHT_BOUNDS: dict[str, tuple[float, float]] = {
    "alt_kft": (0.0, 40.0),
    "mach": (0.05, 0.5),
    "log10_length_m": (-1.0, 1.0),
    "alpha_deg": (-8.0, 16.0),
}
# The two halves of the wider space. Its flows are mostly attached.
_GENTLE_FLIGHT = FLIGHT_BOUNDS | {"alpha_deg": (-4.0, 8.0)}
BLENDED_WING_BOUNDS: Bounds = {
    **BOUNDS,
    "twist_deg": (-8.0, 4.0),
    "elevon_deg": (-15.0, 15.0),
    "dihedral_deg": (-3.0, 9.0),
    "thickness_scale": (0.75, 1.25),
    "added_camber": (-0.02, 0.02),
    **_GENTLE_FLIGHT,
}
PLAIN_WING_BOUNDS: Bounds = {
    "aspect_ratio": (4.0, 12.0),
    "taper": (0.3, 1.0),
    "sweep_deg": (0.0, 40.0),
    "twist_deg": (-6.0, 2.0),
    "elevon_deg": (-12.0, 12.0),
    "dihedral_deg": (-3.0, 9.0),
    "thickness_scale": (0.65, 1.35),
    "added_camber": (-0.01, 0.04),
    **_GENTLE_FLIGHT,
}


def sample_cases(count: int, seed: int, bounds: Bounds = BOUNDS | FLIGHT_BOUNDS) -> list[dict[str, float]]:
    """Draw a Latin hypercube of planforms and flight conditions, the same on every machine.

    Args:
        count: How many cases to draw. Another count gives other cases, not more of the same.
        seed: Zero or more.
        bounds: Of the shape and the flight condition. By default, BlendedNet++'s.

    Returns:
        For each case, the shape's parameters and the flight condition, at six significant digits.
        As in the release, the vehicle's length shows only through the Reynolds number.

    Examples:
        >>> cases = sample_cases(count=4, seed=0)
        >>> list(cases[0])
        ['b1', 'b2', 'b3', 'c2', 'c3', 'c4', 's1', 's3', 'x3', 'alt_kft', 'reynolds', 'mach', 'alpha_deg']
        >>> cases[0]["mach"]
        0.466844
    """
    if count < 0:
        raise UsageError(f"Cannot sample {count} cases; the count must not be negative.")
    if seed < 0:
        raise UsageError(f"The seed {seed} is negative; it would give the same cases as {-seed}.")
    stream = random.Random(seed)
    draws: list[dict[str, float]] = [{} for _ in range(count)]
    for name, (low, high) in bounds.items():
        for draw, share in zip(draws, _one_in_each_stratum(count, stream), strict=True):
            draw[name] = six_digits(low + (high - low) * share)
    return [_case(draw) for draw in draws]


def six_digits(value: float) -> float:
    """Round to six significant digits, which hides how one machine's arithmetic differs from another's."""
    return float(f"{value:.6g}")


def _one_in_each_stratum(count: int, stream: random.Random) -> list[float]:
    """Draw one number from each of `count` equal parts of 0 to 1, in a random order."""
    # Python keeps only the stream of random() fixed across versions, so it also does the shuffling.
    strata = sorted(range(count), key=lambda _: stream.random())
    return [(stratum + stream.random()) / count for stratum in strata]


def _case(draw: dict[str, float]) -> dict[str, float]:
    """Replace the drawn length by the Reynolds number that it gives."""
    shape = {name: value for name, value in draw.items() if name not in FLIGHT_BOUNDS}
    reynolds = reynolds_number(draw["alt_kft"], draw["mach"], 10 ** draw["log10_length_m"])
    return shape | {
        "alt_kft": draw["alt_kft"],
        "reynolds": six_digits(reynolds),
        "mach": draw["mach"],
        "alpha_deg": draw["alpha_deg"],
    }
