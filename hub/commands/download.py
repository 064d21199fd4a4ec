"""`blendednet download`."""

from pathlib import Path

import click

from hub.errors import UsageError

server_option = click.Option(
    ["--server"], metavar="URL", help="A mirror to use in place of the dataset's host."
)


@click.command(params=[server_option])
@click.argument("name")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="[default: the cache]")
@click.option("--config", help="Also fetch the files that only this view needs.")
def download(name: str, out: Path | None, config: str | None, server: str | None) -> None:
    """Fetch a dataset's published files and check them. Run it again to resume."""
    click.echo(fetch_release(name, out, config, server))


def fetch_release(name: str, out: Path | None, config: str | None, server: str | None) -> Path:
    from hub import fetch
    from hub.cache import Cache
    from hub.registry import get_builder

    builder = get_builder(name)
    builder.about.check_config(config)
    remote = builder.remote(config)
    if remote is None:
        raise UsageError(f"{name} has nothing to download. See `blendednet convert {name} --help`.")
    folder = out or Cache.at().downloads(name)
    fetch.download(remote, folder, builder.about, server)
    return folder
