"""Which of a dataset's numeric columns a model is given, and what becomes of a case that lacks one.

No name shows whether a column of a user's table is a result, so only the user can make it an input.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from blendednet.cases.description import TRAINING_CEILING_KFT
from blendednet.planform import PARAMETERS
from hub.errors import DataError, UsageError
from hub.progress import say
from hub.store.reading import Rows, StoredView
from hub.text import some

USUAL_INPUTS = (*PARAMETERS, "alt_kft", "reynolds", "mach", "alpha_deg", "beta_deg")
FORCES = ("cl", "cd", "cm")
REFERENCES = ("q", "p_inf", "ref_area", "ref_length")
FLIGHT_BANDS = {
    "mach": (0.2, 0.3, 0.4),
    "alpha_deg": (0, 6, 12),
    "reynolds": (1e6, 1e7),
    # 18 kft itself belongs with the lower band, which the partition `altitude` trains on.
    "alt_kft": (math.nextafter(TRAINING_CEILING_KFT, math.inf),),
}
"""The `Task.bands` of the aerodynamic tasks."""

_FILL_OR_CHOOSE = "Fill in the table and convert again, or choose other inputs with --set conditions=A,B."


def choose_inputs(
    view: StoredView, chosen: Sequence[str] | None = None, with_altitude: bool = False
) -> list[str]:
    """Return a model's input columns: `chosen`, or else the dataset's own that vary in training."""
    if chosen is not None:
        if unknown := [name for name in chosen if name not in _numeric_columns(view)]:
            raise UsageError(
                f"{view.manifest.name} has no numeric column {unknown[0]!r} to use as a condition"
            )
        return list(dict.fromkeys(chosen))
    if undecided := undecided_columns(view):
        example = ",".join([*varying_inputs(view, with_altitude), "A", "B"])
        raise UsageError(
            f"{view.source} has columns that may be inputs or results: {', '.join(undecided)}. "
            "A result among the inputs would give a model the answer. Either convert again with "
            "--inputs A,B (--inputs '' if none of them is an input), or list all of this run's inputs with "
            f"--set conditions={example}."
        )
    return varying_inputs(view, with_altitude)


def varying_inputs(view: StoredView, with_altitude: bool = False) -> list[str]:
    """Return the flight conditions, planform parameters and stated inputs that vary in training."""
    columns = _numeric_columns(view)
    stated = _stated_inputs(view) or ()
    inputs = {*USUAL_INPUTS, *stated}
    # The altitude acts through the Reynolds number.
    if "reynolds" in columns and "alt_kft" not in stated and not with_altitude:
        inputs.remove("alt_kft")
    fixed = _fixed_values(view)
    return [name for name in columns if name in inputs and name not in fixed]


def undecided_columns(view: StoredView) -> list[str]:
    """Return the columns that vary in training, and that nobody has called inputs or results."""
    if _stated_inputs(view) is not None:
        return []
    settled = {*USUAL_INPUTS, *_results(view), *REFERENCES, *_fixed_values(view)}
    return [name for name in _numeric_columns(view) if name not in settled]


def constants(view: StoredView) -> dict[str, float]:
    """Return the value of each column that never varies in training, and that may be an input."""
    stated = _stated_inputs(view) or ()
    left_out = {*_results(view), *REFERENCES}.difference(stated)
    if "reynolds" in _numeric_columns(view):
        left_out.add("alt_kft")
    return {name: value for name, value in _fixed_values(view).items() if name not in left_out}


def note_leak(card: dict[str, Any], view: StoredView, inputs: Iterable[str]) -> None:
    """If the user made a known result an input, say so and add that to a submission's `note`."""
    if results := [name for name in inputs if name in _results(view)]:
        caveat = f"Its inputs include {', '.join(results)}, which are results, so it may see the answer."
        say(caveat)
        card["note"] = f"{card.get('note', '')} {caveat}".strip()


def with_inputs(rows: Rows, inputs: Collection[str]) -> Rows:
    """Return the rows that have a value of every input."""
    complete = np.ones(len(rows), bool)
    for name in inputs:
        complete &= np.isfinite(rows.numbers(name))
    return rows.take(np.flatnonzero(complete))


def training_cases(rows: Rows, inputs: Collection[str]) -> Rows:
    """Return the training rows that have every input, or raise if under half of them do."""
    complete = with_inputs(rows, inputs)
    if 2 * len(complete) < len(rows):
        raise DataError(f"Most training cases lack an input: {_gaps(rows, inputs)}. {_FILL_OR_CHOOSE}")
    return complete


def require_inputs(rows: Rows, inputs: Collection[str]) -> None:
    """Refuse scored rows with an empty input. Leaving one out would make the score another test's."""
    if gaps := _gaps(rows, inputs):
        raise DataError(f"Every scored case needs the model's inputs, but {gaps}. {_FILL_OR_CHOOSE}")


def describe_inputs(view: StoredView, inputs: Collection[str]) -> str:
    """Say which columns a model is given, which of the user's it is not, and which cases are left out."""
    lines = [f"Its input columns are: {', '.join(inputs) or 'none'}"]
    expected = {*inputs, *USUAL_INPUTS, *_results(view), *REFERENCES}
    if columns := [name for name in _numeric_columns(view) if name not in expected]:
        lines.append(f"Not inputs: {', '.join(columns)}")
    for split in ("train", "validation"):
        if gaps := _gaps(view.rows(split), inputs):
            lines.append(f"Cases are left out of the {split} split: {gaps}")
    return "\n".join(lines)


def _gaps(rows: Rows, inputs: Collection[str]) -> str:
    """Name the cases in which each input is empty."""
    gaps = []
    for name in inputs:
        if name in rows.scalars.column_names:
            empty = rows.scalars["case_id"].filter(~np.isfinite(rows.numbers(name))).to_pylist()
            if empty:
                gaps.append(f"{name} is empty in {some(empty)}")
    return "; ".join(gaps)


def _fixed_values(view: StoredView) -> dict[str, float]:
    """Return the value of each column that is the same, and never empty, in every training case."""
    training = view.rows("train").scalars
    fixed = {}
    for name in _numeric_columns(view):
        statistics = view.statistics[name]
        if statistics.min == statistics.max and not training[name].null_count:
            fixed[name] = statistics.min[0]
    return fixed


def _stated_inputs(view: StoredView) -> list[str] | None:
    """Return what `convert --inputs` named, or None if it was not given."""
    return view.manifest.attributes.get("inputs")


def _results(view: StoredView) -> set[str]:
    return {*FORCES, *view.record.derived}


def _numeric_columns(view: StoredView) -> list[str]:
    """Return the scalar columns that have a number in some training case."""
    return [name for name in view.record.scalars if name in view.statistics]
