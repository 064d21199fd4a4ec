"""Read FiLMNet weights that the BlendedNet++ authors' own code trained.

Their network takes raw Reynolds numbers, millimetres, a constant centreline chord and inward normals. All
four are folded into the scaling or the weights, so that the result takes our rows like any other model.
"""

import pickle
import re
from pathlib import Path
from typing import Annotated

import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, ValidationError

from baselines.fields.channels import CHANNELS_WITH_UP
from baselines.fields.models.filmnet import FiLMNet, FiLMNetSizes
from baselines.fields.spec import FieldSpec
from baselines.scales import Condition, Scale
from blendednet.atmosphere import reynolds_number
from blendednet.planform import BOUNDS
from blendednet.sampling import FLIGHT_BOUNDS
from hub.errors import DataError
from hub.store.manifest import first_problem

WEIGHTS_FILE, STATISTICS_FILE = "film_best.pth", "norm_stats.json"
DATASET = "blendednetpp"
NOTE = (
    "These weights come from the authors' code, which divides the training cases in its own way: "
    "they may have seen our validation cases."
)

_INPUTS = ("reynolds", "mach", "alpha_deg", "b1", "b2", "b3", "c1", "c2", "c3", "c4", "s1", "s3", "x3")
_CENTRELINE_MM = 1000.0
_FIRST_OF_HYPERNETWORK = "modulation_net.fc.0"
_FIRST_OF_POINTS = "mlp.layers.0"


class _Statistics(BaseModel):
    """Their `norm_stats.json`."""

    model_config = ConfigDict(allow_inf_nan=False)

    flight_mean: tuple[float, float, float]
    flight_std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    shape_mean: Annotated[list[float], Field(min_length=10, max_length=10)]
    shape_std: Annotated[list[NonNegativeFloat], Field(min_length=10, max_length=10)]
    coord_min: tuple[float, float, float]
    coord_max: tuple[float, float, float]
    output_mean: tuple[float, float, float]
    output_std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]

    @property
    def inputs(self) -> dict[str, Scale]:
        means = [*self.flight_mean, *self.shape_mean]
        stds = [*self.flight_std, *self.shape_std]
        columns = zip(_INPUTS, means, stds, strict=True)
        return {name: Scale(mean=mean, std=std or 1) for name, mean, std in columns}


def holds_authors_weights(folder: Path) -> bool:
    """Say whether the folder has either of the authors' two files."""
    return (folder / WEIGHTS_FILE).exists() or (folder / STATISTICS_FILE).exists()


def read_authors_network(folder: Path) -> FiLMNet:
    """Return the network in the authors' two files, or raise a `DataError` that says what is wrong."""
    for name in (WEIGHTS_FILE, STATISTICS_FILE):
        if not (folder / name).is_file():
            raise DataError(
                f"{folder} has no {name}. The authors' model is {WEIGHTS_FILE} with {STATISTICS_FILE}."
            )
    try:
        statistics = _Statistics.model_validate_json((folder / STATISTICS_FILE).read_bytes())
    except ValidationError as error:
        raise DataError(f"{folder / STATISTICS_FILE}: {first_problem(error)}") from error
    saved = _read_weights(folder / WEIGHTS_FILE)
    network = FiLMNet(_spec(statistics, folder / STATISTICS_FILE), _sizes(saved))
    weights = _renamed(saved, network, folder / WEIGHTS_FILE)

    # The centreline chord never varies, so its column becomes part of the bias.
    chord, column = statistics.inputs["c1"], _INPUTS.index("c1")
    first = weights["hypernetwork.0.weight"]
    weights["hypernetwork.0.bias"] += first[:, column] * ((_CENTRELINE_MM - chord.mean) / chord.std)
    weights["hypernetwork.0.weight"] = torch.cat([first[:, :column], first[:, column + 1 :]], dim=1)
    weights["layers.0.weight"][:, 3:] *= -1  # Their normals point inward.
    network.load_state_dict(weights)
    return network


def _sampled_ranges() -> dict[str, tuple[float, float]]:
    """Return the range of each input that the paper samples, since their files hold none."""
    lowest, highest = FLIGHT_BOUNDS["alt_kft"]
    slowest, fastest = FLIGHT_BOUNDS["mach"]
    shortest, longest = (10**power for power in FLIGHT_BOUNDS["log10_length_m"])
    reynolds = reynolds_number(highest, slowest, shortest), reynolds_number(lowest, fastest, longest)
    return BOUNDS | FLIGHT_BOUNDS | {"reynolds": reynolds}


def _spec(statistics: _Statistics, path: Path) -> FieldSpec:
    """Return their scaling, in our units."""
    ranges = _sampled_ranges()
    conditions = {}
    for name, scale in statistics.inputs.items():
        if name == "c1":
            continue
        # Their scripts give x3 either as a fraction or in millimetres.
        in_millimetres = name.startswith(("b", "c")) or (name == "x3" and scale.mean > 10)
        unit = _CENTRELINE_MM if in_millimetres else 1
        mean, std = scale.mean / unit, scale.std / unit
        low, high = ranges[name]
        if not low <= mean <= high:
            raise DataError(
                f"{path} gives {name} a mean of {scale.mean:g}, outside BlendedNet++'s {low * unit:g} to "
                f"{high * unit:g}. These weights were trained on other inputs, or in other units."
            )
        conditions[name] = Condition(mean=mean, std=std, low=low, high=high)
    outputs = zip(CHANNELS_WITH_UP["z"], statistics.output_mean, statistics.output_std, strict=True)
    return FieldSpec(
        conditions=conditions,
        channels={channel: Scale(mean=mean, std=std) for channel, mean, std in outputs},
        box_low=statistics.coord_min,
        box_high=statistics.coord_max,
    )


def _read_weights(path: Path) -> dict[str, torch.Tensor]:
    try:
        saved = torch.load(path, "cpu", weights_only=True)
    except (EOFError, LookupError, OSError, RuntimeError, ValueError, pickle.UnpicklingError) as error:
        raise DataError(f"{path} is damaged, or holds more than tensors. Code in it is never run.") from error
    if not isinstance(saved, dict) or not all(isinstance(value, torch.Tensor) for value in saved.values()):
        raise DataError(f"{path} is not a network's state_dict")
    # torch's wrappers for several GPUs add this prefix.
    weights = {str(name).removeprefix("module."): value.float().clone() for name, value in saved.items()}
    for layer in (_FIRST_OF_HYPERNETWORK, _FIRST_OF_POINTS):
        first = weights.get(f"{layer}.weight")
        if first is None or first.ndim != 2 or not first.numel():
            raise DataError(f"{path} is not the authors' FiLMNet: it has no matrix {layer}.weight")
    return weights


def _sizes(saved: dict[str, torch.Tensor]) -> FiLMNetSizes:
    """Read the architecture from their tensors' names and shapes."""

    def count(group: str) -> int:
        return sum(bool(re.fullmatch(rf"mlp\.{group}\.\d+\.weight", name)) for name in saved)

    return FiLMNetSizes(
        width=len(saved[f"{_FIRST_OF_POINTS}.weight"]),
        hyper_width=len(saved[f"{_FIRST_OF_HYPERNETWORK}.weight"]),
        modulated_layers=count("layers"),
        plain_layers=count("extra"),
    )


def _renamed(saved: dict[str, torch.Tensor], network: FiLMNet, path: Path) -> dict[str, torch.Tensor]:
    """Return their tensors under our names, with every shape checked."""
    sizes = network.sizes
    stack = [f"mlp.layers.{index}" for index in range(sizes.modulated_layers)]
    stack += [f"mlp.extra.{index}" for index in range(sizes.plain_layers)]
    stack.append("mlp.output_layer")
    layers = {f"layers.{index}": name for index, name in enumerate(stack)}
    layers |= {f"hypernetwork.{index}": f"modulation_net.fc.{index}" for index in (0, 2, 4)}
    shapes = {name: tuple(value.shape) for name, value in network.state_dict().items()}
    shapes["hypernetwork.0.weight"] = (sizes.hyper_width, len(_INPUTS))

    weights = {}
    unused = dict(saved)
    for our_name, shape in shapes.items():
        layer, _, part = our_name.rpartition(".")
        name = f"{layers[layer]}.{part}"
        value = unused.pop(name, None)
        if value is None:
            raise DataError(f"{path} is not the authors' FiLMNet: it has no {name}")
        if value.shape != shape:
            raise DataError(f"{path}: {name} has shape {tuple(value.shape)}, but should have {shape}")
        if not value.isfinite().all():
            raise DataError(f"{path}: {name} has NaN or infinite values")
        weights[our_name] = value
    if unused:
        raise DataError(f"{path} is not the authors' FiLMNet: it also has {next(iter(unused))}")
    return weights
