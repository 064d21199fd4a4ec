"""Find SU2's programs. Nothing ever stands in for them."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from hub.errors import DataError

SETTING = "BLENDEDNET_SU2"
FLOW, ADJOINT = "SU2_CFD", "SU2_CFD_AD"
# Each solve is one process. These spare Open MPI its search for networks, and BLAS its threads.
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self",
    "OMPI_MCA_osc": "^ucx",
}


def find_program(name: str) -> str:
    """In the setting's folder if there is one. Otherwise on PATH, or where `make su2` puts it."""
    if setting := os.environ.get(SETTING):
        folder = Path(setting).expanduser().absolute()
        folders = [folder.parent] if folder.is_file() else [folder, folder / "bin"]
        found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    else:
        found = shutil.which(name) or shutil.which(name, path=Path(sys.prefix, "su2", "bin"))
    if not found:
        place = f"in {setting}, where {SETTING} points" if setting else "on PATH"
        raise DataError(
            f"This needs the SU2 solver, and there is no {name} {place}. Run `make su2` in a checkout, or "
            f"`conda install -c conda-forge su2`; or set {SETTING} to the folder that holds {name}."
        )
    return str(Path(found).absolute())


@cache
def version_of(program: str) -> str:
    said = subprocess.run(
        [program, "--help"], capture_output=True, text=True, errors="replace", env=os.environ | ENVIRONMENT
    )
    if not (found := re.search(r"SU2 v(\d+)(\.\d+)+", said.stdout)) or int(found[1]) < 8:
        raise DataError(
            f"{program} does not run, or is older than SU2 8: {(said.stdout + said.stderr)[:300]}"
        )
    return found[0]
