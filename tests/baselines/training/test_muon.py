import copy

import pytest
import torch
from torch import nn

from baselines.training.muon import Muon, orthogonalise


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_it_keeps_singular_vectors_and_evens_out_their_values(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(-1.5, 0, 16) @ right
    seen = left.T @ orthogonalise(matrix[None])[0] @ right.T
    torch.testing.assert_close(seen, seen.diag().diag(), atol=1e-3, rtol=0)
    assert 0.65 < seen.diag().min() < seen.diag().max() < 1.25


def take_steps(layer, optimiser, count):
    inputs = torch.eye(24) * torch.linspace(0.1, 2, 24)
    for _ in range(count):
        optimiser.zero_grad()
        (layer(inputs) - 1).square().mean().backward()
        optimiser.step()


def test_matrices_move_as_under_torchs_muon_and_biases_as_under_adamw():
    torch.manual_seed(0)
    start = nn.Linear(24, 16)
    ours, theirs = copy.deepcopy(start), copy.deepcopy(start)
    take_steps(ours, Muon(ours.parameters(), 0.01, weight_decay=0.1), 1)
    take_steps(theirs, torch.optim.Muon([theirs.weight], 0.01, 0.1, adjust_lr_fn="match_rms_adamw"), 1)
    torch.optim.AdamW([theirs.bias], 0.01, weight_decay=0.1).step()
    assert (ours.weight - theirs.weight).norm() < 0.1 * (theirs.weight - start.weight).norm()  # bfloat16
    torch.testing.assert_close(ours.bias, theirs.bias)


def test_it_carries_on_exactly_from_its_saved_state():
    layer = nn.Linear(24, 16)
    optimiser = Muon(layer.parameters(), 0.01)
    take_steps(layer, optimiser, 2)
    twin = copy.deepcopy(layer)
    resumed = Muon(twin.parameters(), 0.01)
    resumed.load_state_dict(copy.deepcopy(optimiser.state_dict()))
    take_steps(layer, optimiser, 2)
    take_steps(twin, resumed, 2)
    assert torch.equal(layer.weight, twin.weight) and torch.equal(layer.bias, twin.bias)
