import numpy as np
import pytest
import pyvista as pv

from blendednet.mesh.write import legacy_vtk_bytes
from hub.errors import UsageError
from tests.blendednet.mesh.shapes import cube


def test_vtk_reads_back_every_array_in_its_own_dtype(tmp_path):
    points, faces = cube()
    arrays = {f"100% of {code}": np.arange(8).astype(code) for code in "fdbBhHiIqQ"} | {"cf": points / 3}
    (tmp_path / "cube.vtk").write_bytes(
        legacy_vtk_bytes(points.astype("f4"), faces, arrays, "two\nlines" * 99)
    )
    with pv.VtkErrorCatcher(raise_errors=True):
        mesh = pv.read(tmp_path / "cube.vtk")
    np.testing.assert_array_equal(np.asarray(mesh.points), points.astype("f4"), strict=True)
    np.testing.assert_array_equal(mesh.regular_faces, faces)
    for name, values in arrays.items():
        np.testing.assert_array_equal(np.asarray(mesh.point_data[name]), values, strict=True)


@pytest.mark.parametrize("values", [np.ones(7), np.ones(8, complex)])
def test_an_array_that_does_not_fit_is_refused(values):
    with pytest.raises(UsageError):
        legacy_vtk_bytes(*cube(), {"cp": values})
