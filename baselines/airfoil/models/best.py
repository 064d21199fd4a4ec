"""Our own airfoil model: it samples the optimiser's 20 variables, and deforms the initial airfoil by them.

An ensemble of small MLPs and a Gaussian process each predict the variables and the angle. A sample is a blend
of the two, with noise like the process's own errors.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import silu, smooth_l1_loss

from airfoilopt import ffd
from airfoilopt.geometry import respace, surfaces, with_area_at_least
from baselines.airfoil.model import INPUTS, AirfoilModel, AirfoilSpec, Samples, SamplingOptions
from baselines.airfoil.models.gaussian_process import GaussianProcess
from baselines.models.diffusion import normal
from baselines.models.part import Parts, TablePart
from baselines.training.settings import Settings
from hub.store.reading import StoredView

MODES = 8
"""The terms in the sine series of camber, and of thickness."""
FEATURES = len(INPUTS) + 2 * MODES + 4
_GLAUERT_ANGLES = (np.arange(48) + 0.5) / 48 * np.pi
_X = (1 - np.cos(_GLAUERT_ANGLES)) / 2
_SINES = np.sin(np.outer(_GLAUERT_ANGLES, np.arange(1, MODES + 1))) * 2 / len(_GLAUERT_ANGLES)

# In the ensemble's loss, beside the rise of the surface.
_ANGLE_WEIGHT, _VARIABLE_WEIGHT = 0.5, 2.0
# In chords.
_TYPICAL_RISE = 0.01
# Each variable saturates as the optimiser's does, with room for the fit's error.
_LIMIT = 1.12 * ffd.BOUND

_TAIL_FREEDOM = 3
_TRUSTED_VARIANCE = 5.0


def zero_lift_angle(camber: np.ndarray) -> np.ndarray:
    """Return thin-airfoil theory's angle of zero lift in radians, from the (..., 48) camber at `_X`."""
    return -(camber / (1 - _X)).mean(axis=-1)


def describe(spec: AirfoilSpec, initial: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    """Return (N, FEATURES): each problem in the terms that an aerodynamicist would use."""
    heights = np.array([surfaces(shape, _X) for shape in initial]).reshape(-1, 2, len(_X))
    upper, lower = heights[:, 0], heights[:, 1]
    camber = (upper + lower) / 2
    thickness = upper - lower
    mach = spec.physical(conditions, "mach")
    area = spec.physical(conditions, "area_initial")
    ratio = spec.physical(conditions, "area_ratio_min")
    # By Prandtl and Glauert's rule, the lift that the same shape would give at low speed.
    slow_lift = spec.physical(conditions, "cl_target") * np.sqrt(np.clip(1 - mach**2, 0, 1))
    combinations = [zero_lift_angle(camber), slow_lift, area * ratio, area * (1 - ratio)]
    return np.column_stack([conditions, camber @ _SINES, thickness @ _SINES, *combinations])


class EnsembleSizes(Settings):
    """How many MLPs there are, and the size of each."""

    members: PositiveInt = 16
    width: PositiveInt = 48
    layers: PositiveInt = 3
    jitter: NonNegativeFloat = 0.03
    """Noise on the standardised inputs, in training."""


class DeformationEnsemble(TablePart):
    """Small MLPs, trained side by side, that each predict the optimiser's variables and the angle."""

    name = "ensemble"
    Sizes = EnsembleSizes
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "default": {
            "steps": 4000,
            "max_minutes": 3,
            "batch_size": 64,
            "learning_rate": 1e-2,
            "weight_decay": 0.5,
            "clip": None,
            "validations": 1,
        }
    }
    spec: AirfoilSpec
    feature_scale: Tensor
    """(2, FEATURES): each feature's mean and deviation."""
    to_rise: Tensor
    """(20, 20). The length of `variables @ to_rise` is the RMS rise that they cause on a typical airfoil."""

    def __init__(self, spec: AirfoilSpec, sizes: EnsembleSizes) -> None:
        super().__init__(spec, sizes)
        widths = [FEATURES, *[sizes.width] * sizes.layers, ffd.VARIABLES + 1]
        gains = [0.7] * sizes.layers + [0.1]
        self.weights = nn.ParameterList(
            gain / inputs**0.5 * torch.randn(sizes.members, inputs, outputs)
            for gain, (inputs, outputs) in zip(gains, pairwise(widths), strict=True)
        )
        self.biases = nn.ParameterList(torch.zeros(sizes.members, 1, width) for width in widths[1:])
        self.register_buffer("feature_scale", torch.ones(2, FEATURES))
        self.register_buffer("to_rise", torch.eye(ffd.VARIABLES))

    def features(self, initial: np.ndarray, conditions: np.ndarray) -> Tensor:
        """Return the (N, FEATURES) standardised description of each problem."""
        mean, std = self.feature_scale
        return (self.tensor(describe(self.spec, initial, conditions)) - mean) / std

    def members(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return every member's answer: (members, N, 20) variables and (members, N) scaled angles."""
        hidden = features.expand(self.sizes.members, -1, -1)
        if self.training:
            hidden = hidden + self.sizes.jitter * torch.randn_like(hidden)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if layer > 0:
                hidden = silu(hidden)
            hidden = torch.baddbmm(bias, hidden, weight).float()
        variables = _LIMIT * torch.tanh(2 * _TYPICAL_RISE * hidden[..., :-1] / _LIMIT)
        return variables, hidden[..., -1]

    def before_training(self, view: StoredView, parts: Parts) -> None:
        initial, conditions, _, _ = self.spec.examples(view, "train")
        features = describe(self.spec, initial, conditions)
        std = features.std(axis=0)
        self.feature_scale[0] = self.tensor(features.mean(axis=0))
        self.feature_scale[1] = self.tensor(np.where(std > 1e-9, std, 1))
        rises = np.concatenate([ffd.basis(shape) for shape in initial])
        gram = rises.T @ rises / len(rises) + 1e-9 * np.eye(ffd.VARIABLES)
        self.to_rise.copy_(self.tensor(np.linalg.cholesky(gram)))

    def columns(self, view: StoredView, split: str, parts: Parts) -> Sequence[Tensor]:
        initial, conditions, optimized, angles = self.spec.examples(view, split)
        fits = [ffd.fit(start, end) for start, end in zip(initial, optimized, strict=True)]
        variables = np.array(fits).reshape(-1, ffd.VARIABLES)
        return self.features(initial, conditions), self.tensor(variables), self.tensor(angles)

    def forward(self, features: Tensor, variables: Tensor, angles: Tensor) -> Tensor:
        """Return the members' mean error in the surface's height, in the variables and in the angle."""
        predicted, predicted_angles = self.members(features)
        rises = (predicted - variables) @ self.to_rise / _TYPICAL_RISE
        # Distances and not their squares, since a few optimisations ended far from all the others.
        rise_error = (rises.square().sum(dim=2) + 0.01).sqrt().mean()
        variable_error = (predicted - variables).abs().mean()
        angle_error = smooth_l1_loss(predicted_angles, angles.expand_as(predicted_angles), beta=0.05)
        return rise_error + _VARIABLE_WEIGHT * variable_error + _ANGLE_WEIGHT * angle_error


class DeformationProcess(TablePart):
    """Gaussian processes of the same variables and angle."""

    name = "process"
    needs = ("ensemble",)
    uses_optimiser = False
    errors: Tensor
    """(cases, 21): each training case's error in the variables and the angle, when it is left out."""

    def __init__(self, spec: AirfoilSpec, sizes: Settings) -> None:
        super().__init__(spec, sizes)
        self.of_rise = GaussianProcess(spec.cases, FEATURES, ffd.VARIABLES)
        self.of_angle = GaussianProcess(spec.cases, FEATURES, 1)
        self.register_buffer("errors", torch.zeros(spec.cases, ffd.VARIABLES + 1))

    def before_training(self, view: StoredView, parts: Parts) -> None:
        ensemble = parts["ensemble"]
        features, variables, angles = ensemble.columns(view, "train", parts)
        rise_errors = self.of_rise.fit(features, variables @ ensemble.to_rise, _TAIL_FREEDOM)
        angle_errors = self.of_angle.fit(features, angles[:, None])
        variable_errors = rise_errors @ ensemble.to_rise.double().inverse()
        self.errors.copy_(torch.cat([variable_errors, angle_errors], dim=1))

    def predict(self, features: Tensor, ensemble: DeformationEnsemble) -> tuple[Tensor, Tensor]:
        """Return the (N, 21) variables and angle, and the (N, 1) weight that they get beside the ensemble."""
        variables = self.of_rise(features) @ ensemble.to_rise.double().inverse()
        predicted = torch.cat([variables, self.of_angle(features)], dim=1)
        # Far from the training cases a process falls back to their mean, where networks follow the trend.
        weights = 1 / (2 + self.of_rise.relative_variance(features) / _TRUSTED_VARIANCE)
        return predicted.float(), weights.float()[:, None]

    def draw_errors(self, count: int, spread: float, generator: torch.Generator) -> Tensor:
        """Draw (count, 21) normal noise with the covariance of its errors, at `spread` times their size."""
        # A random mix of the errors has their covariance, so shape and angle move together.
        cases = len(self.errors)
        mix = normal(self.errors.new_empty(count, cases), generator) / cases**0.5
        return spread * mix @ self.errors


class BestOptions(SamplingOptions):
    """How `airfoil-best` answers."""

    spread: NonNegativeFloat = 0.2
    """The samples' scatter, as a share of the model's own error. At 1 they show how far off it may be."""


class AirfoilBest(AirfoilModel):
    """Deforms the initial airfoil as the optimiser would. Every design meets its area bound."""

    part_kinds = (DeformationEnsemble, DeformationProcess)
    Options = BestOptions

    def sample(self, initial: np.ndarray, conditions: np.ndarray, generator: torch.Generator) -> Samples:
        spec = self.spec
        centre = self._blend(initial, conditions)
        noise = self.parts["process"].draw_errors(len(centre), self.options.spread, generator)
        drawn = (centre + noise).double().cpu().numpy()

        least_areas = spec.physical(conditions, "area_ratio_min") * spec.physical(conditions, "area_initial")
        shapes = []
        for shape, variables, least_area in zip(initial, drawn[:, :-1], least_areas, strict=True):
            deformed = respace(ffd.deform(shape, variables))
            shapes.append(with_area_at_least(deformed, least_area))
        angles = np.maximum(drawn[:, -1], spec.scale_angles(spec.alpha.low))
        return np.array(shapes), angles

    def _blend(self, initial: np.ndarray, conditions: np.ndarray) -> Tensor:
        """Return the (N, 21) variables and angle, between the ensemble's mean and the process's answer."""
        ensemble = self.parts["ensemble"]
        features = ensemble.features(initial, conditions)
        variables, angles = ensemble.members(features)
        by_ensemble = torch.cat([variables, angles[..., None]], dim=2).mean(dim=0)
        by_process, weights = self.parts["process"].predict(features, ensemble)
        return by_ensemble.lerp(by_process, weights)
