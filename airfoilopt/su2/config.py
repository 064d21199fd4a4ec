"""SU2's settings: steady RANS with Spalart-Allmaras, fully turbulent, on an adiabatic wall.

The scheme is JST with matrix dissipation. Part of that dissipation grows as 1 / Mach, and shows as drag. So
a very slow flow is solved at a floor, and linear theory scales its pressures to the Mach number that was
asked for. The scale is 1 at the floor, so there is no step.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from airfoilopt.su2.files import settings_text

OBJECTIVES = {"cd": "DRAG", "cl": "LIFT"}


@dataclass(frozen=True)
class Flow:
    """A free stream. Its `repr` is part of the key under which a solve is cached."""

    mach: float
    reynolds: float
    alpha_deg: float

    def at_least(self, floor_mach: float) -> "Flow":
        """Return the flow that SU2 solves in place of this one."""
        return replace(self, mach=max(self.mach, floor_mach))

    def is_made_sonic(self, solved: "Flow", least_cp: float) -> bool:
        """Tell whether the floor may be why a solve of `solved`, in place of this flow, reached Mach 1."""
        return solved.mach > self.mach and least_cp <= critical_cp(solved.mach)


def critical_cp(mach: float) -> float:
    """Return the Cp at which air that expands from the free stream reaches the speed of sound.

    >>> round(critical_cp(0.3), 2)
    -6.95
    """
    return ((5 + mach**2) ** 3.5 / 6**3.5 - 1) / (0.7 * mach**2)


_COMMON = {
    "SOLVER": "RANS",
    "KIND_TURB_MODEL": "SA",
    "FREESTREAM_TEMPERATURE": 288.15,
    "REYNOLDS_LENGTH": 1,
    "REF_AREA": 1,
    "REF_LENGTH": 1,
    "REF_ORIGIN_MOMENT_X": 0.25,
    "REF_ORIGIN_MOMENT_Y": 0,
    "REF_ORIGIN_MOMENT_Z": 0,
    "REF_DIMENSIONALIZATION": "FREESTREAM_PRESS_EQ_ONE",
    "MARKER_HEATFLUX": "(wall, 0)",
    "MARKER_FAR": "(farfield)",
    "MARKER_PLOTTING": "(wall)",
    "MARKER_MONITORING": "(wall)",
    "NUM_METHOD_GRAD": "GREEN_GAUSS",
    "CONV_NUM_METHOD_FLOW": "JST_MAT",
    "CONV_NUM_METHOD_TURB": "SCALAR_UPWIND",
    "MUSCL_FLOW": "NO",
    "MUSCL_TURB": "NO",
    "TIME_DISCRE_FLOW": "EULER_IMPLICIT",
    "TIME_DISCRE_TURB": "EULER_IMPLICIT",
    "LINEAR_SOLVER": "FGMRES",
    "LINEAR_SOLVER_PREC": "ILU",
    "LINEAR_SOLVER_ERROR": 0.05,
    "LINEAR_SOLVER_ITER": 20,
    "MESH_FILENAME": "mesh.su2",
    "SOLUTION_FILENAME": "flow",
    "RESTART_FILENAME": "new_flow",
    "RESTART_ADJ_FILENAME": "adjoint",
    "SURFACE_FILENAME": "surface",
    "CONV_FILENAME": "history",
    "TABULAR_FORMAT": "CSV",
    "OUTPUT_PRECISION": 12,
    "OUTPUT_WRT_FREQ": 10**6,
    "SCREEN_WRT_FREQ_INNER": 20,
    "WRT_RESTART_COMPACT": "NO",
}
_AIRFOIL = {
    "JST_SENSOR_COEFF": "(0.7, 0.016)",
    # It changes only the path to the solution. With less, the preconditioner fails.
    "CENTRAL_JACOBIAN_FIX_FACTOR": 7.5,
}
# The entropy fix is a share of the speed of sound. A shock needs a large one, and a slow flow a small one.
_ENTROPY_FIX_PER_MACH = 0.25
_DIRECT = {
    "CFL_NUMBER": 10,
    "CFL_ADAPT": "YES",
    "CFL_ADAPT_PARAM": "(0.5, 1.15, 10, 3000)",
    "ITER": 1200,
    # Forces alone would pass a solve that has frozen. The residual starts near -4, unless it is a restart.
    "CONV_FIELD": "(LIFT, DRAG, RMS_DENSITY)",
    "CONV_RESIDUAL_MINVAL": -7,
    "CONV_CAUCHY_ELEMS": 20,
    "CONV_CAUCHY_EPS": 1e-5,
    "SCREEN_OUTPUT": "(INNER_ITER, RMS_DENSITY, RMS_NU_TILDE, LIFT, DRAG)",
    "HISTORY_OUTPUT": "(ITER, RMS_RES, AERO_COEFF)",
    "OUTPUT_FILES": "(RESTART, SURFACE_CSV)",
}
_ADJOINT = {
    "MATH_PROBLEM": "DISCRETE_ADJOINT",
    "CFL_NUMBER": 1000,
    # With the flow's looser solves, the adjoint stalls.
    "LINEAR_SOLVER_ERROR": 0.005,
    "LINEAR_SOLVER_ITER": 40,
    "ITER": 400,
    "CONV_FIELD": "REL_RMS_ADJ_DENSITY",
    "CONV_RESIDUAL_MINVAL": -3,
    "SCREEN_OUTPUT": "(INNER_ITER, RMS_ADJ_DENSITY, RMS_ADJ_NU_TILDE, SENS_AOA)",
    "HISTORY_OUTPUT": "(ITER, RMS_RES, REL_RMS_RES, SENSITIVITY)",
    "OUTPUT_FILES": "(RESTART)",
}


def flow_settings(flow: Flow) -> dict[str, Any]:
    """Return the settings that solve a steady flow round the markers `wall` and `farfield`."""
    stream = {"MACH_NUMBER": flow.mach, "REYNOLDS_NUMBER": flow.reynolds, "AOA": flow.alpha_deg}
    return _COMMON | {name: float(value) for name, value in stream.items()}


def config_text(flow: Flow, objective: str | None = None, restart: bool = False, **changes: Any) -> str:
    """Write an airfoil's settings: for its flow or, with an objective of `cl` or `cd`, for its adjoint.

    `restart` starts from the folder's last solution. `changes` replace settings, by SU2's names.
    """
    settings = flow_settings(flow) | _AIRFOIL
    settings["ENTROPY_FIX_COEFF"] = _ENTROPY_FIX_PER_MACH * flow.mach
    if objective:
        settings |= _ADJOINT
        settings["OBJECTIVE_FUNCTION"] = OBJECTIVES[objective]
    else:
        settings |= _DIRECT
    settings["RESTART_SOL"] = "YES" if restart else "NO"
    return settings_text(settings | changes)


def pressure_scale(mach: float, solved: float, aspect_ratio: float = math.inf, tan_sweep: float = 0) -> float:
    """Return the factor that takes pressures from the Mach number `solved` to `mach`.

    It is the ratio of the two lift slopes: Helmbold's, for a wing with this sweep at mid-chord. An airfoil's
    is Prandtl and Glauert's.

    >>> round(pressure_scale(0.0, 0.2), 4), pressure_scale(0.8, 0.8)
    (0.9798, 1.0)
    """

    def lift_slope(at_mach: float) -> float:
        downwash = 2 / aspect_ratio
        return 2 * math.pi / (downwash + math.sqrt(downwash**2 + 1 - at_mach**2 + tan_sweep**2))

    return lift_slope(mach) / lift_slope(solved)
