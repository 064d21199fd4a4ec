"""Tune the default presets of the field models, on validation, with the same trials for each.

    OMP_NUM_THREADS=1 python -m benchmarks.tuning WORK [MODEL]...

The search is greedy. Each trial changes one thing in the best settings so far, and is kept if it scores
better. The settings that it prints are the presets. The same call resumes.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from baselines import train
from baselines.scoring.result import Score

DATA = "blendednet-rans"
Values = dict[str, Any]

_SMALL_STEPS = {"points": 48, "batch_size": 32, "learning_rate": 4e-3}
_SLICES = {"width": 64, "blocks": 4, "heads": 4, "slices": 8, "mlp_ratio": 2}
_BALLS = {"radii": (0.15, 0.6), "neighbours": 4, "ball_width": 8, "geometry_points": 24}
_ANCHORS = {"octaves": 3, "anchors": 24, "supernodes": 12, "radius": 0.3, "neighbours": 4}
_GRAPH = {"dropout": 0, "planform": True}

# Each model starts from a size that suits a CPU, and has one trial of something that only it has.
STARTS_AND_OWN_TRIALS: dict[str, tuple[Values, Values]] = {
    "filmnet": (
        _SMALL_STEPS | {"width": 128, "hyper_width": 128, "modulated_layers": 5, "plain_layers": 1},
        {"hyper_width": 32},
    ),
    "pointnet": (
        _SMALL_STEPS | {"width": 64, "global_width": 128, "joint_width": 256},
        {"global_width": 32, "joint_width": 128},
    ),
    "transolver": (_SMALL_STEPS | _SLICES | {"modulation": False}, {"modulation": True}),
    "gnot": (
        _SMALL_STEPS | {"width": 64, "blocks": 2, "heads": 4, "expert_width": 64, "gate_width": 32},
        {"experts": 2},
    ),
    "graphsage": (_SMALL_STEPS | _GRAPH | {"width": 128, "layers": 4, "neighbours": 3}, {"layers": 6}),
    "graphunet": (
        _GRAPH | {"width": 96, "widest": 96, "neighbours": 6, "points": 256, "batch_size": 8},
        {"levels": 2},
    ),
    "geotransolver": (_SMALL_STEPS | _SLICES | _BALLS, {"blocks": 2}),
    "abupt": (
        _SMALL_STEPS | _ANCHORS | {"width": 64, "blocks": 2, "heads": 4, "mlp_ratio": 2},
        {"octaves": 1},
    ),
}
FIRST_RECIPE = {"optimiser": "adamw", "relative_loss": True, "area_power": 0.75, "weight_decay": 0.05}
SHARED_TRIALS: list[Callable[[Values], Values]] = [
    lambda best: {"optimiser": "muon", "learning_rate": 1e-2},
    lambda best: {"learning_rate": best["learning_rate"] * 2},
    lambda best: {"batch_size": best["batch_size"] * 2, "points": best["points"] // 2},
    lambda best: {"area_power": 1},
    lambda best: {"weight_decay": 0.2},
    lambda best: {"width": best["width"] * 3 // 4},
]


def tune(model: str, work: Path, minutes: float) -> Values:
    """Run a model's trials, print each one's validation score, and return the best settings."""
    start, own_trial = STARTS_AND_OWN_TRIALS[model]
    best: Values = {"learning_rate": 3e-3} | FIRST_RECIPE | start
    best_score = float("inf")
    trials = [lambda best: {}, *SHARED_TRIALS, lambda best: own_trial]
    for number, trial in enumerate(trials):
        change = trial(best)
        folder = work / model / f"trial-{number}"
        outcome = train(model, DATA, folder, split="validation", max_minutes=minutes, **best | change)
        assert isinstance(outcome, Score)
        score = outcome.metrics["score"].value or float("inf")
        click.echo(f"{model} trial {number}: {score:.4f} with {json.dumps(change)}")
        if score < best_score:
            best, best_score = best | change, score
    return best


@click.command()
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.argument("models", nargs=-1, type=click.Choice(list(STARTS_AND_OWN_TRIALS)))
@click.option("--minutes", default=0.5, show_default=True, help="Of each trial.")
def main(work: Path, models: tuple[str, ...], minutes: float) -> None:
    """Tune MODELS, or all of them, in the folder WORK."""
    for model in models or STARTS_AND_OWN_TRIALS:
        click.echo(f"{model}: {json.dumps(tune(model, work, minutes))}")


if __name__ == "__main__":
    main()
