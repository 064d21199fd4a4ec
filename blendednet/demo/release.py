"""A synthetic release, in the file formats of the real one."""

import csv
import hashlib
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from blendednet.cases.convert import SYNTHETIC_TITLE
from blendednet.demo.flow import surface_fields
from blendednet.demo.sampling import sample_cases
from blendednet.forces import Reference, coefficients, friction_loads, pressure_loads
from blendednet.loft import loft
from blendednet.mesh.surface import make_surface
from blendednet.mesh.write import legacy_vtk_bytes
from hub.builder import SourceFile
from hub.source import Member

MEAN_HALF_SPAN = 0.8


@dataclass
class DemoRelease:
    """Makes each file as it is asked for. It is a container to `hub.source.Source`."""

    train: int
    test: int
    points: int
    seed: int = 0
    paths: list[Path] = field(default_factory=list, init=False, repr=False)
    bytes_read: int = field(default=0, init=False, repr=False)
    made: int = field(default=0, init=False, repr=False)
    _files: list[SourceFile] = field(default_factory=list, init=False, repr=False)

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """Each file's name and bytes: the surfaces of a split, then its table."""
        for offset, (split, count) in enumerate([("train", self.train), ("test", self.test)]):
            rows = []
            for number, case in enumerate(sample_cases(count, 2 * self.seed + offset)):
                content, forces = surface_file(case, self.points)
                rows.append({"case_name": f"case_{number:04d}", **case, **forces})
                self.made += 1
                yield f"{split}/vtk/case_{number:04d}.vtk", content
            table = io.StringIO()
            writer = csv.DictWriter(table, rows[0], lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
            yield f"{split}/cases.csv", table.getvalue().encode()

    def members(self, select: Callable[[str], bool]) -> Iterator[Member]:
        for name, content in self.contents():
            if select(name):
                self._files.append(SourceFile(name, len(content), hashlib.sha256(content).hexdigest()))
                yield Member(name, len(content), lambda content=content: content)  # type: ignore[misc]

    def files(self) -> list[SourceFile]:
        return self._files


def surface_file(case: dict[str, float], points: int) -> tuple[bytes, dict[str, float]]:
    """A case's VTK file, and the integrals of its fields at six digits."""
    # As in the release, a larger aircraft has more points.
    shape = loft(case, round(points * (case["b1"] + case["b2"] + case["b3"]) / MEAN_HALF_SPAN))
    surface = make_surface(shape.points, shape.faces, surface_fields(case, shape))
    cp, cf, reference = surface.fields["cp"], surface.fields["cf"], Reference()
    loads = pressure_loads(surface.points, surface.vector_areas, cp, reference)
    loads += friction_loads(surface.points, surface.areas, cf, reference)
    forces = zip(("cl", "cd", "cm"), coefficients(loads, case["alpha_deg"]), strict=True)

    # As in the release: float64 components, and wound inward.
    arrays = dict(zip(("cp", "cf_x", "cf_y", "cf_z"), np.vstack([cp, cf.T]).astype(np.float64), strict=True))
    content = legacy_vtk_bytes(surface.points, surface.faces[:, ::-1], arrays, SYNTHETIC_TITLE)
    return content, {name: float(f"{value:.6g}") for name, value in forces}
