"""GeoTransolver: Transolver's slices also attend to one context of the geometry and the conditions.

It follows descriptions of arXiv 2512.20399. docs/models.md lists the choices that are ours.
"""

from typing import Any, ClassVar

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from baselines.fields.models.balls import BallFeatures
from baselines.fields.models.clouds import fair_sample
from baselines.fields.models.transolver import PhysicsAttention, SliceBlock
from baselines.fields.network import FieldNetwork
from baselines.fields.spec import FieldSpec
from baselines.models.layers import AttentionSizes, mlp, point_features, project_by_head, weighted_means
from baselines.training.settings import NEURAL_SOLVER_PROTOCOL, TUNED_RECIPE


class GeoTransolverSizes(AttentionSizes):
    """The defaults are those of the `paper` preset."""

    blocks: PositiveInt = 20
    slices: PositiveInt = 128
    mlp_ratio: PositiveInt = 4
    radii: tuple[PositiveFloat, ...] = Field((0.01, 0.05, 0.25, 1.0, 2.5, 5.0), min_length=1)
    """Of the balls round each point, in halves of the longest side of the training box."""
    neighbours: PositiveInt = 32
    """The most points in a ball."""
    ball_width: PositiveInt = 32
    geometry_points: PositiveInt = 4096
    """The size of the sample that fills the balls and makes the context."""
    pooled_points: PositiveInt = 65_536
    """A larger surface pools its slices from a sample of this size, which bounds the memory."""


class Context(nn.Module):
    """Pools the geometry's features into slices of their own, which every block reads."""

    def __init__(self, inputs: int, sizes: GeoTransolverSizes) -> None:
        super().__init__()
        self.heads = sizes.heads
        self.encoder = mlp(inputs, sizes.width, sizes.width).append(nn.LayerNorm(sizes.width))
        self.to_slice = nn.Linear(sizes.width, sizes.heads * sizes.slices)
        self.to_content = nn.Linear(sizes.width, sizes.width)

    def forward(self, features: Tensor) -> Tensor:
        """Turn (B, G, inputs) features into (B, heads, slices, W / heads) tokens."""
        hidden = self.encoder(features)
        weights = self.to_slice(hidden).unflatten(-1, (self.heads, -1)).softmax(-1).flatten(-2)
        means, _ = weighted_means([weights], [hidden])
        return project_by_head(self.to_content, means, self.heads)


class GeometryAttention(PhysicsAttention):
    """The paper's GALE: a learned gate mixes the slices' attention to each other and to the context."""

    def __init__(self, width: int, heads: int, slices: int) -> None:
        super().__init__(width, heads, slices)
        head_width = width // heads
        self.to_context_query = nn.Linear(head_width, head_width, bias=False)
        self.to_context_key_value = nn.Linear(head_width, 2 * head_width, bias=False)
        self.gate = nn.Parameter(torch.zeros(1))

    def attend_with(self, tokens: Tensor, context: Tensor) -> Tensor:
        """Let (B, heads, slices, W / heads) tokens attend to each other, and to a context of that shape."""
        key, value = self.to_context_key_value(context).chunk(2, dim=-1)
        from_context = nn.functional.scaled_dot_product_attention(self.to_context_query(tokens), key, value)
        share = self.gate.sigmoid()
        return (1 - share) * self.attend(tokens) + share * from_context


class _GeoTransolverBlock(SliceBlock):
    attention: GeometryAttention

    def __init__(self, sizes: GeoTransolverSizes) -> None:
        attention = GeometryAttention(sizes.width, sizes.heads, sizes.slices)
        super().__init__(attention, sizes.width, sizes.mlp_ratio)

    def forward(
        self, pieces: list[Tensor], context: Tensor, tokens: Tensor | None
    ) -> tuple[list[Tensor], Tensor]:
        """Return the updated pieces and the attended tokens. Unless given, those come from the pieces."""
        normed = [self.norm(piece) for piece in pieces]
        weights = self.attention.slice_weights(normed)
        if tokens is None:
            tokens = self.attention.attend_with(self.attention.pool(weights, normed), context)
        updates = self.attention.spread(weights, tokens)
        return self.advance(pieces, updates), tokens


class GeoTransolver(FieldNetwork):
    """A transformer whose points see the shape at several radii, and whose blocks use `GeometryAttention`."""

    Sizes = GeoTransolverSizes
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "default": TUNED_RECIPE
        | {
            "width": 48,
            "blocks": 4,
            "heads": 4,
            "slices": 8,
            "mlp_ratio": 2,
            "radii": (0.15, 0.6),
            "neighbours": 4,
            "ball_width": 8,
            "geometry_points": 24,
            "points": 48,
            "batch_size": 32,
        },
        "paper": NEURAL_SOLVER_PROTOCOL | {"cases_a_pass": 2},
    }

    def __init__(self, spec: FieldSpec, sizes: GeoTransolverSizes) -> None:
        super().__init__(spec, sizes)
        inputs = 6 + len(spec.conditions) + len(sizes.radii) * sizes.ball_width
        self.balls = BallFeatures(spec, sizes.radii, sizes.neighbours, sizes.ball_width)
        self.context = Context(inputs, sizes)
        self.encoder = mlp(inputs, 2 * sizes.width, sizes.width)
        self.blocks = nn.ModuleList(_GeoTransolverBlock(sizes) for _ in range(sizes.blocks))
        self.head = nn.Sequential(nn.LayerNorm(sizes.width), nn.Linear(sizes.width, len(spec.channels)))

    def forward(self, points: Tensor, normals: Tensor, conditions: Tensor) -> Tensor:
        return self._predict(torch.cat([points, normals], dim=-1), conditions, chunk=points.shape[1])

    def predict_surface(self, points: Tensor, normals: Tensor, conditions: Tensor, chunk: int) -> Tensor:
        return self._predict(torch.cat([points, normals], dim=-1)[None], conditions[None], chunk)[0]

    def _predict(self, surface: Tensor, conditions: Tensor, chunk: int) -> Tensor:
        """Predict (B, P, K) channels on (B, P, 6) points with normals, in pieces of `chunk` points."""
        geometry = fair_sample(surface, self.sizes.geometry_points)

        def describe(piece: Tensor) -> Tensor:
            points, normals = piece.split(3, dim=-1)
            return torch.cat([point_features(points, normals, conditions), self.balls(points, geometry)], -1)

        def encode(cloud: Tensor) -> list[Tensor]:
            return [self.encoder(describe(piece)) for piece in cloud.split(chunk, dim=1)]

        context = self.context(describe(geometry))
        if surface.shape[1] <= self.sizes.pooled_points:
            return self._through_blocks(encode(surface), context)[0]
        _, tokens = self._through_blocks(encode(fair_sample(surface, self.sizes.pooled_points)), context)
        pieces = surface.split(chunk, dim=1)
        return torch.cat([self._through_blocks(encode(piece), context, tokens)[0] for piece in pieces], dim=1)

    def _through_blocks(
        self, pieces: list[Tensor], context: Tensor, given_tokens: list[Tensor] | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the (B, P, K) channels of encoded pieces, and each block's tokens."""
        used_tokens = []
        for index, block in enumerate(self.blocks):
            pieces, tokens = block(pieces, context, given_tokens[index] if given_tokens else None)
            used_tokens.append(tokens)
        return torch.cat([self.head(piece) for piece in pieces], dim=1), used_tokens
