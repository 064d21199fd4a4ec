"""A PointNet autoencoder (Achlioptas et al., 2018), which sums up a cloud of points in a few numbers."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from baselines.models.layers import mlp
from baselines.models.part import TableLoader
from baselines.training.devices import Placement
from baselines.training.settings import TableTraining
from baselines.training.trainer import Trainable, Trainer

LATENT = 16
# `steps` alone ends the training, so that a seed gives the same map on a slow machine.
RECIPE = TableTraining(optimiser="muon", learning_rate=1e-2, batch_size=16, max_minutes=24 * 60)
# A cloud's coordinates are about this large, and layers work best near 1.
_SPREAD = 0.15


class Errors(NamedTuple):
    """Mean Chamfer distances from shapes to three stand-ins for them, each of as many points."""

    rebuilt: float
    """What the autoencoder makes of one draw of the shape."""
    mean_shape: float
    """One cloud for all: what the training shapes' mean code decodes to."""
    redrawn: float
    """That draw itself, which lies on the true surface. This error is only the gaps between points."""


def chamfer(first: Tensor, second: Tensor) -> Tensor:
    """Return the (B,) Chamfer distances between (B, P, 3) and (B, Q, 3) clouds.

    That is the mean distance from a point to the nearest of the other cloud, averaged over both directions.
    """
    return (_to_nearest(first, second) + _to_nearest(second, first)) / 2


def _to_nearest(points: Tensor, others: Tensor) -> Tensor:
    # Only the nearest pairs have a gradient, so the search needs none.
    with torch.no_grad():
        # The squared distances, less each point's own square, which changes no order.
        ranking = torch.baddbmm(others.square().sum(-1)[:, None], points, others.mT, alpha=-2)
    # On a CPU, NumPy's argmin is faster than torch's.
    nearest = torch.from_numpy(ranking.numpy().argmin(-1))
    return (points - others.take_along_dim(nearest[..., None], dim=1)).norm(dim=-1).mean(-1)


class ShapeAutoencoder(Trainable):
    """Pools each point's features into a code, and decodes that into `points` points. It runs on the CPU.

    `clouds` have the shape (B, D, P, 3): D independent draws of P points on each of B shapes.
    """

    def __init__(self, points: int) -> None:
        super().__init__()
        self.features = mlp(3, 32, 32, 64)
        self.to_code = mlp(64, 64, LATENT)
        self.decoder = mlp(LATENT, 64, 64, 3 * points)

    def encode(self, points: Tensor) -> Tensor:
        """Turn (..., P, 3) points, in any order, into (..., LATENT) codes."""
        return self.to_code(self.features(points / _SPREAD).max(dim=-2).values)

    def decode(self, codes: Tensor) -> Tensor:
        """Turn (..., LATENT) codes into (..., P, 3) points."""
        return _SPREAD * self.decoder(codes).unflatten(-1, (-1, 3))

    def forward(self, clouds: Tensor) -> Tensor:
        """Return the loss of rebuilding one draw from another, so that a draw's own noise is of no use."""
        points = clouds.flatten(1, 2)
        shuffled = points[:, torch.randperm(points.shape[1])]
        given, wanted, *_ = shuffled.split(clouds.shape[2], dim=1)
        return chamfer(self.decode(self.encode(given)), wanted).mean()

    @torch.no_grad()
    def codes(self, clouds: Tensor) -> Tensor:
        """Return each shape's code, as the (B, LATENT) means over its draws."""
        # Filled in place: small results that are kept between large temporaries fragment the heap.
        codes = torch.empty(len(clouds), LATENT)
        for index, draws in enumerate(clouds):
            codes[index] = self.encode(draws).mean(0)
        return codes

    @torch.no_grad()
    def errors(self, clouds: Tensor, mean_code: Tensor) -> Errors:
        """Measure how well the shapes are rebuilt from their first draws, against all their other draws."""
        totals = torch.zeros(len(Errors._fields))
        for draws in clouds:
            given, surface = draws[0], draws[1:].flatten(0, 1)
            stand_ins = torch.stack([self.decode(self.encode(given)), self.decode(mean_code), given])
            totals += chamfer(stand_ins, surface.expand(len(stand_ins), -1, -1))
        return Errors(*(totals / len(clouds)).tolist())


def train_autoencoder(clouds: Tensor, steps: int, seed: int) -> ShapeAutoencoder:
    """Return a new autoencoder, trained on (shapes, draws, points, 3) clouds."""
    torch.manual_seed(seed)
    network = ShapeAutoencoder(clouds.shape[2])
    settings = RECIPE.model_copy(update={"steps": steps, "seed": seed})
    batches = TableLoader([clouds], settings.batch_size, seed)
    with tempfile.TemporaryDirectory() as scratch:
        Trainer(Placement(torch.device("cpu")), network, settings, batches, None, Path(scratch)).train()
    return network
