"""The official metrics inside a user's own loop, with nothing written to disk."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from baselines.scoring.result import Score
from baselines.scoring.score import DEFAULT_PARTITION, summarise
from baselines.scoring.statistics import value_of
from baselines.scoring.task import Evaluation, Task, get_task, task_on
from baselines.submission.columns import Cells
from baselines.submission.writer import make_card
from hub.errors import DataError, UsageError
from hub.resolve import Data, open_view
from hub.store.reading import Rows, StoredView
from hub.text import some


class Evaluator:
    """Score predictions in memory, exactly as `score` would score them as a submission. It needs no torch.

    Add every case, in any order, and then ask for `result` or `ranked_value`. Use a new evaluator for each
    pass. For `fields` each case is reduced to sums as it is added, so memory stays flat.

    Args:
        data: A dataset's name, a folder, a Hub id, or a view from `open_view`.
        split: `train`, `validation` or `test`.
        task: By default the first one that is scored on this data: `fields` for surfaces.
        partition: By default the view's own, or `default`.
        cases: The ids of a part of the split, to score only those. Such a score is not ranked.
        only_ranked: Skip the slower metrics that the ranking does not need, such as the forces.
        name: What the score calls the entry.
        **details: Other keys of `submission.json`, such as `input_columns`.

    Examples:
        >>> from blendednet import load_dataset
        >>> evaluator = Evaluator("blendednet-rans", split="validation")
        >>> for case in load_dataset("blendednet-rans", split="validation"):
        ...     evaluator.add(case["case_id"], cp=1.1 * case["cp"], cf=1.1 * case["cf"])
        >>> round(evaluator.ranked_value(), 3)
        0.1
        >>> round(evaluator.result().metrics["cp/rel_l2"].value, 3)
        0.1
    """

    def __init__(
        self,
        data: Data | StoredView,
        split: str = "validation",
        *,
        task: str | None = None,
        partition: str | None = None,
        cases: Iterable[str] | None = None,
        only_ranked: bool = False,
        name: str = "Predictions",
        **details: Any,
    ) -> None:
        self._task, self._view = _open(data, task, partition)
        self._card = make_card(name, self._task.name, **details)
        self._split = split
        in_split = set(self._view.rows(split).scalars["case_id"].to_pylist())
        scored = self._task.scored_rows(self._view, split)
        self._cases_in_whole = len(scored)
        self._unscored = in_split - set(scored.scalars["case_id"].to_pylist())
        self._rows = scored if cases is None else self._part_of(scored, cases, in_split)
        self._positions = {case: position for position, case in enumerate(self.case_ids)}
        self._added: set[str] = set()
        self._tally = self._task.tally(self._card, self._view, self._rows, only_ranked)

    @property
    def case_ids(self) -> list[str]:
        """The cases that must be added, in the split's order."""
        return self._rows.scalars["case_id"].to_pylist()

    def add(self, case_id: str, **columns: Any) -> None:
        """Add a prediction, such as `cp` of shape (N,) and `cf` of shape (N, 3), in physical units.

        It takes what `SubmissionWriter.add` takes. A case that is refused here may be added again. Only
        `fields` checks the values at once: other tasks refuse a NaN, for one, when asked for a result.
        """
        self._take(str(case_id), self._task.columns.one_row(case_id, columns))

    def add_samples(self, case_id: str, **columns: Any) -> None:
        """Add a case's samples, or the members of an ensemble, as `SubmissionWriter.add_samples` does."""
        self._take(str(case_id), self._task.columns.sample_rows(case_id, columns))

    def ranked_value(self) -> float:
        """Return the task's ranking metric alone, without intervals. Lower is better, and NaN undefined."""
        with np.errstate(all="ignore"):
            value = value_of(self._evaluation().metrics[self._task.ranked_by], len(self._rows))
        return value if np.isfinite(value) else np.nan

    def result(self) -> Score:
        """Return every metric with its interval."""
        result = summarise(self._card, self._view, self._split, self._rows, self._evaluation())
        if result.cases < self._cases_in_whole:
            result.not_ranked = f"it covers only {result.cases} of the {self._cases_in_whole} cases"
        return result

    def _part_of(self, rows: Rows, cases: Iterable[str], in_split: set[str]) -> Rows:
        if isinstance(cases, str | int):
            raise UsageError(f"cases takes a list of case ids, not {cases!r}")
        chosen = set(map(str, cases))
        if unknown := sorted(chosen - in_split):
            raise UsageError(f"These cases are not in the {self._split} split: {some(unknown)}")
        is_chosen = [case in chosen for case in rows.scalars["case_id"].to_pylist()]
        if not any(is_chosen):
            raise UsageError("cases names no case that can be scored")
        return rows.take(np.flatnonzero(is_chosen))

    def _take(self, case_id: str, cells: Cells) -> None:
        if case_id in self._unscored:
            return
        if case_id not in self._positions:
            expected = some(self.case_ids, 3)
            raise DataError(f"{case_id} is not among the {self._split} cases being scored: {expected}")
        if case_id in self._added and not self._task.has_samples:
            raise DataError(f"{case_id} was added before. Use a new Evaluator for each pass over the cases.")
        with np.errstate(all="ignore"):
            self._tally.add(self._positions[case_id], cells)
        self._added.add(case_id)

    def _evaluation(self) -> Evaluation:
        if missing := [case for case in self._positions if case not in self._added]:
            raise DataError(
                f"{len(missing)} of the {len(self._rows)} cases have not been added: {some(missing)}. "
                "To score a part of the split, name it with cases=[...]."
            )
        with np.errstate(all="ignore"):  # An undefined metric becomes null.
            return self._tally.evaluation()


def _open(data: Data | StoredView, task_name: str | None, partition: str | None) -> tuple[Task, StoredView]:
    """Return the task, and the view that it is scored on."""
    task = None if task_name is None else get_task(task_name)
    if isinstance(data, StoredView):
        view = data
        if partition not in (None, view.partition):
            raise UsageError(f"The view is of the partition {view.partition}, not {partition}")
    else:
        view = open_view(data, task.config if task else None, partition or DEFAULT_PARTITION)
    task = task or task_on([view.config]) or task_on(view.manifest.views)
    if task is None:
        raise UsageError(f"No task is scored on {view.manifest.name}")
    if view.config != task.config:
        view = open_view(view.source, task.config, view.partition)
    return task, view
