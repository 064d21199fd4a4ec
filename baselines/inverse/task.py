"""The `inverse` task: how near 100 planforms come to a target L/D, and how varied they are."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist, squareform

from baselines.design_space import BOX_TOLERANCE, DESIGNS_A_CASE, DesignSpace, lift_to_drag, with_ratio
from baselines.inputs import FLIGHT_BANDS, undecided_columns
from baselines.inverse.judge import Judge, judge_of
from baselines.scoring.score import DEFAULT_PARTITION
from baselines.scoring.statistics import Metric, constant, mean, r2_of_errors
from baselines.scoring.task import Evaluation, Reported, Task
from baselines.submission import Submission
from baselines.submission.columns import Columns
from blendednet.planform import PARAMETERS, is_valid
from hub.store.reading import Rows, StoredView

FLOORS = {"mpd": 1.0, "min_dist": 0.25}
"""The least diversity of a ranked entry, well below every row of the paper's Table 9.

The second stops a few distant designs from being repeated.
"""
FEWEST_DISTINCT = 50
"""How many of a case's designs must be distinct. The floors above let one design be repeated 85 times.

It holds for the mean only, since honest designs for a target near the edge of reach gather in a few corners.
"""
SAME_DESIGN = 0.05
"""Scaled designs that are closer than this count as one."""
PROBES = 1000
"""How many uniform designs must all miss a target on one side, for it to count as nearly out of reach."""
RECOVERED_MRE = 0.2
OWN_JUDGE = "it chose its own judge's inputs. A dataset that is converted with --inputs has one judge for all"
PARTIAL_JUDGE = "its judge was fitted on a subset of the table, and so is not the dataset's own"


def evaluate(submission: Submission, view: StoredView, rows: Rows) -> Evaluation:
    """Grade the designs by the judge, and measure their diversity."""
    if submission.is_control:
        view = replace(view, partition=DEFAULT_PARTITION)  # It was given that partition's box.
    space = judged_space(view, submission.card.input_columns)
    designs = read_designs(submission, space, rows)
    judge, targets = judge_of(view, space), lift_to_drag(rows)
    judged = judge.ratios(designs, rows)
    scaled = space.scale(designs)
    diversities = np.array([diversity(case_designs) for case_designs in scaled])
    spreads = dict(zip(FLOORS, diversities.T, strict=True))
    spreads["distinct"] = np.array([count_distinct(case_designs) for case_designs in scaled], float)
    valid_shares = np.array([_valid_share(case_designs, space) for case_designs in designs])
    true_designs = np.column_stack([rows.numbers(name) for name in space.parameters])

    metrics = accuracy("judge", judged, targets)
    metrics["judge/cv_mae"] = constant(judge.error)
    metrics |= {name: mean(values) for name, values in spreads.items()}
    metrics["valid"] = mean(valid_shares)
    metrics |= recovery(designs, true_designs)
    not_ranked = OWN_JUDGE if undecided_columns(view) else _too_alike(spreads, judge, space, rows)
    return Evaluation(
        metrics,
        np.abs(judged - targets[:, None]).mean(axis=1),
        # One design a case, since in the mean of a hundred the misses would cancel.
        {"ld/true": targets, "ld/predicted": judged[:, 0], **spreads},
        tie_margin=judge.error,
        not_ranked=not_ranked if view.held.has_every_case else PARTIAL_JUDGE,
    )


def judged_space(view: StoredView, model_inputs: list[str] | None) -> DesignSpace:
    """Return the space that designs are judged in: the dataset's or, if it is undecided, the model's."""
    view.require("train")
    space = DesignSpace.from_view(view, model_inputs if undecided_columns(view) else None)
    space.require_planform(str(view.folder))
    return space


def read_designs(submission: Submission, space: DesignSpace, rows: Rows) -> np.ndarray:
    """Return the (cases, designs, parameters) of a submission, or refuse one that leaves the box."""
    case_ids = rows.scalars["case_id"].to_pylist()
    samples = submission.samples(case_ids, dict.fromkeys(space.parameters), DESIGNS_A_CASE, DESIGNS_A_CASE)
    designs = np.stack(list(samples.columns.values()), axis=-1).reshape(len(rows), DESIGNS_A_CASE, -1)
    designs = designs.astype(np.float64)
    _check_box(designs, space, submission, case_ids)
    return designs


def accuracy(grader: str, ratios: np.ndarray, targets: np.ndarray) -> dict[str, Metric]:
    """Return the MAE, RMSE and R2 of (cases, designs) ratios against (cases,) targets, named for `grader`.

    As in the paper's Table 9, errors are averaged for each case first, and R2 is over all designs.
    """
    errors = ratios - targets[:, None]
    squares = (errors**2).mean(axis=1)
    return {
        f"{grader}/mae": mean(np.abs(errors).mean(axis=1)),
        f"{grader}/rmse": mean(np.sqrt(squares)),
        f"{grader}/r2": r2_of_errors(targets, squares),
    }


def diversity(designs: np.ndarray) -> tuple[float, float]:
    """Return the mean distance between two of the (designs, parameters), and from one to its nearest."""
    distances = pdist(designs)
    to_others = squareform(distances)
    np.fill_diagonal(to_others, np.inf)
    return distances.mean(), to_others.min(axis=1).mean()


def count_distinct(designs: np.ndarray) -> int:
    """Count the scaled (designs, parameters) that are not within `SAME_DESIGN` of an earlier one."""
    repeats_earlier = np.tril(squareform(pdist(designs) < SAME_DESIGN)).any(axis=1)
    return int(np.count_nonzero(~repeats_earlier))


def recovery(designs: np.ndarray, true: np.ndarray) -> dict[str, Metric]:
    """Return how often a design is near its case's own planform, in shares of the scored cases' ranges."""
    extent = np.ptp(true, axis=0)
    distance = (np.abs(designs - true[:, None]) / extent).mean(axis=2)
    near = np.where(extent.all(), distance <= RECOVERED_MRE, np.nan)
    return {"mre/designs": mean(near.mean(axis=1)), "mre/cases": mean(near.max(axis=1))}


def _valid_share(designs: np.ndarray, space: DesignSpace) -> float:
    return sum(is_valid(space.planform(design)) for design in designs) / len(designs)


def _too_alike(spreads: dict[str, np.ndarray], judge: Judge, space: DesignSpace, rows: Rows) -> str | None:
    """Say where an entry's designs are below a floor of diversity: in the mean, or in any one case.

    A case whose target is nearly out of reach is excused, since all good designs for it lie in one corner.
    """
    for name, least in FLOORS.items():
        if (overall := spreads[name].mean()) < least:
            return f"its designs are too alike: {name} is {overall:.3g}, and ranking needs {least:g}"
    for name, least in FLOORS.items():
        for position in np.flatnonzero(spreads[name] < least):
            row = rows.take(np.array([position]))
            if _is_within_reach(judge, space, row):
                return (
                    f"its designs for {row.scalars['case_id'][0]} are too alike: {name} is "
                    f"{spreads[name][position]:.3g}, and ranking needs {least:g} in each case"
                )
    if (distinct := spreads["distinct"].mean()) < FEWEST_DISTINCT:
        return f"its designs are too alike: distinct is {distinct:.3g}, and ranking needs {FEWEST_DISTINCT}"
    return None


def _is_within_reach(judge: Judge, space: DesignSpace, row: Rows) -> bool:
    """Tell whether the judge puts some uniform designs above one row's target, and some below."""
    low, high = space.box
    probes = np.random.RandomState(0).uniform(low, high, (1, PROBES, len(low)))
    ratios = judge.ratios(probes, row)
    return bool(ratios.min() <= lift_to_drag(row)[0] <= ratios.max())


def _check_box(designs: np.ndarray, space: DesignSpace, submission: Submission, case_ids: list[str]) -> None:
    low, high = space.box
    slack = BOX_TOLERANCE * (high - low)
    outside = (designs < low - slack) | (designs > high + slack)
    if outside.any():
        case, sample, column = np.argwhere(outside)[0]
        raise submission.refusal(
            f"{outside.any(axis=2).sum():,} designs lie outside the box. One of "
            f"{case_ids[case]} has {list(space.parameters)[column]} {designs[case, sample, column]:.6g}, "
            f"where the training split runs from {low[column]:.6g} to {high[column]:.6g}"
        )


TABLE_9 = Reported(
    title="BlendedNet++ inverse design, as reported (v1)",
    source="Sung et al., arXiv:2512.03280v1, Table 9",
    url="https://arxiv.org/abs/2512.03280v1",
    protocol=(
        "These figures are the paper's, on the 2,498 test conditions of BlendedNet++, with times on a GPU.",
        "Its designs are graded by the surrogate that they were optimised on, and not by a judge.",
    ),
    columns=("MAE", "RMSE", "R2", "MPD", "MinDist", "Seconds a case"),
    rows={
        "CDM": (0.319, 0.338, 0.99609, 1.802, 0.621, 0.3),
        "Opt": (0.481, 0.559, 0.99187, 3.867, 1.806, 3),
        "CDM then Opt": (0.016, 0.017, 0.99995, 1.725, 0.569, 0.9),
    },
)


class InverseTask(Task):
    """Propose planforms that reach a target lift-to-drag ratio at a flight condition."""

    name = "inverse"
    config = "scalars"
    ranked_by = "judge/mae"
    title = "Inverse design"
    headline = (
        "surrogate/mae",
        "surrogate/rmse",
        "surrogate/r2",
        "mpd",
        "min_dist",
        "mre/designs",
        "mre/cases",
        "valid",
    )
    higher_is_better = ("*/r2", "mpd", "min_dist", "distinct", "mre/*", "valid")
    without_best = ("judge/cv_mae",)
    bands = FLIGHT_BANDS
    columns = Columns(names=("sample", *PARAMETERS))
    solver_check = "baselines.inverse.check:check_entries"
    has_samples = True
    needs_every_split = True
    default_data = "blendednet-rans"
    reported = (TABLE_9,)
    parity_labels = ("target", "first design's judged")

    select = staticmethod(with_ratio)
    evaluate = staticmethod(evaluate)


TASK = InverseTask()
