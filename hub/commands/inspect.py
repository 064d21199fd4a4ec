"""`blendednet list`, `info` and `verify`. None of them downloads."""

import click

from hub.cli import view_options
from hub.errors import DataError
from hub.progress import printable


@click.command("list")
def list_datasets() -> None:
    """List the datasets that can be built, and which are in the cache."""
    from hub.cache import Cache
    from hub.registry import builder_names, get_builder
    from hub.store.manifest import MANIFEST_FILE

    cache = Cache.at()
    for name in builder_names():
        about = get_builder(name).about
        built = (cache.dataset(name, about.version) / MANIFEST_FILE).is_file()
        click.echo(f"{name:16} {about.version}  {'built' if built else '':5}  {about.summary}")
    click.echo(f"\nCache: {cache.root}")


@click.command()
@click.argument("data")
@view_options
@click.option("--json", "as_json", is_flag=True, help="Print the whole manifest.")
def info(data: str, config: str | None, partition: str, as_json: bool) -> None:
    """Describe a built dataset: splits, columns, statistics and rejected cases."""
    from hub.report import describe_view
    from hub.resolve import open_view

    view = open_view(data, config, partition, fetch=False)
    click.echo(
        view.manifest.model_dump_json(indent=1) if as_json else printable("\n".join(describe_view(view)))
    )


@click.command()
@click.argument("data")
@view_options
def verify(data: str, config: str | None, partition: str) -> None:
    """Check every file, fingerprint and split of a built dataset."""
    from hub.resolve import open_view
    from hub.store.verify import find_problems

    view = open_view(data, config, partition, fetch=False)
    if problems := find_problems(view.folder):
        lines = [f"{view.folder} is damaged:", *problems, "Convert it again to repair it."]
        raise DataError("\n".join(lines))
    click.echo(printable(f"{view.manifest.label}: all {len(view.manifest.files)} files are sound"))
