"""`python -m benchmarks.naca0012 FOLDER`: the airfoil solver on NASA's validation case.

It prints the forces beside CFL3D's, and beside Ladson's wind-tunnel polar.
"""

from pathlib import Path

import click
import numpy as np

from airfoilopt.commands import EVALUATION_MESH
from airfoilopt.form import load_airfoil
from airfoilopt.su2.config import Flow
from airfoilopt.su2.mesh import MeshSize
from airfoilopt.su2.solver import AirfoilSolving, solve_airfoils
from hub.cli import CONTEXT

MACH, REYNOLDS = 0.15, 6e6
# Ladson's angles nearest to these are solved too.
POLAR_ALPHAS_DEG = (2, 4, 6, 8, 10, 12, 14)


def read_polar(path: Path) -> np.ndarray:
    """Return the rows of alpha, cl and cd in the first zone of one of NASA's tables."""
    rows: list[list[float]] = []
    for line in path.read_text().splitlines():
        if line.startswith("zone") and rows:
            break
        if line.strip() and not line.startswith(("#", "variables", "zone")):
            rows.append([float(word) for word in line.split()])
    return np.array(rows)


@click.command(context_settings=CONTEXT)
@click.argument("reference_data", type=click.Path(exists=True, path_type=Path))
@click.option("--mesh", default=EVALUATION_MESH, show_default=True)
@click.option("--polar/--no-polar", default=True, help="Also compare with the wind tunnel.")
def main(reference_data: Path, mesh: str, polar: bool) -> None:
    """Solve NACA 0012 at Mach 0.15 and a Reynolds number of 6 million."""
    references = {"CFL3D": read_polar(reference_data / "naca0012/n0012clcd_cfl3d_sa.dat")}
    if polar:
        measured = read_polar(reference_data / "naca0012/CLCD_Ladson_expdata.dat")
        references["Ladson"] = measured[np.isin(measured[:, 0].round(), POLAR_ALPHAS_DEG)]
    shape = load_airfoil("naca0012").shape
    solving = AirfoilSolving(30, size=MeshSize.parse(mesh))
    for name, rows in references.items():
        solved = solve_airfoils(
            [(shape, Flow(MACH, REYNOLDS, alpha)) for alpha in rows[:, 0].tolist()], solving
        )
        for (alpha, cl, cd), (ours, _) in zip(rows, solved, strict=True):
            if ours.cl is None or ours.cd is None:
                click.echo(f"alpha {alpha:5.2f}: {ours.status}")
                continue
            click.echo(
                f"alpha {alpha:5.2f}: cl {ours.cl:.3f}, cd {1e4 * ours.cd:.1f} counts; "
                f"{name} {cl:.3f}, {1e4 * cd:.1f} ({ours.cd / cd - 1:+.1%}); "
                f"{ours.iterations} iterations, {ours.seconds:.0f} s"
            )


if __name__ == "__main__":
    main()
