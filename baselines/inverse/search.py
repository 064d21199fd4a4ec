"""Move designs on the surrogate: towards a target L/D, or to the ends of what the box allows."""

import torch
from torch import Tensor

from baselines.inverse.problem import Problem
from baselines.inverse.surrogate import CoefficientNetwork

LANDED = 1e-4
# In standard deviations. L/D is close to linear in the planform over about this distance.
LONGEST_MOVE = 1.5
_CLIMBERS, _POOL, _CLIMBS = 4, 256, 40
_TINY = 1e-12


def descend(
    surrogate: CoefficientNetwork, problem: Problem, designs: Tensor, steps: int, rate: float
) -> Tensor:
    """The paper's projected gradient descent on the squared error, at a fixed rate."""
    for _ in range(steps):
        ratios, slopes = surrogate.ratios_and_slopes(designs, problem.conditions)
        designs = problem.project(designs - 2 * rate * (ratios - problem.targets)[:, None] * slopes)
    return designs


def nearest_of(surrogate: CoefficientNetwork, problem: Problem, designs: Tensor, count: int) -> Tensor:
    """Of each row's run of `designs`, the `count` whose L/D is nearest its target."""
    runs = designs.unflatten(0, (len(problem), -1))
    each = problem.repeated(runs.shape[1])
    misses = (surrogate.ratios(designs, each.conditions) - each.targets).abs().view(runs.shape[:2])
    return runs.take_along_dim(misses.topk(count, largest=False).indices[..., None], dim=1).flatten(0, 1)


def land(surrogate: CoefficientNetwork, problem: Problem, designs: Tensor, steps: int) -> Tensor:
    """Gauss-Newton steps: each is the shortest move that would reach the target if L/D were linear.

    A step that makes things worse is tried again at half the length, so no design ends worse than it began.
    """
    best, errors = designs.clone(), torch.full_like(problem.targets, torch.inf)
    active, reach = torch.arange(len(problem), device=designs.device), torch.full_like(errors, LONGEST_MOVE)
    directions = torch.zeros_like(designs)
    for step in range(steps + 1):
        ratios, slopes = surrogate.ratios_and_slopes(designs, problem.conditions[active])
        missing = problem.targets[active] - ratios
        better = missing.abs() < errors[active]
        moved, overshot = active[better], active[~better]
        best[moved], errors[moved] = designs[better], missing[better].abs()
        directions[moved] = problem.free(designs, missing.sign()[:, None] * slopes)[better]
        reach[overshot] = (designs[~better] - best[overshot]).norm(dim=1) / 2
        active = active[(errors[active] > LANDED) & (directions[active].norm(dim=1) > _TINY)]
        if step == steps or not len(active):
            break
        slope = directions[active].norm(dim=1)
        distance = torch.minimum(errors[active] / slope, reach[active])
        designs = problem.project(best[active] + (distance / slope)[:, None] * directions[active])
    return best


def reachable(surrogate: CoefficientNetwork, problem: Problem) -> tuple[Tensor, Tensor]:
    """The (N, 2) lowest and highest L/D that a search of the box finds, and the (N, 2, P) designs.

    It climbs from the best of the box's corners and of some points inside.
    """
    inside = problem.take(slice(1)).repeated(_POOL).uniform(torch.Generator().manual_seed(0))
    pool = torch.cat([torch.cartesian_prod(*problem.box.T).view(-1, inside.shape[1]), inside])
    conditions = problem.repeated(len(pool)).conditions
    ratios = surrogate.ratios(pool.repeat(len(problem), 1), conditions).view(len(problem), -1)
    climbers, rows, ends, extremes = problem.repeated(_CLIMBERS), torch.arange(len(problem)), [], []
    for sign in (-1, 1):
        beyond = ratios.mean(dim=1) + sign * (1 + 10 * ratios.std(dim=1))
        far = Problem(climbers.conditions, beyond.repeat_interleave(_CLIMBERS), problem.box)
        designs = land(surrogate, far, pool[(sign * ratios).topk(_CLIMBERS).indices.flatten()], _CLIMBS)
        found = surrogate.ratios(designs, climbers.conditions).view(len(problem), _CLIMBERS)
        best = (sign * found).argmax(dim=1)
        ends.append(found[rows, best])
        extremes.append(designs.view(len(problem), _CLIMBERS, -1)[rows, best])
    return torch.stack(ends, dim=1), torch.stack(extremes, dim=1)


def spread_out(designs: Tensor, count: int, allowed: Tensor) -> Tensor:
    """(B, count) positions in (B, N, P) designs: the first allowed, then each farthest from the chosen."""
    gaps = torch.where(allowed, torch.inf, -1.0).to(designs)
    chosen = []
    for _ in range(count):
        chosen.append(latest := gaps.argmax(dim=1, keepdim=True))
        distances = (designs - designs.take_along_dim(latest[..., None], dim=1)).square().sum(dim=2)
        gaps = torch.minimum(gaps, distances).scatter(1, latest, -torch.inf)
    return torch.cat(chosen, dim=1)
