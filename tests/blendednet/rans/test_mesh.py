from collections import Counter

import numpy as np
import pytest
import pyvista
from hypothesis import given, settings
from hypothesis import strategies as st

from airfoilopt.su2.mesh import MeshError
from blendednet.aircraft import BLENDEDNET, BLENDEDNETPP, aircraft_of
from blendednet.loft import loft
from blendednet.planform import BOUNDS
from blendednet.rans.mesh import RESOLUTIONS, volume_mesh, whole_surface
from blendednet.sampling import BLENDED_WING_BOUNDS, PLAIN_WING_BOUNDS, sample_cases
from tests.support.planforms import PLANFORM

COARSE = RESOLUTIONS["coarse"]
planforms = st.fixed_dictionaries({name: st.floats(*bounds) for name, bounds in BOUNDS.items()})


def enclosed(points, faces):
    return np.linalg.det(points[faces].astype(float)).sum() / 6


@settings(max_examples=12)
@given(planforms, st.sampled_from([BLENDEDNET, BLENDEDNETPP]), st.sampled_from([3e4, 1e8]))
def test_the_faces_that_no_two_bricks_share_are_the_markers(planform, aircraft, reynolds):
    mesh = volume_mesh(aircraft, planform, reynolds, COARSE)
    sides = [[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]]
    counts = Counter(map(frozenset, mesh.bricks[:, sides].reshape(-1, 4).tolist()))
    marked = [frozenset(quad) for quads in mesh.markers.values() for quad in quads.tolist()]
    assert Counter(marked) == {face: count for face, count in counts.items() if count == 1}
    assert np.isfinite(mesh.points).all()
    assert (mesh.points[mesh.markers["symmetry"], 1] == 0).all()
    assert np.linalg.norm(mesh.layers[-1], axis=-1).min() > 12


@pytest.mark.parametrize(
    "case", [PLANFORM, *sample_cases(4, 0, BLENDED_WING_BOUNDS), *sample_cases(4, 0, PLAIN_WING_BOUNDS)]
)
def test_the_bricks_are_right_side_out_by_vtk(case):
    mesh = volume_mesh(aircraft_of(case), case, 1e4, RESOLUTIONS["medium"])
    grid = pyvista.UnstructuredGrid({pyvista.CellType.HEXAHEDRON: mesh.bricks}, mesh.points)
    assert (grid.cell_quality("volume")["volume"] > 0).all()


def test_the_wall_is_closed_and_is_the_lofted_aircraft():
    mesh = volume_mesh(BLENDEDNETPP, PLANFORM, 1e7, RESOLUTIONS["fine"])
    surface = whole_surface(np.pad(mesh.layers[0], [(0, 0), (0, 4)]), mesh.size)
    closed = pyvista.PolyData.from_regular_faces(surface.points, surface.faces)
    assert (closed.n_open_edges, closed.is_manifold) == (0, True)
    lofted = loft(PLANFORM, 40_000)
    assert enclosed(surface.points, surface.faces) == pytest.approx(
        enclosed(lofted.points, lofted.faces), 0.02
    )


def test_the_first_layer_is_at_a_y_plus_of_about_one():
    mesh = volume_mesh(BLENDEDNETPP, PLANFORM, 1e7, COARSE)
    wall, first = mesh.layers[:2, COARSE.rings[:, COARSE.around // 4]]
    # By the flat plate's friction, 0.0026 at this Reynolds number.
    y_plus = np.linalg.norm(first - wall, axis=1) * 1e7 * np.sqrt(0.0026 / 2)
    assert y_plus == pytest.approx(1, rel=0.3)


def test_edges_that_cross_have_no_mesh():
    with pytest.raises(MeshError, match="edges cross"):
        volume_mesh(BLENDEDNETPP, PLANFORM | {"b3": 3, "c3": 0.02, "c4": 0.01, "x3": 1.5}, 1e7, COARSE)


def test_the_far_field_grows_with_a_long_wing():
    wing = {"aspect_ratio": 12, "taper": 1, "sweep_deg": 0}
    mesh = volume_mesh(aircraft_of(wing), wing, 1e7, COARSE)
    assert np.linalg.norm(mesh.layers[-1], axis=-1).min() > 12 * 6


def test_the_triangles_are_wound_outward_as_they_are_numbered():
    mesh = volume_mesh(BLENDEDNETPP, PLANFORM, 1e7, RESOLUTIONS["medium"])
    lofted = loft(PLANFORM, 40_000)
    half = enclosed(mesh.layers[0], mesh.size.triangles)
    assert 2 * half == pytest.approx(enclosed(lofted.points, lofted.faces), 0.03)
