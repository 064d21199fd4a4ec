"""Solve the flow round an aircraft: steady RANS with Spalart-Allmaras, on a half model."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
from pydantic import Field

from airfoilopt.su2.config import Flow, flow_settings, pressure_scale
from airfoilopt.su2.files import mesh_text, read_csv, restart_bytes, settings_text
from airfoilopt.su2.mesh import MeshError
from airfoilopt.su2.run import FLOW, SETTINGS_FILE, Outcome, run_su2
from blendednet.aircraft import Aircraft, aircraft_of
from blendednet.forces import Reference, coefficients, pressure_loads
from blendednet.mesh.surface import Surface
from blendednet.mesh.write import write_vtp
from blendednet.planform import Planform, shape_of, stations
from blendednet.rans.folder import MACH_FLOORS
from blendednet.rans.mesh import CP, RESOLUTIONS, Resolution, VolumeMesh, volume_mesh, whole_surface
from hub.errors import UsageError

# Raise it when the mesh, the first guess or the aircraft of a planform changes.
METHOD_VERSION = 2

FLOOR_MACH = MACH_FLOORS[METHOD_VERSION]
"""It is no lower, since at Mach 0.1 dissipation adds several percent to the drag."""
USUAL_DRAG_ERRORS = {"coarse": 0.03, "medium": 0.04, "fine": 0.02}
"""How far drag lies above its limit on ever finer meshes, as the mean of three attached flows."""
# A little wider than the papers' envelope. The mesh cannot resolve a shock or a deep stall.
LIMITS = {"mach": (0.01, 0.6), "reynolds": (1e4, 3e8), "alpha_deg": (-20.0, 20.0)}
# A longer one is surely not a fraction of the centreline.
_LARGEST_LENGTH = 10

_SETTINGS: dict[str, Any] = {
    "MARKER_SYM": "(symmetry)",
    "REF_ORIGIN_MOMENT_X": 0,
    "RESTART_SOL": "YES",
    # Newton's steps follow 28 cheap ones, once the residual has begun to fall.
    "NEWTON_KRYLOV": "YES",
    "NEWTON_KRYLOV_IPARAM": "(28, 0, 1)",
    "NEWTON_KRYLOV_DPARAM": "(0, 0.1, -6, 1e-5)",
    "LINEAR_SOLVER_ERROR": 0.2,
    "LINEAR_SOLVER_ITER": 10,
    "CFL_NUMBER": 500,
    "CFL_ADAPT": "YES",
    "CFL_ADAPT_PARAM": "(0.5, 1.7, 10, 3000, 0.999)",
    "ITER": 160,
    # Forces alone would pass a solve that has frozen, so the residual must fall too.
    "CONV_FIELD": "(LIFT, DRAG, REL_RMS_DENSITY)",
    "CONV_RESIDUAL_MINVAL": -2,
    "CONV_CAUCHY_ELEMS": 8,
    "CONV_CAUCHY_EPS": 8e-5,
    # The friction settles later than either.
    "CONV_STARTITER": 45,
    "SCREEN_OUTPUT": "(INNER_ITER, RMS_DENSITY, RMS_NU_TILDE, LIFT, DRAG)",
    "HISTORY_OUTPUT": "(ITER, RMS_RES, REL_RMS_RES, AERO_COEFF)",
    "OUTPUT_FILES": "(SURFACE_CSV, SURFACE_PARAVIEW)",
}
# A separated flow settles only with more dissipation, which adds drag. So each pair below has a value for
# attached flows and one for separated flows. A solve blends the two between the inner and the outer alphas.
_STEEP_ALPHAS_DEG = (-10, -5, 6, 11)
_SECOND_ORDER, _FOURTH_ORDER, _ENTROPY_FIX = (0, 0.5), (0.013, 0.024), (0.05, 0.55)
# These two change only the path to the solution. With less dissipation in the preconditioner, it fails and
# the solve freezes. With longer steps, the eddy viscosity swings for ever, and the friction with it.
_PRECONDITIONER_DISSIPATION, _TURBULENCE_STEP = (0.28, 0.24), (0.07, 0.04)

_GAMMA, _KARMAN = 1.4, 0.41
# SU2's free-stream value of Spalart and Allmaras's variable, over the laminar viscosity.
_FREE_STREAM_EDDIES = 3


class AircraftSolution(Outcome):
    """An aircraft's forces and fields. Reference area and length are 1, and `cm` is about the nose."""

    wall: list[list[float]] = Field(default_factory=list)
    """For each point of the right half's wall: x, y, z, cp and the three frictions."""
    size: Resolution | None = None
    """The mesh that `wall` is numbered by."""

    @property
    def forces(self) -> dict[str, float | None]:
        """`cl`, `cd`, `cm` and the lift-to-drag ratio `ld`. They are None unless the solve converged."""
        ratio = self.cl / self.cd if self.cl is not None and self.cd else None
        return {"cl": self.cl, "cd": self.cd, "cm": self.cm, "ld": ratio}

    def surface(self) -> Surface:
        """Return the whole aircraft of a converged solve, with `cp` and `cf`."""
        assert self.size is not None
        return whole_surface(np.array(self.wall), self.size)

    def write_surface(self, path: Path, case: Mapping[str, float]) -> None:
        """Write a `.vtp` file with `cp`, `cf_x`, `cf_y` and `cf_z`. Its field data has the case's values."""
        surface = self.surface()
        frictions = dict(zip(("cf_x", "cf_y", "cf_z"), surface.fields["cf"].T, strict=True))
        forces = self.model_dump(include={"cl", "cd", "cm"})
        write_vtp(path, surface, {"cp": surface.fields["cp"], **frictions}, {**case, **forces})


@dataclass(frozen=True)
class AircraftProblem:
    """A shape in a flow, on a mesh of one resolution. `solve_all` solves and caches such problems."""

    planform: Planform
    flow: Flow
    size: Resolution
    aircraft: Aircraft
    floor_mach: float = FLOOR_MACH
    changes: Mapping[str, Any] = field(default_factory=dict)
    """Settings to replace, by SU2's names."""

    solution_type = AircraftSolution

    @classmethod
    def of(cls, case: Mapping[str, float], mesh: str = "medium") -> "AircraftProblem":
        """Take a shape, `mach`, `reynolds` and `alpha_deg` from a case, or raise `UsageError`.

        `mesh` is `coarse`, `medium` or `fine`.
        """
        outline = stations(case)
        longest = max(outline.chord.max(), outline.y[-1], np.abs(outline.leading_x).max())
        if longest > _LARGEST_LENGTH:
            raise UsageError(f"A length is above {_LARGEST_LENGTH}. Give fractions of the centreline length.")
        planform = shape_of(case)
        if "x3" in planform and "s2" in planform:
            raise UsageError("A planform has either x3 or s2: both place the third station")
        if missing := [name for name in LIMITS if case.get(name) is None]:
            raise UsageError(f"A solve also needs {', '.join(missing)}")
        for name, (low, high) in LIMITS.items():
            if not low <= float(case[name]) <= high:
                raise UsageError(f"The solver takes {name} from {low:g} to {high:g}, not {case[name]:g}")
        flow = Flow(float(case["mach"]), float(case["reynolds"]), float(case["alpha_deg"]))
        return cls(planform, flow, RESOLUTIONS[mesh], aircraft_of(planform))

    @property
    def solved_flow(self) -> Flow:
        """The flow that SU2 is given."""
        return self.flow.at_least(self.floor_mach)

    @property
    def pressure_scale(self) -> float:
        """The factor that takes SU2's pressures to this flow's Mach number. It is 1 from the floor up."""
        outline = stations(self.planform)
        half_span = outline.y[-1]
        middle = outline.leading_x + outline.chord / 2
        aspect_ratio = 4 * half_span**2 / outline.area
        tan_sweep = (middle[-1] - middle[0]) / half_span
        return pressure_scale(self.flow.mach, self.solved_flow.mach, aspect_ratio, tan_sweep)

    @property
    def solved_area(self) -> float:
        """The reference area that SU2 is given. It grows with a large wing, and the tolerances with it."""
        return max(1.0, stations(self.planform).area)

    def identity(self) -> bytes:
        """Return all that decides the solution. The cache's key is a hash of it."""
        aircraft = asdict(self.aircraft) | {"heights": self.aircraft.heights.__name__}
        return repr(
            (METHOD_VERSION, self.planform, self.flow, self.size, aircraft, self._settings())
        ).encode()

    def write_case(self, folder: Path) -> VolumeMesh:
        """Write all that `SU2_CFD case.cfg` needs: the mesh, the first guess and the settings."""
        mesh = volume_mesh(self.aircraft, self.planform, self.flow.reynolds, self.size)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "mesh.su2").write_text(mesh_text(mesh.points, mesh.bricks, mesh.markers))
        (folder / "flow.dat").write_bytes(restart_bytes(first_guess(mesh, self.solved_flow)))
        (folder / SETTINGS_FILE).write_text(settings_text(self._settings()))
        return mesh

    def solve(self, folder: Path, minutes: float) -> AircraftSolution:
        """Mesh and solve in an empty folder, for at most this long. A failure shows in the status."""
        started = monotonic()
        try:
            self.write_case(folder)
        except MeshError as error:
            return AircraftSolution(status="unmeshable", log=f"The aircraft cannot be meshed: {error}\n")
        deadline = started + 60 * minutes
        status, log = run_su2(FLOW, folder, deadline - monotonic())
        if status != "converged":
            return AircraftSolution(status=status, log=log, seconds=monotonic() - started)

        wall = _read_wall(folder / "surface.csv")
        surface = whole_surface(wall, self.size)
        if self.flow.is_made_sonic(self.solved_flow, surface.fields["cp"].min()):
            return replace(self, floor_mach=0).solve(folder, (deadline - monotonic()) / 60)

        history = read_csv(folder / "history.csv")
        forces = self.solved_area * np.array([history[name][-1] for name in ("CL", "CD", "CMy")])
        pressure = pressure_loads(surface.points, surface.vector_areas, surface.fields["cp"], Reference())
        forces += (self.pressure_scale - 1) * np.array(coefficients(pressure, self.flow.alpha_deg))
        wall[:, CP] *= self.pressure_scale
        return AircraftSolution(
            status=status,
            cl=forces[0],
            cd=forces[1],
            cm=forces[2],
            wall=wall.tolist(),
            size=self.size,
            iterations=int(history["Inner_Iter"][-1]) + 1,
            seconds=monotonic() - started,
            log=log,
        )

    def _settings(self) -> dict[str, Any]:
        steepness = float(np.interp(self.flow.alpha_deg, _STEEP_ALPHAS_DEG, (1, 0, 0, 1)))
        share = steepness**2 * (3 - 2 * steepness)

        def between(ends: tuple[float, float]) -> float:
            attached, separated = ends
            return round(attached + share * (separated - attached), 6)

        of_this_case = {
            "REF_AREA": self.solved_area / 2,  # Of the half model.
            "JST_SENSOR_COEFF": f"({between(_SECOND_ORDER)}, {between(_FOURTH_ORDER)})",
            "ENTROPY_FIX_COEFF": between(_ENTROPY_FIX),
            "CENTRAL_JACOBIAN_FIX_FACTOR": between(_PRECONDITIONER_DISSIPATION) / between(_FOURTH_ORDER),
            "CFL_REDUCTION_TURB": between(_TURBULENCE_STEP),
        }
        return flow_settings(self.solved_flow) | _SETTINGS | of_this_case | dict(self.changes)


def _read_wall(path: Path) -> np.ndarray:
    """Return the wall's points in order, from SU2's surface table."""
    columns = read_csv(path)
    names = ["x", "y", "z", "Pressure_Coefficient", *(f"Skin_Friction_Coefficient_{axis}" for axis in "xyz")]
    return np.column_stack([columns[name] for name in names])[np.argsort(columns["PointID"])]


def first_guess(mesh: VolumeMesh, flow: Flow) -> dict[str, np.ndarray]:
    """Return the fields of a restart file: the free stream, with a flat plate's turbulent boundary layer.

    It halves the iterations of a solve. The units are SU2's: the free stream has unit density and pressure.
    """
    speed = flow.mach * math.sqrt(_GAMMA)
    viscosity = speed / flow.reynolds
    alpha = math.radians(flow.alpha_deg)
    stream = speed * np.array([math.cos(alpha), 0, math.sin(alpha)])

    wall = mesh.layers[0]
    distance = np.linalg.norm(mesh.layers - wall, axis=-1)
    outward = (mesh.layers[1] - wall) / distance[1, :, None]

    # The flat plate starts a little ahead of each section's leading edge. The cap belongs to the last one.
    rings = mesh.size.rings
    ring_of_point = np.minimum(np.arange(len(wall)) // mesh.size.around, len(rings) - 1)
    section_x = wall[rings[ring_of_point], 0]
    chord = np.ptp(section_x, axis=1)
    run = np.maximum(wall[:, 0] - section_x.min(axis=1), 0) + 0.01 * chord
    thickness = 0.26 * run / (flow.reynolds * run) ** 0.2
    friction_speed = speed * np.sqrt(0.0135 / (flow.reynolds * run) ** (1 / 7))

    # Near the wall the stream turns to run along it.
    turning = np.exp(-distance / (0.1 * chord))
    turned = stream - (turning * (outward @ stream))[..., None] * outward
    y_plus = distance * friction_speed / viscosity
    slowing = np.minimum(friction_speed * _reichardt(y_plus) / speed, 1)
    velocity = (turned * slowing[..., None]).reshape(-1, 3)

    # Eddies grow with Prandtl's mixing length, and fade into those of the free stream.
    mixing = 1.5 * _KARMAN * friction_speed * distance * (1 - distance / (6 * thickness))
    eddies = np.where(distance < thickness, mixing, np.maximum(mixing, _FREE_STREAM_EDDIES * viscosity))

    fields = dict(zip("xyz", mesh.points.T, strict=True))
    fields["Density"] = np.ones(len(velocity))
    fields |= {f"Momentum_{axis}": values for axis, values in zip("xyz", velocity.T, strict=True)}
    fields["Energy"] = 1 / (_GAMMA - 1) + (velocity**2).sum(axis=1) / 2
    fields["Nu_Tilde"] = eddies.ravel()
    return fields


def _reichardt(y_plus: np.ndarray) -> np.ndarray:
    """Return u+ by Reichardt's law of the wall, which holds from the sublayer to the logarithmic layer."""
    buffer = 1 - np.exp(-y_plus / 11) - y_plus / 11 * np.exp(-y_plus / 3)
    return np.log1p(_KARMAN * y_plus) / _KARMAN + 7.8 * buffer
