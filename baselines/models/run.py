"""One run of any model: train its parts, save it, answer for a split, and score that."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import torch

from baselines.inputs import describe_inputs, note_leak
from baselines.models.fewer_cases import with_fewer_cases
from baselines.models.model import Model, ModelKind
from baselines.models.part import Part
from baselines.models.plan import Plan, make_plan
from baselines.models.saving import CONFIG_FILE, Origin, model_folder, reading_model
from baselines.scoring.result import Estimate, Score
from baselines.scoring.score import estimate, score_on
from baselines.submission import Submission, SubmissionWriter
from baselines.training.devices import Place, find_place, memory_advice
from baselines.training.run_folder import (
    PARTS_FOLDER,
    SCORE_FILE,
    SOURCE_FILE,
    claim_run,
    describe_run,
    recipe_of,
    results_folder,
)
from baselines.training.settings import validated
from baselines.training.trackers import tracking
from baselines.training.trainer import Trainer
from hub.errors import DataError, UsageError
from hub.files import write_atomically
from hub.folders import write_files
from hub.progress import say
from hub.store.reading import StoredView

MEASURES_FILE = "measures.json"

Outcome = Score | dict[str, Estimate]
"""A score or, from a model that makes no submission, its own figures."""
Donors = Mapping[str, Model]
"""Part name -> the saved model that it is taken from."""
SavedModel = str | os.PathLike[str]
"""A saved model's folder, its run or its Hub id."""


@dataclass(frozen=True)
class Run:
    """Where a run works, and what it reports."""

    view: StoredView
    out: Path
    split: str = "test"
    entry: Mapping[str, Any] = field(default_factory=dict)
    """The `name`, `authors` and `links` of its submission."""
    trackers: Sequence[str] = ()


Work = Callable[[Run], Outcome | None]
"""What is left to do once a call is checked. Under torchrun, only the first process gets the outcome."""


def prepare_training(
    kind: ModelKind,
    preset: str,
    overrides: Mapping[str, Any],
    reuse: Sequence[SavedModel] = (),
    fine_tune: SavedModel | None = None,
) -> Work:
    """Check a call that trains, and return its work. That carries on from what the same call left."""
    donors = _find_donors(kind, reuse)
    start = None
    if fine_tune:
        if not kind.model.is_one_network:
            raise UsageError(
                f"Only field models are fine-tuned. {kind.name} takes trained parts with --reuse."
            )
        start = kind.model.from_pretrained(fine_tune, kind)
        if not start.parameter_count:
            raise UsageError(f"{kind.name} has no weights to fine-tune. Train it without --fine-tune.")
        overrides = _with_sizes_of(start, overrides)
    return partial(_train_and_score, make_plan(kind, preset, overrides, donors), donors, start)


def prepare_pretrained(kind: ModelKind, saved: SavedModel, overrides: Mapping[str, Any]) -> Work:
    """Check a call that scores a saved model, and return its work. `overrides` change its options."""
    # Other models sample their answers, and so take a seed and options.
    if kind.model.is_one_network and overrides:
        raise UsageError("--pretrained trains nothing: leave out --seed and --set")
    model = kind.model.from_pretrained(saved, kind)
    plan = make_plan(kind, next(iter(kind.presets)), overrides, model.parts, model.options)
    for setting in ("conditions", "train_cases"):
        if getattr(plan, setting) is not None:
            raise UsageError(f"{setting} has no effect: the {kind.name} is already trained")
    model.options = plan.options
    return partial(_score_pretrained, model, plan)


def _train_and_score(plan: Plan, donors: Donors, start: Model | None, run: Run) -> Outcome | None:
    run.view.require("train")
    # Only learning sees the smaller split. The score is the whole dataset's.
    taught = with_fewer_cases(run.view, plan.train_cases) if plan.train_cases else run.view
    model = new_model(plan, taught, donors, start)
    place = _check_run(model, run)
    description = describe_run(model.name, run.view) | plan.describe()
    description["fine_tuned"] = start.digest() if start else None
    for name in model.parts:
        description[plan.key(name, "reused")] = model.digest(name) if name in donors else None

    with claim_run(run.out, description) if place.leads else nullcontext():
        place.wait_for_everyone()
        if place.leads:
            write_atomically(run.out / SOURCE_FILE, plan.kind.source.encode())
            say(f"{model.name}: {model.parameter_count:,} parameters, on {place.hardware}, in {run.out}")
            if model.chooses_inputs:
                say(describe_inputs(taught, model.spec.inputs))
        model.to(place.device)
        for name in plan.training:
            model.minutes[name] = _train_part(model, name, plan, replace(run, view=taught), place) / 60
        place.part_ways()
        if not place.leads:
            return None
        model.save_pretrained(run.out / "model")
        details = {
            "name": _entry_name(plan, is_fine_tuned=start is not None),
            "training_minutes": round(sum(model.minutes.values()), 2),
            "hardware": place.hardware,
            "seed": plan.seed,
            "recipe": recipe_of(description),
        }
        if start:
            details |= {"note": model.origin.note, "trained_on": model.origin.started_from}
        return _submit(model, run, plan.seed, details)


def _entry_name(plan: Plan, is_fine_tuned: bool) -> str:
    """Return the model's name, with whatever sets this run apart in a table."""
    remarks = ["fine-tuned"] if is_fine_tuned else []
    if plan.train_cases:
        remarks.append("1 case" if plan.train_cases == 1 else f"{plan.train_cases} cases")
    return f"{plan.kind.name} ({', '.join(remarks)})" if remarks else plan.kind.name


def _score_pretrained(model: Model, plan: Plan, run: Run) -> Outcome | None:
    place = _check_run(model, run)
    place.part_ways()
    if not place.leads:
        return None
    for warning in model.warnings(run.view.rows(run.split)):
        say(warning)
    description = describe_run(model.name, run.view) | {"pretrained": model.digest()}
    if model.is_one_network:
        description["source"] = plan.kind.source_digest
    else:  # Its seed and options shape its answers.
        description |= plan.describe()
    with claim_run(run.out, description):
        write_atomically(run.out / SOURCE_FILE, plan.kind.source.encode())
        note = model.origin.provenance(run.view)
        say(note)
        details = {
            "name": f"{model.name} (pretrained)",
            "note": note,
            "trained_on": model.origin.started_from or model.origin.fingerprint,
            "hardware": place.hardware,
        }
        return _submit(model.to(place.device), run, plan.seed, details)


def _with_sizes_of(start: Model, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return the overrides with the sizes of the model to fine-tune, which they may not contradict."""
    (network,) = start.parts.values()
    sizes = network.sizes.model_dump()
    fixed = sizes.keys() - network.TrainingSettings.model_fields.keys()
    for name in fixed & overrides.keys():
        if validated(network.Sizes, sizes | {name: overrides[name]}) != network.sizes:
            raise UsageError(f"The model to fine-tune has {name} {sizes[name]}, which cannot change")
    return sizes | dict(overrides)


def _load_donor(folder: SavedModel, kind: ModelKind) -> Model:
    """Load a model to take parts from. It is one of ours, or of the user's class that is being trained."""
    local = model_folder(folder)
    if kind.is_own and (local / CONFIG_FILE).is_file():
        with reading_model(local) as config:
            is_same_class = config.own_class and config.model == kind.name
        if is_same_class:
            return Model.from_pretrained(folder, kind)
    return Model.from_pretrained(folder)


def _find_donors(kind: ModelKind, folders: Sequence[SavedModel]) -> dict[str, Model]:
    """Return, for each part of `kind` that they have, the first of these saved models that has it."""
    if folders and kind.model.is_one_network:
        raise UsageError(f"{kind.name} has no parts to --reuse. To score a saved one, use --pretrained.")
    donors: dict[str, Model] = {}
    for folder in folders:
        saved = _load_donor(folder, kind)
        offered = [name for name in kind.parts if name in saved.parts and name not in donors]
        if not offered:
            raise UsageError(
                f"{folder} holds a {saved.name}, which has no part that this {kind.name} still needs"
            )
        donors |= dict.fromkeys(offered, saved)
        for name in offered:
            for needed in kind.parts[name].needs:
                if donors[needed].digest(needed) != saved.digest(needed):
                    raise UsageError(f"The {name} of {folder} was trained with another {needed}")
    return donors


def new_model(
    plan: Plan, view: StoredView, donors: Donors | None = None, start: Model | None = None
) -> Model:
    """Make the model that a run trains, with any donors' parts, or with the weights of `start`."""
    kind, donors = plan.kind, donors or {}
    if kind.model.chooses_inputs:
        spec = kind.model.Spec.from_view(view, plan.conditions)
    else:
        spec = kind.model.Spec.from_view(view)
    origin = Origin.of(view).model_copy(update={"train_cases": plan.train_cases})
    if start:
        spec = kind.model.inherit_spec(spec, start.spec)
        origin = origin.after(start.origin)
    parts = {}
    for name, part in kind.parts.items():
        if name in donors:
            _check_donor(name, donors[name], origin, spec)
            parts[name] = donors[name].parts[name]
        else:
            # Each from the seed, so that a part is the same in whichever model it is trained.
            torch.manual_seed(plan.training[name].seed)
            parts[name] = part(spec, plan.sizes[name])
            parts[name].training_settings = plan.training[name]
    model = kind.assemble(spec, parts, plan.options, origin)
    model.minutes = {name: donor.minutes.get(name, 0) for name, donor in donors.items()}
    model.build_lazy_layers(view)
    if start:
        model.inherit_weights(start, view)
    return model


def _check_donor(part: str, donor: Model, origin: Origin, spec: Any) -> None:
    """Refuse a trained part that saw other data, or takes other conditions."""
    if donor.origin.fingerprint != origin.fingerprint:
        raise DataError(
            f"The {part} to reuse was trained on {donor.origin.label}, partition "
            f"{donor.origin.partition}. That is other data, and may include these test cases."
        )
    if donor.origin.train_cases != origin.train_cases:
        count = donor.origin.train_cases
        advice = f"Give --set train_cases={count}" if count else "It saw all: leave out train_cases"
        raise UsageError(f"The {part} to reuse was trained on another number of cases. {advice}")
    if list(donor.spec.inputs) != list(spec.inputs):
        raise UsageError(
            f"The {part} to reuse takes other conditions than this run. "
            f"Give --set conditions={','.join(donor.spec.conditions)}"
        )


def _check_run(model: Model, run: Run) -> Place:
    """Find now what would otherwise fail only after training. Return where the model is to run."""
    model.check(run.view, model.task.scored_rows(run.view, run.split))
    place = find_place(needs_float64=model.is_small)
    if model.is_small and place.processes > 1:
        raise UsageError(f"{model.name} is small, and runs in one process. Start it without torchrun.")
    return place


def _train_part(model: Model, name: str, plan: Plan, run: Run, place: Place) -> float:
    """Train one part, and return the seconds that it took."""
    part: Part = model.parts[name]
    settings, view = plan.training[name], run.view
    folder, title = run.out, run.entry.get("name", model.name)
    if not model.is_one_network:
        say(f"Training the {name}")
        folder, title = run.out / PARTS_FOLDER / name, f"{title}: {name}"

    started = monotonic()
    torch.manual_seed(settings.seed)
    part.before_training(view, model.parts)
    if not list(part.parameters()):
        part.eval()
        return monotonic() - started

    folder.mkdir(parents=True, exist_ok=True)
    advice = f"Split each batch with a lower --set {plan.key(name, 'cases_a_pass')}=N, in the same --out."
    trackers = run.trackers if place.leads else ()
    with memory_advice(advice), tracking(trackers, folder, title, plan.describe()) as track:
        model.check_answers(model.task.scored_rows(view, run.split))
        training, validation = part.make_loaders(view, model.parts, settings, place)
        if validation is None and place.leads:
            say("There are too few validation cases to choose a checkpoint, so the last weights are kept")
        scorer = model.scorer(view, settings) if validation else None
        state = Trainer(place, part, settings, training, validation, folder, scorer, track).train()
    part.eval().after_training(view)
    return state.seconds


def _submit(model: Model, run: Run, seed: int, details: Mapping[str, Any]) -> Outcome:
    """Write the run's `submission/` and `score.json`. `details` go in `submission.json`."""
    view, out = run.view, results_folder(run.out, run.split)
    rows = model.task.scored_rows(view, run.split)
    with memory_advice("Try a smaller model."):
        model.check_answers(rows)
        answers = model.answer(rows, seed, out)
        if not model.submits:
            measures, _ = estimate(answers.metrics, rows)
            write_files(out, {MEASURES_FILE: json.dumps(measures, default=vars, indent=2).encode()})
            return measures

        card = {"parameters": model.parameter_count, **details, **model.card_details(), **run.entry}
        card |= {"partition": view.partition, "fingerprint": view.division.fingerprint}
        card["split_fingerprint"] = view.split_fingerprint(run.split)
        if model.chooses_inputs:
            note_leak(card, view, model.spec.inputs)
        with SubmissionWriter(out / "submission", task=model.task.name, **card) as writer:
            add = writer.add_samples if model.task.has_samples else writer.add
            for case_id, values in zip(rows.scalars["case_id"].to_pylist(), answers.cases, strict=True):
                add(case_id, **values)
            if answers.seconds is not None:
                writer.card.seconds_per_case = answers.seconds / len(rows)

    score = score_on(Submission(out / "submission"), view, run.split, answers.metrics)
    write_atomically(out / SCORE_FILE, score.model_dump_json(indent=2).encode())
    return score
