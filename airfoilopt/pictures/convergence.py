"""The thesis's figures 4.5 to 4.7."""

from collections.abc import Mapping

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from airfoilopt.pictures.style import OPTIMIZED, STYLE, new_figure
from airfoilopt.trajectory_analysis import PROGRESS

LABELS = {
    "drag_gap_counts": "|cd - final cd| (counts)",
    "alpha_step_deg": "|change of alpha| a step (degrees)",
    "lift_error": "cl - target",
    "area_over_bound": "area / least area",
}
_ALWAYS_POSITIVE = ("drag_gap_counts", "alpha_step_deg")


@matplotlib.style.context(STYLE)
def draw_convergence(moments: Mapping[str, np.ndarray], title: str) -> Figure:
    figure = new_figure((12, 7.5), title)
    for axes, (name, (mean, std)) in zip(figure.subplots(2, 2).flat, moments.items(), strict=True):
        axes.fill_between(
            PROGRESS, mean - std, mean + std, color=OPTIMIZED, alpha=0.18, lw=0, label="one deviation"
        )
        axes.plot(PROGRESS, mean, color=OPTIMIZED, label="mean")
        # A thinned run keeps only its start and its last step.
        known = PROGRESS[:-1][np.isfinite(mean[:-1])]
        axes.set(xlabel="share of the run's steps", ylabel=LABELS[name], xlim=(0, known.max(initial=0) or 1))
        if name in _ALWAYS_POSITIVE:
            axes.set_ylim(0, None)
    figure.axes[0].legend(loc="upper right")
    return figure
