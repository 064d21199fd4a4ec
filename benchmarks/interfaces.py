"""`python -m benchmarks.interfaces WORK`: the CPU time of each command and call, at two sizes.

Downloads and flow solves have benchmarks of their own, since the host and the solver decide their time.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import click
import torch

import baselines
from airfoilopt.form import load_airfoil
from blendednet import load_dataset
from blendednet.loft import loft
from blendednet.mesh.surface import read_surface
from blendednet.mesh.write import legacy_vtk_bytes
from blendednet.polydata import to_polydata
from hub.progress import say
from hub.text import aligned

PLANFORM = dict(b1=0.15, b2=0.12, b3=0.5, c2=0.7, c3=0.23, c4=0.075, s1=50, s3=32, x3=0.57)  # noqa: C408
FLIGHT = "--mach=0.3 --alpha=4 --reynolds=5e6"
# In order, since each uses what earlier ones wrote.
COMMANDS = {
    "--help": "blendednet --help",
    "convert blendednet-demo": "blendednet convert blendednet-demo {size} --out=data",
    "info": "blendednet info data",
    "verify": "blendednet verify data",
    "export": "blendednet export data export",
    "export --format vtp": "blendednet export data vtp --format=vtp",
    "convert surfaces": "blendednet convert surfaces --source=vtp --table=vtp/cases.csv --out=own",
    "show": "blendednet show data",
    "show CASE": "blendednet show data test/case_0000",
    "run filmnet, 2 epochs": "python -m baselines.run filmnet --data=data --set=epochs=2",
    "run coefficients, 500 steps": "python -m baselines.run coefficients --data=data --out=c --set=steps=500",
    "score": "blendednet score runs/filmnet --data=data",
    "score, first on an export": "blendednet score runs/filmnet --data=export",
    "table": "blendednet table runs --data=data",
    "leaderboard": "blendednet leaderboard runs --data=data --out=site",
    "predict": f"blendednet predict --model=runs/filmnet {FLIGHT} --points={{points}} {{planform}}",
    "predict, with the shipped model": f"blendednet predict {FLIGHT} {{planform}}",
    "design": "blendednet design --model=c --target-ld=13 --mach=0.3 --alpha=4 --altitude=20 --length=3",
}
REPEATS = 5


def command_seconds(words: list[str]) -> float:
    """Return the CPU time of a command and of its workers."""
    program = Path(sys.executable).with_name(words[0])
    before = os.times()
    done = subprocess.run([program, *words[1:]], capture_output=True, text=True)
    after = os.times()
    if done.returncode:
        raise click.ClickException(f"{' '.join(words)} failed: {done.stderr}")
    return after.children_user + after.children_system - before.children_user - before.children_system


def call_seconds(call: Callable[[], Any]) -> float:
    """Return the mean CPU time of a call, after one that does its imports."""
    call()
    started = time.process_time()
    for _ in range(REPEATS):
        call()
    return (time.process_time() - started) / REPEATS


def python_calls(points: int) -> dict[str, Callable[[], Any]]:
    """Return the public calls, on what the commands left in the working folder."""
    view = baselines.open_view("data")
    model = baselines.Surrogate.from_pretrained("runs/filmnet")
    split = load_dataset("data", split="test")
    row = split[0]
    fields = {name: torch.from_numpy(row[name]) for name in ("cp", "cf")}
    vtk_file = legacy_vtk_bytes(row["points"], row["faces"], {"cp": row["cp"], "cf": row["cf"]})

    def write_submission() -> None:
        with baselines.SubmissionWriter("entry", "entry", "fields") as writer:
            writer.add(row["case_id"], **fields)

    return {
        "load_dataset": lambda: load_dataset("data"),
        "a row": lambda: split[0],
        "open_view": lambda: baselines.open_view("data").rows("train"),
        "SurfaceLoader, a first epoch": lambda: list(
            baselines.SurfaceLoader(view.rows("train"), model.spec, points=1024)
        ),
        "collate": lambda: baselines.collate([row], model.spec),
        "surface_forces": lambda: baselines.surface_forces(row, fields, model.spec.reference),
        "Surrogate.from_pretrained": lambda: baselines.Surrogate.from_pretrained("runs/filmnet"),
        "Surrogate.predict": lambda: model.predict(row),
        "Evaluator.add": lambda: baselines.Evaluator(view, "test").add(row["case_id"], **fields),
        "SubmissionWriter, a case": write_submission,
        "read_surface": lambda: read_surface(vtk_file),
        "to_polydata": lambda: to_polydata(row),
        "loft": lambda: loft(PLANFORM, points),
        "load_airfoil": lambda: load_airfoil("naca2412"),
    }


def measure(work: Path, cases: int, points: int) -> dict[str, float]:
    """Return each interface's seconds, on a demo of this size."""
    values = {
        "size": f"--train={cases - cases // 5} --test={cases // 5} --points={points}",
        "points": points,
        "planform": " ".join(f"--{name}={value}" for name, value in PLANFORM.items()),
    }
    seconds = {}
    with tempfile.TemporaryDirectory(dir=work) as scratch, chdir(scratch):
        os.environ |= {"BLENDEDNET_HOME": str(Path(scratch, "cache")), "OMP_NUM_THREADS": "1"}
        for name, command in COMMANDS.items():
            say(f"{cases} cases: {name}")
            seconds[name] = command_seconds(command.format_map(values).split())
        for name, call in python_calls(points).items():
            seconds[name] = call_seconds(call)
    return seconds


@click.command()
@click.argument("work", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--cases", type=click.IntRange(50), default=200, show_default=True, help="Of the large input.")
def main(work: Path, cases: int) -> None:
    """Time 50 cases of 2,000 points, and full-size ones. WORK needs 12 MB for each of those."""
    torch.set_num_threads(1)
    work.mkdir(parents=True, exist_ok=True)
    small, large = measure(work, 50, 2000), measure(work, cases, 46_500)
    rows = [[name, f"{small[name]:.2g}", f"{large[name]:.2g}"] for name in small]
    click.echo("\n".join(aligned([["CPU seconds", "50 small cases", f"{cases} full-size"], *rows])))


if __name__ == "__main__":
    main()
