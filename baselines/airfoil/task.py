"""The `airfoil` task. Every sample is scored, and every case counts equally however many it has."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from airfoilopt.geometry import (
    POINTS,
    START_ALPHA_DEG,
    area,
    curve_distance,
    is_outline,
    meets_area,
    to_complex,
)
from airfoilopt.rows import read_shapes
from baselines.inputs import FLIGHT_BANDS
from baselines.scoring.statistics import Metric, mean, total
from baselines.scoring.task import Evaluation, Picture, Reported, Task
from baselines.submission import Submission
from baselines.submission.columns import Columns
from hub.progress import progress_bar
from hub.store.reading import Rows, StoredView
from hub.text import some

MOST_SAMPLES = 100
TRAJECTORIES = "trajectories"
"""The config that has the optimiser's steps."""
# Of the distance. The thesis names the first, but its figures for alpha fit the second.
KERNELS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "gaussian": lambda distance: np.exp(-(distance**2) / 2),
    "exponential": lambda distance: np.exp(-distance / 2),
}
MOST_TURNING_DEG = 540
"""The release's outlines turn by at most 341 degrees. Teeth of 0.0003 chords make that over 1,000."""
# Where the optimiser changed less than this, in mean square, errors are measured against this.
LEAST_SHAPE_CHANGE, LEAST_ALPHA_CHANGE = 1e-8, 1e-4


def read_designs(submission: Submission, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each sample's position among `rows`, its (192, 2) shape in chords, and its angle in degrees."""
    columns = {"x": POINTS, "y": POINTS, "alpha_deg": None}
    samples = submission.samples(rows.scalars["case_id"].to_pylist(), columns, 1, MOST_SAMPLES)
    shapes = np.stack([samples.columns["x"], samples.columns["y"]], axis=-1).astype(np.float64)
    return samples.case, shapes, samples.columns["alpha_deg"].astype(np.float64)


def read_truth(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return the optimal (cases, 192, 2) shapes and (cases,) angles in degrees.

    They are rounded to float32, as a submission is, so that a submitted truth scores zero.
    """
    shapes = read_shapes(rows, "optimized").astype(np.float32)
    angles = rows.numbers("alpha_deg").astype(np.float32)
    return shapes.astype(np.float64), angles.astype(np.float64)


def evaluate(submission: Submission, view: StoredView, rows: Rows) -> Evaluation:
    """Compare the samples with the true optima. An entry is ranked only if all its outlines are sound."""
    case, shapes, angles = read_designs(submission, rows)
    true_shapes, true_angles = read_truth(rows)
    shape_errors = _by_case(case, ((shapes - true_shapes[case]) ** 2).mean(axis=(1, 2)))
    angle_errors = _by_case(case, (angles - true_angles[case]) ** 2)
    # Each error is in units of that of copying the optimiser's start, which therefore scores 1.
    shape_change = max(((read_shapes(rows, "initial") - true_shapes) ** 2).mean(), LEAST_SHAPE_CHANGE)
    angle_change = max(((START_ALPHA_DEG - true_angles) ** 2).mean(), LEAST_ALPHA_CHANGE)
    errors = (shape_errors / shape_change + angle_errors / angle_change) / 2

    distances, is_closed, is_smooth = _measure_outlines(shapes, true_shapes, case)
    area_initial, ratio_min = rows.numbers("area_initial")[case], rows.numbers("area_ratio_min")[case]
    missing_area = np.maximum(ratio_min * area_initial - area(shapes), 0)
    by_sample = {
        "curve/distance": distances,
        "area/mse": missing_area**2,
        "valid": is_closed & meets_area(shapes, area_initial, ratio_min),
        "valid_outline": is_closed,
        "smooth": is_smooth,
    }
    metrics = {"scaled_mse": mean(errors), "shape/mse": mean(shape_errors)}
    metrics |= _distribution_metrics("shape", shapes, case, true_shapes)
    metrics["alpha/mse"] = mean(angle_errors)
    metrics |= _distribution_metrics("alpha", angles, case, true_angles)
    metrics |= {name: mean(_by_case(case, values)) for name, values in by_sample.items()}
    cases = {
        "shape/mse": shape_errors,
        "alpha/mse": angle_errors,
        "alpha/true": true_angles,
        "alpha/predicted": _by_case(case, angles),
    }
    return Evaluation(metrics, errors, cases, not_ranked=_unsound(rows, case, is_closed, is_smooth))


def turning(shape: np.ndarray) -> float:
    """Return by how many degrees an (N, 2) outline turns from its first piece to its last, either way."""
    steps = np.diff(to_complex(shape))
    steps = steps[steps != 0]
    return float(np.abs(np.angle(steps[1:] / steps[:-1], deg=True)).sum())


def mmd(made: np.ndarray, case: np.ndarray, true: np.ndarray) -> dict[str, Metric]:
    """Return the maximum mean discrepancy of the samples from the truths, for each of `KERNELS`.

    It is the root of the biased estimate, averaged over all ways to pick one sample a case. So it is the
    thesis's figure for one pass over the cases, and more samples do not lower it.

    Args:
        made: (samples, values), in the order of the cases.
        case: (samples,) positions of the samples' cases.
        true: (cases, values).
    """
    starts, counts = np.searchsorted(case, np.arange(len(true))), np.bincount(case)
    # Each kernel's mean between two cases' samples, and between one case's samples and another's truth.
    among_made = {name: np.zeros((len(true), len(true))) for name in KERNELS}
    made_to_true = {name: np.zeros((len(true), len(true))) for name in KERNELS}
    for position, samples in enumerate(np.split(made, starts[1:])):
        to_made, to_true = cdist(samples, made), cdist(samples, true)
        for name, kernel in KERNELS.items():
            among_made[name][position] = np.add.reduceat(kernel(to_made).mean(axis=0), starts) / counts
            among_made[name][position, position] = 1  # It is the one picked sample, with itself.
            made_to_true[name][position] = kernel(to_true).mean(axis=0)
    true_distances = cdist(true, true)
    metrics = {}
    for name, kernel in KERNELS.items():
        pairs = among_made[name] + kernel(true_distances) - made_to_true[name] - made_to_true[name].T
        metrics[name] = _root_of_mean_pair(pairs)
    return metrics


def _root_of_mean_pair(pairs: np.ndarray) -> Metric:
    """Return the root of the mean of (cases, cases) terms.

    A case that a resample repeats is not paired with its copies, which would inflate every resample.
    """
    diagonal = np.diag(pairs)
    off_diagonal = pairs - np.diag(diagonal)

    def metric(weights: np.ndarray) -> np.ndarray:
        count = weights.sum(axis=1)
        distinct_pairs = np.maximum(count**2 - (weights**2).sum(axis=1), 1)
        between_cases = np.einsum("ri,ij,rj->r", weights, off_diagonal, weights) / distinct_pairs
        within_cases = total(weights, diagonal) / count
        return np.sqrt(np.maximum((count - 1) * between_cases + within_cases, 0) / count)

    return metric


def _by_case(case: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the mean of each case's samples."""
    return np.bincount(case, values) / np.bincount(case)


def _distribution_metrics(
    quantity: str, made: np.ndarray, case: np.ndarray, true: np.ndarray
) -> dict[str, Metric]:
    """Return the MMD under each kernel, and the spread of a case's samples."""
    made, true = made.reshape(len(made), -1), true.reshape(len(true), -1)
    metrics = {f"{quantity}/mmd_{kernel}": metric for kernel, metric in mmd(made, case, true).items()}
    samples_of_cases = np.split(made, np.bincount(case).cumsum()[:-1])
    metrics[f"{quantity}/spread"] = mean(np.array([_spread(samples) for samples in samples_of_cases]))
    return metrics


def _spread(samples: np.ndarray) -> float:
    """Return the RMS of each value's sample standard deviation. One sample has none."""
    return float(np.sqrt(samples.var(axis=0, ddof=1).mean())) if len(samples) > 1 else 0.0


def _measure_outlines(
    shapes: np.ndarray, true_shapes: np.ndarray, case: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each sample's distance from its true curve, whether it is an outline, and whether smooth."""
    distances = np.zeros(len(shapes))
    is_closed, is_smooth = np.zeros((2, len(shapes)), bool)
    with progress_bar("Scoring", len(shapes), unit="sample") as bar:
        for sample, shape in enumerate(shapes):
            distances[sample] = curve_distance(shape, true_shapes[case[sample]])
            is_closed[sample] = is_outline(shape)
            is_smooth[sample] = turning(shape) <= MOST_TURNING_DEG
            bar.update()
    return distances, is_closed, is_smooth


def _unsound(rows: Rows, case: np.ndarray, is_closed: np.ndarray, is_smooth: np.ndarray) -> str | None:
    """Say which cases have an outline that is not sound, if any has."""
    for passes, fault in ((is_closed, "crossed, or not closed at a unit chord"), (is_smooth, "jagged")):
        if not passes.all():
            case_ids = rows.scalars["case_id"].take(np.unique(case[~passes])).to_pylist()
            share = f"{np.count_nonzero(~passes)} of its {len(passes)}"
            return f"{share} outlines are {fault} (case {some(case_ids, 3)})"
    return None


TABLE_6_1 = Reported(
    title="Optimized airfoils, as reported",
    source="Diniz, MS thesis, University of Maryland, 2024, Table 6.1",
    url="https://github.com/IDEALLab/OptimizingDiffusionSciTech2024",
    protocol=(
        "These figures are the thesis's, for five samples of each of the same 47 test cases. They were not "
        "scored here. The link leads to its data.",
        "Which kernel its MMD used is uncertain. The alpha column fits mmd_exponential best.",
    ),
    columns=("Shape MSE", "Alpha MSE", "Area MSE", "Shape MMD", "Alpha MMD"),
    rows={
        "Aero-DDM": (1.55e-5, 0.067, 2.34e-6, 0.063, 0.060),
        "CEBGAN": (2.16e-5, 0.281, 2.88e-6, 0.072, 0.106),
    },
)


class AirfoilTask(Task):
    """Predict an optimized airfoil and its angle of attack."""

    name = "airfoil"
    config = "optima"
    ranked_by = "scaled_mse"
    title = "Airfoil"
    headline = (
        "shape/mse",
        "alpha/mse",
        "curve/distance",
        "area/mse",
        "shape/mmd_gaussian",
        "alpha/mmd_exponential",
        "valid",
    )
    higher_is_better = ("valid", "valid_outline", "smooth")
    without_best = ("*/spread",)
    bands = FLIGHT_BANDS
    columns = Columns(names=("sample", "x", "y", "alpha_deg"))
    has_samples = True
    suitable_data = "airfoilopt, or a folder built from it"
    reported = (TABLE_6_1,)

    evaluate = staticmethod(evaluate)

    # Pictures are imported on demand, since matplotlib would slow every score.

    def draw_dataset(self, view: StoredView) -> Picture:
        """Draw some airfoils before and after optimisation, and how the drag converged."""
        from airfoilopt.pictures.dataset import draw_airfoils

        return Picture(draw_airfoils(view.sibling(self.config) or view, view.sibling(TRAJECTORIES)))

    def draw_case(self, view: StoredView, case_id: str) -> Picture:
        """Draw one optimisation."""
        from airfoilopt.pictures.dataset import draw_optimisation

        optima = view.sibling(self.config) or view
        return Picture(draw_optimisation(optima, case_id, view.sibling(TRAJECTORIES)))


TASK = AirfoilTask()
