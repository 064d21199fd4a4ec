"""The paper's conditional diffusion model of planforms: a residual MLP that predicts the noise."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from baselines.design_space import DesignSpace, lift_to_drag
from baselines.inverse.search import Problem
from baselines.models.diffusion import Schedule, descending_steps, embed_steps, normal
from baselines.models.layers import mlp
from baselines.models.part import Parts, TablePart
from baselines.scales import standardise_rows
from baselines.training.settings import Settings
from hub.store.reading import StoredView

DIFFUSION_STEPS = 1000
_EMBEDDING = 64
_TREND_WIDTH = 64
# In standard deviations.
_LARGEST_Z_SCORE = 4
_Z_SCORE_GAIN = 2.0


class Trend(TablePart):
    """The L/D that is usual at each flight condition, whatever the planform, as a normal distribution.

    The condition explains nearly all of a target, and only the rest says which planforms to draw. A denoiser
    that has to find that rest by itself learns the training planforms by heart first.
    """

    name = "trend"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "default": {"steps": 4000, "max_minutes": 1, "learning_rate": 1e-2, "weight_decay": 0.01}
    }
    spec: DesignSpace

    def __init__(self, spec: DesignSpace, sizes: Settings) -> None:
        super().__init__(spec, sizes)
        self.layers = mlp(1 + len(spec.conditions), _TREND_WIDTH, _TREND_WIDTH, 2)

    @torch.no_grad()
    def z_score(self, conditions: Tensor, targets: Tensor) -> Tensor:
        """Return how many deviations each of (N,) targets lies above the usual, at (N, C) conditions."""
        distances, _ = self._distances_and_log_spreads(conditions, targets)
        return distances.clamp(-_LARGEST_Z_SCORE, _LARGEST_Z_SCORE)

    def _distances_and_log_spreads(self, conditions: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        # The column of ones is for a table whose conditions never vary.
        inputs = torch.cat([conditions, torch.ones_like(targets)[:, None]], dim=1)
        usual, log_spreads = self.layers(inputs).float().T
        scaled = (targets - self.spec.ratio.mean) / self.spec.ratio.std
        return (scaled - usual) / log_spreads.exp(), log_spreads

    def columns(self, view: StoredView, split: str, parts: Parts) -> Sequence[Tensor]:
        rows = self.spec.cases(view, split)
        return self.tensor(standardise_rows(self.spec.conditions, rows)), self.tensor(lift_to_drag(rows))

    def forward(self, conditions: Tensor, targets: Tensor) -> Tensor:
        """Return the targets' mean negative log likelihood."""
        distances, log_spreads = self._distances_and_log_spreads(conditions, targets)
        return (distances**2 / 2 + log_spreads).mean()


class PlanformDenoiserSizes(Settings):
    """The sizes of the residual MLP."""

    width: PositiveInt = 512
    blocks: PositiveInt = 6
    use_trend: bool = True
    """Also give it how far the target lies from the usual L/D. The paper does not."""


class _DenoiserBlock(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + super().forward(hidden)


class PlanformDenoiser(TablePart):
    """Finds the noise in a design, given its condition and target. Here the box runs from -1 to 1."""

    name = "denoiser"
    needs = ("trend",)
    Sizes = PlanformDenoiserSizes
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "default": {"steps": 2000, "max_minutes": 7, "learning_rate": 1.5e-3, "weight_decay": 0.01},
        "paper": {
            "use_trend": False,
            "max_minutes": 24 * 60,
            "epochs": 500,
            "batch_size": 64,
            "learning_rate": 5e-4,
            "schedule": "one-cycle",
            "clip": None,
            "validations": None,
        },
    }
    spec: DesignSpace

    def __init__(self, spec: DesignSpace, sizes: PlanformDenoiserSizes) -> None:
        super().__init__(spec, sizes)
        self.schedule = Schedule.cosine(DIFFUSION_STEPS)
        self.step = nn.Linear(_EMBEDDING, _EMBEDDING)
        target_features = 2 if sizes.use_trend else 1
        self.condition = nn.Linear(len(spec.conditions) + target_features, _EMBEDDING)
        self.layers = nn.Sequential(
            nn.Linear(len(spec.parameters) + 2 * _EMBEDDING, sizes.width),
            *(_DenoiserBlock(sizes.width) for _ in range(sizes.blocks)),
            nn.Linear(sizes.width, len(spec.parameters)),
        )

    def predict_noise(self, noisy: Tensor, steps: Tensor, wanted: Tensor) -> Tensor:
        """Return the noise in (N, P) designs at (N,) steps, given what is `wanted` of each."""
        inputs = [noisy, self.step(embed_steps(steps, _EMBEDDING)), self.condition(wanted)]
        return self.layers(torch.cat(inputs, dim=1)).float()

    def _wanted(self, conditions: Tensor, targets: Tensor, trend: Trend) -> Tensor:
        """Return a row for each design: its conditions, its scaled target, and any z-score of that."""
        columns = [*conditions.T, (targets - self.spec.ratio.mean) / self.spec.ratio.std]
        if self.sizes.use_trend:
            columns.append(_Z_SCORE_GAIN * trend.z_score(conditions, targets))
        return torch.stack(columns, dim=1)

    def columns(self, view: StoredView, split: str, parts: Parts) -> Sequence[Tensor]:
        designs = standardise_rows(self.spec.parameters, self.spec.cases(view, split))
        conditions, targets = parts["trend"].columns(view, split, parts)
        return self._to_unit(self.tensor(designs)), self._wanted(conditions, targets, parts["trend"])

    def forward(self, designs: Tensor, wanted: Tensor) -> Tensor:
        """Noise each design to a random step, and return the squared error of the predicted noise."""
        steps = torch.randint(1, DIFFUSION_STEPS + 1, (len(designs),), device=designs.device)
        noise = torch.randn_like(designs)
        noisy = self.schedule.add_noise(designs, noise, steps)
        return nn.functional.mse_loss(self.predict_noise(noisy, steps, wanted), noise)

    def sample(self, problem: Problem, trend: Trend, steps: int, generator: torch.Generator) -> Tensor:
        """Draw a scaled design for each row, in `steps` steps back. Each clean guess is kept in the box."""
        low, high = self._to_unit(problem.box)
        wanted = self._wanted(problem.conditions, problem.targets, trend)
        noisy = normal(low.expand(len(problem), -1), generator)
        for step, earlier in descending_steps(DIFFUSION_STEPS, steps):
            at_step = torch.full((len(problem),), step, device=noisy.device)
            noise = self.predict_noise(noisy, at_step, wanted)
            clean = self.schedule.remove_noise(noisy, noise, step).clamp(low, high)
            noisy = self.schedule.step_back(noisy, clean, step, earlier, normal(noisy, generator))
        centre, half_size = self._centre_and_half_size()
        return problem.project(noisy * half_size + centre)

    def _centre_and_half_size(self) -> tuple[Tensor, Tensor]:
        box = self.spec.scale(self.spec.box)
        return self.tensor(box.mean(axis=0)), self.tensor(np.ptp(box, axis=0) / 2)

    def _to_unit(self, designs: Tensor) -> Tensor:
        centre, half_size = self._centre_and_half_size()
        return (designs - centre) / half_size
