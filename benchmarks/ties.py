"""`python -m benchmarks.ties`: how often the test of ties tells simulated entries apart."""

import click
import numpy as np

from baselines.leaderboard.ranking import difference_over_seeds, is_significant
from baselines.scoring.statistics import on_subsets
from hub.text import aligned

GEOMETRIES = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 50, 100)
SEEDS = ((1, 1), (2, 2), (3, 3), (1, 3), (5, 5))
# Of the logarithm of an error: between geometries, between seeds, and from run to run on one geometry.
GEOMETRY_SPREAD, SEED_SPREAD, NOISE = 0.7, 0.05, 0.4


def share_told_apart(
    geometries: int,
    seeds: tuple[int, int],
    trials: int,
    worse_by: float = 1,
    seed_spread: float = SEED_SPREAD,
) -> float:
    """Simulate pairs of entries, and return the share whose difference is significant.

    Errors are log-normal, and each geometry has one to five cases. Two single runs are compared as they are,
    so only entries with more seeds get a spread between seeds.

    Args:
        geometries: How many the test split has.
        seeds: How many runs each of the two entries has.
        trials: How many pairs to simulate.
        worse_by: The factor on the second entry's errors.
        seed_spread: The standard deviation between seeds of the logarithm of an error.
    """
    random = np.random.default_rng([geometries, *seeds])
    case_counts = random.integers(1, 6, geometries)
    # A mean is linear in the errors, so the scorer's subsets are found once, as each geometry's weight.
    names = [str(geometry) for geometry in range(geometries)]
    members = {name: lambda weights, column=int(name): weights[:, column] for name in names}
    weights = np.column_stack(list(on_subsets(members, names).values())) * case_counts
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
    weights[np.nansum(weights, axis=1) == 0] = np.nan

    if max(seeds) == 1:
        seed_spread = 0
    told_apart = 0
    for _ in range(trials):
        difficulty = random.normal(0, GEOMETRY_SPREAD, geometries)
        sides = []
        for count, factor in zip(seeds, (1, worse_by), strict=True):
            logarithms = difficulty + random.normal(0, seed_spread, (count, 1))
            errors = factor * np.exp(logarithms + random.normal(0, NOISE, (count, geometries)))
            sides += [errors @ case_counts / case_counts.sum(), weights @ errors.mean(axis=0)]
        told_apart += is_significant(difference_over_seeds(*sides))
    return told_apart / trials


@click.command()
@click.option("--trials", type=click.IntRange(1), default=4000, show_default=True)
@click.option(
    "--worse-by", type=float, default=1.0, show_default=True, help="A factor on one entry's errors."
)
@click.option("--seed-spread", type=click.FloatRange(0), default=SEED_SPREAD, show_default=True)
def main(trials: int, worse_by: float, seed_spread: float) -> None:
    """Print the share of pairs that are told apart, by the numbers of geometries and of seeds."""
    rows = [["geometries", *(f"seeds {first} and {second}" for first, second in SEEDS)]]
    for geometries in GEOMETRIES:
        shares = [share_told_apart(geometries, seeds, trials, worse_by, seed_spread) for seeds in SEEDS]
        rows.append([str(geometries), *(f"{share:.1%}" for share in shares)])
    click.echo("\n".join(aligned(rows)))


if __name__ == "__main__":
    main()
