"""Lift, drag and pitching moment from the fields on a surface. x points aft."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from blendednet.mesh.axes import up_axis
from hub.errors import UsageError

_LARGEST = 1e20  # keeps the coefficients of any float32 surface, and their squares, finite


@dataclass(frozen=True)
class Reference:
    """What makes loads nondimensional. For a half model, `area` is the whole aircraft's."""

    area: float = 1.0
    length: float = 1.0
    origin: tuple[float, float, float] = (0, 0, 0)
    up: str = "z"
    half_model: bool = False

    def __post_init__(self) -> None:
        for name in ("area", "length"):
            value = getattr(self, name)
            if not _is_finite(value) or value < 1 / _LARGEST:
                raise UsageError(
                    f"the reference {name} must be a positive number from 1e-20 to 1e20, not {value!r}"
                )
            object.__setattr__(self, name, float(value))
        origin = tuple(self.origin) if np.iterable(self.origin) else ()
        if len(origin) != 3 or not all(map(_is_finite, origin)):
            raise UsageError(f"the moment origin must be three finite numbers, not {self.origin!r}")
        # Plain floats in a tuple, so that a copy that came through JSON is equal and is written alike.
        object.__setattr__(self, "origin", tuple(map(float, origin)))
        up_axis(self.up)
        if not isinstance(self.half_model, bool):
            raise UsageError(f"half_model must be True or False, not {self.half_model!r}")


def pressure_loads(
    points: np.ndarray, vector_areas: np.ndarray, cp: np.ndarray, reference: Reference
) -> np.ndarray:
    """Axial force, normal force and nose-up moment coefficients of the pressure, in body axes."""
    return -_loads(points, cp, vector_areas, reference)


def friction_loads(points: np.ndarray, areas: np.ndarray, cf: np.ndarray, reference: Reference) -> np.ndarray:
    """The same three coefficients for the skin friction. They add to the pressure's."""
    return _loads(points, areas, cf, reference)


def coefficients(loads: np.ndarray, alpha_deg: float) -> tuple[float, float, float]:
    """Turn body-axis loads into cl, cd and cm."""
    axial, normal, moment = map(float, loads)
    cos, sin = math.cos(math.radians(alpha_deg)), math.sin(math.radians(alpha_deg))
    return normal * cos - axial * sin, axial * cos + normal * sin, moment


def _loads(points: np.ndarray, scalars: np.ndarray, vectors: np.ndarray, reference: Reference) -> np.ndarray:
    """The loads of a force `scalars * vectors` at each point."""
    up = up_axis(reference.up)
    scalars = np.asarray(scalars, np.float64)
    aft_force, up_force = scalars * vectors[:, 0], scalars * vectors[:, up]
    axial, normal = aft_force.sum(), up_force.sum()
    # Not `@`: BLAS would start threads inside every worker, and round differently on each machine.
    aft_force *= points[:, up]
    up_force *= points[:, 0]
    moment = aft_force.sum() - up_force.sum() - (reference.origin[up] * axial - reference.origin[0] * normal)
    halves = 2 if reference.half_model else 1
    return np.array([axial, normal, moment / reference.length]) * (halves / reference.area)


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) <= _LARGEST
