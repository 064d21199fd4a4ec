"""Small pieces that several architectures share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from pydantic import Field, PositiveInt, ValidationInfo, field_validator
from torch import Tensor, nn

from baselines.training.settings import Settings

_LEAST_MASS = 1e-8


class AttentionSizes(Settings):
    width: PositiveInt = 256
    blocks: PositiveInt = 8
    heads: PositiveInt = Field(8, validate_default=True)

    @field_validator("heads")
    @classmethod
    def _divides_width(cls, heads: int, info: ValidationInfo) -> int:
        if (width := info.data.get("width", heads)) % heads:
            raise ValueError(f"{heads} heads do not divide a width of {width}")
        return heads


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers with GELU between them."""
    layers = [layer for sides in pairwise(widths) for layer in (nn.Linear(*sides), nn.GELU())]
    return nn.Sequential(*layers[:-1])


def point_features(points: Tensor, normals: Tensor, conditions: Tensor) -> Tensor:
    """(B, P, 6 + C): each point's position and normal, then its case's conditions."""
    return torch.cat([points, normals, conditions[:, None].expand(-1, points.shape[1], -1)], dim=-1)


def weighted_means(weights: Sequence[Tensor], values: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Pool a cloud that comes in pieces: weights (B, P, M) and values (B, P, W).

    Returns the M means, (B, M, W), and the average weight behind each, (B, M). Neither grows with the
    number of points, so a whole surface gives what its subsamples give on average.
    """
    count = sum(piece.shape[1] for piece in weights)
    # Sums over thousands of points overflow half precision.
    with torch.autocast(values[0].device.type, enabled=False):
        sums = [w.float().mT @ v.float() for w, v in zip(weights, values, strict=True)]
        masses = torch.stack([w.float().sum(1) for w in weights]).sum(0) + count * _LEAST_MASS
        return torch.stack(sums).sum(0) / masses[..., None], masses / count


def project_by_head(layer: nn.Linear, means: Tensor, heads: int) -> Tensor:
    """(B, heads * M, W) to (B, heads, M, W / heads): each head's share of `layer`, on that head's means.

    A linear layer commutes with a mean, so this equals projecting every point first, and costs far less.
    """
    weight, bias = layer.weight.unflatten(0, (heads, -1)), layer.bias.view(heads, 1, -1)
    return torch.einsum("bhmw,hdw->bhmd", means.unflatten(1, (heads, -1)), weight) + bias
