"""`blendednet score`."""

from pathlib import Path

import click

from hub.progress import printable


@click.command()
@click.argument("submission", type=click.Path(path_type=Path))
@click.option("--data", required=True, help="A dataset's name, or a built folder.")
@click.option("--config", help="[default: the task's]")
@click.option("--partition", help="[default: the submission's]")
@click.option("--split", type=click.Choice(["test", "validation"]), default="test", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of tables.")
def score(
    submission: Path, data: str, config: str | None, partition: str | None, split: str, as_json: bool
) -> None:
    """Score a submission, or a run that holds one."""
    from baselines.scoring import report
    from baselines.scoring.score import score

    result = score(submission, data, config=config, partition=partition, split=split)
    click.echo(result.model_dump_json(indent=2) if as_json else printable(report.describe(result)))
