"""The `airfoilopt` dataset. Listing datasets imports this, so NumPy waits for a job."""

from pathlib import Path
from typing import Any

from airfoilopt.upstream import pinned_commit
from hub.builder import About, Builder, Job
from hub.errors import UsageError
from hub.fetch import Remote


class AirfoilOpt(Builder):
    about = About(
        name="airfoilopt",
        version="1.0.0",
        summary="Airfoils optimized for drag with RANS, their starting shapes and the steps between",
        licence="None stated by the authors; EngiBench gives the optimized set as CC BY-NC-SA 4.0",
        citation="C. Diniz and M. Fuge, Optimizing Diffusion to Diffuse Optimal Designs, AIAA 2024-2013",
        configs=("optima", "trajectories"),
    )

    def remote(self, config: str | None = None) -> Remote:
        self.about.check_config(config)
        return pinned_commit(with_trajectories=config == "trajectories")

    def job(self, source: Path | None, **options: Any) -> Job:
        from airfoilopt.job import AirfoilJob

        if source is None:
            raise UsageError("airfoilopt needs a source: the upstream repository, its data folder or a zip.")
        return AirfoilJob(source)
