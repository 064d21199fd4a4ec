"""Build a registered dataset as `convert` and `load_dataset` do: in the cache, and fetching what it needs."""

from pathlib import Path
from typing import Any

from hub.build.engine import build, earlier_build
from hub.builder import Builder
from hub.cache import Cache
from hub.fetch import download, open_download
from hub.store.manifest import Manifest
from hub.subset import StreamingBuilder


def build_named(
    builder: Builder,
    cache: Cache,
    config: str | None,
    source: Path | None = None,
    out: Path | None = None,
    server: str | None = None,
    **how: Any,
) -> Manifest:
    """Build a dataset, and return its manifest.

    Args:
        builder: The dataset's builder. A `StreamingBuilder` converts while it downloads.
        cache: Where downloads go.
        config: The view that is needed, which decides the files to download.
        source: The files to build from. By default they are the published ones.
        out: The folder to build in. By default it is the dataset's place in the cache.
        server: A mirror to use in place of the dataset's host.
        **how: Further arguments of `build`.
    """
    about = builder.about
    if out is None:
        out = cache.dataset(about.name, about.version)
        how["real_only"] = not about.synthetic
        # Each data version has a folder of its own, and the first build there inherits the user's options.
        built = filter(None, map(earlier_build, cache.versions_before(about.name, about.version)))
        how["predecessor"] = next(built, None)

    remote = builder.remote(config)
    if source or remote is None:
        return build(builder, source, out, **how)
    downloads = cache.downloads(about.name)
    if isinstance(builder, StreamingBuilder):
        with open_download(remote, downloads, about, server) as files:
            return build(builder, files, out, **how)
    download(remote, downloads, about, server)
    return build(builder, downloads, out, **how)
