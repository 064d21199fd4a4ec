"""A trained model of surface fields, in physical units, and its saved form."""

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch

from baselines.fields import authors
from baselines.fields.network import FieldNetwork
from baselines.fields.spec import FieldSpec
from baselines.models import MODELS, network_class
from baselines.scales import ranges_of
from baselines.training.saving import (
    WEIGHTS_FILE,
    Config,
    Origin,
    load_weights,
    model_card,
    model_folder,
    reading_model,
    save_model,
)
from hub.errors import UsageError

CHUNK_POINTS = 8192


class _Config(Config):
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
        config = _Config(
            model=self.name, sizes=self.network.sizes.model_dump(), spec=self.spec, origin=self.origin
        )
        summary = (
            f"Predicts {', '.join(self.spec.channels)} on a surface, from its points, outward normals and "
            f"the inputs below. {self.parameter_count:,} parameters."
        )
        example = 'from baselines import Surrogate\n\nSurrogate.from_pretrained("this folder").predict(row)'
        card = model_card(self.name, summary, self.origin, ranges_of(self.spec.conditions, {}), example)
        save_model(folder, config, self.network, card)

    @classmethod
    def from_pretrained(cls, folder: str | os.PathLike[str]) -> Self:
        """Load a saved model, a run's, or the authors' weights. No code in them is run."""
        folder = model_folder(folder, [authors.WEIGHTS_FILE])
        if not (folder / WEIGHTS_FILE).exists() and authors.holds_authors_weights(folder):
            origin = Origin(dataset=authors.DATASET, note=authors.NOTE)
            return cls("filmnet", authors.read_authors_network(folder), origin)
        with reading_model(folder, MODELS, [authors.WEIGHTS_FILE]) as content:
            config = _Config.model_validate_json(content)
            kind = network_class(config.model)
            network = kind(config.spec, kind.Sizes(**config.sizes))
            load_weights(folder, network)
        return cls(config.model, network, config.origin)
