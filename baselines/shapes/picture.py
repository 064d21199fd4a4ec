"""Draw a latent map, above some of its shapes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from baselines.shapes.latent_map import LatentMap
from hub.pictures import BLUE, FAINT, INK, ORANGE, Sheet, style
from hub.text import one_line

COLOURS = np.array([BLUE, ORANGE, "#2f9e6e", "#8e5bb5", "#c2375b", FAINT])
EXAMPLES = 6
# In inches.
WIDTH, MAP_HEIGHT, EXAMPLE_HEIGHT = 11.0, 4.6, 1.25
LEGEND_ROW, LETTER_WIDTH = 0.27, 0.085


@style()
def draw_map(latent: LatentMap) -> Figure:
    """Draw each shape as a dot in its dataset's colour. Numbered ones are also shown from above."""
    notes = ["t-SNE of a PointNet autoencoder's latent space", "a dot is a shape", "near dots are alike"]
    # If only some are synthetic, their labels say so.
    synthetic = all(shapes.synthetic for shapes in latent.datasets)
    top = LEGEND_ROW * len(latent.datasets) + 0.1
    examples_top = top + MAP_HEIGHT + 0.4
    sheet = Sheet(WIDTH, examples_top + EXAMPLE_HEIGHT + 0.15, "Shapes by dataset", notes, synthetic)
    _legend(sheet, latent)

    axes = sheet.axes(0.25, top, WIDTH - 0.5, MAP_HEIGHT)
    mixed = np.random.default_rng(0).permutation(len(latent.places))  # So that no dataset covers another.
    area = np.clip(20_000 / len(mixed), 2, 40)
    x, y = latent.places.T
    axes.scatter(x[mixed], y[mixed], s=area, c=COLOURS[latent.dataset_numbers[mixed]], linewidths=0)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()

    pitch = (WIDTH - 0.5) / EXAMPLES
    for position, row in enumerate(_examples(latent)):
        colour = COLOURS[latent.dataset_numbers[row]]
        circle = {"boxstyle": "circle", "facecolor": "white", "edgecolor": colour}
        axes.text(x[row], y[row], str(position + 1), ha="center", va="center", color=INK, bbox=circle)
        panel = sheet.axes(0.3 + position * pitch, examples_top, pitch - 0.1, EXAMPLE_HEIGHT)
        _draw_from_above(panel, latent, row, position + 1)
    return sheet.figure


def _legend(sheet: Sheet, latent: LatentMap) -> None:
    labels = [one_line(shapes.label, 74) for shapes in latent.datasets]
    figures_left = 0.6 + LETTER_WIDTH * max(map(len, labels))
    for index, shapes in enumerate(latent.datasets):
        top = 0.05 + index * LEGEND_ROW
        sheet.write(0.25, top, f"● {labels[index]}", color=COLOURS[index], weight="bold")
        nearest_is_same, chance = latent.separation(index)
        figures = f"{len(shapes.clouds):,} shapes, {nearest_is_same:.0%} nearest to their own"
        sheet.write(figures_left, top, f"{figures} (chance: {chance:.0%})")


def _examples(latent: LatentMap) -> list[int]:
    """Return the rows of a few shapes, from left to right.

    The datasets take turns to give the shape that lies farthest from those already chosen.
    """
    rows: list[int] = []
    gaps = np.linalg.norm(latent.places - latent.places.mean(axis=0), axis=1)
    for turn in range(EXAMPLES):
        candidates = np.flatnonzero(latent.dataset_numbers == turn % len(latent.datasets))
        rows.append(candidates[gaps[candidates].argmax()])
        gaps = np.linalg.norm(latent.places[:, None] - latent.places[rows], axis=2).min(axis=1)
    return sorted(rows, key=lambda row: latent.places[row, 0])


def _draw_from_above(axes: Axes, latent: LatentMap, row: int, number: int) -> None:
    """Draw the points of one shape, as the autoencoder gets them, with the nose up."""
    dataset_number = latent.dataset_numbers[row]
    shapes = latent.datasets[dataset_number]
    index = row - np.searchsorted(latent.dataset_numbers, dataset_number)
    x, y, _ = shapes.clouds[index].reshape(-1, 3).T
    axes.scatter(y, x, s=2, color=COLOURS[dataset_number], linewidths=0)
    axes.set_aspect("equal", adjustable="datalim")
    axes.invert_yaxis()
    axes.set_title(f"{number}. {one_line(shapes.case_ids[index], 20)}", size=9, pad=2)
    axes.set_axis_off()
