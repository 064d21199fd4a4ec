from itertools import count

import numpy as np
import pytest
import torch

from baselines import AirfoilModel, train
from baselines.airfoil.models.aero_ddm import (
    ANGLE_NOISE,
    SHAPE_NOISE,
    AirfoilDenoiser,
    AirfoilDenoiserSizes,
    RingConvolution,
    UNet,
)
from baselines.models.model import model_kind
from baselines.runs.plan import make_plan
from tests.support.airfoils import naca_shape


def test_a_ring_convolution_is_torchs_circular_one():
    ours, torchs = RingConvolution(2, 5), torch.nn.Conv1d(2, 5, 3, padding=1, padding_mode="circular")
    torchs.load_state_dict({"weight": ours.weight.view(5, 3, 2).mT, "bias": ours.bias})
    features = torch.arange(32.0).view(2, 8, 2).sin()
    torch.testing.assert_close(ours(features), torchs(features.mT).mT)


def test_turning_the_ring_turns_the_output():
    unet = UNet(2, 3, [4, 8, 8], 5)
    features, context = torch.arange(64.0).view(1, 32, 2).sin(), torch.ones(1, 5)
    torch.testing.assert_close(unet(features.roll(8, 1), context), unet(features, context).roll(8, 1))


CASE = {"initial": naca_shape("2412"), "mach": 0.6, "reynolds": 5e6, "cl_target": 1.1, "area_ratio_min": 0.9}


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_unet_has_under_half_a_million_parameters(preset, trained):
    sizes = make_plan(model_kind("aero-ddm"), preset, {}).sizes["unet"]
    unet = AirfoilDenoiser(AirfoilModel.from_pretrained(trained("copy")).spec, sizes)
    assert sum(parameter.numel() for parameter in unet.parameters()) < 500_000


def test_shape_and_angle_have_the_thesiss_schedules():
    betas = [1 - schedule.signal[1:] / schedule.signal[:-1] for schedule in (SHAPE_NOISE, ANGLE_NOISE)]
    np.testing.assert_allclose(betas, [np.linspace(1e-4, 2e-2, 1000), np.linspace(1e-4, 1e-1, 1000)])


def test_a_perfect_network_has_no_loss_and_finds_the_design(trained):
    unet = AirfoilDenoiser(AirfoilModel.from_pretrained(trained("copy")).spec, AirfoilDenoiserSizes())
    design = torch.full((2, 3, 32), 0.7), torch.full((2,), -1.5)
    initial, conditions = torch.zeros(2, 3, 32), torch.zeros(2, 5)

    def perfect(noisy, steps, *given):
        noises = []
        for schedule, now, clean in zip((SHAPE_NOISE, ANGLE_NOISE), noisy, design, strict=True):
            kept, added = schedule.shares(steps, clean)
            noises.append((now - kept * clean) / added)
        return noises

    unet.predict = perfect
    assert unet(initial, conditions, *design) < 2e-3
    denoised = unet.denoise(None, 1000, initial, conditions, torch.Generator().manual_seed(0))
    torch.testing.assert_close(denoised, design, atol=1e-3, rtol=0)


def test_the_start_is_what_the_first_step_sees(trained, monkeypatch):
    model, seen = AirfoilModel.from_pretrained(trained("aero-ddm")), []

    def no_noise(noisy, steps, *given):
        seen.append(int(steps[0]))
        return 0 * noisy[0], 0 * noisy[1]

    monkeypatch.setattr(model.parts["unet"], "predict", no_noise)
    model.options = model.Options(start="initial", start_step=2)
    shapes, angles = model.generate(CASE, 1)
    assert seen == [2, 1]
    assert np.abs(shapes[0] - CASE["initial"]).max() < 0.01
    assert angles[0] == pytest.approx(2.5, abs=0.1)


def test_the_last_weights_are_kept_though_an_earlier_loss_is_lower(
    trained, ruled_airfoils, tmp_path, monkeypatch
):
    small = {"steps": 16, "width": 4, "embedding": 8, "start_step": 1, "samples": 1}
    reuse = [trained("autoencoder")]

    def kept_weights(validation_losses, name, **settings):
        def loss(self, predicted, batch):
            return predicted if self.training else torch.tensor(next(validation_losses))

        monkeypatch.setattr(AirfoilDenoiser, "loss", loss)
        train("aero-ddm", ruled_airfoils, tmp_path / name, reuse=reuse, **small, **settings)
        return AirfoilModel.from_pretrained(tmp_path / name).digest()

    last = kept_weights(count(1000.0, -1), "falling", validations=8)
    assert kept_weights(count(1.0), "rising", validations=8) != last
    assert kept_weights(count(1.0), "default") == last
