"""Synthetic pressure and friction on a loft, from textbook aerodynamics. They are not CFD.

The thin wing's load is wrapped around the thick wing, to give the velocity just outside the boundary layer.
Pressure and friction follow from that velocity, and are then corrected for drag and for separation. None of
the constants is fitted to BlendedNet, or to a model trained on it.

Arrays are (rings, around) on the right half, unless they are said to be in the loft's point order.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebder, chebval

from blendednet.aircraft import chord_fraction, station_weights
from blendednet.atmosphere import plate_friction
from blendednet.demo import sections
from blendednet.demo.lattice import Load, solve_load
from blendednet.forces import Reference, coefficients, pressure_loads
from blendednet.loft import Loft, snap
from blendednet.mesh.surface import make_surface
from blendednet.planform import Stations
from hub.errors import UsageError

_LIMITS = {"reynolds": (1e3, math.inf), "mach": (0.0, 0.7), "alpha_deg": (-30.0, 30.0)}
# Far coarser than float64's error, so that machines with other BLAS or libm almost always agree.
_CP_STEP, _CF_STEP = 2.0**-14, 2.0**-22
# Isobars bend around a kink in the outline over about this much span.
_KINK_WIDTH = 0.04
# Stopping here softens the inviscid stagnation point at the trailing edge, as a boundary layer does.
_THICKNESS_HARMONICS = np.arange(1, 8)


@dataclass(frozen=True)
class OuterFlow:
    """The flow just outside the boundary layer, for a free stream of unit speed."""

    velocity: np.ndarray
    """With a last axis of x, y and z."""
    across: np.ndarray
    """The speed normal to the sweep, positive towards a larger Glauert's angle: aft on the upper side."""
    forwardness: np.ndarray
    """1 where the section faces upstream, 0 where it is level, and negative where it faces aft."""


def surface_fields(case: Mapping[str, float], surface: Loft) -> dict[str, np.ndarray]:
    """Compute synthetic pressure and friction coefficients at each of a loft's N points.

    Args:
        case: The flight condition: `reynolds` from 1,000 up, `mach` from 0 to 0.7, and `alpha_deg` from -30
            to 30. Other keys are ignored.
        surface: The loft of a planform. The model assumes the sections of `DEMO_AIRCRAFT`.

    Returns:
        `cp` (N,) and `cf` (N, 3), as float32.

    Examples:
        >>> from blendednet.sampling import sample_cases
        >>> from blendednet.loft import loft
        >>> case = sample_cases(count=1, seed=0)[0]
        >>> surface = loft(case, points=500, aircraft=sections.DEMO_AIRCRAFT)
        >>> fields = surface_fields(case, surface)
        >>> len(fields["cp"]) == len(surface.points), fields["cf"].shape == surface.points.shape
        (True, True)
    """
    reynolds, mach, alpha_deg = _flight_condition(case)
    mesh = make_surface(surface.points, surface.faces, {})
    outline = surface.stations
    y = surface.ring_y[len(surface.ring_y) // 2 :]
    x = chord_fraction(surface.angles)
    weights = station_weights(outline, y)
    chord = (weights @ outline.chord)[:, None]
    thickness = (weights @ (outline.chord * sections.THICKNESS_RATIOS))[:, None] / chord

    load = solve_load(outline, mach, alpha_deg)
    flow = outer_flow(outline, y, surface.angles, load, mach, alpha_deg)
    speed_squared = np.einsum("...i,...i", flow.velocity, flow.velocity)
    cp = _pressure(speed_squared, mach)
    friction = plate_friction(reynolds * chord, x, np.log10) * speed_squared

    def drag_of(pressure: np.ndarray) -> float:
        loads = pressure_loads(mesh.points, mesh.vector_areas, _both_halves(pressure), Reference())
        _, drag, _ = coefficients(loads, alpha_deg)
        return drag

    # Integrated pressure drag is a small difference of large forces, which neither this theory nor a coarse
    # mesh gets right. So the suction on sloping faces is scaled until it gives the induced and form drag.
    form_factor = 2 * thickness + 60 * thickness**4
    form_drag = np.sum(_both_halves(friction * form_factor) * mesh.areas)
    missing_drag = load.induced_drag + form_drag - drag_of(cp)
    stagnation_cp = _pressure(np.zeros(1), mach)
    adjustment = flow.forwardness * (stagnation_cp - cp)
    cp += adjustment * missing_drag / drag_of(adjustment)

    separated, plateau_cp = _separation(outline, y, load, flow, reynolds)
    # The factor in x lets the two sides' pressures still meet at the trailing edge.
    cp += separated * (1 - x**8) * (plateau_cp - cp)
    shear_per_speed = friction * (1 - separated) / np.sqrt(speed_squared + 1e-12)
    shear = flow.velocity * shear_per_speed[..., None]

    cf = _both_halves(shear)
    left_points = len(cf) - cp.size
    cf[:left_points, 1] *= -1
    # Friction lies in the surface. The sharp trailing edge has no tangent plane, so it is left as it is.
    has_tangent_plane = np.tile(x < 1, len(surface.ring_y))
    off_surface = np.where(has_tangent_plane, np.einsum("ni,ni->n", cf, mesh.normals), 0)
    cf -= mesh.normals * off_surface[:, None]
    return {"cp": snap(_both_halves(cp), _CP_STEP), "cf": snap(cf, _CF_STEP)}


def outer_flow(
    outline: Stations, y: np.ndarray, angles: np.ndarray, load: Load, mach: float, alpha_deg: float
) -> OuterFlow:
    """Compute the flow at rings of this y, which must not be negative, and at Glauert's angles around them.

    Each section sees the part of the stream that is normal to its local sweep. Thin-wing theory gives the
    potential along the chord. Dividing its change by the true arc length (Riegels' rule) turns the leading
    edge's singularity into a stagnation line and a suction peak.
    """
    station_chords = station_weights(outline, y) * outline.chord
    chord = station_chords.sum(axis=1, keepdims=True)
    sweep = local_sweep(outline, y, chord_fraction(angles))
    # Isobars cross the centreline squarely. The air there can still go around the body, so the thickness
    # keeps the whole relief that sweep gives it.
    isobar_sweep = sweep * np.tanh(y / _KINK_WIDTH)[:, None]
    cos_sweep, sin_sweep = np.cos(isobar_sweep), np.sin(isobar_sweep)
    relief = np.cos(sweep)
    stream = math.cos(math.radians(alpha_deg))

    # Rates of change with Glauert's angle, in the plane normal to the sweep.
    step = 2.0**-7
    run = chord * cos_sweep * np.sin(angles) / 2
    rise = station_chords @ (sections.height(angles + step) - sections.height(angles - step)) / (2 * step)
    # The two sides meet at the trailing edge, where only the stream's direction is left.
    is_trailing = angles == np.pi
    run[:, is_trailing] = chord * cos_sweep[:, is_trailing]
    rise[:, is_trailing] = 0.0
    arc = np.sqrt(run * run + rise * rise)

    unswept_speed_up = station_chords @ _thickness_speed_up(angles) / chord
    speed_up = unswept_speed_up * relief / np.sqrt(1 - (mach * relief) ** 2)
    across = (run * stream * (cos_sweep + speed_up) + load.density(y, angles) / 2) / arc
    level = across * run / arc
    along = stream * sin_sweep
    aft = level * cos_sweep + along * sin_sweep
    outward = along * cos_sweep - level * sin_sweep
    upward = across * rise / arc
    return OuterFlow(np.stack([aft, outward, upward], axis=-1), across, forwardness=rise / arc)


def local_sweep(outline: Stations, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the sweep in radians of the line through each chord fraction x, as (len(y), len(x)).

    It is eased across each kink of the outline.
    """
    corners = outline.leading_x[:, None] + np.outer(outline.chord, x)
    segment_sweeps = np.arctan(np.diff(corners, axis=0) / np.diff(outline.y)[:, None])
    past_kink = (1 + np.tanh((y[:, None] - outline.y[1:-1]) / _KINK_WIDTH)) / 2
    return segment_sweeps[0] + past_kink @ np.diff(segment_sweeps, axis=0)


def _thickness_speed_up(angles: np.ndarray) -> np.ndarray:
    """Return how much thickness speeds up the stream, by thin-airfoil theory, as (stations, len(angles)).

    For an ellipse it would be the thickness ratio everywhere.
    """
    samples = (np.arange(32) + 0.5) * np.pi / 32
    sines = np.sin(np.outer(samples, _THICKNESS_HARMONICS))
    series = sections.half_thickness(chord_fraction(samples)) @ sines / 16
    # sin(n a) / sin(a) is the slope of a Chebyshev polynomial, which stays finite at both edges.
    slopes = chebder(np.column_stack([np.zeros(len(series)), series]), axis=1)
    return 2 * chebval(np.cos(angles), slopes.T)


def _flight_condition(case: Mapping[str, float]) -> tuple[float, float, float]:
    """Return `reynolds`, `mach` and `alpha_deg`, or refuse one that is outside the model."""
    for name, (low, high) in _LIMITS.items():
        value = case.get(name)
        if value is None or not low <= value <= high:
            raise UsageError(f"The demo's flow model needs {name} from {low:g} to {high:g}, not {value}.")
    return float(case["reynolds"]), float(case["mach"]), float(case["alpha_deg"])


def _pressure(speed_squared: np.ndarray, mach: float) -> np.ndarray:
    """Return Cp in an isentropic flow of air, which cannot fall below vacuum."""
    heating = 0.2 * max(mach, 0.01) ** 2
    temperature = np.maximum(1 + heating * (1 - speed_squared), 0)
    return (temperature**3.5 - 1) / (3.5 * heating)


def _separation(
    outline: Stations, y: np.ndarray, load: Load, flow: OuterFlow, reynolds: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the share of separated flow at each point, and the Cp under it."""
    # The tip carries no load of its own, and separates with the wing beside it.
    y = np.minimum(y, 0.9 * outline.y[-1])
    chord = np.interp(y, outline.y, outline.chord)[:, None]
    lift = 2 * load.circulation(y)[:, None] / chord
    # A thick section's maximum lift: about 0.9 at a Reynolds number of 1e5, and 1.5 at 5e6.
    most_lift = 1.2 + 0.45 * np.tanh(np.log10(reynolds * chord / 7e5))
    most_lift *= np.cos(local_sweep(outline, y, np.array([0.25])))
    loading = (lift / most_lift) ** 6
    # It starts behind the stagnation line, on the side that the air turns towards.
    suction_side = np.tanh(np.maximum(2 * np.sign(lift) * flow.across, 0) ** 2)
    return loading / (1 + loading) * suction_side, -most_lift / 2


def _both_halves(right: np.ndarray) -> np.ndarray:
    """Mirror the right half's (rings, around, ...) values, and put both halves in the loft's point order."""
    left = right[:0:-1]
    return np.concatenate([left, right]).reshape(-1, *right.shape[2:])
