"""Run SU2 in a folder, and read what it found."""

import csv
import math
import os
import subprocess
from pathlib import Path
from time import monotonic
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from airfoilopt.su2.config import Flow, config_text
from airfoilopt.su2.install import ADJOINT, ENVIRONMENT, FLOW, find_program
from airfoilopt.su2.mesh import MeshError, MeshSize, o_mesh, su2_text

Status = Literal["converged", "unconverged", "diverged", "unmeshable", "timed out", "stopped"]
# These depend on the machine and the time limit, so they say nothing of the airfoil.
PASSING = ("timed out", "stopped")
_CONVERGED = "All convergence criteria satisfied"
_CAUTIOUS_ADJOINT: dict[str, Any] = {"CFL_NUMBER": 100, "ITER": 1000}
_RESTART_HEADER_INTS, _NAME_BYTES = 5, 33


class Solution(BaseModel):
    """Only a converged one has coefficients, so that no other can be mistaken for a result."""

    status: Status
    cl: float | None = None
    cd: float | None = None
    cm: float | None = None
    """About the quarter chord, nose up."""
    iterations: int = 0
    seconds: float = 0
    x: list[float] = []
    y: list[float] = []
    cp: list[float] = []
    log: str = ""

    @property
    def surface(self) -> dict[str, list[float]]:
        """Without the trailing edge's own point, whose tiny cell has a pressure that means nothing."""
        return {"x": self.x[1:], "y": self.y[1:], "cp": self.cp[1:]}


class Solver:
    """Each solve starts from the last converged one that the folder holds."""

    def __init__(self, folder: Path, size: MeshSize, minutes: float, **changes: Any) -> None:
        self.folder, self.size, self._seconds, self._changes = folder, size, 60 * minutes, changes
        folder.mkdir(parents=True, exist_ok=True)

    def solve(self, shape: np.ndarray, flow: Flow) -> Solution:
        try:
            mesh = o_mesh(shape, flow.reynolds, self.size)
        except MeshError as error:
            return Solution(status="unmeshable", log=f"The airfoil cannot be meshed: {error}\n")
        (self.folder / "mesh.su2").write_text(su2_text(mesh))
        started, restart = monotonic(), (self.folder / "flow.dat").exists()
        status, log = self._run(FLOW, config_text(flow, restart=restart, **self._changes))
        if status != "converged":
            return Solution(status=status, log=log, seconds=monotonic() - started)
        (self.folder / "new_flow.dat").replace(self.folder / "flow.dat")
        history, surface = _read_csv(self.folder / "history.csv"), _read_csv(self.folder / "surface.csv")
        wall = np.argsort(surface["PointID"])
        x, y, cp = (surface[name][wall].tolist() for name in ("x", "y", "Pressure_Coefficient"))
        cl, cd, moment = (history[name][-1] for name in ("CL", "CD", "CMz"))
        # SU2's moment is counter-clockwise, which is nose down.
        cost: dict[str, Any] = {
            "iterations": int(history["Inner_Iter"][-1]) + 1,
            "seconds": monotonic() - started,
        }
        return Solution(status=status, cl=cl, cd=cd, cm=-moment, x=x, y=y, cp=cp, log=log, **cost)

    def sensitivities(
        self, flow: Flow, solution: Solution, objective: str
    ) -> tuple[np.ndarray, float] | Solution:
        """Of `cl` or `cd` at the last solve: to each mesh point and to alpha in degrees; or the failure."""
        assert solution.cl is not None and solution.cd is not None
        for caution in ({}, _CAUTIOUS_ADJOINT):
            status, log = self._run(ADJOINT, config_text(flow, objective, **caution | self._changes))
            if status == "converged":
                break
            if status in PASSING or caution:
                return Solution(status=status, log=log)
        fields = _read_restart(self.folder / f"adjoint_{objective}.dat")
        to_points = np.stack([fields["Sensitivity_x"], fields["Sensitivity_y"]], axis=-1)
        # SU2's figure turns the stream, but not the axes along which lift and drag are measured.
        axes = math.radians(solution.cl if objective == "cd" else -solution.cd)
        return to_points, _read_csv(self.folder / "history.csv")["Sens_AoA"][-1] + axes

    def _run(self, program: str, config: str) -> tuple[Status, str]:
        (self.folder / "case.cfg").write_text(config)
        call, log = [find_program(program), "case.cfg"], self.folder / "su2.log"
        with log.open("wb") as file:
            try:
                code = subprocess.run(
                    call,
                    cwd=self.folder,
                    env=os.environ | ENVIRONMENT,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=subprocess.STDOUT,
                    timeout=self._seconds,
                ).returncode
            except subprocess.TimeoutExpired:
                return "timed out", log.read_text(errors="replace")
        text = log.read_text(errors="replace")
        if code:
            return "diverged" if "has diverged" in text else "stopped", text
        return "converged" if _CONVERGED in text else "unconverged", text


def _read_csv(path: Path) -> dict[str, np.ndarray]:
    with path.open(newline="") as file:
        header, *rows = csv.reader(file, skipinitialspace=True)
    return dict(zip((name.strip() for name in header), np.array(rows, float).T, strict=True))


def _read_restart(path: Path) -> dict[str, np.ndarray]:
    """SU2's binary form: five integers, each field's name, and then every field of each point in turn."""
    content = path.read_bytes()
    _, fields, points, _, _ = np.frombuffer(content, np.int32, _RESTART_HEADER_INTS).tolist()
    names = np.frombuffer(content, f"S{_NAME_BYTES}", fields, 4 * _RESTART_HEADER_INTS)
    values = np.frombuffer(content, np.float64, fields * points, 4 * _RESTART_HEADER_INTS + names.nbytes)
    return {
        name.split(b"\0")[0].decode(): own
        for name, own in zip(names, values.reshape(points, -1).T, strict=True)
    }
