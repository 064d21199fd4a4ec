"""A synthetic release, in the file formats of the real one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from blendednet.cases.convert import SYNTHETIC_TITLE
from blendednet.demo.flow import surface_fields
from blendednet.demo.sections import DEMO_AIRCRAFT
from blendednet.forces import Reference, coefficients, friction_loads, pressure_loads
from blendednet.loft import loft
from blendednet.mesh.surface import make_surface
from blendednet.mesh.write import legacy_vtk_bytes
from blendednet.release.made import MadeCase, MadeRelease
from blendednet.sampling import sample_cases, six_digits

MEAN_HALF_SPAN = 0.8


@dataclass
class DemoRelease(MadeRelease):
    """This many training and test cases, with about `points` points each."""

    train: int
    test: int
    points: int
    seed: int = 0

    def __len__(self) -> int:
        return self.train + self.test

    def cases(self, split: str) -> Iterator[MadeCase]:
        """Make the cases of `train` or `test`. No two seeds or splits share a random stream."""
        if split == "train":
            cases = sample_cases(self.train, 2 * self.seed)
        else:
            cases = sample_cases(self.test, 2 * self.seed + 1)
        for number, case in enumerate(cases):
            content, forces = surface_file(case, self.points)
            yield MadeCase(f"case_{number:04d}", case | forces, content)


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
