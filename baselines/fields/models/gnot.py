"""GNOT: linear cross and self attention, each followed by experts that a point's position chooses among."""

from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from baselines.fields.models.clouds import PiecewiseNetwork
from baselines.fields.spec import FieldSpec
from baselines.models.layers import AttentionSizes, mlp, project_by_head, weighted_means
from baselines.training.settings import NEURAL_SOLVER_PROTOCOL, TUNED_RECIPE


class GNOTSizes(AttentionSizes):
    """The defaults are those of the `paper` preset."""

    experts: PositiveInt = 3
    expert_width: PositiveInt = 256
    gate_width: PositiveInt = 256


class LinearAttention(nn.Module):
    """Attention at a cost that is linear in the points: q + sum_i (q . k_i) v_i / sum_i (q . k_i).

    Both q and k are a softmax within each head.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def forward(self, pieces: list[Tensor], sources: list[Tensor]) -> list[Tensor]:
        """Let each (B, P, W) piece attend to all of the (B, P, W) sources."""
        keys = [self._softmax_by_head(self.key(source)).flatten(-2) for source in sources]
        means, masses = weighted_means(keys, sources)
        values = project_by_head(self.value, means, self.heads)
        return [self._attend(piece, values, masses) for piece in pieces]

    def _softmax_by_head(self, projected: Tensor) -> Tensor:
        return projected.unflatten(-1, (self.heads, -1)).softmax(-1)

    def _attend(self, piece: Tensor, values: Tensor, masses: Tensor) -> Tensor:
        queries = self._softmax_by_head(self.query(piece))
        shares = queries * masses.unflatten(1, (1, self.heads, -1))
        attended = torch.einsum("bphm,bhmd->bphd", shares / shares.sum(-1, keepdim=True), values)
        return self.output((queries + attended).flatten(-2))


class Experts(nn.Module):
    """A gated sum of two-layer MLPs, laid side by side so that they run as one."""

    def __init__(self, width: int, experts: int, expert_width: int) -> None:
        super().__init__()
        self.first = nn.Linear(width, experts * expert_width)
        self.second = nn.Linear(experts * expert_width, width, bias=False)
        self.biases = nn.Parameter(torch.zeros(experts, width))
        self.norm = nn.LayerNorm(width)

    def forward(self, hidden: Tensor, gates: Tensor) -> Tensor:
        """Mix the experts' answers to (..., W) features by (..., experts) gates."""
        inner = nn.functional.gelu(self.first(hidden)).unflatten(-1, (len(self.biases), -1))
        gated = (inner * gates[..., None].to(inner.dtype)).flatten(-2)
        return self.norm(self.second(gated) + gates @ self.biases)


class _GNOTBlock(nn.Module):
    """Attention to the shape, and then of the points to each other."""

    def __init__(self, sizes: GNOTSizes) -> None:
        super().__init__()
        width = sizes.width
        self.gate = mlp(3, sizes.gate_width, sizes.gate_width, sizes.experts).append(nn.Softmax(dim=-1))
        self.query_norm = nn.LayerNorm(width)
        self.shape_norm = nn.LayerNorm(width)
        self.self_norm = nn.LayerNorm(width)
        self.cross_attention = LinearAttention(width, sizes.heads)
        self.self_attention = LinearAttention(width, sizes.heads)
        self.cross_experts = Experts(width, sizes.experts, sizes.expert_width)
        self.self_experts = Experts(width, sizes.experts, sizes.expert_width)

    def forward(self, pieces: list[Tensor], shape: list[Tensor], points: list[Tensor]) -> list[Tensor]:
        gates = [self.gate(piece) for piece in points]

        queries = [self.query_norm(piece) for piece in pieces]
        sources = [self.shape_norm(piece) for piece in shape]
        pieces = _advance(pieces, self.cross_attention(queries, sources), self.cross_experts, gates)

        queries = [self.self_norm(piece) for piece in pieces]
        return _advance(pieces, self.self_attention(queries, queries), self.self_experts, gates)


def _advance(
    pieces: list[Tensor], updates: list[Tensor], experts: Experts, gates: list[Tensor]
) -> list[Tensor]:
    """Add an attention's update to each piece, and then the experts'."""
    attended = (piece + update for piece, update in zip(pieces, updates, strict=True))
    return [piece + experts(piece, gate) for piece, gate in zip(attended, gates, strict=True)]


class GNOT(PiecewiseNetwork):
    """An operator transformer. Its queries are the points' features, and its input function is the shape."""

    Sizes = GNOTSizes
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "default": TUNED_RECIPE
        | {
            "width": 64,
            "blocks": 2,
            "heads": 4,
            "expert_width": 64,
            "gate_width": 32,
            "points": 24,
            "batch_size": 64,
            "weight_decay": 0.2,
        },
        "paper": NEURAL_SOLVER_PROTOCOL | {"cases_a_pass": 4},
    }

    def __init__(self, spec: FieldSpec, sizes: GNOTSizes) -> None:
        super().__init__(spec, sizes)
        width = sizes.width
        self.query_encoder = mlp(6 + len(spec.conditions), 2 * width, width)
        self.shape_encoder = mlp(3, 2 * width, width)
        self.blocks = nn.ModuleList(_GNOTBlock(sizes) for _ in range(sizes.blocks))
        self.head = mlp(width, 2 * width, len(spec.channels))

    def predict_pieces(self, features: list[Tensor]) -> list[Tensor]:
        points = [piece[..., :3] for piece in features]
        shape = [self.shape_encoder(piece) for piece in points]
        pieces = [self.query_encoder(piece) for piece in features]
        for block in self.blocks:
            pieces = block(pieces, shape, points)
        return [self.head(piece) for piece in pieces]
