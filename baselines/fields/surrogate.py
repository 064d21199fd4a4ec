"""A trained model of surface fields, in physical units, and its saved form."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError

from baselines.fields import authors
from baselines.fields.network import FieldNetwork
from baselines.fields.spec import FieldSpec
from baselines.models import MODELS, network_class
from baselines.training.run_folder import RUN_FILE
from hub.errors import DataError, UsageError
from hub.files import write_atomically
from hub.store.manifest import first_problem

CONFIG_FILE, WEIGHTS_FILE, CARD_FILE = "config.json", "model.safetensors", "README.md"
FORMAT_VERSION = 1
CHUNK_POINTS = 8192


class Origin(BaseModel):
    """What a model was trained on."""

    dataset: str
    synthetic: bool = False
    partition: str | None = None
    fingerprint: str | None = None
    note: str = ""

    @property
    def label(self) -> str:
        return f"{self.dataset} (synthetic data, not CFD)" if self.synthetic else self.dataset


class _Config(BaseModel):
    format_version: int = FORMAT_VERSION
    model: str
    sizes: dict[str, Any]
    spec: FieldSpec
    origin: Origin


class Surrogate:
    """A network together with its scaling."""

    def __init__(self, name: str, network: FieldNetwork, origin: Origin) -> None:
        self.name, self.network, self.origin = name, network, origin
        self.device = torch.device("cpu")

    @property
    def spec(self) -> FieldSpec:
        return self.network.spec

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())

    def to(self, device: torch.device | str) -> Self:
        self.device = torch.device(device)
        self.network.to(self.device)
        return self

    @torch.inference_mode()
    def predict(self, case: Mapping[str, Any], chunk: int = CHUNK_POINTS) -> dict[str, np.ndarray]:
        """Each channel at every point of `case`: a dataset's row, or `points`, `normals` and conditions."""
        (centre, half_size), (mean, std) = self.spec.point_scale, self.spec.channel_scale
        shapes = [tuple(np.shape(case.get(name, ()))) for name in ("points", "normals")]
        if shapes[0] != shapes[1] or shapes[0][1:] != (3,) or not shapes[0][0]:
            raise UsageError(
                f"A case needs points and normals of shape (N, 3), not {shapes[0]} and {shapes[1]}"
            )
        inputs = (
            (np.asarray(case["points"]) - centre) / half_size,
            np.asarray(case["normals"]),
            self.spec.scale_conditions(case),
        )
        points, normals, conditions = (
            torch.from_numpy(x.astype(np.float32, order="C")).to(self.device) for x in inputs
        )
        scaled = self.network.eval().predict_surface(points, normals, conditions, chunk)
        return dict(zip(self.spec.channels, (scaled.float().cpu().numpy() * std + mean).T, strict=True))

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write the weights as safetensors, the sizes and scaling as JSON, and a model card."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        weights = {name: value.cpu().contiguous() for name, value in self.network.state_dict().items()}
        config = _Config(
            model=self.name, sizes=self.network.sizes.model_dump(), spec=self.spec, origin=self.origin
        )
        write_atomically(folder / WEIGHTS_FILE, safetensors.torch.save(weights))
        write_atomically(folder / CARD_FILE, self._card().encode())
        write_atomically(folder / CONFIG_FILE, config.model_dump_json(indent=2).encode())

    @classmethod
    def from_pretrained(cls, folder: str | os.PathLike[str]) -> Self:
        """Load a saved model, a run's, or the authors' weights. No code in them is run."""
        folder = Path(folder).expanduser()
        if folder.is_file():
            if folder.name not in (CONFIG_FILE, WEIGHTS_FILE, authors.WEIGHTS_FILE):
                raise DataError(f"{folder} is a file, but a model is a folder")
            folder = folder.parent
        folder = folder / "model" if (folder / "model" / CONFIG_FILE).is_file() else folder
        if not (folder / WEIGHTS_FILE).exists() and authors.holds_authors_weights(folder):
            origin = Origin(dataset=authors.DATASET, note=authors.NOTE)
            return cls("filmnet", authors.read_authors_network(folder), origin)
        if not (folder / CONFIG_FILE).is_file():
            if (folder / RUN_FILE).is_file():
                raise DataError(
                    f"{folder} is a run without a model. If it was stopped, run it again to finish."
                )
            raise DataError(
                f"{folder} is not a saved model: it has no {CONFIG_FILE} or {authors.WEIGHTS_FILE}"
            )
        try:
            config = _Config.model_validate_json((folder / CONFIG_FILE).read_bytes())
            if config.format_version > FORMAT_VERSION or config.model not in MODELS:
                raise DataError(f"{folder} was saved by a later release. Upgrade blendednet to load it.")
            kind = network_class(config.model)
            network = kind(config.spec, kind.Sizes(**config.sizes))
            network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS_FILE))
        except ValidationError as error:
            raise DataError(f"{folder / CONFIG_FILE}: {first_problem(error)}") from error
        except (OSError, RuntimeError, safetensors.SafetensorError) as error:
            raise DataError(f"{folder / WEIGHTS_FILE} is damaged, or is another model's: {error}") from error
        return cls(config.model, network, config.origin)

    def _card(self) -> str:
        origin = self.origin
        ranges = [f"| `{name}` | {c.low:.4g} | {c.high:.4g} |" for name, c in self.spec.conditions.items()]
        lines = [
            "---\nlibrary_name: blendednet\n---\n",
            f"# {self.name}\n",
            f"Predicts {', '.join(self.spec.channels)} on a surface. {self.parameter_count:,} parameters.",
            f"Trained on {origin.label}.",
            *[f"Partition {origin.partition}, fingerprint {origin.fingerprint}."] * bool(origin.fingerprint),
            *[origin.note] * bool(origin.note),
            "\nIt takes points, outward normals and these conditions, and was trained within:\n",
            "| Condition | Lowest | Highest |\n|---|---|---|",
            *ranges,
            "\n```python\nfrom baselines import Surrogate\n",
            'fields = Surrogate.from_pretrained("this folder").predict(row)\n```\n',
        ]
        return "\n".join(lines)
