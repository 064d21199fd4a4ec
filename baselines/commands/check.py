"""`blendednet check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from baselines.commands.common import (
    check_options,
    data_option,
    json_option,
    out_option,
    print_json,
    print_lines,
    split_option,
)
from hub.folders import choose_folder, write_files
from hub.progress import say
from hub.text import aligned, csv_bytes

if TYPE_CHECKING:
    from baselines.inverse.check import Check


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SUBMISSION...")
@data_option
@click.option("--partition", help="[default: the first submission's]")
@split_option
@check_options
@out_option("check")
@json_option
def check(
    sources: tuple[str, ...],
    data: str,
    partition: str | None,
    split: str,
    mesh: str,
    out: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Solve designs of inverse submissions with SU2, and draw the paper's figure 7."""
    from baselines.inverse.check import check_designs, draw_check
    from baselines.inverse.task import TASK
    from baselines.submission import Submission
    from hub.pictures import encode
    from hub.resolve import announce, open_view

    out = choose_folder(out, "check")
    submissions = {str(Path(source)): Submission(source) for source in sources}
    stated = next(iter(submissions.values())).card.partition
    view = open_view(data, TASK.config, partition or stated or "default")
    announce(view)
    result = check_designs(submissions, view, split, mesh=mesh, **options)

    count = result.solves["case_id"].nunique()
    heading = f"{count} {split} cases of {view.manifest.label}, by SU2 on the {mesh} mesh"
    picture = encode(draw_check(result, [heading], view.manifest.synthetic))
    write_files(out, {"solves.csv": csv_bytes(result.solves), "check.png": picture})
    for failure in result.failures:
        say("{entry}, case {case_id}: {status}. See {log}".format_map(failure))
    if as_json:
        print_json(_document(result) | {"cases": count, "mesh": mesh, "out": str(out)})
    else:
        print_lines(heading, "", *_lines(result), f"Wrote solves.csv and check.png to {out}")


def _document(result: "Check") -> dict[str, Any]:
    entries = []
    for entry, metrics in result.metrics.items():
        figures = {name: metric.model_dump() for name, metric in metrics.items()}
        entries.append({"entry": entry, "compared": result.compared[entry], **figures})
    differences = [{"entries": pair, "gap": gap.model_dump()} for pair, gap in result.differences.items()]
    return {"entries": entries, "differences": differences, "failed": result.failures}


def _lines(result: "Check") -> list[str]:
    from baselines.leaderboard.ranking import is_significant
    from baselines.scoring.report import with_interval

    table = [["entry", "compared", "L/D gap", "bias", "R2"]]
    for entry, metrics in result.metrics.items():
        table.append([entry, str(result.compared[entry]), *map(with_interval, metrics.values())])
    lines = [*aligned(table), ""]
    for (first, second), gap in result.differences.items():
        verdict = "tells them apart" if is_significant(gap) else "cannot tell them apart"
        lines.append(f"The gap of {first} less that of {second}: {with_interval(gap)}. The solver {verdict}.")
    return [*lines, "Each design is measured against its case's true planform. Brackets are 95% intervals."]
