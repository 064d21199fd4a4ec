"""`blendednet shapes`."""

import importlib.util
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from baselines.commands.common import importing_models, out_option, print_lines, seed_option
from hub.errors import DataError, UsageError
from hub.folders import choose_folder, write_files
from hub.text import aligned, csv_bytes

if TYPE_CHECKING:
    from baselines.shapes.clouds import Shapes
    from baselines.shapes.latent_map import LatentMap

MOST_DATASETS = 6  # The picture has a colour and an example for each.

Source = tuple[str, str | None]
"""A DATA, and the config to open."""


@click.command()
@click.argument("data", nargs=-1)
@click.option(
    "--lofts",
    multiple=True,
    metavar="DATA",
    help="Add lofts of this dataset's planforms, which need only its table. Repeatable.",
)
@click.option(
    "--limit",
    type=click.IntRange(3),
    default=1200,
    show_default=True,
    help="The most shapes of each dataset. They are chosen at random.",
)
@click.option("--steps", type=click.IntRange(1), default=3000, show_default=True, help="Of training.")
@seed_option
@out_option("shapes")
def shapes(
    data: tuple[str, ...], lofts: tuple[str, ...], limit: int, steps: int, seed: int, out: Path | None
) -> None:
    """Map the shapes of two or more datasets, by t-SNE of a PointNet autoencoder's latent space.

    Each DATA gives its surfaces or, if it has only a table, lofts of its planforms.
    """
    sources: list[Source] = [(name, None) for name in dict.fromkeys(data)]
    sources += [(name, "scalars") for name in dict.fromkeys(lofts)]
    count = len(sources)
    if not 2 <= count <= MOST_DATASETS:
        raise UsageError(
            f"Give from 2 to {MOST_DATASETS} different datasets, as DATA or --lofts, not {count}"
        )
    out = choose_folder(out, "shapes")
    if not importlib.util.find_spec("sklearn"):
        raise DataError("t-SNE needs scikit-learn. Install it with: pip install 'blendednet[baselines]'")
    with importing_models():
        from baselines.shapes.latent_map import make_map
        from baselines.shapes.picture import draw_map
        from hub.pictures import encode

    latent = make_map(_read_datasets(sources, limit, seed), steps, seed)
    write_files(out, {"shapes.png": encode(draw_map(latent)), "shapes.csv": csv_bytes(latent.columns())})
    print_lines(*_separation_lines(latent), "", *_error_lines(latent), "")
    print_lines(f"Wrote shapes.png and shapes.csv to {out}")


def _read_datasets(sources: list[Source], limit: int, seed: int) -> list["Shapes"]:
    """Read the shapes of each DATA and config. Datasets of one name are told apart by their DATA."""
    import numpy as np

    from baselines.shapes.clouds import read_shapes
    from hub.resolve import announce, open_view

    views = [open_view(data, config) for data, config in sources]
    random = np.random.default_rng(seed)
    datasets = []
    for view in views:
        announce(view)
        datasets.append(read_shapes(view, limit, seed, random))
    labels = [dataset.label for dataset in datasets]
    for index, (data, _) in enumerate(sources):
        if labels.count(labels[index]) > 1:
            datasets[index] = replace(datasets[index], label=f"{labels[index]} from {data}")
    return datasets


def _separation_lines(latent: "LatentMap") -> list[str]:
    table = [["dataset", "shapes", "same dataset", "by chance"]]
    for index, dataset in enumerate(latent.datasets):
        count = f"{len(dataset.clouds):,} of {dataset.distinct:,}"
        table.append([dataset.label, count, *(f"{share:.1%}" for share in latent.separation(index))])
    table.append(["all", f"{len(latent.places):,}", *(f"{share:.1%}" for share in latent.separation())])
    return ["Shapes whose nearest neighbour in the latent space is of the same dataset", *aligned(table)]


def _error_lines(latent: "LatentMap") -> list[str]:
    errors = latent.errors
    table = [
        ["the autoencoder", f"{errors.rebuilt:.2%}"],
        ["one mean shape for all", f"{errors.mean_shape:.2%}"],
        ["as many random points of the true surface", f"{errors.redrawn:.2%}"],
    ]
    heading = f"Chamfer distance on {latent.held_out.sum():,} held-out shapes, over a bounding box's diagonal"
    return [heading, *aligned(table)]
