"""Find SU2's programs, run one in a folder, and tell how it ended. Nothing ever stands in for them."""

import os
import platform
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from hub.errors import DataError

SETTING = "BLENDEDNET_SU2"
FLOW, ADJOINT = "SU2_CFD", "SU2_CFD_AD"
# The first with WRT_RESTART_COMPACT.
OLDEST_VERSION = (8, 2)
# Each solve is one process. These spare Open MPI its search for networks, and BLAS its threads.
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self",
    "OMPI_MCA_osc": "^ucx",
    "OMPI_MCA_mpi_yield_when_idle": "0",
}

Status = Literal["converged", "unconverged", "diverged", "unmeshable", "timed out", "stopped"]
# These depend on the machine and the time limit, so they say nothing of the shape.
TRANSIENT = ("timed out", "stopped")
SETTINGS_FILE = "case.cfg"
_CONVERGED = "All convergence criteria satisfied"
# On SIGTERM, SU2 writes its files and ends as if it had converged.
_INTERRUPTED = "Interrupt signal"
_SHOWN_LOG_LINES = 12


class Outcome(BaseModel):
    """How a solve ended. Only a converged one has coefficients, so that no other passes for a result."""

    status: Status
    cl: float | None = None
    cd: float | None = None
    cm: float | None = None
    iterations: int = 0
    seconds: float = 0
    log: str = ""


def find_program(name: str) -> str:
    """Return the path of one of SU2's programs, or raise `DataError` with how to install it.

    With `BLENDEDNET_SU2` set, only that folder is searched. Otherwise PATH is, and where `make su2` installs.
    """
    if setting := os.environ.get(SETTING):
        given = Path(setting).expanduser().absolute()
        folders = [given.parent] if given.is_file() else [given, given / "bin"]
        program = shutil.which(name, path=os.pathsep.join(map(str, folders)))
        place = f"in {setting}, where {SETTING} points"
    else:
        program = shutil.which(name) or shutil.which(name, path=Path(sys.prefix, "su2", "bin"))
        place = "on PATH"
    if not program:
        raise DataError(
            f"This needs the SU2 solver, and there is no {name} {place}. {_how_to_install()} "
            f"If it is installed elsewhere, set {SETTING} to the folder that holds {name}."
        )
    return str(Path(program).absolute())


@cache
def version_of(program: str) -> str:
    """Return what the program calls its version, or raise `DataError` if that is too old."""
    usage = subprocess.run(
        [program, "--help"], capture_output=True, text=True, errors="replace", env=os.environ | ENVIRONMENT
    )
    match = re.search(r"SU2 v(\d+)\.(\d+)(\.\d+)*", usage.stdout)
    if not match:
        raise DataError(f"{program} does not run as SU2 does: {(usage.stdout + usage.stderr)[:300]}")
    version, major, minor = match[0], int(match[1]), int(match[2])
    if (major, minor) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise DataError(
            f"{program} is {version}, which lacks settings that are used here. SU2 {oldest} or later has "
            f"them. {_how_to_install()}"
        )
    return version


def _how_to_install() -> str:
    if sys.platform == "linux" and platform.machine() == "x86_64":
        return "Run `make su2` in a checkout, or `conda install -c conda-forge su2`."
    return (
        "conda-forge has SU2 only for Linux on x86-64. On this system, take a build or the source from "
        "https://su2code.github.io/download.html. Optimising airfoils needs a build with the adjoint."
    )


def run_su2(program: str, folder: Path, seconds: float) -> tuple[Status, str]:
    """Run the program on the folder's settings for at most this long. Return its status and its log."""
    log = folder / "su2.log"
    with log.open("wb") as file:
        try:
            ended = subprocess.run(
                [find_program(program), SETTINGS_FILE],
                cwd=folder,
                env=os.environ | ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            return "timed out", log.read_text(errors="replace")
    text = log.read_text(errors="replace")
    if _INTERRUPTED in text:
        status: Status = "stopped"
    elif ended.returncode == 0:
        status = "converged" if _CONVERGED in text else "unconverged"
    else:
        status = "diverged" if "has diverged" in text else "stopped"
    return status, text


def require_converged(outcome: Outcome, log: Path) -> None:
    """Raise `DataError`, with the end of the log, unless the solve converged."""
    if outcome.status == "converged":
        return
    lines = log.read_text(errors="replace").strip().splitlines() if log.is_file() else []
    heading = f"There is no result: the solve's status is '{outcome.status}'. The end of {log}:"
    raise DataError("\n".join([heading, *lines[-_SHOWN_LOG_LINES:]]))
