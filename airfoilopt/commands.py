"""`blendednet airfoil`: the group, the options that its subcommands share, `optimize` and `trajectories`.

Subcommands come by entry point, since those that read a model are in `baselines`. Each imports its work only
when it runs, so that `--help` is instant.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hub.cli import Between, Commands
from hub.errors import DataError, UsageError
from hub.text import aligned, aligned_records, csv_bytes, number, one_line, printable

if TYPE_CHECKING:
    from airfoilopt.optimization.run import Design
    from airfoilopt.rows import Run

MACH = Between(0, 1, min_open=True, max_open=True)
REYNOLDS = Between(1e3, 1e9)
ALPHA = Between(-30, 30)
LIFT = Between(-3, 3)
BUDGET = click.IntRange(4, 1000)
SEED = click.IntRange(0, 2**63 - 1)
MODEL = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
EVALUATION_MESH, OPTIMIZATION_MESH = "128x80", "96x64"
RESULT_PICTURE = "optimized.png"

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


@click.group(cls=Commands, entry_group="airfoilopt.commands")
def airfoil() -> None:
    """Generate, solve and optimise airfoils."""


def problem_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that state a problem: `mach`, `reynolds`, `cl_target` and `area_ratio_min`."""
    mach = click.option("--mach", required=True, type=MACH)
    reynolds = click.option("--reynolds", required=True, type=REYNOLDS, help="On the chord.")
    lift = click.option(
        "--cl", "--cl-target", "cl_target", required=True, type=LIFT, help="The lift to meet."
    )
    area_ratio = click.option(
        "--area-ratio",
        "--area-ratio-min",
        "area_ratio_min",
        type=Between(0, 1.2, min_open=True),
        default=0.9,
        show_default=True,
        help="The least area, over the initial airfoil's.",
    )
    return mach(reynolds(lift(area_ratio(command))))


def solver_options(mesh: str) -> Decorator:
    """Return a decorator that adds the options `mesh`, with this default, and `max_minutes`."""
    size = click.option(
        "--mesh", default=mesh, show_default=True, metavar="AROUNDxLAYERS", help="The O-mesh."
    )
    limit = click.option(
        "--max-minutes",
        type=Between(0, 1e4, min_open=True),
        default=10.0,
        show_default=True,
        help="Of one solve.",
    )
    return lambda command: size(limit(command))


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options for solving a dataset's cases: `partition`, `split` and `workers`."""
    partition = click.option("--partition", help="[default: the first submission's]")
    split = click.option(
        "--split", type=click.Choice(["test", "validation"]), default="test", show_default=True
    )
    workers = click.option("--workers", type=click.IntRange(1), help="Solves at once. [default: the cores]")
    return partition(split(workers(command)))


@click.command()
@click.argument("source", metavar="FILE.dat|NACA")
@problem_options
@click.option("--start", metavar="FILE.dat", help="Start warm from this design, such as a generated one.")
@click.option("--start-alpha", type=ALPHA, metavar="DEG", help="[default: the one in the title of --start]")
@click.option("--evaluations", type=BUDGET, default=30, show_default=True, help="The most flow solves.")
@solver_options(OPTIMIZATION_MESH)
@click.option("--out", required=True, type=FOLDER, help="Run the same command again to resume.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of a table.")
def optimize(
    source: str,
    start: str | None,
    start_alpha: float | None,
    evaluations: int,
    mesh: str,
    max_minutes: float,
    out: Path,
    as_json: bool,
    **problem: float,
) -> None:
    """Find the least drag at a target lift, with SU2's adjoint."""
    import numpy as np

    from airfoilopt.form import load_airfoil
    from airfoilopt.optimization import run
    from airfoilopt.pictures.designs import draw_designs
    from airfoilopt.su2.mesh import MeshSize
    from hub.files import write_atomically
    from hub.pictures import encode
    from hub.progress import say

    initial = load_airfoil(source)
    for change in initial.changes:
        say(change)
    warm = _warm_start(start, start_alpha)
    setup = run.make_setup(initial.shape, problem, warm, MeshSize.parse(mesh), evaluations)
    record = run.optimize(setup, out, max_minutes)

    steps = []
    for step, evaluation in enumerate(record.evaluations):
        outcome = evaluation.model_dump(include={"cl", "cd", "area_ratio", "status"})
        steps.append({"step": step, "alpha_deg": evaluation.alpha_deg, **outcome})
    lines = [*aligned_records(steps), "", f"It ended because {record.ending}."]
    best = record.best
    if not best:
        message = ["No evaluation met the target lift and the constraints.", *lines, f"See {out}"]
        raise DataError("\n".join(message))

    summary = (
        f"cl {best.cl:.4f}, cd {best.cd:.5f}, alpha {best.alpha_deg:.3f}, area ratio {best.area_ratio:.3f}"
    )
    condition = f"Mach {setup.mach:g}, Re {setup.reynolds:.3g}, cl {setup.cl_target:g}"
    figure = draw_designs(
        initial.shape,
        np.array([best.coordinates]),
        [best.alpha_deg],
        title=f"{one_line(initial.name, 40)}: {condition}",
        note=f"{summary}. SU2, mesh {mesh}",
    )
    write_atomically(out / RESULT_PICTURE, encode(figure))

    best_step = record.evaluations.index(best)
    if as_json:
        result = steps[best_step] | {"ending": record.ending, "evaluations": steps, "out": str(out)}
        click.echo(json.dumps(result, indent=2))
    else:
        lines.append(f"The best is step {best_step}: {summary}")
        lines.append(f"Wrote {run.RESULT_FILE} and {RESULT_PICTURE} to {out}")
        click.echo(printable("\n".join(lines)))


def _warm_start(start: str | None, alpha_deg: float | None) -> Design | None:
    """Read the design that --start and --start-alpha give, if any."""
    from airfoilopt.dat import stated_alpha
    from airfoilopt.form import load_airfoil

    if not start:
        if alpha_deg is not None:
            raise UsageError("--start-alpha goes with --start")
        return None
    design = load_airfoil(start)
    if alpha_deg is None:
        alpha_deg = stated_alpha(Path(start))
    if alpha_deg is None:
        raise UsageError(f"The title of {start} states no alpha. Give --start-alpha.")
    # Loading turned the design's chord onto x, and the angle of attack makes up for that.
    return design.shape, alpha_deg + design.turned_deg


@click.command()
@click.option("--data", required=True, help="airfoilopt, or a folder built from it.")
@click.option("--partition", default="default", help="How cases are divided into splits.")
@click.option(
    "--split", type=click.Choice(["train", "validation", "test"]), default="train", show_default=True
)
@click.option("--out", type=FOLDER, help="[default: a new trajectories/]")
def trajectories(data: str, partition: str, split: str, out: Path | None) -> None:
    """Draw how the optimiser's runs converge, and give the initial airfoils' optimality gaps."""
    from airfoilopt.optimality import unoptimized_gaps
    from airfoilopt.pictures.dataset import draw_convergence
    from airfoilopt.rows import PROGRESS, aggregate, read_runs
    from hub.folders import choose_folder, write_files
    from hub.pictures import encode
    from hub.resolve import announce, open_view

    out = choose_folder(out, "trajectories")
    view = open_view(data, "trajectories", partition)
    announce(view)
    optima = open_view(data, "optima", partition).rows(split)
    problems = {row["case_id"]: row for row in optima.scalars.to_pylist()}
    runs = {case_id: run for case_id, run in read_runs(view.rows(split)).items() if case_id in problems}
    cl_targets = {case_id: row["cl_target"] for case_id, row in problems.items()}
    gaps = unoptimized_gaps(runs, cl_targets)
    if not gaps:
        raise DataError(f"No {split} run of {view.folder} has its first evaluation")

    moments = aggregate(runs, problems)
    curves = {"share": PROGRESS}
    for name, (mean, deviation) in moments.items():
        curves[f"{name}_mean"] = mean
        curves[f"{name}_std"] = deviation
    figure = draw_convergence(moments, f"{view.manifest.label}: {len(runs):,} {split} runs")
    gap_rows = [{"case_id": case_id, **figures} for case_id, figures in gaps.items()]
    files = {
        "convergence.png": encode(figure),
        "convergence.csv": csv_bytes(curves),
        "gaps.csv": csv_bytes(gap_rows),
    }
    write_files(out, files)

    lines = _mean_gaps(gaps, runs, split)
    lines.append(f"Wrote convergence.png, convergence.csv and gaps.csv to {out}")
    click.echo(printable("\n".join(lines)))


def _mean_gaps(gaps: Mapping[str, Mapping[str, float]], runs: Mapping[str, Run], split: str) -> list[str]:
    """Return the lines that give the mean of each gap, and say how much of the runs the means rest on."""
    from statistics import fmean

    cases = list(gaps.values())
    means = []
    for name in cases[0]:
        mean = fmean(figures[name] for figures in cases)
        means.append([name, number(mean)])
    lines = [f"Means over the {len(gaps):,} of {len(runs):,} {split} runs whose first evaluation is known:"]
    lines += aligned(means)
    kept = sum(len(run["step"]) for run in runs.values())
    made = sum(run["step"][-1] + 1 for run in runs.values())
    if kept < made:
        lines.append(f"The build has {kept / made:.0%} of the evaluations, and cog sums only those.")
    return lines
