"""`blendednet airfoil`."""

import click

from baselines.commands.airfoil.ablation import ablation
from baselines.commands.airfoil.evaluate import evaluate
from baselines.commands.airfoil.generate import generate
from baselines.commands.airfoil.optimize import optimize
from baselines.commands.airfoil.trajectories import trajectories
from baselines.commands.airfoil.warmstart import warmstart


@click.group(commands=[ablation, evaluate, generate, optimize, trajectories, warmstart])
def airfoil() -> None:
    """Generate, solve and optimise airfoils."""
