"""The air: the 1976 U.S. Standard Atmosphere, a flight's Reynolds number, and the friction on a plate."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hub.errors import UsageError

_METRES_PER_KFT = 304.8
_EARTH_RADIUS = 6_356_766.0
_GRAVITY = 9.80665
_GAS_CONSTANT = 8314.32 / 28.9644
_HEAT_CAPACITY_RATIO = 1.4
# Each layer's top in geopotential metres, and its temperature gradient in kelvin a metre.
_LAYERS = ((11_000.0, -0.0065), (20_000.0, 0.0), (32_000.0, 0.001), (47_000.0, 0.0028))
_ALTITUDES_KFT = (-16.0, 155.0)
# The boundary layer starts at the stagnation line, about a nose radius ahead of the leading edge.
_NOSE_LENGTH = 0.02


@dataclass(frozen=True)
class Air:
    """Still air, at a temperature in kelvin and a pressure in pascals."""

    temperature: float
    pressure: float

    @property
    def density(self) -> float:
        """The density in kg/m³, by the ideal gas law."""
        return self.pressure / (_GAS_CONSTANT * self.temperature)

    @property
    def speed_of_sound(self) -> float:
        """The speed of sound in m/s."""
        return math.sqrt(_HEAT_CAPACITY_RATIO * _GAS_CONSTANT * self.temperature)

    @property
    def viscosity(self) -> float:
        """The dynamic viscosity in Pa s, by Sutherland's law."""
        return 1.458e-6 * self.temperature**1.5 / (self.temperature + 110.4)


def standard_air(alt_kft: float) -> Air:
    """Return the air at a geometric altitude in thousands of feet, from -16 to 155."""
    lowest, highest = _ALTITUDES_KFT
    if not lowest <= alt_kft <= highest:
        raise UsageError(
            f"The altitude {alt_kft:g} is outside {lowest:g} to {highest:g}; it is in thousands of feet."
        )
    geometric = alt_kft * _METRES_PER_KFT
    geopotential = _EARTH_RADIUS * geometric / (_EARTH_RADIUS + geometric)

    base, temperature, pressure = 0.0, 288.15, 101_325.0
    for top, gradient in _LAYERS:
        climb = min(geopotential, top) - base
        if gradient:
            pressure *= (1 + gradient * climb / temperature) ** (-_GRAVITY / (_GAS_CONSTANT * gradient))
        else:
            pressure *= math.exp(-_GRAVITY * climb / (_GAS_CONSTANT * temperature))
        temperature += gradient * climb
        if geopotential <= top:
            break
        base = top
    return Air(temperature, pressure)


def reynolds_number(alt_kft: float, mach: float, length_m: float) -> float:
    """Return the Reynolds number of a body of this length, at an altitude in thousands of feet.

    >>> f"{reynolds_number(alt_kft=0, mach=0.3, length_m=1):.3g}"
    '6.99e+06'
    """
    air = standard_air(alt_kft)
    return air.density * mach * air.speed_of_sound * length_m / air.viscosity


def plate_friction(reynolds: Any, x: Any, log10: Callable[[Any], Any]) -> Any:
    """Return Cf at a share `x` of a turbulent flat plate's length, by Schlichting's law.

    `log10` is NumPy's for arrays, and torch's for tensors.
    """
    # The offset keeps the law clear of its pole.
    return (2 * log10(reynolds * (x + _NOSE_LENGTH) + 100) - 0.65) ** -2.3
