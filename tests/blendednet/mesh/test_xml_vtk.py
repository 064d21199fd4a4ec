import base64
import re
import zlib

import numpy as np
import pytest

from blendednet.mesh.surface import read_surface
from hub.errors import BadCase
from tests.blendednet.mesh.shapes import assert_holds, cube, painted_sphere, polydata, xml

ENCODINGS = [("ascii", "None")] + [
    (layout, compressor)
    for layout in ("binary", "base64", "raw")
    for compressor in ("None", "ZLib", "LZ4", "LZMA")
]


@pytest.mark.parametrize(("layout", "compressor"), ENCODINGS)
@pytest.mark.parametrize("settings", [{}, {"HeaderType": 64, "ByteOrder": 0, "BlockSize": 168, "IdType": 32}])
def test_what_vtk_writes_is_read_exactly(layout, compressor, settings):
    mesh = painted_sphere()
    mesh.point_data["label"] = ["wall"] * mesh.n_points
    for form in (mesh, mesh.cast_to_unstructured_grid()):
        assert_holds(read_surface(xml(form, layout, compressor, **settings)), mesh)


def two_pieces(second):
    first = xml(polydata(*cube()), "ascii")
    piece = re.search(rb"(?s)<Piece.*</Piece>", xml(second, "ascii"))[0]
    return first.replace(b"</Piece>", b'</Piece><Piece NumberOfPoints="0"/>' + piece)


def test_pieces_are_joined_in_order():
    points, faces = cube()
    surface = read_surface(two_pieces(polydata(points + 2, faces[:, ::-1], cp=np.full(8, 5.0))))
    np.testing.assert_array_equal(surface.faces, np.r_[faces, faces + 8])
    assert surface.fields["cp"].tolist() == [index / 8 for index in range(8)] + [5] * 8


def test_a_field_that_one_piece_lacks_is_refused():
    with pytest.raises(BadCase, match="1 times in 2 pieces"):
        read_surface(two_pieces(polydata(*cube(), other=np.ones(8))))


def with_cp(content, encoded):
    return re.sub(rb'(Name="cp"[^>]*>)[^<]*', lambda match: match[1] + encoded, content)


def test_a_header_may_be_encoded_apart_from_its_data():
    encoded = base64.b64encode(np.uint32(64).tobytes()) + b"\n" + base64.encodebytes(np.arange(8.0).tobytes())
    content = with_cp(xml(polydata(*cube()), "binary", HeaderType=32), encoded)
    assert read_surface(content).fields["cp"].tolist() == list(range(8))


@pytest.mark.parametrize(("declared", "reason"), [(64, "damaged"), (2**31, "call for 8")])
def test_a_block_is_not_inflated_past_the_size_that_the_counts_call_for(declared, reason):
    block = zlib.compress(bytes(10**6))
    encoded = base64.b64encode(np.array([1, declared, 0, len(block)], "<u4").tobytes()) + base64.b64encode(
        block
    )
    with pytest.raises(BadCase, match=reason):
        read_surface(with_cp(xml(polydata(*cube()), "binary", "ZLib", HeaderType=32), encoded))


@pytest.mark.parametrize("layout", ["ascii", "binary", "raw"])
@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b'NumberOfPolys="12"', b'NumberOfPolys="11"', "12 values where the declared counts call for 11"),
        (b'NumberOfPolys="12"', b'NumberOfPolys="0"', "call for 0"),
        (b'NumberOfPolys="12"', b'NumberOfPolys="-5"', "where a count belongs"),
        (b'NumberOfPoints="8"', b'NumberOfPoints="9"', "call for 27"),
        (b'NumberOfPoints="8"', b'NumberOfPoints="9000000000"', "the limit is"),
        (b'type="PolyData"', b'type="ImageData"', "only PolyData and UnstructuredGrid"),
        (b'Name="connectivity"', b'Name="other"', "lacks its connectivity"),
        (b"</Piece>", b"", "malformed"),
        (b"<VTKFile", b'<!DOCTYPE VTKFile [<!ENTITY name "cp">]><VTKFile', "DOCTYPE"),
        (b"</VTKFile>", b"", "truncated"),
    ],
)
def test_a_faulty_file_is_refused_with_the_reason_and_nothing_printed(layout, old, new, reason, capfd):
    content = xml(polydata(*cube()), layout)
    assert old in content
    with pytest.raises(BadCase, match=reason):
        read_surface(content.replace(old, new))
    assert capfd.readouterr() == ("", "")
