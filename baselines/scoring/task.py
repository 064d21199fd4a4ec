"""What a task gives the scorer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from baselines.scoring.statistics import Metric
from baselines.submission import Submission
from hub.store.reading import Rows, StoredView


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Metric]
    errors: np.ndarray
    """Each case's own value of the ranking metric."""
    cases: dict[str, np.ndarray]
    """Other values of each case, such as `cl/true` and `cl/predicted`."""
    tie_margin: float = 0
    """Entries closer than this are tied, whatever their intervals."""
    not_ranked: str | None = None
    """Why the entry takes no place, if it does not."""


@dataclass(frozen=True)
class Task:
    config: str
    ranked_by: str
    """The metric that orders entries. Lower is better."""
    evaluate: Callable[[Submission, StoredView, Rows], Evaluation]
    select: Callable[[StoredView, Rows], Rows] | None = None
    """Which of a split's rows are scored, if not all."""
    has_samples: bool = False
