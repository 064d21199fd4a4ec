"""AB-UPT: a few anchor points attend to each other, and every other point attends only to them.

It follows descriptions of arXiv 2502.09692, without the volume's branch. docs/models.md lists the choices
that are ours.
"""

import math
from typing import Any, ClassVar, NamedTuple

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from baselines.fields.models.balls import BallFeatures
from baselines.fields.models.clouds import fair_sample, sampling_order
from baselines.fields.network import FieldNetwork
from baselines.fields.spec import FieldSpec
from baselines.models.layers import AttentionSizes, Modulation, mlp, modulate
from baselines.training.settings import NEURAL_SOLVER_PROTOCOL, TUNED_RECIPE

# In radians for half a side of the training box.
_HIGHEST_ROTARY_FREQUENCY = 16


class ABUPTSizes(AttentionSizes):
    """The defaults are those of the `paper` preset."""

    width: PositiveInt = 192
    blocks: PositiveInt = 11
    """The blocks of anchor attention. One more comes before them, and attends to the geometry."""
    heads: PositiveInt = Field(3, validate_default=True)
    geometry_blocks: PositiveInt = 1
    mlp_ratio: PositiveInt = 4
    octaves: PositiveInt = 8
    """How many frequencies of sines and cosines encode a position."""
    anchors: PositiveInt = 16_384
    supernodes: PositiveInt = 16_384
    radius: PositiveFloat = 0.05
    """Of the ball that a supernode pools, in halves of the longest side of the training box."""
    neighbours: PositiveInt = 32
    """The most points in that ball."""
    points: PositiveInt = 16_384
    """The size of a cloud, as in training. The anchors, the supernodes and their balls come from one."""


class Memory(NamedTuple):
    """What a block's points attend to. Each is (B, heads, tokens, W / heads)."""

    keys: Tensor
    values: Tensor


class Rotation:
    """Rotary encoding of (B, P, 3) points: the product of a query and a key then depends on their offset."""

    def __init__(self, points: Tensor, head_width: int) -> None:
        pairs, device = head_width // 2, points.device
        frequencies = _HIGHEST_ROTARY_FREQUENCY ** torch.linspace(0, 1, pairs, device=device)
        axes = torch.arange(pairs, device=device) % 3
        angles = (points[..., axes] * frequencies)[:, None]
        self.cos, self.sin = angles.cos(), angles.sin()

    def __call__(self, vectors: Tensor) -> Tensor:
        """Turn each pair of features in (B, heads, Q, W / heads), which belong to the first Q points."""
        count, pairs = vectors.shape[2], self.cos.shape[-1]
        cos, sin = self.cos[:, :, :count], self.sin[:, :, :count]
        first, second, unpaired = vectors.split([pairs, pairs, vectors.shape[-1] % 2], dim=-1)
        turned = torch.cat([first * cos - second * sin, first * sin + second * cos, unpaired], dim=-1)
        return turned.to(vectors.dtype)


class _AnchoredBlock(nn.Module):
    """A transformer block whose keys and values are made apart, so that any points can attend to them."""

    def __init__(self, sizes: ABUPTSizes) -> None:
        super().__init__()
        width, self.heads = sizes.width, sizes.heads
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.to_query = nn.Linear(width, width)
        self.to_key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)
        self.feed_forward = mlp(width, sizes.mlp_ratio * width, width)

    def remember(self, tokens: Tensor, rotation: Rotation, modulations: Tensor) -> Memory:
        """Make the keys and values of (B, T, W) tokens."""
        keys, values = self.to_key_value(modulate(self.norm(tokens), modulations[0])).chunk(2, dim=-1)
        return Memory(rotation(self._by_head(keys)), self._by_head(values))

    def forward(self, hidden: Tensor, rotation: Rotation, modulations: Tensor, memory: Memory) -> Tensor:
        """Update (B, P, W) features. Each point sees the memory, and no other point."""
        of_attention, of_feed_forward = modulations
        queries = rotation(self._by_head(self.to_query(modulate(self.norm(hidden), of_attention))))
        attended = nn.functional.scaled_dot_product_attention(queries, *memory)
        hidden = hidden + self.output(attended.transpose(1, 2).flatten(2))
        return hidden + self.feed_forward(modulate(self.norm(hidden), of_feed_forward))

    def _by_head(self, features: Tensor) -> Tensor:
        return features.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class ABUPT(FieldNetwork):
    """A branch that encodes the geometry at supernodes, and a branch of anchor attention on the surface."""

    Sizes = ABUPTSizes
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "default": TUNED_RECIPE
        | {
            "octaves": 3,
            "anchors": 24,
            "supernodes": 12,
            "radius": 0.3,
            "neighbours": 4,
            "width": 64,
            "blocks": 2,
            "heads": 4,
            "mlp_ratio": 2,
            "points": 48,
            "batch_size": 32,
            "weight_decay": 0.2,
        },
        "paper": NEURAL_SOLVER_PROTOCOL | {"points": 16_384, "cases_a_pass": 2},
    }

    def __init__(self, spec: FieldSpec, sizes: ABUPTSizes) -> None:
        super().__init__(spec, sizes)
        width, inputs = sizes.width, 6 + 6 * sizes.octaves
        self.head_width = width // sizes.heads
        self.modulation = Modulation(len(spec.conditions), width, sizes.geometry_blocks + 1 + sizes.blocks)
        self.balls = BallFeatures(spec, [sizes.radius], sizes.neighbours, width)
        self.geometry_encoder = mlp(inputs + width, width, width)
        self.geometry_blocks = nn.ModuleList(_AnchoredBlock(sizes) for _ in range(sizes.geometry_blocks))
        self.encoder = mlp(inputs, width, width)
        self.blocks: Any = nn.ModuleList(_AnchoredBlock(sizes) for _ in range(1 + sizes.blocks))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, len(spec.channels)))

    def forward(self, points: Tensor, normals: Tensor, conditions: Tensor) -> Tensor:
        surface = torch.cat([points, normals], dim=-1)
        order = sampling_order(surface)
        predicted, _ = self._predict_cloud(surface.take_along_dim(order, dim=1), self.modulation(conditions))
        return predicted.take_along_dim(order.argsort(dim=1), dim=1)

    def predict_surface(self, points: Tensor, normals: Tensor, conditions: Tensor, chunk: int) -> Tensor:
        """Run one cloud of the training size, and let each piece of the surface attend to its anchors."""
        surface = torch.cat([points, normals], dim=-1)[None]
        modulations = self.modulation(conditions[None])
        _, memories = self._predict_cloud(fair_sample(surface, self.sizes.points), modulations)
        pieces = [self._surface_branch(piece, modulations, memories)[0] for piece in surface.split(chunk, 1)]
        return torch.cat(pieces, dim=1)[0]

    def _predict_cloud(self, cloud: Tensor, modulations: Tensor) -> tuple[Tensor, list[Memory]]:
        """Run both branches on a (B, P, 6) cloud in sampling order, whose first points are the anchors."""
        sample = cloud[:, : self.sizes.points]
        return self._surface_branch(cloud, modulations, [self._geometry_branch(sample, modulations)])

    def _geometry_branch(self, sample: Tensor, modulations: Tensor) -> Memory:
        """Encode a (B, G, 6) sample at its first points, as the memory of the surface's first block."""
        supernodes = sample[:, : self.sizes.supernodes]
        rotation = Rotation(supernodes[..., :3], self.head_width)
        pooled = self.balls(supernodes[..., :3], sample)
        hidden = self.geometry_encoder(torch.cat([self._features(supernodes), pooled], dim=-1))
        block: Any
        for block, of_block in zip(self.geometry_blocks, modulations[len(self.blocks) :], strict=True):
            hidden = block(hidden, rotation, of_block, block.remember(hidden, rotation, of_block))
        return self.blocks[0].remember(hidden, rotation, modulations[0])

    def _surface_branch(
        self, cloud: Tensor, modulations: Tensor, memories: list[Memory]
    ) -> tuple[Tensor, list[Memory]]:
        """Return a (B, P, 6) cloud's (B, P, K) channels, and every block's memory.

        `memories` are those of the first blocks. The other blocks make theirs from the cloud's first points.
        """
        memories, anchors = list(memories), min(self.sizes.anchors, self.sizes.points)
        rotation = Rotation(cloud[..., :3], self.head_width)
        hidden = self.encoder(self._features(cloud))
        for index, block in enumerate(self.blocks):
            if index == len(memories):
                memories.append(block.remember(hidden[:, :anchors], rotation, modulations[index]))
            hidden = block(hidden, rotation, modulations[index], memories[index])
        return self.head(hidden), memories

    def _features(self, cloud: Tensor) -> Tensor:
        """Add sines and cosines of position to (B, P, 6) points with normals."""
        frequencies = math.pi / 2 * 2 ** torch.arange(self.sizes.octaves, device=cloud.device)
        angles = (cloud[..., :3, None] * frequencies).flatten(-2)
        return torch.cat([cloud, angles.sin(), angles.cos()], dim=-1)
