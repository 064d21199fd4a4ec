import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from blendednet.mesh.surface import make_surface
from hub.errors import BadCase
from tests.blendednet.mesh.shapes import cube, grid_faces, joined, soup, sphere, torus, welded


def moved(mesh, by=0, scale=1):
    return mesh[0] * scale + by, mesh[1]


def part(mesh, keep):
    points, faces = mesh
    used, faces = np.unique(faces[keep(*points[faces].mean(axis=1).T)], return_inverse=True)
    return points[used], faces.reshape(-1, 3)


def skin(side, chordwise, spanwise):
    """One side of a wing so cambered that its lower side bulges upward."""
    x, y = np.mgrid[0 : 1 : chordwise * 1j, 0 : 4 : spanwise * 1j].reshape(2, -1)
    return np.c_[x, y, (0.5 + 0.1 * side) * x * (1 - x)], grid_faces(chordwise, spanwise)[:, ::side]


def cube_of_unmatched_sides():
    sides = []
    for axis in range(3):
        for level in (0, 1):
            size = 3 + 2 * axis + level
            u, v = np.mgrid[0 : 1 : size * 1j, 0 : 1 : size * 1j].reshape(2, -1)
            points = np.roll(np.c_[np.full(size**2, level), u, v], axis, axis=1)
            sides.append((points, grid_faces(size, size)[:, :: 2 * level - 1]))
    return joined(*sides)


def large_spheres_sharing_an_edge():
    points, faces = sphere(4)
    a, b = faces[100, :2]
    middle = (points[a] + points[b]) / 2
    twin = faces + len(points)
    twin = np.where(faces == a, b, np.where(faces == b, a, twin))
    both = np.r_[points, 2 * middle - points], np.r_[faces, twin[:, ::-1]]
    return part(both, lambda x, y, z: x < np.inf)


def jittered(mesh):
    return moved(mesh, np.random.default_rng(0).normal(0, 1e-6, mesh[0].shape))


def with_a_face_twice(mesh):
    return mesh[0], np.r_[mesh[1], mesh[1][:40:8]]


OUTWARD = {
    "sphere": sphere(),
    "large sphere": sphere(4),
    "torus": torus(),
    "far from the origin": moved(sphere(), [3e4, -2e4, 1e4], [3, 3, 0.3]),
    "tiny": moved(sphere(), scale=1e-9),
    "two spheres": joined(sphere(), moved(sphere(), 3)),
    "sphere and torus": joined(moved(sphere(), 9), torus()),
    "cubes sharing a corner": welded(*joined(cube(), moved(cube(), 1))),
    "cubes sharing an edge": welded(*joined(cube(), moved(cube(), [1, 1, 0]))),
    "cubes touching side to side": joined(cube(), moved(cube(), [1, 0, 0])),
    "large spheres sharing an edge": large_spheres_sharing_an_edge(),
    "half model": moved(part(sphere(3), lambda x, y, z: y > 0), [5, -40, 9]),
    "half model with a hole at the tip": part(sphere(4), lambda x, y, z: (y > 0) & (y < 0.9)),
    "half torus": part(torus(), lambda x, y, z: z < 0),
    "shallow cap": part(sphere(3), lambda x, y, z: z < -0.9),
    "two half bodies": joined(*(moved(part(sphere(), lambda x, y, z: y > 0), [x, 0, 0]) for x in (0, 3))),
    "wing open at both ends": welded(*joined(skin(1, 9, 5), skin(-1, 9, 5))),
    "skins with duplicated seam points": joined(skin(1, 9, 5), skin(-1, 9, 5)),
    "skins with unmatched seams": joined(skin(1, 19, 5), moved(skin(-1, 14, 8), [0, 1e-4, 0])),
    "cube of unmatched sides": cube_of_unmatched_sides(),
    "soup": soup(*torus()),
    "soup of a half model": soup(*part(torus(), lambda x, y, z: y > 0)),
    "soup with rounding errors": jittered(soup(*torus())),
    "half model of loose faces": jittered(soup(*part(torus(), lambda x, y, z: y > 0))),
    "some faces twice": with_a_face_twice(torus()),
}


@pytest.mark.parametrize("name", OUTWARD)
def test_any_winding_comes_out_outward_with_the_same_bits(name):
    points, faces = OUTWARD[name]
    clean = make_surface(points, faces, {})
    np.testing.assert_array_equal(clean.faces, faces)
    position = np.arange(len(faces))
    at_random = np.random.default_rng(0).random(len(faces)) < 0.5
    for reverse in (position >= 0, position >= len(faces) // 2, position == 3, at_random):
        surface = make_surface(points, np.where(reverse[:, None], faces[:, ::-1], faces), {})
        np.testing.assert_array_equal(surface.faces, faces)
        for array in ("normals", "areas", "vector_areas"):
            assert getattr(surface, array).tobytes() == getattr(clean, array).tobytes()


@pytest.mark.parametrize("name", OUTWARD)
def test_the_order_of_points_and_faces_does_not_matter(name):
    points, faces = OUTWARD[name]
    rng = np.random.default_rng(1)
    order = rng.permutation(len(points))
    faces = np.argsort(order)[rng.permutation(faces)]
    np.testing.assert_array_equal(make_surface(points[order], faces[:, ::-1], {}).faces, faces)


def test_an_inside_out_torus_does_not_hide_behind_a_sphere():
    # Together they have a sphere's Euler characteristic.
    ball, ring = moved(sphere(), 20, 9), torus()
    surface = make_surface(*joined(ball, (ring[0], ring[1][:, ::-1])), {})
    np.testing.assert_array_equal(surface.faces, joined(ball, ring)[1])


def test_a_fin_does_not_turn_the_body_that_it_stands_on():
    points, faces = cube()
    surface = make_surface(np.r_[points, [[-1, -1, 0.5]]], np.r_[[[0, 1, 8]], faces[:, ::-1]], {})
    np.testing.assert_array_equal(surface.faces[1:], faces)


def test_faces_without_area_still_join_their_neighbours():
    points, faces = cube()
    (a, b, c), middle = faces[0], 8
    points = np.r_[points, [(points[a] + points[b]) / 2]]
    kept = np.r_[faces[1:], [[a, middle, c], [middle, b, c]]]
    np.testing.assert_array_equal(
        make_surface(points, np.r_[kept, [[a, b, middle]]][:, ::-1], {}).faces, kept
    )


@pytest.mark.parametrize(
    ("turn", "up", "normal"),
    [
        ([0, 0, 0], "z", [0, 0, 1]),
        ([120, 0, 0], "z", [0, 3**0.5 / 2, 0.5]),
        ([60, 0, 0], "z", [0, -(3**0.5) / 2, 0.5]),
        ([60, 0, 0], "y", [0, 3**0.5 / 2, -0.5]),
        ([90, 0, 0], "z", [0, 1, 0]),
        ([0, 90, 0], "z", [1, 0, 0]),
    ],
)
def test_a_flat_sheet_faces_up_or_else_along_the_span_or_else_aft(turn, up, normal):
    x, y = np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1)
    points = Rotation.from_rotvec(turn, degrees=True).apply(np.c_[x, y, 0 * x]) + 7
    for faces in (grid_faces(5, 5), grid_faces(5, 5)[:, ::-1]):
        np.testing.assert_allclose(make_surface(points, faces, {}, up).normals, [normal] * 25, atol=1e-5)


def test_a_surface_with_one_side_gives_one_answer():
    points, faces = np.random.default_rng(0).random((5, 3)), (np.arange(5)[:, None] + np.arange(3)) % 5
    np.testing.assert_array_equal(*(make_surface(points, f, {}).faces for f in (faces, faces[:, ::-1])))


def test_a_heap_of_loose_slivers_is_refused_rather_than_guessed_at():
    points = np.random.default_rng(0).random((3 * 6000, 3))
    with pytest.raises(BadCase, match="too fragmented"):
        make_surface(points, np.arange(len(points)).reshape(-1, 3), {})
