"""What a model learnt from, and the one rule that gives its rank from that.

An entry is ranked only if every case that it learnt from is a training or validation case of the partition
that it is scored on.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from pydantic import BaseModel, Field, PositiveInt, model_validator

from blendednet.cases.facts import AircraftFacts
from hub.store.reading import StoredView

if TYPE_CHECKING:
    from blendednet.aircraft import Aircraft

LEARNING_SPLITS = ("train", "validation")


class TrainingData(BaseModel):
    """The data of one training run. A model's history has one for each run that shaped its weights."""

    dataset: str = Field(max_length=300)
    synthetic: bool = False
    partition: str | None = None
    fingerprint: str | None = None
    """None if the cases are unknown, as they are for weights that other code trained."""
    train_cases: PositiveInt | None = None
    """How many of the partition's training cases it saw, if not all."""
    cut_short: bool = False
    """Whether the time limit ended the run before its epochs or steps were done."""
    hashes: dict[str, str] = Field(default={}, repr=False)
    """Short hashes, joined by spaces: of the cases in `train` and `validation`, and of their `geometries`."""

    @classmethod
    def of(cls, view: StoredView, is_whole: bool = True) -> Self:
        """Record the training and validation cases of a view. `is_whole` says that none was left out."""
        hashes = {split: _case_hashes(view, [split]) for split in LEARNING_SPLITS}
        hashes["geometries"] = _geometry_hashes(view, LEARNING_SPLITS)
        return cls(
            dataset=view.manifest.name,
            synthetic=view.manifest.synthetic,
            partition=view.partition,
            fingerprint=view.fingerprint,
            train_cases=None if is_whole and view.held.has_all("train") else len(view.rows("train")) or None,
            hashes={name: " ".join(sorted(found)) for name, found in hashes.items()},
        )

    @property
    def label(self) -> str:
        """The dataset's name, which says so if it is synthetic."""
        return f"{self.dataset} (synthetic data, not CFD)" if self.synthetic else self.dataset

    def hashes_of(self, *names: str) -> set[str]:
        """Return the hashes that are recorded under these names."""
        return {found for name in names for found in self.hashes.get(name, "").split()}


class Origin(TrainingData):
    """A model's last training run, with the runs before it and the facts of its data."""

    earlier: list[TrainingData] = []
    """The runs that gave it its first weights, from the oldest on."""
    note: str = ""
    dataset_facts: AircraftFacts = AircraftFacts()

    @model_validator(mode="before")
    @classmethod
    def _complete_older_record(cls, saved: Any) -> Any:
        """Fill in what releases before 0.3.0 did not record."""
        if not isinstance(saved, dict):
            return saved
        older: dict[str, Any] = {"dataset_facts": AircraftFacts.of_older(str(saved.get("dataset")))}
        # They kept one fingerprint of all earlier runs, and of imported weights only a note.
        is_from_imported = saved.get("fingerprint") and "the authors' code" in str(saved.get("note"))
        if saved.get("started_from") or is_from_imported:
            older["earlier"] = [TrainingData(dataset="data that was not recorded")]
        return older | saved

    @classmethod
    def of(cls, view: StoredView, is_whole: bool = True) -> Self:
        return (
            super().of(view, is_whole).model_copy(update={"dataset_facts": AircraftFacts.of(view.manifest)})
        )

    @property
    def history(self) -> list[TrainingData]:
        """Every run that shaped its weights, from the oldest on."""
        return [*self.earlier, TrainingData(**self.model_dump(include=set(TrainingData.model_fields)))]

    def after(self, start: "Origin") -> Self:
        """Return this origin for a model that starts from the weights of another."""
        distinct = {run.model_dump_json(): run for run in start.history}
        return self.model_copy(update={"earlier": list(distinct.values())})

    @property
    def aircraft(self) -> "Aircraft | None":
        """The aircraft that the model knows, if that is not the one that a planform usually stands for."""
        return special_aircraft(self.dataset_facts)

    def describe(self, model: str) -> str:
        """Name the model and its data."""
        return f"{model}, trained on {self.label}"

    def facts(self, model: str) -> dict[str, str | bool]:
        """Return the same for a command's JSON."""
        return {"model": model, "dataset": self.dataset, "synthetic": self.synthetic}

    def sentences(self) -> str:
        """Say what each run learnt from, and whether it finished."""
        sentences = []
        for position, run in enumerate(self.history):
            data = f"only {count_of_cases(run.train_cases)} of {run.label}" if run.train_cases else run.label
            if run.fingerprint:
                data += f", partition {run.partition}, fingerprint {run.fingerprint}"
            sentences.append(f"Then fine-tuned on {data}." if position else f"Trained on {data}.")
            if run.cut_short:
                sentences.append("Time cut that training short.")
        return " ".join([*sentences, self.note]).strip()


def special_aircraft(facts: AircraftFacts) -> "Aircraft | None":
    """Return the aircraft that a dataset's planforms stand for, or None if that is the usual one."""
    if facts.aircraft is None:
        return None
    from blendednet.demo.sections import DEMO_AIRCRAFT

    return DEMO_AIRCRAFT


def count_of_cases(count: int) -> str:
    """Write a number of cases, such as `1 case` or `10 cases`."""
    return "1 case" if count == 1 else f"{count} cases"


class Verdict(NamedTuple):
    """What a history means for an entry in one partition."""

    not_ranked: str | None = None
    """Why the entry gets no rank, if it does not."""
    other_data: bool = False
    """Whether it learnt from other data that shares no test geometry. Its score is then still fair."""
    train_cases: int | None = None
    """How many of the partition's training cases it learnt from, if not all."""


def check_history(history: Sequence[TrainingData], view: StoredView, made_for: str | None) -> Verdict:
    """Compare what a model learnt from with the partition that it is scored on.

    Args:
        history: The model's training runs. An entry that states none is taken on trust.
        view: The scored data. It may be a subset that has only the test split.
        made_for: The fingerprint that the submission states, once that is known to fit the view.
    """
    if not history:
        return Verdict()
    own_fingerprints = {view.fingerprint, made_for} - {None}
    allowed = _learning_cases(view)

    def is_within(run: TrainingData) -> bool:
        if run.hashes and allowed is not None:
            return run.hashes_of(*LEARNING_SPLITS) <= allowed
        return run.fingerprint in own_fingerprints

    def saw_every_case(run: TrainingData) -> bool:
        has_grown = 0 < len(run.hashes_of("train")) < len(view.rows("train"))  # Cases were added since.
        return not run.train_cases and run.partition in (None, view.partition) and not has_grown

    outside = [run for run in history if not is_within(run)]
    if not outside:
        if any(map(saw_every_case, history)):
            return Verdict()
        seen = set().union(*(run.hashes_of("train") for run in history))
        return Verdict(train_cases=max([len(seen), *(run.train_cases or 0 for run in history)]) or None)

    names = " and ".join(dict.fromkeys(_name(run) for run in outside))
    reason = f"it was trained on another dataset or partition ({names})"
    test_geometries = _geometry_hashes(view, ["test"])
    if all(run.hashes and run.hashes_of("geometries").isdisjoint(test_geometries) for run in outside):
        return Verdict(f"{reason}, though that shares no test geometry", other_data=True)
    return Verdict(f"{reason}, which may include these test cases")


def _name(run: TrainingData) -> str:
    return f"{run.dataset}, {run.partition}" if run.partition else run.dataset


def _learning_cases(view: StoredView) -> set[str] | None:
    """Return the hashes of the partition's training and validation cases, or None if a subset lacks them."""
    if not all(map(view.held.has_all, LEARNING_SPLITS)):
        table = view.sibling("scalars")  # It is whole beside a subset of the surfaces.
        if not (table and table.held.has_every_case):
            return None
        if table.record.source_columns != view.record.source_columns:
            return None
        view = table
    return _case_hashes(view, LEARNING_SPLITS)


def _case_hashes(view: StoredView, splits: Collection[str]) -> set[str]:
    """Identify cases by their names and all their source's numbers. Two datasets may use the same names."""
    columns = sorted(view.record.source_columns)
    return _hashes(row for split in splits for row in view.rows(split).scalars.select(columns).to_pylist())


def _geometry_hashes(view: StoredView, splits: Collection[str]) -> set[str]:
    return _hashes(name for split in splits for name in view.rows(split).scalars["geometry_id"].to_pylist())


def _hashes(values: Iterable[Any]) -> set[str]:
    return {hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12] for value in values}
