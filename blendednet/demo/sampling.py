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
    """A Latin hypercube of planforms and flight conditions, the same on every machine.

    As in the release, the vehicle's length shows only through the Reynolds number.
    """
    if count < 0:
        raise UsageError(f"Cannot sample {count} cases; the count must not be negative.")
    if seed < 0:
        raise UsageError(f"The seed {seed} is negative; it would give the same cases as {-seed}.")
    stream = random.Random(seed)
    columns = {
        name: [_six_digits(low + (high - low) * share) for share in _one_in_each_stratum(count, stream)]
        for name, (low, high) in (BOUNDS | FLIGHT_BOUNDS).items()
    }
    return [_case({name: column[row] for name, column in columns.items()}) for row in range(count)]


def _one_in_each_stratum(count: int, stream: random.Random) -> list[float]:
    # Python keeps only the stream of random() fixed across versions, so it also does the shuffling.
    strata = sorted(range(count), key=lambda _: stream.random())
    return [(stratum + stream.random()) / count for stratum in strata]


def _case(draw: dict[str, float]) -> dict[str, float]:
    reynolds = reynolds_number(draw["alt_kft"], draw["mach"], 10 ** draw["log10_length_m"])
    return {name: draw[name] for name in BOUNDS} | {
        "alt_kft": draw["alt_kft"],
        "reynolds": _six_digits(reynolds),
        "mach": draw["mach"],
        "alpha_deg": draw["alpha_deg"],
    }


def _six_digits(value: float) -> float:
    return float(f"{value:.6g}")
