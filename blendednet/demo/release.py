"""A synthetic release, made file by file in the formats of the real one, and fed to the real converter."""

import csv
import hashlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import numpy as np

from blendednet.cases.convert import SYNTHETIC_TITLE
from blendednet.demo.flow import surface_fields
from blendednet.demo.sections import DEMO_AIRCRAFT
from blendednet.forces import Reference, coefficients, friction_loads, pressure_loads
from blendednet.loft import loft
from blendednet.mesh.surface import make_surface
from blendednet.mesh.write import legacy_vtk_bytes
from blendednet.release.job import ReleaseJob
from blendednet.sampling import sample_cases, six_digits
from hub.builder import SourceFile
from hub.source import Select, Source, SourceMember

MEAN_HALF_SPAN = 0.8


class DemoRelease:
    """This many training and test cases, with about `points` points each. It is a container to `Source`."""

    is_seekable: ClassVar[bool] = False

    def __init__(self, train: int, test: int, points: int, seed: int = 0) -> None:
        self.sizes, self.points, self.seed = {"train": train, "test": test}, points, seed
        self.paths: list[Path] = []
        self.bytes_read = 0
        self.made: dict[str, SourceFile] = {}
        """The files that were made so far."""

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """Yield each file's name and bytes: the surfaces of a split, then its table."""
        for position, (split, count) in enumerate(self.sizes.items()):
            rows = []
            # No two seeds or splits share a random stream.
            for number, case in enumerate(sample_cases(count, 2 * self.seed + position)):
                content, forces = surface_file(case, self.points)
                name = f"case_{number:04d}"
                rows.append({"case_name": name, **case, **forces})
                yield f"{split}/vtk/{name}.vtk", content
            table = io.StringIO()
            writer = csv.DictWriter(table, rows[0], lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
            yield f"{split}/cases.csv", table.getvalue().encode()

    def members(self, select: Select) -> Iterator[SourceMember]:
        """Yield the files whose names `select` takes, and note their checksums."""
        for name, content in self.contents():
            self.made[name] = SourceFile(name, len(content), hashlib.sha256(content).hexdigest())
            if select(name):
                yield SourceMember(name, len(content), lambda content=content: content)  # type: ignore[misc]

    def files(self, select: Select) -> list[SourceFile]:
        """Return the selected files."""
        return [file for name, file in self.made.items() if select(name)]


class DemoJob(ReleaseJob):
    """Converts a synthetic release, as if it were BlendedNet++."""

    def __init__(self, release: DemoRelease) -> None:
        super().__init__(Source({"": release}), "x3", synthetic=True)
        self._release = release
        self.items_key = [release.sizes, release.points, release.seed]

    def fraction_read(self) -> float:
        """Return about the share of the cases that were made so far."""
        return len(self._release.made) / sum(self._release.sizes.values())


def surface_file(case: dict[str, float], points: int) -> tuple[bytes, dict[str, float]]:
    """Make a case's VTK file. Also return `cl`, `cd` and `cm`, the integrals of its fields at six digits."""
    # As in the release, a larger aircraft has more points.
    half_span = case["b1"] + case["b2"] + case["b3"]
    shape = loft(case, round(points * half_span / MEAN_HALF_SPAN), DEMO_AIRCRAFT)
    surface = make_surface(shape.points, shape.faces, surface_fields(case, shape))
    cp, cf = surface.fields["cp"], surface.fields["cf"]
    loads = pressure_loads(surface.points, surface.vector_areas, cp, Reference())
    loads += friction_loads(surface.points, surface.areas, cf, Reference())
    cl, cd, cm = map(six_digits, coefficients(loads, case["alpha_deg"]))

    # As in the release: float64 components, and wound inward.
    cf_x, cf_y, cf_z = cf.astype(np.float64).T
    arrays = {"cp": cp.astype(np.float64), "cf_x": cf_x, "cf_y": cf_y, "cf_z": cf_z}
    content = legacy_vtk_bytes(surface.points, surface.faces[:, ::-1], arrays, SYNTHETIC_TITLE)
    return content, {"cl": cl, "cd": cd, "cm": cm}
