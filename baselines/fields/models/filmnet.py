"""FiLMNet: an MLP of position and normal, whose first layers a hypernetwork of the conditions modulates."""

from typing import Any, ClassVar

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from baselines.fields.network import FieldNetwork
from baselines.fields.spec import FieldSpec
from baselines.models.layers import mlp
from baselines.training.settings import PAPER_PROTOCOL, TUNED_RECIPE, Settings


class FiLMNetSizes(Settings):
    """The defaults are those of the authors' published weights."""

    width: PositiveInt = 256
    modulated_layers: PositiveInt = 3
    plain_layers: NonNegativeInt = 3
    hyper_width: PositiveInt = 256


class FiLMNet(FieldNetwork):
    """The BlendedNet++ authors' model. The conditions scale and shift its hidden features."""

    Sizes = FiLMNetSizes
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "default": TUNED_RECIPE
        | {
            "width": 128,
            "hyper_width": 32,
            "modulated_layers": 5,
            "plain_layers": 1,
            "points": 48,
            "batch_size": 32,
            "learning_rate": 0.01,
        },
        "paper": PAPER_PROTOCOL
        | {
            "optimiser": "adam",
            "learning_rate": 5e-4,
            "weight_decay": 0,
            "schedule": "constant",
            "batch_size": 64,
            "cases_a_pass": 16,
        },
    }

    def __init__(self, spec: FieldSpec, sizes: FiLMNetSizes) -> None:
        super().__init__(spec, sizes)
        width, hyper = sizes.width, sizes.hyper_width
        modulations = 2 * sizes.modulated_layers * width
        self.hypernetwork = mlp(max(1, len(spec.conditions)), hyper, hyper, modulations, activation=nn.ReLU)
        hidden = [nn.Linear(width, width) for _ in range(sizes.modulated_layers + sizes.plain_layers - 1)]
        self.layers = nn.ModuleList([nn.Linear(6, width), *hidden, nn.Linear(width, len(spec.channels))])
        with torch.no_grad():
            # Scales near zero, the default, would silence the points for the first part of a short run.
            self.hypernetwork[-1].get_parameter("bias")[: sizes.modulated_layers * width] += 1

    def modulation(self, conditions: Tensor) -> tuple[Tensor, Tensor]:
        """Turn (..., C) conditions into scales and shifts, each (modulated layers, ..., width)."""
        if not conditions.shape[-1]:
            conditions = conditions.new_zeros(*conditions.shape[:-1], 1)
        outputs = self.hypernetwork(conditions).unflatten(-1, (2, -1, self.sizes.width))
        scales, shifts = outputs.movedim((-3, -2), (0, 1))
        return scales, shifts

    def forward(self, points: Tensor, normals: Tensor, conditions: Tensor) -> Tensor:
        # The authors run the hypernetwork for each point. Once a case gives the same values.
        scales, shifts = self.modulation(conditions[:, None])
        hidden = self.layers[0](torch.cat([points, normals], dim=-1))
        for index, layer in enumerate(self.layers[1:]):
            hidden = hidden.relu()
            if index >= len(scales):
                hidden = layer(hidden)
            elif points.shape[1] > 2 * self.sizes.width:
                # With many points it is cheaper to modulate the next layer's weights than its inputs.
                weights = (layer.get_parameter("weight") * scales[index]).mT
                hidden = torch.baddbmm(layer(shifts[index]), hidden, weights)
            else:
                hidden = layer(torch.addcmul(shifts[index], hidden, scales[index]))
        return hidden
