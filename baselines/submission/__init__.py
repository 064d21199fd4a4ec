"""A submission: `submission.json` and `predictions.parquet` in one folder."""

from baselines.submission.card import Card
from baselines.submission.reader import Submission
from baselines.submission.writer import SubmissionWriter

__all__ = ["Card", "Submission", "SubmissionWriter"]
