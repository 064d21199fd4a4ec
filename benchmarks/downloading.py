"""`python -m benchmarks.downloading WORK`: what subsets fetch and hold, and converting while downloading.

The host is the tests' loopback Dataverse, in this process.
"""

import io
import os
import subprocess
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.releases import COMMAND, distinct_release, repeated_release
from hub.source import open_source
from hub.store.reading import open_folder
from tests.support.hosts import DataverseHost

# As many cases as BlendedNet has, so that the tables and the zip's directory have their real size.
ZIP_TRAIN, ZIP_TEST, ZIP_POINTS = 8830, 870, 1100
PARTS = 14
LIMIT = 100
POLL_SECONDS = 0.05


class Outcome(NamedTuple):
    """What one command cost. Sizes are in bytes."""

    seconds: float
    fetched: int
    peak_disk: int
    final_disk: int
    fingerprint: str | None


def disk_used(folder: Path) -> int:
    """Return the bytes of the files under `folder`, while they may come and go."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


def run(host: DataverseHost, work: Path, verb: str, *options: str) -> Outcome:
    """Run `download` or `convert` with an empty cache."""
    os.sync()
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        store = Path(scratch, "store")
        if verb == "convert":
            options = (*options, f"--out={store}", "--synthetic")
        environment = os.environ | {"BLENDEDNET_HOME": scratch, "BLENDEDNET_SERVER": host.url}
        command = [str(COMMAND), verb, "blendednetpp", *options]
        sent_before, peak, start = host.link.sent, 0, time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak = max(peak, disk_used(Path(scratch)))
                time.sleep(POLL_SECONDS)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise click.ClickException(f"{command} failed")
        fingerprint = open_folder(store).fingerprint if store.exists() else None
        return Outcome(seconds, host.link.sent - sent_before, peak, disk_used(Path(scratch)), fingerprint)


def as_zip(source: Path) -> bytes:
    """Return a release's files as a zip. Only the tables are compressed, which saves minutes here."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for member in open_source(source).members(lambda name: True):
            method = zipfile.ZIP_STORED if member.name.endswith(".vtk") else zipfile.ZIP_DEFLATED
            archive.writestr(member.name, member.read(), method)
    return content.getvalue()


def in_equal_parts(source: Path) -> dict[str, bytes]:
    """Return a release's archive, cut into as many parts as the real one has."""
    whole = b"".join(part.read_bytes() for part in sorted(source.glob("*.part-*")))
    size = -(-len(whole) // PARTS)
    return {f"release.tar.gz.part-{n:02d}": whole[n * size : (n + 1) * size] for n in range(PARTS)}


def measure_zip(work: Path) -> list[str]:
    """Return lines on the share of a zip that its tables take, and its test split."""
    archive = as_zip(repeated_release(work / "repeated-zip", ZIP_TRAIN, ZIP_TEST, ZIP_POINTS))
    lines = [f"A zip of {len(archive) / 1e6:.0f} MB, with {ZIP_TRAIN + ZIP_TEST} cases"]
    with DataverseHost({"release.zip": archive}) as host:
        for options in (["--config", "scalars"], ["--split", "test"]):
            fetched = run(host, work, "convert", *options).fetched
            lines.append(
                f"  {' '.join(options):18}{fetched / 1e6:7.1f} MB fetched {fetched / len(archive):7.2%}"
            )
    return lines


def measure_tar(work: Path, source: Path, slowness: tuple[float, ...]) -> list[str]:
    """Return lines on the disk that a limited build takes, and on the time that a whole one does."""
    parts = in_equal_parts(source)
    size, part_size = sum(map(len, parts.values())), max(map(len, parts.values()))
    lines = [f"A tar.gz of {size / 1e6:.0f} MB, in {PARTS} parts"]
    with DataverseHost(parts) as host:
        few = run(host, work, "convert", f"--limit={LIMIT}")
        lines.append(
            f"  --limit {LIMIT}: a store of {few.final_disk / 1e6:.0f} MB, and at the peak "
            f"{(few.peak_disk - few.final_disk) / part_size:.2f} parts more; {few.fetched / size:.0%} fetched"
        )
        local = run(host, work, "convert", f"--source={source}")
        lines.append(f"  converting from disk: {local.seconds:.1f} s")
        for factor in slowness:
            host.link.rate = size / (factor * local.seconds)
            alone, both = run(host, work, "download"), run(host, work, "convert")
            if both.fingerprint != local.fingerprint:
                raise click.ClickException("Converting while downloading gave another dataset")
            lines.append(
                f"  at {host.link.rate / 1e6:.0f} MB/s: download {alone.seconds:.1f} s, "
                f"with converting {both.seconds:.1f} s ({both.seconds / alone.seconds - 1:+.1%})"
            )
    return lines


@click.command()
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--cases", default=400, show_default=True, help="The size of the generated tar.gz.")
@click.option(
    "--source", type=click.Path(exists=True, path_type=Path), help="A folder of parts to use instead."
)
@click.option(
    "--slowness",
    type=click.FloatRange(0, min_open=True),
    multiple=True,
    default=(2, 4),
    show_default=True,
    help="Throttle the link until it takes this many times as long as converting. Repeatable.",
)
def main(work: Path, cases: int, source: Path | None, slowness: tuple[float, ...]) -> None:
    """Measure against a loopback host. WORK keeps the generated releases between runs, and needs 4 GB."""
    work.mkdir(parents=True, exist_ok=True)
    source = source or distinct_release(work / f"distinct-{cases}", cases)
    click.echo("\n".join([*measure_zip(work), *measure_tar(work, source, slowness)]))


if __name__ == "__main__":
    main()
