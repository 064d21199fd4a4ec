"""The lift of a thin plain wing by a vortex lattice. It shares no code with the loft or the solver."""

import math
from collections.abc import Mapping

import numpy as np

STRIPS, PANELS_A_STRIP = 40, 20


def lattice_lift(case: Mapping[str, float]) -> float:
    """Return the CL, on an area of 1, of a plain wing with its alpha, `added_camber` and `elevon_deg`."""
    taper = case["taper"]
    half_span = case["aspect_ratio"] * (1 + taper) / 4
    # Prandtl and Glauert's rule, as a stretch along the stream.
    stretch = 1 / math.sqrt(1 - case["mach"] ** 2)

    def places(outward: np.ndarray, along: np.ndarray) -> np.ndarray:
        """Return x + iy at these shares of the half-span and of the chord, flattened."""
        chord = 1 + (taper - 1) * outward[:, None]
        y = half_span * outward[:, None]
        x = y * math.tan(math.radians(case["sweep_deg"])) + chord * (along - 0.25)
        return (stretch * x + 1j * y).ravel()

    steps = np.sin(np.linspace(0, np.pi / 2, 2 * STRIPS + 1))
    edges, centres = steps[::2], steps[1::2]
    panel = np.arange(PANELS_A_STRIP)
    bound, control = (panel + 0.25) / PANELS_A_STRIP, (panel + 0.75) / PANELS_A_STRIP
    inner, outer = places(edges[:-1], bound), places(edges[1:], bound)
    points = places(centres, control)[:, None]
    influence = _downwash(points, inner, outer) + _downwash(points, outer.conj(), inner.conj())

    camber_slope = 2 * (0.4 - control) / np.where(control < 0.4, 0.4, 0.6) ** 2
    ramp = np.minimum(centres / 0.2, 1)
    flap = np.tan(math.radians(case.get("elevon_deg", 0)) * ramp**2 * (3 - 2 * ramp))
    flap_slope = np.outer(flap, np.clip((control - 0.65) / 0.2, 0, 1))
    inflow = math.radians(case["alpha_deg"]) - case.get("added_camber", 0) * camber_slope + flap_slope
    circulation = np.linalg.solve(influence, inflow.ravel())
    return float(4 * circulation @ (outer - inner).imag)


def _downwash(points: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the downwash of unit horseshoes that are bound from `left` to `right`, by Biot and Savart."""
    from_left, from_right = points - left, points - right
    towards = from_left / abs(from_left) - from_right / abs(from_right)
    bound = ((right - left).conj() * towards).real / (from_right.conj() * from_left).imag
    left_leg = (1 + from_left.real / abs(from_left)) / from_left.imag
    right_leg = (1 + from_right.real / abs(from_right)) / from_right.imag
    return (bound + left_leg - right_leg) / (4 * np.pi)
