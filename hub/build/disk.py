"""Before a build that downloads: decide whether the disk can keep the archive, and state the costs."""

import shutil
from pathlib import Path

from hub.errors import DataError
from hub.fetch.download_folder import PARTS_ON_DISK, Download
from hub.fetch.receipt import in_units
from hub.subset import StreamingBuilder, Subset, splits_of

STORE_OVER_ARCHIVE = 0.9
# The store's size is only an estimate. It is raised before keeping the archive, and lowered before refusing.
KEEPING_MARGIN = 1.2
REFUSING_MARGIN = 0.5


def plan_disk(download: Download, builder: StreamingBuilder, subset: Subset, out: Path) -> None:
    """Tell `download` whether to keep its parts. Raise `DataError` if the disk is too small for the build."""
    archive = sum(file.size or 0 for file in download.files)
    stored = sum(path.stat().st_size for path in out.glob("arrays/*/*/*"))
    growth = max(0, _store_bytes(builder, subset, archive) - stored)
    growth_here = growth if download.folder.stat().st_dev == out.stat().st_dev else 0
    free = shutil.disk_usage(download.folder).free
    left = download.bytes_left(download.missing)

    download.keeps_parts = False
    if any(name.lower().endswith(".zip") for name in download.missing):
        held, plan = 0, "Only the zip's directory and the members that the build lacks are fetched."
    # Whoever needs all the training cases soon wants the rest.
    elif subset.arrays and subset.has_all("train") and left + KEEPING_MARGIN * growth_here <= free:
        download.keeps_parts = True
        held, plan = left, "The archive is converted as it arrives, and is kept."
    else:
        held = sum(sorted(file.size or 0 for file in download.missing.values())[-PARTS_ON_DISK:])
        plan = (
            "Each part is deleted once it is read, so a build that is stopped or extended fetches it again. "
            "`blendednet download` keeps them all."
        )

    if held + REFUSING_MARGIN * growth_here > free:
        raise DataError(
            f"This build needs about {in_units(held + growth_here)} more disk space, and {download.folder} "
            f"has {in_units(free)} free. Free some, use another disk with BLENDEDNET_HOME, or take a part "
            "with --split or --limit."
        )
    download.announce(
        f"Building: {subset}. {plan}",
        f"Peak disk: about {in_units(growth)} for the store, and {in_units(held)} for the download; "
        f"{in_units(free)} is free",
    )


def _store_bytes(builder: StreamingBuilder, subset: Subset, archive_bytes: int) -> int:
    """Estimate the size of a subset's store, given that of the published files."""
    total = 0.0
    for group, limit in subset.limits.items():
        share = sum(builder.split_shares[split] for split in splits_of(group))
        entire = STORE_OVER_ARCHIVE * archive_bytes * share
        total += entire if limit is None else min(entire, limit * builder.case_bytes)
    return round(total) if subset.arrays else 0
