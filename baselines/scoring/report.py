"""A score for people to read."""

from collections import defaultdict

from baselines.scoring.result import Estimate, Score

SHOWN_WORST = 5


def number(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.4g}"


def dataset_label(score: Score) -> str:
    """Says so whenever the data may not be what its name suggests."""
    if score.synthetic:
        return f"{score.dataset} (synthetic data, not CFD)"
    return score.dataset if score.from_host else f"{score.dataset} (built from local files)"


def describe(score: Score) -> str:
    lines = [
        f"{score.name} on {dataset_label(score)}",
        f"task {score.task}, partition {score.partition}, {score.cases} {score.split} cases, "
        f"fingerprint {score.fingerprint}",
    ]
    if score.rejected_cases:
        lines.append(f"{score.rejected_cases} cases were rejected when this dataset was built.")
    lines += ["", f"{score.ranked_by} {_with_interval(score.metrics[score.ranked_by])}, lower is better"]
    for table in _metric_tables(score):
        lines += ["", *_aligned(table)]
    bands = [
        [f"{column} {band.label}", str(band.cases), number(band.value)]
        for column, found in score.bands.items()
        for band in found
    ]
    if bands:
        lines += ["", *_aligned([["band", "cases", score.ranked_by], *bands])]
    worst = [[case.case_id, number(case.value)] for case in score.worst[:SHOWN_WORST]]
    lines += ["", *_aligned([["worst cases", score.ranked_by], *worst])]
    return "\n".join([*lines, "", "Brackets are 95% intervals over geometries."])


def _with_interval(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return number(estimate.value)
    return f"{number(estimate.value)} [{estimate.low:.3g}, {estimate.high:.3g}]"


def _metric_tables(score: Score) -> list[list[list[str]]]:
    """Quantities that have the same metrics share a table, with its longer side down the page."""
    quantities: dict[str, dict[str, str]] = defaultdict(dict)
    for name, estimate in score.metrics.items():
        quantity, _, metric = name.rpartition("/")
        if quantity:
            quantities[quantity][metric] = _with_interval(estimate)
    groups: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for quantity, cells in quantities.items():
        groups[tuple(cells)].append([quantity, *cells.values()])
    tables = [[["", *metrics], *rows] for metrics, rows in groups.items()]
    return [list(map(list, zip(*t, strict=True))) if len(t[0]) > max(len(t), 4) else t for t in tables]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
