"""The channels of the `fields` task, and their relation to a dataset's arrays."""

from collections.abc import Container, Mapping

import numpy as np

from blendednet.forces import Reference, friction_loads, pressure_loads

# Channel -> its array and column. As in the paper, spanwise friction is left out.
CHANNELS = {"cp": ("cp", 0), "cf_x": ("cf", 0), "cf_z": ("cf", 2)}


def channels_of(arrays: Container[str]) -> list[str]:
    return [channel for channel, (array, _) in CHANNELS.items() if array in arrays]


def split_channels(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        channel: arrays[array].reshape(len(arrays[array]), -1)[:, column]
        for channel, (array, column) in CHANNELS.items()
        if array in arrays
    }


def integrate(
    channels: Mapping[str, np.ndarray],
    points: np.ndarray,
    areas: np.ndarray,
    vector_areas: np.ndarray,
    reference: Reference,
) -> np.ndarray:
    """The body-axis loads of whichever channels there are."""
    loads = np.zeros(3)
    if "cp" in channels:
        loads += pressure_loads(points, vector_areas, channels["cp"], reference)
    if "cf_x" in channels:
        friction = np.stack([channels["cf_x"], np.zeros_like(channels["cf_x"]), channels["cf_z"]]).T
        loads += friction_loads(points, areas, friction, reference)
    return loads
