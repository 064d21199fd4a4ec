"""GraphUNet: SAGE layers on ever smaller random subsets of a cloud, and back up through skips."""

import math
from itertools import pairwise
from typing import Any, ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from baselines.fields.models.clouds import fixed_shuffle
from baselines.fields.models.graph_network import (
    Graph,
    GraphNetwork,
    GraphSizes,
    SageLayer,
    flat_rows,
    nearest,
)
from baselines.fields.spec import FieldSpec
from baselines.training.settings import PAPER_PROTOCOL, TUNED_RECIPE


class GraphUNetSizes(GraphSizes):
    """The defaults are those of the `paper` preset."""

    neighbours: PositiveInt = 20
    levels: PositiveInt = 5
    pool_ratio: float = Field(0.5, gt=0, lt=1)
    """The share of a level's points that the next one keeps."""
    widest: PositiveInt = 2048
    """The width doubles at each level, up to this."""


class GraphUNet(GraphNetwork):
    """A point hears distant ones through the coarse levels, and keeps its detail through the skips."""

    Sizes = GraphUNetSizes
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "default": TUNED_RECIPE
        | {
            "dropout": 0,
            "planform": True,
            "width": 96,
            "widest": 96,
            "neighbours": 6,
            "levels": 2,
            "points": 128,
            "batch_size": 16,
            "learning_rate": 0.01,
            "weight_decay": 0.2,
        },
        "paper": PAPER_PROTOCOL
        | {
            "points": 1024,
            "optimiser": "adam",
            "learning_rate": 1e-3,
            "weight_decay": 0,
            "schedule": "plateau",
            "batch_size": 32,
        },
    }

    def __init__(self, spec: FieldSpec, sizes: GraphUNetSizes) -> None:
        super().__init__(spec, sizes)
        widest = max(sizes.width, sizes.widest)
        widths = [min(sizes.width * 2**level, widest) for level in range(sizes.levels)]
        self.down = nn.ModuleList(
            SageLayer(finer, coarser, sizes.dropout) for finer, coarser in pairwise([sizes.width, *widths])
        )
        self.up = nn.ModuleList(
            SageLayer(coarser + finer, finer, sizes.dropout) for finer, coarser in pairwise(widths)
        )
        self.head = nn.Linear(sizes.width, len(spec.channels))

    def forward(self, points: Tensor, normals: Tensor, conditions: Tensor) -> Tensor:
        count, device = points.shape[1], points.device
        # After one shuffle, pooling at random is keeping the first points.
        order = torch.randperm(count, device=device) if self.training else fixed_shuffle(count, device)
        points, normals = points[:, order], normals[:, order]
        positions = self.positions(points)
        hidden = self.encode(points, normals, conditions)

        levels = []
        for layer in self.down:
            graph = Graph(positions[:, :count], self.sizes.neighbours)
            hidden = layer(hidden[:, :count], graph)
            levels.append((hidden, graph))
            count = math.ceil(count * self.sizes.pool_ratio)
        for layer, (skip, graph) in zip(reversed(self.up), reversed(levels[:-1]), strict=True):
            unpooled = _unpool(hidden, positions[:, : skip.shape[1]])
            hidden = layer(torch.cat([unpooled, skip], dim=-1), graph)
        return self.head(hidden)[:, order.argsort()]


def _unpool(coarse: Tensor, positions: Tensor) -> Tensor:
    """Extend (B, kept, W) features to all (B, P, 3) positions: a dropped point copies the closest kept."""
    cases, kept, width = coarse.shape
    closest = nearest(positions[:, kept:], positions[:, :kept], 1)
    sources = flat_rows(closest, kept)
    dropped = coarse.flatten(0, 1).index_select(0, sources).view(cases, positions.shape[1] - kept, width)
    return torch.cat([coarse, dropped], dim=1)
