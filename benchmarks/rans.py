"""`python -m benchmarks.rans`: how right the aircraft solver is. Solves are cached, so a study resumes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from airfoilopt.su2.batch import Solving, solve_all
from benchmarks.lifting_surface import lattice_lift
from benchmarks.outside_models import authors_coefficients, painted_forces
from blendednet.aircraft import BLENDEDNET, BLENDEDNETPP, Aircraft
from blendednet.demo.sections import DEMO_AIRCRAFT
from blendednet.mesh.surface import Surface
from blendednet.rans.batches import SIZE, batch_file, read_walls
from blendednet.rans.mesh import RESOLUTIONS, whole_surface
from blendednet.rans.solver import AircraftProblem
from blendednet.sampling import sample_cases
from hub.cli import CONTEXT
from hub.resolve import open_view

FORCES = ["cl", "cd", "cm"]
PAINTED_POINTS = 3000
# How much finer each mesh is than the last, in each direction.
REFINEMENT = 1.5
EXAMPLE = {"b1": 0.15, "b2": 0.12, "b3": 0.5, "c2": 0.7, "c3": 0.23, "c4": 0.075, "s1": 50, "s3": 32}
EXAMPLE |= {"x3": 0.57, "mach": 0.4, "reynolds": 1e7, "alpha_deg": 4.0}
WASHED_OUT = EXAMPLE | {"s3": 40, "twist_deg": -5, "elevon_deg": -6}
# In centreline lengths: about a tenth of the mean chord.
STATIC_MARGIN = 0.05
# Its section is NACA 0012, so it has no lift until one of these values changes.
PLAIN_WING = {
    "aspect_ratio": 8,
    "taper": 0.5,
    "sweep_deg": 15,
    "mach": 0.3,
    "reynolds": 2e7,
    "alpha_deg": 0.0,
}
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
def steep(data: str) -> None:
    """Solve 10 real validation rows with alpha from 10 to 16."""
    _compare(_validation_rows(data, "10 <= alpha_deg <= 16", 10))


@main.command()
@data_option
def refinement(data: str) -> None:
    """Solve the docs' planform and two real validation rows, with alpha from 2 to 8, on all three meshes."""
    rows = _validation_rows(data, "mach > 0.38 and 2 < alpha_deg < 8", 2)
    cases = {"the docs' planform": EXAMPLE, **dict(zip(rows["case_id"], _cases(rows), strict=True))}
    for name, case in cases.items():
        solved = _solved([AircraftProblem.of(case, mesh) for mesh in RESOLUTIONS])
        limit = _extrapolated(*solved["cd"])
        click.echo(f"{name}: CD extrapolates to {limit:.5f}")
        solved = solved.assign(mesh=list(RESOLUTIONS), above_limit=solved["cd"] / limit - 1)
        click.echo(solved.to_string(index=False, float_format="%.4g"))


def _extrapolated(coarse: float, medium: float, fine: float) -> float:
    """Extrapolate by Richardson's rule, with the observed order kept between 1 and the scheme's 2."""
    ratio_of_steps = np.clip((coarse - medium) / (medium - fine), REFINEMENT, REFINEMENT**2)
    return fine - (medium - fine) / (ratio_of_steps - 1)


@main.command()
def wing() -> None:
    """Compare what alpha, camber and a flap add to a plain wing's lift with a vortex lattice."""
    changes = {"alpha_deg": 4.0, "added_camber": 0.02, "elevon_deg": 5.0}
    cases = [PLAIN_WING | {name: value} for name, value in changes.items()]
    lifts = _solved([AircraftProblem.of(case) for case in cases])["cl"]
    for (name, value), case, lift in zip(changes.items(), cases, lifts, strict=True):
        theory = lattice_lift(case)
        click.echo(f"{name} {value:g}: CL {lift:.4f}, by theory {theory:.4f} ({lift / theory - 1:+.1%})")


@main.command()
def slow_drag() -> None:
    """Solve the docs' planform at Mach 0.05 and 0.3, at one Reynolds number."""
    machs = (0.05, 0.3)
    solved = _solved([AircraftProblem.of(EXAMPLE | {"mach": mach}) for mach in machs])
    click.echo(solved.assign(mach=machs).to_string(index=False, float_format="%.4g"))


@main.command()
def trim() -> None:
    """Solve a planform with washout and a raised elevon at two angles, and find where it is trimmed."""
    solved = _solved([AircraftProblem.of(WASHED_OUT | {"alpha_deg": alpha}) for alpha in (2.0, 5.0)])
    click.echo(solved.to_string(index=False, float_format="%.4g"))
    slope, moment_without_lift = np.polyfit(solved["cl"], solved["cm"], 1)
    trimmed_lift = moment_without_lift / STATIC_MARGIN
    click.echo(f"The neutral point is at x = {-slope:.3f}, and CM at zero lift is {moment_without_lift:.4f}")
    click.echo(f"With the centre of gravity {STATIC_MARGIN} ahead of it, it trims at CL {trimmed_lift:.3f}")


@main.command()
def settled() -> None:
    """Solve the first ten stored cases for three times as long, and score the stored fields against that."""
    rows = pq.read_table(batch_file(0)).drop_columns("wall").to_pylist()
    stored = [(row, wall) for row, wall in zip(rows, read_walls(0), strict=True) if len(wall)][:10]
    problems = []
    for row, _ in stored:
        iterations = 3 * row["iterations"]
        # It ends at that iteration, whatever the forces do.
        longer = {"ITER": iterations + 1, "CONV_STARTITER": iterations, "CONV_FIELD": "REL_RMS_DENSITY"}
        problems.append(replace(AircraftProblem.of(row), changes=longer | {"CONV_RESIDUAL_MINVAL": 9}))
    scores = []
    for (row, wall), (solution, _) in zip(stored, solve_all(problems, Solving(minutes=30)), strict=True):
        scores.append(_score(whole_surface(wall, SIZE), solution.surface()))
        click.echo(f"{row['case_name']}, alpha {row['alpha_deg']:5.1f}: {scores[-1]:.4f}")
    click.echo(f"mean {np.mean(scores):.4f}, median {np.median(scores):.4f}")


def _score(found: Surface, true: Surface) -> float:
    """Return the mean over cp, cf_x and cf_z of the relative L2 error, weighted by area."""
    ours, truth = (np.column_stack([one.fields["cp"], one.fields["cf"][:, ::2]]) for one in (found, true))
    return float(np.sqrt(true.areas @ (ours - truth) ** 2 / (true.areas @ truth**2)).mean())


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
    rows: list[dict[str, Any]] = [
        solution.model_dump(exclude={"wall", "size", "log"}) for solution, _ in solutions
    ]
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
