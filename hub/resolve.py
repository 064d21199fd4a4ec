"""From what the user calls a dataset, a name or a folder, to an open view of it."""

import os
import re
from pathlib import Path

from filelock import FileLock

from hub.builder import Builder
from hub.cache import Cache
from hub.errors import DataError, UsageError
from hub.progress import say
from hub.registry import builder_names, get_builder
from hub.store.manifest import MANIFEST_FILE, read_manifest
from hub.store.reading import StoredView, open_folder

Data = str | os.PathLike[str]


def open_view(
    data: Data,
    config: str | None = None,
    partition: str = "default",
    *,
    revision: str | None = None,
    cache_dir: Data | None = None,
    fetch: bool = True,
) -> StoredView:
    """Open a registered name or a built folder. A name wins over a folder called the same: use `./name`.

    A named dataset is built if it is missing; unless `fetch` is false, it is also downloaded.
    """
    if isinstance(data, str) and data in builder_names():
        folder = _cached_build(get_builder(data), config, revision, Cache.at(cache_dir), fetch)
    elif not (folder := Path(data).expanduser()).is_dir():
        raise DataError(f"{str(data)!r} is neither a folder nor one of: {', '.join(builder_names())}")
    view = open_folder(folder, config, partition)
    if revision not in (None, view.manifest.version):
        raise DataError(f"{folder} has data version {view.manifest.version}, not {revision}")
    return view


def announce(view: StoredView) -> None:
    """Say what nobody who uses these rows should miss."""
    if view.manifest.synthetic:
        say(f"Using {view.manifest.label}")
    if view.rejected:
        say(
            f"{len(view.rejected)} cases of {view.manifest.name} were rejected when it was built, and are "
            "left out. `blendednet info` lists them."
        )


def _cached_build(
    builder: Builder, config: str | None, revision: str | None, cache: Cache, fetch: bool
) -> Path:
    about = builder.about
    about.check_config(config)
    if revision and not re.fullmatch(r"\d+\.\d+\.\d+", revision):
        raise UsageError(f"revision must be a data version such as {about.version}, not {revision!r}")
    folder = cache.dataset(about.name, revision or about.version)
    wanted = config or (about.configs[0] if fetch else None)
    if _is_built(folder, builder, wanted):
        return folder
    if revision not in (None, about.version):
        raise DataError(
            f"{about.name} {revision} is not in {cache.root}, and this release builds {about.version}"
        )

    remote = builder.remote(config)
    if builder.needs_source and not (remote and fetch):
        command = f"blendednet convert {about.name}" + ("" if remote else " --source DIR --out DIR")
        raise DataError(f"{about.name} is not built in {cache.root}. Run `{command}`.")

    from hub.build import build
    from hub.fetch import download

    cache.lock(about.name).parent.mkdir(parents=True, exist_ok=True)
    with FileLock(cache.lock(about.name)):
        if not _is_built(folder, builder, wanted):  # another process may have done it meanwhile
            source = cache.downloads(about.name) if remote else None
            if remote and source:
                download(remote, source, about)
            say(f"Building {about.name} in {folder}")
            build(builder, source, folder, real_only=not about.synthetic)
    return folder


def _is_built(folder: Path, builder: Builder, config: str | None) -> bool:
    if not (folder / MANIFEST_FILE).is_file():
        return False
    manifest, about = read_manifest(folder), builder.about
    if (manifest.name, manifest.synthetic) != (about.name, about.synthetic):
        raise DataError(f"{folder} should hold {about.name}, but holds {manifest.label}. Move it elsewhere.")
    return config is None or config in manifest.views
