"""`python -m benchmarks.rans`: how right the aircraft solver is. Solves are cached, so a study resumes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from airfoilopt.su2.batch import Solving, solve_all
from benchmarks.outside_models import authors_coefficients, painted_forces
from blendednet.aircraft import BLENDEDNET, BLENDEDNETPP, Aircraft
from blendednet.demo.sections import DEMO_AIRCRAFT
from blendednet.rans.mesh import RESOLUTIONS
from blendednet.rans.solver import AircraftProblem
from blendednet.sampling import sample_cases
from hub.cli import CONTEXT
from hub.resolve import open_view

FORCES = ["cl", "cd", "cm"]
PAINTED_POINTS = 3000
STRAIGHT = replace(BLENDEDNETPP, blended=False)
# Name -> the aircraft, and the share of the third station's chord that x3 is taken to place.
CANDIDATES: dict[str, tuple[Aircraft, float]] = {
    "the demo's": (DEMO_AIRCRAFT, 0.5),
    "tabulated section": (replace(STRAIGHT, dihedral_deg=0), 0.5),
    "and dihedral": (STRAIGHT, 0.5),
    "and blended edges": (BLENDEDNETPP, 0.5),
    "blended, x3 at the leading edge": (BLENDEDNETPP, 0.0),
    "blended, x3 at the quarter chord": (BLENDEDNETPP, 0.25),
    "blended, x3 at the trailing edge": (BLENDEDNETPP, 1.0),
}

data_option = click.option("--data", required=True, help="BlendedNet, or its tables alone, converted.")


@click.group(context_settings=CONTEXT)
def main() -> None:
    """Compare the solver with real data, with itself, and with the BlendedNet++ authors' regressor."""


@main.command()
@data_option
def validation(data: str) -> None:
    """Solve 24 real validation rows above Mach 0.38 with |alpha| under 12."""
    _compare(_validation_rows(data, "mach > 0.38 and abs(alpha_deg) < 12", 24))


@main.command()
@data_option
def slow(data: str) -> None:
    """Solve 8 real validation rows below Mach 0.12 with |alpha| under 8, to check the scaled lift."""
    _compare(_validation_rows(data, "mach < 0.12 and abs(alpha_deg) < 8", 8))


@main.command()
@data_option
def refinement(data: str) -> None:
    """Solve two real validation rows, with alpha from 2 to 8, on all three meshes."""
    rows = _validation_rows(data, "mach > 0.38 and 2 < alpha_deg < 8", 2)
    for mesh in RESOLUTIONS:
        click.echo(mesh)
        _compare(rows, mesh)


@main.command()
@click.argument("reference_data", type=click.Path(exists=True, path_type=Path))
def lofts(reference_data: Path) -> None:
    """Solve ten designs as each candidate BlendedNet++ aircraft, and compare with the regressor."""
    cases = [
        case | {"mach": 0.45, "reynolds": 1e7, "alpha_deg": float(alpha)}
        for case, alpha in zip(sample_cases(10, 12), np.linspace(-5, 8.5, 10), strict=True)
    ]
    expected = pd.DataFrame(authors_coefficients(reference_data, cases))
    for name, (aircraft, place) in CANDIDATES.items():
        problems = [replace(AircraftProblem.of(with_x3_at(case, place)), aircraft=aircraft) for case in cases]
        errors = _solved(problems)[["cl", "cd"]] - expected
        lift, drag = errors.abs().mean()
        click.echo(f"{name:34} CL {lift:.4f}  CD {1e4 * drag:.0f} counts  ({errors['cl'].count()} converged)")


@main.command()
@click.argument("reference_data", type=click.Path(exists=True, path_type=Path))
@data_option
def painted(reference_data: Path, data: str) -> None:
    """Paint lofts with the published FiLMNets, and compare their forces with the table or the regressor."""
    rows = open_view(data, "scalars").rows("test").scalars.to_pandas()
    folder = reference_data / "blendednet-models"
    forces = [painted_forces(folder, row, row, BLENDEDNET, PAINTED_POINTS) for row in _cases(rows)]
    title = f"BlendedNet, {len(rows)} test rows"
    click.echo(f"{title:34} {_agreement(forces, rows[FORCES])}")

    cases, folder = sample_cases(150, 13), reference_data / "blendednetpp-models"
    expected = pd.DataFrame(authors_coefficients(reference_data, cases))
    for name, (aircraft, place) in CANDIDATES.items():
        forces = [
            painted_forces(folder, case, with_x3_at(case, place), aircraft, PAINTED_POINTS) for case in cases
        ]
        click.echo(f"{name:34} {_agreement(forces, expected)}")


def _agreement(forces: Sequence[Sequence[float]], expected: pd.DataFrame) -> str:
    errors = pd.DataFrame(forces, columns=FORCES)[expected.columns] - expected
    r2 = 1 - (errors**2).mean() / expected.var(ddof=0)
    listed = " ".join(f"{name} {value:.3f}" for name, value in r2.items())
    return f"CL {errors['cl'].abs().mean():.4f}  R2 {listed}"


def with_x3_at(case: Mapping[str, float], place: float) -> dict[str, float]:
    """Return the planform that `case` is, if its x3 places this share of the chord and not the middle."""
    return {**case, "x3": case["x3"] + (0.5 - place) * case["c3"]}


def _validation_rows(data: str, condition: str, count: int) -> pd.DataFrame:
    """Of the rows that meet the condition, in the order of their ids, take `count` at even steps."""
    table = open_view(data, "scalars").rows("validation").scalars.to_pandas()
    eligible = table.query(condition).sort_values("case_id")
    return eligible.iloc[np.linspace(0, len(eligible) - 1, count).round().astype(int)].reset_index(drop=True)


def _cases(rows: pd.DataFrame) -> list[Any]:
    return rows.to_dict("records")


def _solved(problems: Sequence[AircraftProblem]) -> pd.DataFrame:
    solutions = solve_all(problems, Solving(minutes=30))
    rows: list[dict[str, Any]] = [solution.model_dump(exclude={"wall", "log"}) for solution, _ in solutions]
    return pd.DataFrame(rows).astype(dict.fromkeys(FORCES, float))


def _compare(rows: pd.DataFrame, mesh: str = "medium") -> None:
    solved = _solved([AircraftProblem.of(row, mesh) for row in _cases(rows)])
    errors = solved[FORCES] - rows[FORCES]
    conditions = rows[["case_id", "mach", "reynolds", "alpha_deg"]]
    click.echo(conditions.join(solved).join(errors.add_suffix("_error")).to_string(float_format="%.4g"))
    for name, (lift, drag, moment) in {"mean": errors.abs().mean(), "median": errors.abs().median()}.items():
        click.echo(f"{name} error: CL {lift:.4f}, CD {1e4 * drag:.1f} counts, CM {moment:.4f}")
    click.echo(f"median time: {solved['seconds'].median():.0f} s")


if __name__ == "__main__":
    main()
