"""Aero-DDM: diffusion of an airfoil's Bezier latent and its angle of attack, by a U-Net around the curve."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, silu

from baselines.airfoil.model import AirfoilModel, AirfoilSpec, Samples, SamplingOptions
from baselines.airfoil.models.autoencoder import CHANNELS, CONTROL_POINTS, BezierAutoencoder
from baselines.airfoil.models.cebgan import Generator
from baselines.models.diffusion import Schedule, descending_steps, embed_steps, normal
from baselines.models.layers import mlp
from baselines.models.part import Parts, TablePart
from baselines.training.settings import Settings
from hub.store.reading import StoredView

STEPS = 1000
SHAPE_NOISE = Schedule.linear(1e-4, 2e-2, STEPS)
ANGLE_NOISE = Schedule.linear(1e-4, 1e-1, STEPS)
_STEP_FEATURES = 32
_PLACE_FEATURES = 4
# Each held-out case is noised this often, to steady the validation loss.
_VALIDATION_DRAWS = 4

Design = tuple[Tensor, Tensor]
"""(B, 3, 32) latents and (B,) scaled angles."""


class RingConvolution(nn.Linear):
    """A convolution of width three around a closed curve, written as one product, which is fast on a CPU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(3 * inputs, outputs)

    def forward(self, features: Tensor) -> Tensor:
        """Turn (B, L, inputs) features into (B, L, outputs)."""
        with_neighbours = torch.cat([features.roll(1, 1), features, features.roll(-1, 1)], dim=2)
        return super().forward(with_neighbours)


class ResidualBlock(nn.Module):
    """Two ring convolutions and a skip. A context is added between the two."""

    def __init__(self, inputs: int, outputs: int, embedding: int) -> None:
        super().__init__()
        self.first = RingConvolution(inputs, outputs)
        self.second = RingConvolution(outputs, outputs)
        self.norm = nn.LayerNorm(outputs)
        self.context = nn.Linear(embedding, outputs)
        self.skip = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)

    def forward(self, features: Tensor, context: Tensor) -> Tensor:
        """Turn (B, L, inputs) features and a (B, embedding) context into (B, L, outputs)."""
        hidden = self.norm(self.first(features) + self.context(context)[:, None])
        return self.skip(features) + self.second(silu(hidden))


class UNet(nn.Module):
    """A one-dimensional U-Net around a closed curve. Each of `widths` is a level, which halves the length."""

    def __init__(self, inputs: int, outputs: int, widths: list[int], embedding: int) -> None:
        super().__init__()
        self.entry = RingConvolution(inputs, widths[0])
        self.exit = RingConvolution(widths[0], outputs)
        levels = list(pairwise([widths[0], *widths]))
        self.down = nn.ModuleList(ResidualBlock(above, width, embedding) for above, width in levels)
        self.middle = ResidualBlock(widths[-1], widths[-1], embedding)
        self.up = nn.ModuleList(ResidualBlock(2 * width, above, embedding) for above, width in levels[::-1])

    def forward(self, features: Tensor, context: Tensor) -> Tensor:
        """Turn (B, L, inputs) features and a (B, embedding) context into (B, L, outputs)."""
        features = self.entry(features)
        skips = []
        for block in self.down:
            features = block(features, context)
            skips.append(features)
            features = avg_pool1d(features.mT, 2).mT
        features = self.middle(features, context)
        for block in self.up:
            features = features.repeat_interleave(2, dim=1)
            features = block(torch.cat([features, skips.pop()], dim=2), context)
        return self.exit(features)


class AirfoilDenoiserSizes(Settings):
    """The sizes of the U-Net."""

    width: PositiveInt = 24
    """The width of the first of three levels. The others have two and three times as much."""
    embedding: PositiveInt = 128
    """The width of the context, which encodes the step, the conditions and the initial airfoil."""


class AirfoilDenoiser(TablePart):
    """Finds the noise in a design, given the initial airfoil's latent and the conditions."""

    name = "unet"
    needs = ("autoencoder",)
    Sizes = AirfoilDenoiserSizes
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "default": {
            "steps": 16_000,
            "max_minutes": 20,
            "batch_size": 32,
            "learning_rate": 2e-3,
            "weight_decay": 0.1,
            # Only at the end, so the last weights are kept. The held-out loss is level from halfway,
            # while samples go on improving as the rate falls, so it would choose a checkpoint by chance.
            "validations": 1,
        },
        "paper": {
            "width": 32,
            "epochs": 5000,
            "max_minutes": 24 * 60,
            "batch_size": 64,
            "learning_rate": 1e-3,
            "schedule": "plateau",
            "validations": 100,
        },
    }
    spec: AirfoilSpec

    def __init__(self, spec: AirfoilSpec, sizes: AirfoilDenoiserSizes) -> None:
        super().__init__(spec, sizes)
        given = len(spec.conditions) + CHANNELS * CONTROL_POINTS
        self.context = mlp(_STEP_FEATURES + given, sizes.embedding, sizes.embedding).append(nn.SiLU())
        # Latents are departures from a mean, so without this a ring would not know where its nose is.
        self.places = nn.Parameter(torch.randn(CONTROL_POINTS, _PLACE_FEATURES))
        inputs = 2 * CHANNELS + 1 + len(spec.conditions) + _PLACE_FEATURES
        widths = [sizes.width * level for level in (1, 2, 3)]
        self.unet = UNet(inputs, CHANNELS + 1, widths, sizes.embedding)

    def predict(self, noisy: Design, steps: Tensor, initial: Tensor, conditions: Tensor) -> Design:
        """Return the noise in designs at (B,) steps, given (B, 3, 32) initial latents and (B, C) conditions.

        The angle and the conditions are repeated around the ring. The angle's noise is one channel's mean.
        """
        latents, angles = noisy
        given = torch.cat([embed_steps(steps, _STEP_FEATURES), conditions, initial.flatten(1)], dim=1)
        context = self.context(given)
        scalars = torch.cat([angles[:, None], conditions], dim=1)
        repeated = scalars[:, None].expand(-1, CONTROL_POINTS, -1)
        places = self.places.expand(len(latents), -1, -1)
        features = torch.cat([latents.mT, initial.mT, repeated, places], dim=2)
        output = self.unet(features, context).float().mT
        return output[:, :CHANNELS], output[:, CHANNELS].mean(dim=1)

    @torch.no_grad()
    def columns(self, view: StoredView, split: str, parts: Parts) -> Sequence[Tensor]:
        initial, conditions, optimized, angles = map(self.tensor, self.spec.examples(view, split))
        encode = parts["autoencoder"].encode
        columns = encode(initial), conditions, encode(optimized), angles
        draws = 1 if split == "train" else _VALIDATION_DRAWS
        return [torch.cat([column] * draws) for column in columns]

    def forward(self, initial: Tensor, conditions: Tensor, latents: Tensor, angles: Tensor) -> Tensor:
        """Noise each design to a random step, and return the squared error of the predicted noise."""
        steps = torch.randint(1, STEPS + 1, (len(latents),), device=latents.device)
        shape_noise, angle_noise = torch.randn_like(latents), torch.randn_like(angles)
        noisy = _add_noise((latents, angles), (shape_noise, angle_noise), steps)
        shape_guess, angle_guess = self.predict(noisy, steps, initial, conditions)
        return (shape_guess - shape_noise).square().mean() + (angle_guess - angle_noise).square().mean()

    def denoise(
        self,
        start: Design | None,
        first_step: int,
        initial: Tensor,
        conditions: Tensor,
        generator: torch.Generator,
    ) -> Design:
        """Noise `start` to `first_step`, and take every step back. Without a start, begin with pure noise."""

        def new_noise() -> Design:
            return normal(initial, generator), normal(conditions[:, 0], generator)

        def all_at(step: int) -> Tensor:
            return torch.full((len(initial),), step, device=initial.device)

        noisy = _add_noise(start, new_noise(), all_at(first_step)) if start else new_noise()
        for step, earlier in descending_steps(first_step, first_step):
            predicted = self.predict(noisy, all_at(step), initial, conditions)
            noisy = _step_back(noisy, predicted, step, earlier, new_noise())
        return noisy


def _add_noise(design: Design, noise: Design, steps: Tensor) -> Design:
    latents = SHAPE_NOISE.add_noise(design[0], noise[0], steps)
    angles = ANGLE_NOISE.add_noise(design[1], noise[1], steps)
    return latents, angles


def _step_back(noisy: Design, predicted_noise: Design, step: int, earlier: int, new_noise: Design) -> Design:
    def move(schedule: Schedule, part: int) -> Tensor:
        clean = schedule.remove_noise(noisy[part], predicted_noise[part], step)
        return schedule.step_back(noisy[part], clean, step, earlier, new_noise[part])

    return move(SHAPE_NOISE, 0), move(ANGLE_NOISE, 1)


class StepOptions(SamplingOptions):
    """How a diffusion model answers."""

    start_step: PositiveInt = Field(STEPS, le=STEPS)
    """The step that denoising starts from. A lower one is faster, and keeps more of the start."""


class DDMOptions(StepOptions):
    """How Aero-DDM answers."""

    start: Literal["noise", "initial"] = "noise"


class AeroDDM(AirfoilModel):
    """The thesis's diffusion model, started from noise or from the initial airfoil."""

    part_kinds: ClassVar[tuple[type[TablePart], ...]] = (BezierAutoencoder, AirfoilDenoiser)
    Options: ClassVar[type[StepOptions]] = DDMOptions

    def sample(self, initial: np.ndarray, conditions: np.ndarray, generator: torch.Generator) -> Samples:
        start = self.optimisers_start(initial) if self.options.start == "initial" else None
        return self.refine(start, self.options.start_step, initial, conditions, generator)

    @torch.no_grad()
    def refine(
        self,
        start: Samples | None,
        first_step: int,
        initial: np.ndarray,
        conditions: np.ndarray,
        generator: torch.Generator,
    ) -> Samples:
        """Sample from any step, and from any designs. Without a `start`, begin with noise."""
        autoencoder, denoiser = self.parts["autoencoder"], self.parts["unet"]
        tensor = denoiser.tensor
        encoded = None
        if start:
            shapes, angles = start
            encoded = autoencoder.encode(tensor(shapes)), tensor(angles)
        given = autoencoder.encode(tensor(initial))
        latents, new_angles = denoiser.denoise(encoded, first_step, given, tensor(conditions), generator)
        return autoencoder.decode(latents).cpu().numpy(), new_angles.cpu().numpy()


class CEBGANDDMOptions(StepOptions):
    """A start that is already good needs few steps."""

    start_step: PositiveInt = Field(50, le=STEPS)


class CEBGANDDM(AeroDDM):
    """Aero-DDM, started from CEBGAN's design."""

    part_kinds = (BezierAutoencoder, Generator, AirfoilDenoiser)
    Options = CEBGANDDMOptions

    def sample(self, initial: np.ndarray, conditions: np.ndarray, generator: torch.Generator) -> Samples:
        start = self.parts["generator"].sample(initial, conditions, self.parts["autoencoder"], generator)
        return self.refine(start, self.options.start_step, initial, conditions, generator)
