"""The folder of a saved model: safetensors, JSON and a card. Loading one runs no code from it."""

import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import safetensors.torch
import torch
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError
from torch import nn

from baselines.training.run_folder import RUN_FILE
from blendednet.demo.builder import Demo
from hub import markdown
from hub.errors import DataError
from hub.folders import write_files
from hub.store.manifest import first_problem
from hub.store.reading import StoredView

if TYPE_CHECKING:
    from blendednet.aircraft import Aircraft

CONFIG_FILE, WEIGHTS_FILE, CARD_FILE = "config.json", "model.safetensors", "README.md"
FORMAT_VERSION = 1


class Origin(BaseModel):
    """What a model was trained on."""

    dataset: str
    synthetic: bool = False
    partition: str | None = None
    fingerprint: str | None = None
    note: str = ""
    train_cases: int | None = None
    """How many of the training cases it saw, if not all."""
    started_from: str | None = None
    """The fingerprint of other data that its first weights were trained on."""

    @classmethod
    def of(cls, view: StoredView) -> Self:
        """Describe the data of a run."""
        return cls(
            dataset=view.manifest.name,
            synthetic=view.manifest.synthetic,
            partition=view.partition,
            fingerprint=view.division.fingerprint,
        )

    def after(self, earlier: "Origin") -> Self:
        """Return this origin for a model that starts from weights of an `earlier` one."""
        foreign = earlier.fingerprint if earlier.fingerprint != self.fingerprint else None
        note = f"It was fine-tuned from a model that was trained on {earlier.label}. {earlier.note}".strip()
        return self.model_copy(update={"note": note, "started_from": earlier.started_from or foreign})

    @property
    def label(self) -> str:
        """The dataset's name, which says so if it is synthetic."""
        return f"{self.dataset} (synthetic data, not CFD)" if self.synthetic else self.dataset

    @property
    def aircraft(self) -> "Aircraft | None":
        """The aircraft that the model knows, if that is not the one that a planform usually stands for."""
        from blendednet.demo.sections import DEMO_AIRCRAFT  # It brings in SciPy's splines.

        return DEMO_AIRCRAFT if self.dataset == Demo.about.name else None

    def describe(self, model: str) -> str:
        """Name the model and its data."""
        return f"{model}, trained on {self.label}"

    def facts(self, model: str) -> dict[str, str | bool]:
        """Return the same for a command's JSON."""
        return {"model": model, "dataset": self.dataset, "synthetic": self.synthetic}

    def provenance(self, view: StoredView) -> str:
        """Say what a reader of the model's score on `view` should know."""
        trained = f"This model was trained on {self.label}."
        if self.note:
            return f"{trained} {self.note}"
        if self.fingerprint == view.division.fingerprint:
            return trained
        return (
            f"{trained} That is another dataset or partition, whose training cases may include these shapes."
        )


class Calibration(BaseModel):
    """What turns the spread of an ensemble into intervals, and how the model did on the test split."""

    model_config = ConfigDict(allow_inf_nan=False)

    level: float = Field(gt=0, lt=1)
    """The share of true values that the intervals are meant to hold."""
    loft_points: int = Field(ge=100, le=5_000_000)
    """The size of the lofts that forces were measured on."""
    factors: dict[str, PositiveFloat]
    """For each channel and force: an interval's half-width, over the spread."""
    test_cases: int = 0
    test_errors: dict[str, float] = {}
    """The mean absolute error of each channel and force, and the `score`."""
    test_coverage: dict[str, float] = {}
    """The share of each one's true values that the intervals held."""

    def factor(self, name: str) -> float:
        """Return the factor of a channel or a force."""
        if name not in self.factors:
            raise DataError(f"The calibration in this model's {CONFIG_FILE} has no factor for {name}")
        return self.factors[name]

    def describe(self) -> list[str]:
        """Say how far off the model was on the test split, and what its intervals held there."""
        errors, coverage = self.test_errors, self.test_coverage
        if not errors.keys() >= {"score", "cl", "cd", "cm"}:
            return []
        held = ", ".join(f"{name} {share:.0%}" for name, share in coverage.items())
        return [
            f"On {self.test_cases} test cases, its fields were off by {errors['score']:.1%} in relative L2, "
            f"CL by {errors['cl']:.2g}, CD by {errors['cd']:.2g} and CM by {errors['cm']:.2g}, on average.",
            f"Its {self.level:.0%} intervals held these shares of the test values: {held}.",
        ]


class _Version(BaseModel):
    format_version: int = FORMAT_VERSION


class Config(_Version):
    """`config.json`."""

    model: str
    own_class: bool | None = None
    """Whether `model` is the name of a user's class. It is never looked up: the user gives the class."""
    source: str | None = None
    """A hash of the model's code."""
    sizes: dict[str, Any]
    """Each part's, by its name. A model of one network has that network's alone."""
    options: dict[str, Any] | None = None
    spec: dict[str, Any]
    origin: Origin
    minutes: dict[str, float] | None = None
    """What training each part took."""
    calibration: Calibration | None = None


def save_model(folder: Path, config: Config, network: nn.Module, card: str) -> None:
    """Write a model's files. The config comes last, since it marks the folder as whole."""
    # Cloned, since safetensors refuses weights that are tied.
    weights = {name: value.cpu().contiguous().clone() for name, value in network.state_dict().items()}
    unused = {name for name, value in config if value is None}
    files = {
        WEIGHTS_FILE: safetensors.torch.save(weights),
        CARD_FILE: card.encode(),
        CONFIG_FILE: config.model_dump_json(indent=2, exclude=unused).encode(),
    }
    write_files(folder, files)


def model_folder(path: str | os.PathLike[str], other_files: Collection[str] = ()) -> Path:
    """Return the folder of a saved model, given that, a file of it, or its run."""
    folder = Path(path).expanduser()
    if folder.is_file():
        if folder.name not in (CONFIG_FILE, WEIGHTS_FILE, *other_files):
            raise DataError(f"{folder} is a file, but a model is a folder")
        folder = folder.parent
    return folder / "model" if (folder / "model" / CONFIG_FILE).is_file() else folder


@contextmanager
def reading_model(folder: Path) -> Iterator[Config]:
    """Give a folder's config, and turn a fault in building the model from it into a message."""
    if not (folder / CONFIG_FILE).is_file():
        if (folder / RUN_FILE).is_file():
            raise DataError(f"{folder} is a run without a model. If it was stopped, run it again to finish.")
        raise DataError(f"{folder} is not a saved model: it has no {CONFIG_FILE}")
    try:
        content = (folder / CONFIG_FILE).read_bytes()
        if _Version.model_validate_json(content).format_version > FORMAT_VERSION:
            raise DataError(f"{folder} was saved by a later release. Upgrade blendednet to load it.")
        yield Config.model_validate_json(content)
    except ValidationError as error:
        raise DataError(f"{folder / CONFIG_FILE}: {first_problem(error)}") from error
    except (KeyError, OSError, RuntimeError, TypeError, safetensors.SafetensorError) as error:
        raise DataError(f"{folder / WEIGHTS_FILE} is damaged, or is another model's: {error}") from error


def load_weights(folder: Path, network: nn.Module) -> None:
    """Put a saved model's weights in its network."""
    network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS_FILE))


def digest(spec: BaseModel, network: nn.Module) -> str:
    """Return a hash that tells one trained network from another."""
    found = hashlib.sha256(spec.model_dump_json().encode())
    for value in network.state_dict().values():
        found.update(value.cpu().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes())
    return found.hexdigest()[:16]


def model_card(
    name: str, summary: str, origin: Origin, ranges: Mapping[str, tuple[float, float]], example: str
) -> str:
    """Return the `README.md` of a saved model."""
    about = [summary, f"Trained on {markdown.escape(origin.label)}."]
    if origin.fingerprint:
        about.append(markdown.escape(f"Partition {origin.partition}, fingerprint {origin.fingerprint}."))
    if origin.note:
        about.append(markdown.text(origin.note))
    rows = [[markdown.name(column), f"{low:.4g}", f"{high:.4g}"] for column, (low, high) in ranges.items()]
    blocks = [
        "---\nlibrary_name: blendednet\n---",
        f"# {markdown.escape(name)}",
        "\n".join(about),
        "It was trained within:",
        markdown.table(["Input", "Lowest", "Highest"], rows),
    ]
    if example:
        blocks.append(f"```python\n{example}\n```")
    return "\n\n".join(blocks) + "\n"
