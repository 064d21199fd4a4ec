"""A dataset's distributions and polars, alone or over another's."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from hub.builder import SPLITS
from hub.pictures import BLUE, FAINT, ORANGE, Sheet, style
from hub.store.reading import StoredView
from hub.text import one_line

COLOURS = (BLUE, ORANGE)
LIFT_TO_DRAG, LOG_REYNOLDS = "cl / cd", "log10 reynolds"
GROUPS = {
    "Planform": ("b1", "b2", "b3", "c2", "c3", "c4", "x3", "s1", "s2", "s3"),
    "Flight condition": ("alt_kft", "mach", LOG_REYNOLDS, "alpha_deg"),
    "Coefficients": ("cl", "cd", "cm", LIFT_TO_DRAG),
}
POLARS = (("alpha_deg", "cl"), ("cl", "cd"), ("cl", "cm"))
MOST_OTHER_COLUMNS = 15
BINS = 31
ACROSS = 5
# In inches.
WIDTH, HEADING = 13.0, 0.4
HISTOGRAM_HEIGHT, POLAR_HEIGHT = 1.85, 3.3

Columns = dict[str, np.ndarray]


class _PanelGroup(NamedTuple):
    """A heading, and rows of panels under it."""

    heading: str
    panels: list[tuple[str, ...]]
    """One column for a histogram, or two for a scatter plot."""
    row_height: float

    @property
    def height(self) -> float:
        return HEADING + math.ceil(len(self.panels) / ACROSS) * self.row_height


@style()
def draw_overview(view: StoredView, other: StoredView | None = None) -> Figure:
    """Draw a histogram of each numeric column, and the polars, for every case of the view's partition.

    `other` is drawn over it. Histograms then give shares of the cases, so that the two may differ in size.
    """
    notes = [f"partition {view.partition}"]
    if other:
        views = [view, other]
        title = f"{view.manifest.label} and {other.manifest.label}"
    else:
        views = [view]
        title = view.manifest.name
        notes += _counts(view)
    # If only one of two is synthetic, its label in the title says so.
    synthetic = all(shown.manifest.synthetic for shown in views)

    tables = [_columns(shown) for shown in views]
    sections = _sections(tables)
    height = sum(section.height for section in sections) + 0.1 if sections else 1.0
    sheet = Sheet(WIDTH, height, title, notes, synthetic)
    if other:
        _legend(sheet.figure, views)
    if not sections:
        advice = "These cases have no numeric columns to plot. Name a case to draw its surface."
        sheet.write(0.25, 0.4, advice)
    top = 0.0
    for section in sections:
        _draw_section(sheet, top, section, tables)
        top += section.height
    return sheet.figure


def _draw_section(sheet: Sheet, top: float, section: _PanelGroup, tables: Sequence[Columns]) -> None:
    sheet.write(0.25, top + 0.17, section.heading, weight="bold", size=10.5)
    across = min(max(len(section.panels), 3), ACROSS)
    pitch = (WIDTH - 0.3) / across
    for index, names in enumerate(section.panels):
        row, column = divmod(index, across)
        panel_top = top + HEADING + row * section.row_height
        axes = sheet.axes(0.85 + column * pitch, panel_top, pitch - 0.8, section.row_height - 0.6)
        if len(names) == 2:
            _scatter(axes, tables, *names)
            continue
        _histogram(axes, tables, names[0])
        if column == 0:
            axes.set_ylabel("cases" if len(tables) == 1 else "% of cases")


def _columns(view: StoredView) -> Columns:
    """Return the numeric columns that hold any value. Integrated forces stand in where the table has none."""
    splits = [view.rows(split) for split in SPLITS]
    columns = {}
    for field in splits[0].scalars.schema:
        if pa.types.is_floating(field.type) or pa.types.is_integer(field.type):
            columns[field.name] = np.concatenate([rows.numbers(field.name) for rows in splits])
    for name in ("cl", "cd", "cm"):
        integrated = columns.pop(f"{name}_surface", None)
        if integrated is not None and not np.isfinite(columns.get(name, np.nan)).any():
            columns[name] = integrated
    with np.errstate(all="ignore"):
        if "cl" in columns and "cd" in columns:
            columns[LIFT_TO_DRAG] = columns["cl"] / columns["cd"]
        if "reynolds" in columns:
            columns[LOG_REYNOLDS] = np.log10(columns.pop("reynolds"))
    return {name: values for name, values in columns.items() if np.isfinite(values).any()}


def _sections(tables: Sequence[Columns]) -> list[_PanelGroup]:
    """Sort the columns that any table has under their headings, and add the polars that have points."""
    present = list(dict.fromkeys(chain(*tables)))
    sections = []
    for heading, names in GROUPS.items():
        panels: list[tuple[str, ...]] = [(name,) for name in names if name in present]
        sections.append(_PanelGroup(heading, panels, HISTOGRAM_HEIGHT))

    grouped = set(chain(*GROUPS.values()))
    panels = [(name,) for name in present if name not in grouped]
    heading = "Other columns"
    if len(panels) > MOST_OTHER_COLUMNS:
        heading += f" (the first {MOST_OTHER_COLUMNS} of {len(panels)})"
    sections.append(_PanelGroup(heading, panels[:MOST_OTHER_COLUMNS], HISTOGRAM_HEIGHT))

    panels = []
    for pair in POLARS:
        if any(_complete(table, *pair).size for table in tables):
            panels.append(pair)
    sections.append(_PanelGroup("Polars", panels, POLAR_HEIGHT))
    return [section for section in sections if section.panels]


def _counts(view: StoredView) -> list[str]:
    counts = [f"{view.sizes.get(split, 0):,} {split}" for split in SPLITS]
    if view.rejected:
        counts.append(f"{len(view.rejected):,} rejected")
    return counts


def _legend(figure: Figure, views: Sequence[StoredView]) -> None:
    """Say which of two datasets has which colour. Two of one name are told apart by their folders."""
    have_one_name = views[0].manifest.name == views[1].manifest.name
    labels = []
    for view in views:
        label = f"{view.manifest.label}, {sum(view.sizes.values()):,} rows"
        if have_one_name:
            label += f", in {one_line(view.folder.name, 20)}"
        labels.append(label)
    handles = [Patch(color=BLUE, alpha=0.5), Patch(color=ORANGE, fill=False, linewidth=1.6)]
    place = (0.985, 1 - 0.56 / figure.get_figheight())
    figure.legend(handles, labels, loc="center right", bbox_to_anchor=place, ncols=2)


def _complete(table: Columns, *names: str) -> np.ndarray:
    """Return the named columns as (names, cases), for the cases that have them all."""
    if not all(name in table for name in names):
        return np.empty((len(names), 0))
    values = np.array([table[name] for name in names])
    return values[:, np.isfinite(values).all(axis=0)]


def _range(samples: Sequence[np.ndarray]) -> tuple[float, float]:
    """Return limits that hold all values, but for any so far out that the rest would shrink to a line."""
    kept = np.concatenate([_without_outliers(values) for values in samples if len(values)])
    low, high = kept.min(), kept.max()
    if high - low > 1e-9 * abs(high):
        return low, high
    padding = abs(high) / 10 or 1
    return low - padding, high + padding


def _without_outliers(values: np.ndarray) -> np.ndarray:
    low, high = np.quantile(values, [0.02, 0.98], method="nearest")
    if low == high:
        return values
    reach = 2 * (high - low)
    return values[(low - reach <= values) & (values <= high + reach)]


def _histogram(axes: Axes, tables: Sequence[Columns], name: str) -> None:
    """Draw the first table's column filled, and the second's as a line."""
    samples = [_complete(table, name)[0] for table in tables]
    limits = _range(samples)
    outliers = 0
    for index, values in enumerate(samples):
        if not len(values):
            continue
        counts, edges = np.histogram(values, BINS, limits)
        outliers += len(values) - counts.sum()
        percents = 100 * counts / len(values)
        if len(tables) == 1:
            axes.stairs(counts, edges, fill=True, color=BLUE, alpha=0.85)
        elif index == 0:
            axes.stairs(percents, edges, fill=True, color=BLUE, alpha=0.5)
        else:
            axes.stairs(percents, edges, color=ORANGE, linewidth=1.6)
    axes.set_xlabel(one_line(name, 26))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    _note_outliers(axes, outliers)


def _scatter(axes: Axes, tables: Sequence[Columns], x_name: str, y_name: str) -> None:
    samples = [_complete(table, x_name, y_name) for table in tables]
    left, right = _range([x for x, _ in samples])
    bottom, top = _range([y for _, y in samples])
    outliers = 0
    for (x, y), colour in zip(samples, COLOURS, strict=False):
        inside = (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
        size, opacity = (2, 0.35) if len(x) > 2000 else (4, 0.7)
        # The smaller dataset goes on top, where the larger cannot hide it.
        axes.plot(x[inside], y[inside], "o", ms=size, mew=0, color=colour, alpha=opacity, zorder=-len(x))
        outliers += int(np.count_nonzero(~inside))
    axes.set(xlabel=x_name, ylabel=y_name)
    _note_outliers(axes, outliers)


def _note_outliers(axes: Axes, count: int) -> None:
    if count:
        axes.set_title(f"{count:,} off the scale", loc="right", size=8, color=FAINT, pad=2)
