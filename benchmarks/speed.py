"""`python -m benchmarks.speed WORK`: conversion, sampling and size, beside the conventional pipeline."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import torch
from isal import igzip

from baselines import FieldSpec, SurfaceLoader
from baselines.fields.draws import Keep
from benchmarks import conventional
from benchmarks.releases import COMMAND, distinct_release
from hub.resolve import open_view
from hub.source.tar import JoinedParts

DRAWN_POINTS = 8192


def seconds(work: Callable[[], object]) -> float:
    """Do the work, and return how long it took."""
    os.sync()  # or the previous step's writing would be billed to this one
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def wall_and_cpu(work: Callable[[], object]) -> tuple[float, float]:
    """Do the work, and return its seconds on the clock, and its seconds of CPU with those of its children."""
    before = sum(os.times()[:4])
    return seconds(work), sum(os.times()[:4]) - before


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Bind this thread, and the processes that it starts, to this many cores."""
    usable = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(usable)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, usable)


def inflate(parts: list[Path]) -> None:
    """Decompress the parts and discard the bytes, which is the least that any pipeline must do."""
    with JoinedParts(parts) as joined, igzip.open(joined) as stream:
        while stream.read(2**20):
            pass


def convert(source: Path, out: Path) -> None:
    """Convert by the command, as a user would, so that its start-up counts."""
    shutil.rmtree(out, ignore_errors=True)
    options = [f"--source={source}", f"--out={out}", "--synthetic"]
    subprocess.run([COMMAND, "convert", "blendednetpp", *options], check=True, stdout=sys.stderr)


def draw_seconds(store: Path, keep: Keep) -> float:
    """Return the seconds a case that the loader takes to draw an epoch, at the best of three."""
    view = open_view(store)
    rows = view.rows("train")

    def first_epoch() -> float:  # a later one may have been drawn ahead
        loader = SurfaceLoader(rows, FieldSpec.from_view(view), points=DRAWN_POINTS, keep=keep)
        return seconds(lambda: sum(1 for _ in loader))

    return min(first_epoch() for _ in range(3)) / len(rows)


@click.command()
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--cases", default=400, show_default=True, help="The size of the generated release.")
@click.option(
    "--source", type=click.Path(exists=True, path_type=Path), help="A folder of parts to use instead."
)
def main(work: Path, cases: int, source: Path | None) -> None:
    """Time both pipelines. WORK keeps the generated release between runs, and needs 12 MB a case."""
    work.mkdir(parents=True, exist_ok=True)
    source = source or distinct_release(work / f"distinct-{cases}", cases)
    parts = sorted(source.glob("*.part-*"))
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        tree, hdf5, store = (Path(scratch, name) for name in ("tree", "cases.h5", "store"))
        inflate(parts)  # every pipeline finds the parts in the page cache
        with on_cores(2):
            times = {"conventional": wall_and_cpu(lambda: conventional.convert(parts, tree, hdf5))}
            times["ours, two cores"] = wall_and_cpu(lambda: convert(source, store))
        with on_cores(1):
            times["ours, one core"] = wall_and_cpu(lambda: convert(source, store))
            times["bare decompression and checksums"] = wall_and_cpu(lambda: inflate(parts))
            cases = sum(open_view(store).sizes.values())
            hdf5_epochs = [seconds(lambda: conventional.draw_epoch(hdf5, DRAWN_POINTS)) for _ in range(2)]
            draws = {"HDF5": min(hdf5_epochs) / cases}
            draws |= {f"ours, from {keep}": draw_seconds(store, keep) for keep in ("disk", "memory")}
        sizes = {
            "archive": sum(part.stat().st_size for part in parts),
            "HDF5, without faces or areas": hdf5.stat().st_size,
            "store": sum(file.stat().st_size for file in store.rglob("*") if file.is_file()),
        }

    click.echo(f"Converting {cases} cases")
    for name, (taken, cpu) in times.items():
        speed = times["conventional"][0] / taken
        on_clock = f"{1000 * taken / cases:7.1f} ms a case {speed:6.1f}x"
        click.echo(f"  {name:34}{on_clock} {1000 * cpu / cases:7.1f} ms of CPU")
    click.echo(f"Drawing {DRAWN_POINTS} points on one core")
    for name, taken in draws.items():
        click.echo(f"  {name:34}{1000 * taken:7.2f} ms a case {draws['HDF5'] / taken:6.1f}x")
    click.echo("Size")
    for name, size in sizes.items():
        click.echo(f"  {name:34}{size / cases / 1e6:7.2f} MB a case {size / sizes['archive']:6.2f}x")


if __name__ == "__main__":
    main()
