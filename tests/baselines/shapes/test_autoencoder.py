import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from baselines.shapes.autoencoder import chamfer, train_autoencoder


def test_the_chamfer_distance_is_that_of_scipys_distances():
    first, second = torch.rand(2, 50, 3, generator=torch.Generator().manual_seed(0)).split([20, 30], dim=1)
    distances = map(cdist, first, second)
    expected = [(table.min(axis=0).mean() + table.min(axis=1).mean()) / 2 for table in distances]
    assert chamfer(first, second).tolist() == pytest.approx(expected)


def test_it_learns_the_radius_of_spheres_that_it_never_saw():
    directions = torch.randn(32, 4, 32, 3, generator=torch.Generator().manual_seed(0))
    radii = torch.linspace(0.05, 0.4, 32)
    spheres = radii.view(-1, 1, 1, 1) * directions / directions.norm(dim=-1, keepdim=True)
    network = train_autoencoder(spheres[::2], steps=120, seed=0)

    codes = network.codes(spheres[1::2])
    assert network.decode(codes).norm(dim=-1).mean(-1).tolist() == pytest.approx(
        radii[1::2].tolist(), abs=0.04
    )
    assert spearmanr((codes - codes[0]).norm(dim=-1), radii[1::2]).statistic > 0.95
    errors = network.errors(spheres[1::2], codes.mean(0))
    assert errors.rebuilt < 0.6 * errors.mean_shape
