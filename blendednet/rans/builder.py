"""`blendednet-rans`: real CFD that comes with the package."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from blendednet.cases.description import PARTITIONS, RELEASE_COLUMNS
from blendednet.cases.facts import AircraftFacts
from blendednet.release.builders import UNIT_REFERENCE
from hub.builder import About, Builder, Job

# More batches are another data version.
BATCHES = 11


class Rans(Builder):
    """Builds `blendednet-rans` from the solved batches in the package."""

    about = About(
        name="blendednet-rans",
        version="1.0.0",
        summary="Blended wing bodies solved by SU2 on a coarse mesh. Not BlendedNet++. Needs no download.",
        licence="CC0 1.0",
        citation="",
        configs=("fields", "scalars"),
        partitions=PARTITIONS,
        licence_id="cc0-1.0",
        bundled=True,
        columns=RELEASE_COLUMNS,
        facts=asdict(AircraftFacts(lofted=True, mach_floor=0.3)),
        faults=(
            UNIT_REFERENCE,
            "The mesh, `--mesh medium`, is coarse by any standard: a half model of 24,100 points, "
            "with y+ near 2, solved by SU2 8.5 with Spalart-Allmaras. "
            "One of 81,000 points gives about 3% less lift and 10 counts less drag.",
            "On 24 real BlendedNet rows above Mach 0.38, the same method is off by 0.0032 in CL and 12.6 "
            "counts in CD on average. Near the stall it lifts more than FUN3D does.",
            "Below Mach 0.3 the flow was solved at 0.3, and its pressures were scaled by linear theory.",
            "Stalled flows without a steady state are missing, so high angles of attack are thinly covered.",
        ),
    )
    needs_source = False

    def job(self, source: Path | None, **_: Any) -> Job:
        """Return the job. It needs no source."""
        from blendednet.rans.batches import RansJob, RansRelease

        return RansJob(RansRelease(BATCHES))
