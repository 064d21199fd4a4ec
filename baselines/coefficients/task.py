"""The `coefficients` task: lift, drag and moment, against the dataset's table."""

import numpy as np

from baselines.design_space import coefficients_of, with_ratio
from baselines.inputs import FLIGHT_BANDS
from baselines.scoring.forces import COEFFICIENTS, compare_forces
from baselines.scoring.statistics import mean
from baselines.scoring.task import Evaluation, Task
from baselines.submission import Submission
from baselines.submission.columns import Columns
from hub.store.reading import Rows, StoredView
from hub.text import some


def evaluate(submission: Submission, view: StoredView, rows: Rows) -> Evaluation:
    """Compare the predicted coefficients with the table's. A drag that is not positive is refused."""
    names = coefficients_of(view)
    truth, predicted = np.full((2, len(rows), len(COEFFICIENTS)), np.nan)
    # Predictions are rounded to float32, so the truth is too: it then scores zero.
    truth[:, : len(names)] = np.column_stack([rows.numbers(name) for name in names]).astype(np.float32)
    for case, values in submission.cases(rows.scalars["case_id"].to_pylist(), names):
        predicted[case, : len(names)] = [values[name] for name in names]
    if without_drag := rows.scalars["case_id"].filter(predicted[:, 1] <= 0).to_pylist():
        raise submission.refusal(f"cd must be positive, and is not for {some(without_drag)}")

    metrics, cases = compare_forces(truth, predicted)
    errors = scaled_errors(truth, predicted)
    return Evaluation({"scaled_mae": mean(errors)} | metrics, errors, cases)


def scaled_errors(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return each case's mean error of cl, cd, cm and L/D, in units of how much each varies between cases.

    The arguments are (cases, 3) coefficients. The error of L/D is what those of cl and cd give to first
    order if they do not cancel. With the plain error of the ratio, a worse lift could make up for a bad drag.
    """
    errors = np.abs(predicted - truth)
    true_ratio = truth[:, 0] / truth[:, 1]
    ratio_error = (errors[:, 0] + np.abs(true_ratio) * errors[:, 1]) / truth[:, 1]
    scales = [_spread(values) for values in (*truth.T, true_ratio)]
    return np.nanmean(np.column_stack([errors, ratio_error]) / scales, axis=1)


def _spread(values: np.ndarray) -> float:
    """Return the mean absolute deviation of the known values. If they are all equal, their size, or 1."""
    known = values[np.isfinite(values)]
    if not len(known):
        return 1.0
    if known.min() == known.max():
        return abs(known[0]) or 1.0
    return np.abs(known - known.mean()).mean()


class CoefficientsTask(Task):
    """Predict a case's lift, drag and moment coefficients."""

    name = "coefficients"
    config = "scalars"
    ranked_by = "scaled_mae"
    title = "Coefficient"
    headline = ("ld/mae", "cl/r2", "cd/r2", "cm/r2", "ld/r2")
    bands = FLIGHT_BANDS
    # A model's `predict` also gives `ld`. That column is accepted but ignored: L/D is scored as cl / cd.
    columns = Columns(names=(*COEFFICIENTS, "ld"))
    default_data = "blendednet-rans"

    select = staticmethod(with_ratio)
    evaluate = staticmethod(evaluate)


TASK = CoefficientsTask()
