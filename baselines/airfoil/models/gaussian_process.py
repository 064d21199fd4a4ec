"""Gaussian process regression with a Matern 5/2 kernel and a length scale for each input."""

import torch
from torch import Tensor, nn

from hub.progress import progress_bar

_STEPS = 60
_FIRST_RATE = 0.25
_FIRST_LOG_LENGTH, _FIRST_LOG_NOISE = 1.5, -3.0
_JITTER = 1e-7
# No case is judged to be stray until the kernel has had these steps.
_SETTLING_STEPS = 10


def matern(first: Tensor, second: Tensor) -> Tensor:
    """Return the (N, M) kernel between (N, D) and (M, D) points, which are in units of the length scales."""
    distance = (5 * torch.cdist(first, second).square() + 1e-12).sqrt()
    return (1 + distance + distance**2 / 3) * torch.exp(-distance)


class GaussianProcess(nn.Module):
    """Regression of K outputs on D standardised inputs, from N cases, in float64.

    The outputs share one kernel, so they should share their units.
    """

    points: Tensor
    """(N, D): the training inputs."""
    logs: Tensor
    """(D + 1,): the logarithms of each input's length scale, and of the noise's variance."""
    noises: Tensor
    """(N,): each case's noise variance, as a share of the kernel's."""
    weights: Tensor
    """(N, K): what each case adds to a prediction, for each unit of the kernel."""
    mean: Tensor
    """(K,): the outputs' mean."""

    def __init__(self, cases: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("points", torch.zeros(cases, inputs, dtype=torch.float64))
        self.register_buffer("logs", torch.zeros(inputs + 1, dtype=torch.float64))
        self.register_buffer("noises", torch.zeros(cases, dtype=torch.float64))
        self.register_buffer("weights", torch.zeros(cases, outputs, dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(outputs, dtype=torch.float64))

    def fit(self, inputs: Tensor, outputs: Tensor, tail_freedom: float | None = None) -> Tensor:
        """Climb the marginal likelihood, and return each case's (N, K) error when it is left out.

        With `tail_freedom`, the noise is Student's t of that many degrees, so stray cases count less.
        """
        self.points = inputs.to(self.points, copy=True)
        outputs = outputs.to(self.mean)
        self.mean = outputs.mean(dim=0)
        values = outputs - self.mean
        noise_factors = torch.ones_like(self.noises)
        first_logs = [_FIRST_LOG_LENGTH] * inputs.shape[1] + [_FIRST_LOG_NOISE]
        logs = self.logs.new_tensor(first_logs).requires_grad_()
        optimiser = torch.optim.Adam([logs], betas=(0.8, 0.9))
        with progress_bar("Fitting", _STEPS) as bar:
            for step in range(_STEPS):
                scaled = self.points / logs[:-1].exp()
                noises = logs[-1].exp() * noise_factors + _JITTER
                covariance = matern(scaled, scaled) + torch.diag(noises)
                with torch.no_grad():
                    inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
                    self.weights = inverse @ values
                    self.logs, self.noises = logs.clone(), noises.clone()
                    # The loss's gradient in the covariance, with the overall variance at its best value.
                    variance = (self.weights * values).mean().clamp(min=1e-30)
                    slope = (inverse - self.weights @ self.weights.T / values.shape[1] / variance) / 2
                    if tail_freedom and step > _SETTLING_STEPS:
                        # A case gets more noise if its expected squared residual is large.
                        misfit = self.weights.square().mean(dim=1) * noises**2 / variance
                        misfit += noises * (1 - noises * inverse.diag())
                        noise_factors = (tail_freedom + misfit / logs[-1].exp()) / (tail_freedom + 1)
                optimiser.param_groups[0]["lr"] = _FIRST_RATE * (1 - step / _STEPS)
                (logs.grad,) = torch.autograd.grad(covariance, logs, slope)
                optimiser.step()
                bar.update()
        self.weights = self.weights.contiguous()
        return self.weights / inverse.diag()[:, None]

    def forward(self, inputs: Tensor) -> Tensor:
        """Predict (M, K) outputs at (M, D) inputs."""
        return self._kernel_to_cases(inputs) @ self.weights + self.mean

    def relative_variance(self, inputs: Tensor) -> Tensor:
        """Return the (M,) variance of the predictions at (M, D) inputs, over a typical case's noise."""
        root = torch.linalg.cholesky(self._kernel_to_cases(self.points) + torch.diag(self.noises))
        whitened = torch.linalg.solve_triangular(root, self._kernel_to_cases(inputs).T, upper=False)
        explained = whitened.square().sum(dim=0)
        return (1 - explained).clamp(min=0) / self.noises.median()

    def _kernel_to_cases(self, inputs: Tensor) -> Tensor:
        lengths = self.logs[:-1].exp()
        return matern(inputs.to(self.points) / lengths, self.points / lengths)
