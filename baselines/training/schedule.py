"""Learning rates as a share of the peak, by the share of the run that is done."""

import math

WARMUP = 0.03
ONE_CYCLE_RISE = 1 / 3
ONE_CYCLE_START = 1 / 25


def rate_factor(schedule: str, progress: float) -> float:
    if schedule == "linear":
        return min((progress + 1e-3) / WARMUP, (1 - progress) / (1 - WARMUP), 1)
    if schedule == "one-cycle":
        if progress < ONE_CYCLE_RISE:
            return 1 - (1 - ONE_CYCLE_START) * _falling(progress / ONE_CYCLE_RISE)
        return _falling((progress - ONE_CYCLE_RISE) / (1 - ONE_CYCLE_RISE))
    return 1.0


def _falling(share: float) -> float:
    return (1 + math.cos(math.pi * share)) / 2
