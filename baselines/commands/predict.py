"""`blendednet predict`."""

import json
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from baselines.training.extra import require_torch
from blendednet.atmosphere import reynolds_number
from hub.errors import UsageError
from hub.progress import printable, say

PLANFORM_OPTIONS = {
    "b1": "Span of the body segment.",
    "b2": "Span of the blending segment.",
    "b3": "Span of the outer wing.",
    "c2": "Chord of the second station.",
    "c3": "Chord of the third station.",
    "c4": "Chord of the tip.",
    "s1": "Sweep of the body.",
    "s3": "Sweep of the outer wing.",
    "x3": "Mid-chord of the third station.",
    "s2": "Sweep of the blending segment: BlendedNet has it in place of x3.",
}
# Column -> the option that gives it.
OPTIONS = {"mach": "--mach", "alpha_deg": "--alpha", "reynolds": "--reynolds", "alt_kft": "--altitude"}
OPTIONS |= {name: f"--{name}" for name in PLANFORM_OPTIONS}
FORCE_NAMES = {"cl": "CL", "cd": "CD", "cm": "CM", "ld": "L/D"}


def planform_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for name, meaning in reversed(PLANFORM_OPTIONS.items()):
        command = click.option(f"--{name}", type=float, help=meaning)(command)
    return command


@click.command()
@click.option(
    "--model",
    "folder",
    required=True,
    type=click.Path(exists=True, path_type=Path),
    help="A run, a saved model, or a folder with the authors' film_best.pth and norm_stats.json.",
)
@click.option(
    "--mesh",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A .vtk, .vtp, .vtu or .stl surface. Without it, the planform is lofted.",
)
@planform_options
@click.option("--mach", type=float)
@click.option("--alpha", "alpha_deg", type=float, metavar="DEG", help="The angle of attack.")
@click.option("--reynolds", type=float, help="On the centreline length. Or give --altitude and --length.")
@click.option("--altitude", "alt_kft", type=float, metavar="KFT", help="In thousands of feet.")
@click.option("--length", type=float, metavar="METRES", help="The vehicle's, for the Reynolds number.")
@click.option(
    "--condition", "others", multiple=True, metavar="NAME=VALUE", help="Any other input. Repeatable."
)
@click.option("--points", type=click.IntRange(100, 5_000_000), help="Of the loft. [default: 20000]")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), default="prediction.vtp", show_default=True
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of a table.")
def predict(
    folder: Path,
    mesh: Path | None,
    length: float | None,
    others: tuple[str, ...],
    points: int | None,
    out: Path,
    as_json: bool,
    **named: float | None,
) -> None:
    """Predict the fields and forces of a mesh or a planform.

    A planform's lengths are fractions of the centreline length, and its sweeps are in degrees.
    """
    given = {name: value for name, value in named.items() if value is not None}
    conditions = _with_reynolds(_with_others(given, others), length)
    _check_call(mesh, conditions, points, out)
    require_torch()
    from baselines.fields.mesh_files import read_mesh, write_vtp
    from baselines.fields.prediction import LOFT_POINTS, predict_design
    from baselines.fields.surrogate import Surrogate
    from baselines.training.devices import best_device, memory_advice

    model = Surrogate.from_pretrained(folder).to(best_device())
    _check_inputs(model.spec.conditions, model.spec.ranges, conditions)
    surface = read_mesh(mesh, model.spec.reference.up) if mesh else None
    with memory_advice("Try fewer points."):
        result = predict_design(model, conditions, surface, points or LOFT_POINTS)
    warnings = [*result.warnings, *_unused(model.spec.ranges, conditions, mesh is None, length)]

    label = f"{model.name}, trained on {model.origin.label}"
    known = {name: value for name, value in result.forces.items() if value is not None}
    write_vtp(out, result.surface, result.fields, {**conditions, **known, "model": label})
    for warning in warnings:
        say(f"Warning: {warning}")
    if as_json:
        origin = {"model": model.name, "dataset": model.origin.dataset, "synthetic": model.origin.synthetic}
        details = {"channels": list(result.fields), "conditions": conditions, "warnings": warnings}
        click.echo(json.dumps(result.forces | origin | details | {"out": str(out)}, indent=2))
        return
    lines = [label, *(f"{FORCE_NAMES[name]:<4}{value: .5g}" for name, value in known.items())]
    if "alpha_deg" not in conditions:
        lines.append("CL, CD and L/D need --alpha.")
    if len(kinds := {channel[:2] for channel in result.fields}) == 1:
        lines.append(f"These are from {'pressure' if 'cp' in kinds else 'friction'} alone.")
    click.echo(printable("\n".join([*lines, f"Wrote {', '.join(result.fields)} to {out}"])))


def _with_others(given: Mapping[str, float], others: Iterable[str]) -> dict[str, float]:
    conditions = dict(given)
    for setting in others:
        name, _, text = (part.strip() for part in setting.partition("="))
        if name in conditions:
            raise UsageError(f"{name} is given twice")
        try:
            conditions[name] = float(text)
        except ValueError:
            raise UsageError(f"--condition takes NAME=NUMBER, such as flap_deg=5, not {setting!r}") from None
    for name, value in conditions.items():
        if not math.isfinite(value):
            raise UsageError(f"{OPTIONS.get(name, name)} must be a finite number, not {value}")
        if value < 0 if name == "mach" else name == "reynolds" and value <= 0:
            raise UsageError(f"{OPTIONS[name]} must be positive, not {value:g}")
    return conditions


def _with_reynolds(conditions: dict[str, float], length: float | None) -> dict[str, float]:
    if length is None:
        return conditions
    if "reynolds" in conditions:
        raise UsageError("Give either --reynolds, or --altitude with --length")
    if "alt_kft" not in conditions or not conditions.get("mach"):
        raise UsageError("--length gives the Reynolds number only with --altitude and a positive --mach")
    if not 0 < length < math.inf:
        raise UsageError(f"--length must be a positive number of metres, not {length:g}")
    return conditions | {"reynolds": reynolds_number(conditions["alt_kft"], conditions["mach"], length)}


def _check_call(mesh: Path | None, conditions: Mapping[str, float], points: int | None, out: Path) -> None:
    if mesh is None and conditions.keys().isdisjoint(PLANFORM_OPTIONS):
        raise UsageError("Give --mesh FILE, or a planform: --b1 --b2 --b3 --c2 --c3 --c4 --s1 --s3 --x3")
    if "x3" in conditions and "s2" in conditions:
        raise UsageError("Give either --x3 or --s2: both place the third station")
    if mesh and points:
        raise UsageError("--points is for a planform's loft. A mesh keeps its own points.")
    if mesh and out.resolve().exists() and out.resolve().samefile(mesh):
        raise UsageError(f"{out} is the mesh itself. Choose another --out.")
    if out.suffix.lower() != ".vtp":
        raise UsageError(f"--out must be a .vtp file, not {out}")


def _check_inputs(needed: Collection[str], known: Collection[str], conditions: Mapping[str, float]) -> None:
    if unknown := [name for name in conditions if name not in known and name not in OPTIONS]:
        takes = ", ".join(needed) or "none"
        raise UsageError(f"This model has no condition {unknown[0]!r}. It takes: {takes}")
    options = OPTIONS | {"reynolds": "--reynolds (or --altitude with --length)"}
    if missing := [
        options.get(name, f"--condition {name}=VALUE") for name in needed if name not in conditions
    ]:
        raise UsageError(f"This model also needs {', '.join(missing)}")


def _unused(
    known: Collection[str], conditions: Mapping[str, float], lofted: bool, length: float | None
) -> list[str]:
    """A model cannot tell whether a value that its training data did not record is the one that it saw."""
    used = {*known, *(PLANFORM_OPTIONS if lofted else ()), *(("alt_kft",) if length else ())}
    unused = [name for name in conditions if name not in used]
    if not unused:
        return []
    return [f"This model does not take {', '.join(unused)}: its fields are those of its training value"]
