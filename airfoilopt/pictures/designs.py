"""Pictures of new airfoils: their shapes, their pressure, and the runs that optimised them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from airfoilopt.optimality import COLD, Starts, best_ratio, gap_curve
from airfoilopt.su2.config import critical_cp
from airfoilopt.su2.solver import Solution
from hub.pictures import BLUE, FAINT, ORANGE, new_figure, style
from hub.text import printable

SHARES = np.linspace(0, 1, 101)


def plot_initial(axes: Axes, shape: np.ndarray) -> None:
    """Plot the (N, 2) airfoil that an optimisation or a model started from."""
    axes.plot(*shape.T, color=ORANGE, linestyle="--", linewidth=1.2, label="initial")


@style()
def draw_designs(
    initial: np.ndarray, shapes: np.ndarray, angles: Sequence[float], title: str, note: str
) -> Figure:
    """Draw (designs, N, 2) shapes over the initial airfoil. `angles` are their alphas in degrees.

    They are drawn to scale, and again with y stretched, since the changes are a few percent of the chord.
    """
    figure = new_figure((12, 7), title)
    to_scale, stretched = figure.subplots(2, height_ratios=[1, 1.5], sharex=True)
    degrees = f"{min(angles):.2f}"
    if len(angles) > 1:
        degrees += f" to {max(angles):.2f}"
    for axes in (to_scale, stretched):
        plot_initial(axes, initial)
        lines = axes.plot(*shapes.T, color=BLUE, linewidth=1.4 if len(shapes) == 1 else 0.8)
        lines[0].set_label(f"new, at alpha {degrees} degrees")
    to_scale.set(aspect="equal", adjustable="datalim", ylabel="y / chord")
    to_scale.set_title(printable(note), loc="left")
    stretched.set(xlabel="x / chord", ylabel="y / chord, stretched")
    stretched.legend(loc="upper right")
    return figure


@style()
def draw_pressure(solution: Solution, mach: float, title: str, note: str) -> Figure:
    """Draw Cp along both surfaces of a solved airfoil, above its outline."""
    figure = new_figure((10, 7), title)
    pressure, outline = figure.subplots(2, height_ratios=[3, 1], sharex=True)
    x, y, cp = (np.array(solution.surface[name]) for name in ("x", "y", "cp"))
    nose = x.argmin()
    for name, side, colour in (("upper", np.s_[: nose + 1], BLUE), ("lower", np.s_[nose:], ORANGE)):
        pressure.plot(x[side], cp[side], color=colour, label=name)
        outline.plot(x[side], y[side], color=colour)
    # Far from sonic, the line would only squash the curves.
    if critical_cp(mach) > cp.min() - 0.3:
        pressure.axhline(critical_cp(mach), color=FAINT, linestyle=":", label="sonic")
    pressure.invert_yaxis()
    pressure.set_ylabel("Cp")
    pressure.set_title(printable(note), loc="left")
    pressure.legend(loc="best")
    outline.set(xlabel="x / chord", ylabel="y / chord", aspect="equal", adjustable="datalim")
    return figure


@style()
def draw_starts(cases: Sequence[Starts], title: str) -> Figure:
    """Draw the cumulative gap along the runs from each start: the thesis's figure 6.5.

    The curves are means over the cases, which must all have the same starts.
    """
    figure = new_figure((12, 4.8), title)
    gaps, reductions = figure.subplots(1, 2)
    curves = {}
    for start in cases[0]:
        of_each_case = [gap_curve(records[start], best_ratio(records), SHARES) for records in cases]
        curves[start] = np.mean(of_each_case, axis=0)
    baseline = np.where(curves[COLD] > 0, curves[COLD], np.nan)
    for start, curve in curves.items():
        gaps.plot(SHARES, curve, label=printable(start))
        reductions.plot(SHARES, 100 * (1 - curve / baseline))
    gaps.set(xlabel="share of the run's evaluations", ylabel="COG of cl / cd")
    reductions.set(xlabel="share of the run's evaluations", ylabel="RiCOG (%)")
    figure.legend(loc="outside right center")
    return figure
