"""The harder partitions. Each keeps a subset of every default split, so each is geometry-disjoint too."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from hub.splits import stable_fraction

if TYPE_CHECKING:
    from blendednet.cases.assembly import Case

SCARCE_SHARE = 0.1
# Partition -> the columns whose sum is compared, and the threshold that test cases exceed.
THRESHOLDS = {"mach": (("mach",), 0.4), "alpha": (("alpha_deg",), 12.0), "span": (("b1", "b2", "b3"), 0.9)}
PARTITIONS = ("default", "scarce", *THRESHOLDS)


def partitions(cases: Sequence["Case"], has_planforms: bool) -> dict[str, dict[str, str]]:
    def subset(keep: Callable[["Case"], bool]) -> dict[str, str]:
        return {case.case_id: case.split for case in cases if keep(case)}

    def beyond(columns: Sequence[str], threshold: float) -> dict[str, str]:
        return subset(lambda case: _exceeds(case.values, columns, threshold) == (case.split == "test"))

    found = {
        "default": subset(lambda _: True),
        "scarce": subset(
            lambda c: c.split != "train" or stable_fraction(c.geometry_id, "scarce") < SCARCE_SHARE
        ),
    }
    for name, (columns, threshold) in THRESHOLDS.items():
        if cases[0].values.keys() >= set(columns) and (has_planforms or name != "span"):
            found[name] = beyond(columns, threshold)
    return found


def _exceeds(values: Mapping[str, float | None], columns: Sequence[str], threshold: float) -> bool | None:
    known = [value for column in columns if (value := values[column]) is not None]
    # Rounded, so that a sum that is exactly the threshold does not exceed it by its last bit.
    return round(sum(known), 9) > threshold if len(known) == len(columns) else None
