"""`python -m baselines.run MODEL`."""

from pathlib import Path

import click

from baselines.models import MODELS
from baselines.training.extra import require_torch
from hub.cli import CONTEXT, plain_errors, view_options
from hub.errors import UsageError
from hub.progress import printable, say

DEMO = "blendednet-demo"
DEMO_MINUTES = 1.5


@click.command(context_settings=CONTEXT)
@click.argument("model", type=click.Choice(list(MODELS), case_sensitive=False))
@click.option("--data", help=f"A dataset's name, or a built folder. [default: {DEMO}]")
@view_options
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="[default: runs/MODEL]")
@click.option(
    "--preset", default="default", help="`default` suits a CPU; `paper` follows the paper's appendix."
)
@click.option("--max-minutes", type=float, help="Caps training alone. [default: 10, or the preset's]")
@click.option("--seed", type=int, help="[default: 0]")
@click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Override a setting. Repeatable."
)
@click.option(
    "--split",
    type=click.Choice(["test", "validation"]),
    default="test",
    help="What to predict and score. Tune on validation.",
)
@click.option(
    "--pretrained",
    type=click.Path(exists=True, path_type=Path),
    help="Score this saved model, or the authors' weights, without training.",
)
def main(
    model: str,
    data: str | None,
    config: str | None,
    partition: str,
    out: Path | None,
    preset: str,
    max_minutes: float | None,
    seed: int | None,
    settings: tuple[str, ...],
    split: str,
    pretrained: Path | None,
) -> None:
    """Train a model, predict every test point, and score that. Run it again to resume."""
    with plain_errors():
        require_torch()
        from baselines.fields.pretrained import load_named, score_pretrained
        from baselines.fields.run import resolve_settings, run_model
        from baselines.models import network_class
        from baselines.scoring.report import describe
        from baselines.training.settings import parse_overrides
        from hub.resolve import announce, open_view

        if config not in (None, "fields"):
            raise UsageError(f"{model} needs the config fields, not {config}")
        overrides = parse_overrides(settings)
        overrides |= {k: v for k, v in {"max_minutes": max_minutes, "seed": seed}.items() if v is not None}
        if pretrained and (overrides or preset != "default"):
            raise UsageError(
                "--pretrained trains nothing: leave out --preset, --max-minutes, --seed and --set"
            )
        # A typo must not wait for a download.
        saved = load_named(model, pretrained) if pretrained else None
        resolve_settings(network_class(model), preset, overrides)
        if data is None:
            say(f"No --data was given, so this run uses {DEMO}")
            overrides = {"max_minutes": DEMO_MINUTES} | overrides if preset == "default" else overrides
        view = open_view(data or DEMO, "fields", partition)
        announce(view)
        if saved:
            score = score_pretrained(saved, view, out or Path("runs", f"{model}-pretrained"), split)
        else:
            score = run_model(model, view, out or Path("runs", model), preset, overrides, split)
        if score:
            click.echo(printable(describe(score)))


if __name__ == "__main__":
    main()
