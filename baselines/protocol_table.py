"""The protocol's results as Markdown: the mean and spread over seeds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from pydantic import ValidationError

from baselines.channels import CHANNELS
from baselines.scoring.report import dataset_label
from baselines.scoring.result import Score
from baselines.submission.card import CARD_FILE, read_card
from baselines.training.run_folder import SCORE_FILE
from hub.errors import DataError

# Table 8's four, whose RelL2 for FiLMNet is `rel_l2_squared`, and the root that the name suggests.
POOLED_METRICS = ("mse", "mae", "rel_l1", "rel_l2_squared", "rel_l2")

TITLES = {
    "fields": "Forward",
    "coefficients": "Coefficient",
    "inverse": "Inverse design",
    "airfoil": "Airfoil",
}
HEADLINES = {
    "fields": ("score", *(f"{channel}/area_rel_l2" for channel in CHANNELS)),
    "coefficients": ("ld/mae", "cl/r2", "cd/r2", "cm/r2", "ld/r2"),
    "inverse": (
        "judge/mae",
        "surrogate/mae",
        "surrogate/rmse",
        "surrogate/r2",
        "mpd",
        "min_dist",
        "mre/designs",
        "mre/cases",
        "valid",
    ),
    "airfoil": (
        "shape/mse",
        "alpha/mse",
        "curve/distance",
        "area/mse",
        "shape/mmd_gaussian",
        "alpha/mmd_exponential",
        "valid",
    ),
}


@dataclass(frozen=True)
class Result:
    seed: int
    score: Score
    parameters: int
    minutes: float
    hardware: str

    def value(self, metric: str) -> float | None:
        return self.score.metrics[metric].value if metric in self.score.metrics else None


def read_result(run: Path, seed: int) -> Result:
    try:
        score = Score.model_validate_json((run / SCORE_FILE).read_bytes())
        card = read_card(run / "submission" / CARD_FILE)
    except (OSError, ValidationError) as error:
        raise DataError(f"its results are damaged. Delete {run / SCORE_FILE} to score it again.") from error
    return Result(seed, score, card.parameters or 0, card.training_minutes or 0, card.hardware or "unknown")


def render_table(
    results: Mapping[str, Sequence[Result]], presets: Mapping[str, str], failures: Sequence[str]
) -> str:
    """Models run from the best mean score to the worst."""
    done = {name: runs for name, runs in results.items() if runs}
    if not done:
        return "No run has finished.\n"
    done = dict(
        sorted(done.items(), key=lambda item: fmean(run.value(run.score.ranked_by) or 0 for run in item[1]))
    )
    first = next(iter(done.values()))[0].score
    channels = [channel for channel in CHANNELS if f"{channel}/mse" in first.metrics]
    headline = [name for name in HEADLINES[first.task] if name in first.metrics]
    timed = first.seconds_per_case is not None
    unranked = {
        name: run.score.not_ranked for name, runs in done.items() for run in runs if run.score.not_ranked
    }
    judge = f"The judge's own cross-validated error is {first.tie_margin:.3g}. Closer entries are tied."
    hardware = sorted({run.hardware for runs in done.values() for run in runs})

    def cells(runs: Sequence[Result], metrics: Iterable[str]) -> list[str]:
        return [_spread([run.value(metric) for run in runs]) for metric in metrics]

    summary = [
        [
            name,
            *cells(runs, headline),
            f"{runs[0].parameters:,}",
            f"{fmean(run.minutes for run in runs):.1f}",
            *[f"{fmean(run.score.seconds_per_case or 0 for run in runs):.2g}"] * timed,
            presets[name],
            ", ".join(str(run.seed) for run in runs),
        ]
        for name, runs in done.items()
    ]
    pooled = [
        [channel, name, *cells(runs, (f"{channel}/{metric}" for metric in POOLED_METRICS))]
        for channel in channels
        for name, runs in done.items()
    ]
    blocks = [
        f"# {TITLES[first.task]} models on {dataset_label(first)}",
        f"{first.cases} {first.split} cases, partition {first.partition}, fingerprint {first.fingerprint}. "
        f"Trained on {'; '.join(hardware)}.\nCells are the mean ± the sample standard deviation over seeds. "
        "The first metric ranks, and lower is better. Relative errors are fractions.",
        _markdown(
            ["Model", *headline, "Parameters", "Minutes", *["Seconds a case"] * timed, "Preset", "Seeds"],
            summary,
        ),
        *["The metrics of the paper's Table 8, pooled over every test point:"] * bool(pooled),
        *[_markdown(["Field", "Model", *POOLED_METRICS], pooled)] * bool(pooled),
        *[judge] * bool(first.tie_margin),
        *(f"{name} would not be ranked, because {reason}." for name, reason in unranked.items()),
        *[f"Failed, and left out: {'; '.join(failures)}."] * bool(failures),
    ]
    return "\n\n".join(blocks) + "\n"


def _spread(values: Sequence[float | None]) -> str:
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return "undefined"
    digits = 5 if 0.99 < fmean(known) < 1 else 3  # an R2 must not round to perfect
    return f"{fmean(known):#.{digits}g}" + (f" ± {stdev(known):.2g}" if len(known) > 1 else "")


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
