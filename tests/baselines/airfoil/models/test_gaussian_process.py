import pytest
import torch

from baselines.airfoil.models.gaussian_process import GaussianProcess, matern


def wave(cases=80):
    inputs = 4 * torch.rand(cases, 2, generator=torch.Generator().manual_seed(cases), dtype=torch.float64) - 2
    return inputs, (2 * inputs[:, :1]).sin()


def test_the_kernel_at_one_length():
    assert matern(torch.zeros(1, 1), torch.ones(1, 1)).item() == pytest.approx(0.52399, abs=1e-5)


def test_it_learns_a_wave_and_which_input_matters():
    process, (inputs, outputs) = GaussianProcess(80, 2, 1), wave(20)
    process.fit(*wave())
    assert (process(inputs) - outputs).abs().max() < 0.02
    assert process.logs[1] > process.logs[0] + 2
    near, far = process.relative_variance(torch.tensor([[0.0, 0], [9, 0]]))
    assert far > 100 * near


def test_with_heavy_tails_a_stray_case_is_set_aside_and_its_error_reported():
    process, (inputs, outputs) = GaussianProcess(80, 2, 1), wave()
    errors = process.fit(inputs, outputs + 3 * (torch.arange(80) == 7)[:, None], tail_freedom=3)
    assert errors[7].item() == pytest.approx(3, abs=0.05)
    assert (process(inputs) - outputs).abs().max() < 0.1
