"""Draw cases from the design space of BlendedNet++."""

import random

from blendednet.atmosphere import reynolds_number
from blendednet.planform import BOUNDS
from hub.errors import UsageError

FLIGHT_BOUNDS: dict[str, tuple[float, float]] = {
    "alt_kft": (0.0, 40.0),
    "mach": (0.05, 0.5),
    "log10_length_m": (-1.0, 1.0),
    "alpha_deg": (-8.0, 16.0),
}


def sample_cases(count: int, seed: int) -> list[dict[str, float]]:
    """Draw a Latin hypercube of planforms and flight conditions, the same on every machine.

    Args:
        count: How many cases to draw. Another count gives other cases, not more of the same.
        seed: Zero or more.

    Returns:
        For each case, the planform's nine parameters and the flight condition, at six significant digits.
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
    for name, (low, high) in (BOUNDS | FLIGHT_BOUNDS).items():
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
    planform = {name: draw[name] for name in BOUNDS}
    reynolds = reynolds_number(draw["alt_kft"], draw["mach"], 10 ** draw["log10_length_m"])
    return planform | {
        "alt_kft": draw["alt_kft"],
        "reynolds": six_digits(reynolds),
        "mach": draw["mach"],
        "alpha_deg": draw["alpha_deg"],
    }
