"""The channels of the `fields` task, and their relation to a dataset's arrays."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np

from blendednet.forces import Reference, case_coefficients, field_loads
from hub.store.reading import StoredView

# Channel -> its array and column.
CHANNELS = {"cp": ("cp", 0), "cf_x": ("cf", 0), "cf_y": ("cf", 1), "cf_z": ("cf", 2)}
# As in the paper, spanwise friction is left out.
CHANNELS_WITH_UP = {"z": ("cp", "cf_x", "cf_z"), "y": ("cp", "cf_x", "cf_y")}


def channels_of(view: StoredView, offered: Container[str] = ()) -> list[str]:
    """Return the channels that a dataset is learnt and scored on.

    With y up, a stored model or submission may offer the spanwise `cf_z` in place of `cf_y`. It keeps that.
    """
    up = view.manifest.attributes["reference"]["up"]
    if "cf_z" in offered and "cf_y" not in offered:
        up = "z"
    return [channel for channel in CHANNELS_WITH_UP[up] if CHANNELS[channel][0] in view.record.arrays]


def split_channels(
    arrays: Mapping[str, np.ndarray], channels: Iterable[str] = CHANNELS_WITH_UP["z"]
) -> dict[str, np.ndarray]:
    """Return the (N,) values of each of these channels that the arrays `cp` and `cf` have."""
    values = {}
    for channel in channels:
        array, column = CHANNELS[channel]
        if array in arrays:
            values[channel] = arrays[array].reshape(len(arrays[array]), -1)[:, column]
    return values


def integrate(
    channels: Mapping[str, np.ndarray],
    points: np.ndarray,
    areas: np.ndarray,
    vector_areas: np.ndarray,
    reference: Reference,
) -> np.ndarray:
    """Return the (4,) body-axis loads of whichever (N,) channels there are, as `field_loads` does."""
    loads = np.zeros(4)
    if "cp" in channels:
        loads += field_loads("cp", channels["cp"], points, vector_areas, areas, reference)
    if "cf_x" in channels:
        absent = np.zeros_like(channels["cf_x"])
        friction = np.stack([channels.get(f"cf_{axis}", absent) for axis in "xyz"]).T
        loads += field_loads("cf", friction, points, vector_areas, areas, reference)
    return loads


def stream_matrix(reference: Reference, case: Mapping[str, Any]) -> np.ndarray | None:
    """Return the (4, 3) matrix that turns a case's loads into cl, cd and cm. None if alpha is unknown."""
    rows = [case_coefficients(unit_load, reference, case) for unit_load in np.eye(4)]
    return None if rows[0] is None else np.array(rows, np.float64)
