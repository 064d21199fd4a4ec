import re

import numpy as np
import pytest
import pyvista as pv
from vtkmodules import vtkCommonCore as core

from blendednet.mesh.surface import read_surface
from hub.errors import BadCase
from tests.blendednet.mesh.shapes import assert_holds, cube, legacy, painted_sphere, polydata

TETRAHEDRON = b"""# vtk DataFile Version 2.0
a title
ASCII

DATASET POLYDATA
POINTS 4 float
0 0 0 1 0 0
0 1 0 0 0 1
POLYGONS 4 16
3 0 2 1
3 0 1 3
3 0 3 2
3 1 2 3
POINT_DATA 4
SCALARS cp float 1
LOOKUP_TABLE default
1 -2.5 3e-1 +4.25
"""
every_form = pytest.mark.parametrize(("binary", "version"), [(b, v) for b in (True, False) for v in (42, 51)])


@every_form
@pytest.mark.parametrize("as_grid", [False, True])
def test_what_vtk_writes_is_read_exactly(binary, version, as_grid):
    mesh = painted_sphere()
    content = legacy(mesh.cast_to_unstructured_grid() if as_grid else mesh, binary, version)
    assert_holds(read_surface(content), mesh)


@pytest.mark.parametrize(
    "content",
    [
        TETRAHEDRON,
        TETRAHEDRON.lower(),
        TETRAHEDRON.upper(),
        TETRAHEDRON.replace(b"\n", b"\r\n"),
        TETRAHEDRON.replace(b" 1", b" \t 1"),
        b"\xef\xbb\xbf" + TETRAHEDRON,
        TETRAHEDRON.replace(b"a title", b""),
        TETRAHEDRON.replace(b"a title", b"POINTS \xe9 BINARY"),
        TETRAHEDRON.replace(b"float 1\nLOOKUP_TABLE default", b"double"),
        TETRAHEDRON.replace(b"POINTS 4 float\n", b"POINTS 4 int "),
        TETRAHEDRON + b"FIELD f 3\nnan 1 4 float\nnan -nan(ind) inf 1\nNULL_ARRAY\n7 1 4 int\n1 2 3 4\n",
        TETRAHEDRON + b"LOOKUP_TABLE colours 2\n0 0 0 1\n1 0.5 1 1\nCOLOR_SCALARS paint 1\n0 0.5 1 1\n",
    ],
)
def test_files_as_people_and_solvers_write_them_are_read(content):
    surface = read_surface(content)
    assert surface.fields["cp"].tolist() == pytest.approx([1, -2.5, 0.3, 4.25])
    assert surface.areas.sum() == pytest.approx(1.5 + 3**0.5 / 2)


def test_a_binary_file_may_have_crlf_after_its_keywords():
    mesh = painted_sphere()
    content = re.sub(rb"(?m)^([ -~]{5,})\n", rb"\1\r\n", legacy(mesh))
    assert_holds(read_surface(content), mesh)


@every_form
def test_every_other_kind_of_section_is_stepped_over(binary, version):
    mesh = painted_sphere()
    count, data = mesh.n_points, mesh.point_data
    for name, columns in [("Normals", 3), ("Vectors", 3), ("TCoords", 2), ("Tensors", 9)]:
        getattr(mesh.GetPointData(), f"Set{name}")(pv.convert_array(np.ones((count, columns)), name=name))
    mesh.GetPointData().SetGlobalIds(pv.convert_array(np.arange(count), "ids", array_type=core.VTK_ID_TYPE))
    mesh.GetPointData().SetPedigreeIds(pv.convert_array(np.array(["a b"] * count), "pedigree"))
    for code in "bBhHiIlLqQ":
        data[f"of type {code}"] = np.full(count, 10, code)
    bits = core.vtkBitArray()
    bits.SetName("bits")
    for index in range(count):
        bits.InsertNextValue(index % 2)
    mesh.GetPointData().AddArray(bits)
    mesh.GetPointData().GetArray("cf").SetComponentName(1, "the second")
    mesh.GetPoints().GetData().GetRange(-1)  # leaves a METADATA block
    mesh.cell_data["colour"] = np.full((mesh.n_cells, 3), 10, np.uint8)
    mesh.GetCellData().SetActiveScalars("colour")
    mesh.field_data["notes"] = ["short", "", "long " * 40, "longer " * 4000]
    mesh.field_data["cp"] = [1.0]
    content = legacy(mesh, binary, version)
    assert b"COMPONENT_NAMES" in content and b"COLOR_SCALARS" in content
    assert_holds(read_surface(content), mesh)


def test_percent_escapes_in_names_are_decoded():
    content = legacy(polydata(*cube(), **{"wall p": np.arange(8.0)}))
    assert b"wall%20p" in content
    assert read_surface(content, {"cp": "wall p"}).fields["cp"].tolist() == list(range(8))


def test_text_longer_than_one_scan_is_read():
    points, faces = cube()
    mesh = polydata(points, faces, before=np.full((8, 30_000), 0.125), cp=np.arange(8.0))
    mesh.set_active_scalars(None)
    assert_holds(read_surface(legacy(mesh, binary=False)), mesh, ["cp"])


def test_a_last_number_without_a_line_break_is_refused_as_possibly_cut():
    with pytest.raises(BadCase, match="no line break follows the last number"):
        read_surface(TETRAHEDRON.rstrip())


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b"POINTS 4", b"POINTS 4000000000", "limit is 20,000,000"),
        (b"POINTS 4", b"POINTS 4000", "truncated"),
        (b"POINTS 4", b"POINTS -4", "where a count belongs"),
        (b"POINTS 4", b"POINTS 3", "a count is wrong"),
        (b"POINTS 4", b"POINTS 5", "too few values"),
        (b"4 float", b"4 quaternion", "unknown data type"),
        (b"POLYGONS 4", b"POLYGONS 3", "do not add up"),
        (b"3 0 2 1", b"-1 0 2 1", "do not add up"),
        (b"3 1 2 3", b"3 1 2 4", "point 4, but there are 4"),
        (b"3 1 2 3", b"3 1 2 -1", "point -1"),
        (b"3 1 2 3", b"3 1 2 4294967296", "point 4294967296"),
        (b"3 1 2 3", b"3 1 2 2.5", "not an integer"),
        (b"POLYGONS", b"LINES", "no faces"),
        (b"POINT_DATA 4", b"POINT_DATA 2", "a count is wrong"),
        (b"POINT_DATA 4", b"CELL_DATA 5\nPOINT_DATA 4", "CELL_DATA declares 5"),
        (
            b"SCALARS cp float 1\nLOOKUP_TABLE default",
            b"FIELD f 1\ncp 1 5 float\n0",
            "5 entries for 4 points",
        ),
        (b"-2.5", b"nan", "NaN or infinite"),
        (b"-2.5", b"1e39", "too large for float32"),
        (b"-2.5", b"-2,5", "not a number"),
        (b"0 1 0 0", b"0 inf 0 0", "points has NaN or infinite"),
        (b"POLYDATA", b"STRUCTURED_GRID", "only POLYDATA and UNSTRUCTURED_GRID"),
        (b"ASCII", b"TEXT", "ASCII or BINARY"),
    ],
)
def test_a_faulty_file_is_refused_with_the_reason(old, new, reason):
    with pytest.raises(BadCase, match=reason):
        read_surface(TETRAHEDRON.replace(old, new))
