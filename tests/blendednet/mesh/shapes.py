"""Meshes whose outside is known, and files written by VTK itself."""

import tempfile
from pathlib import Path

import numpy as np
import pyvista as pv
from vtkmodules import vtkIOLegacy, vtkIOXML

CUBE_POINTS = np.array([[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)], float)
CUBE_QUADS = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])


def split(quads):
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def cube():
    return CUBE_POINTS.copy(), split(CUBE_QUADS)


def sphere(level=2):
    mesh = pv.Icosphere(nsub=level)
    return np.array(mesh.points, float), np.array(mesh.regular_faces)


def grid_faces(rows, columns, wrap_rows=False, wrap_columns=False):
    here = np.arange(rows * columns).reshape(rows, columns)
    below = np.roll(here, -1, 0)
    quads = np.stack([here, below, np.roll(below, -1, 1), np.roll(here, -1, 1)], axis=-1)
    return split(quads[: rows - (not wrap_rows), : columns - (not wrap_columns)].reshape(-1, 4))


def torus(around=24, across=12):
    u, v = (2 * np.pi * np.mgrid[0 : 1 : 1 / around, 0 : 1 : 1 / across]).reshape(2, -1)
    points = np.c_[(2 + np.cos(v)) * np.cos(u), (2 + np.cos(v)) * np.sin(u), np.sin(v)]
    return points, grid_faces(around, across, True, True)


def joined(*meshes):
    starts = np.cumsum([0] + [len(points) for points, _ in meshes])
    return np.concatenate([p for p, _ in meshes]), np.concatenate(
        [faces + start for (_, faces), start in zip(meshes, starts, strict=False)]
    )


def welded(points, faces):
    points, inverse = np.unique(points, axis=0, return_inverse=True)
    return points, inverse.ravel()[faces]


def soup(points, faces):
    return points[faces.ravel()], np.arange(faces.size).reshape(-1, 3)


def polydata(points, faces, **arrays):
    mesh = pv.PolyData.from_irregular_faces(np.asarray(points, np.float32), [list(face) for face in faces])
    mesh.point_data.update(arrays or {"cp": np.arange(len(points)) / 8})
    return mesh


def painted_sphere(level=1):
    """Its values survive VTK's ASCII form, which keeps six digits."""
    points, faces = sphere(level)
    values = np.random.default_rng(0).integers(-999, 999, (len(points), 4)) / 1000
    return polydata(points.round(4), faces, cp=values[:, 0], cf=values[:, 1:].astype(np.float32))


def legacy(mesh, binary=True, version=51):
    is_poly = isinstance(mesh, pv.PolyData)
    writer = vtkIOLegacy.vtkPolyDataWriter() if is_poly else vtkIOLegacy.vtkUnstructuredGridWriter()
    writer.SetFileVersion(version)
    writer.SetFileType(2 if binary else 1)
    return _written(writer, mesh)


def xml(mesh, layout="raw", compressor="None", **settings):
    is_poly = isinstance(mesh, pv.PolyData)
    writer = vtkIOXML.vtkXMLPolyDataWriter() if is_poly else vtkIOXML.vtkXMLUnstructuredGridWriter()
    writer.SetDataMode({"ascii": 0, "binary": 1, "base64": 2, "raw": 2}[layout])
    writer.SetEncodeAppendedData(layout == "base64")
    getattr(writer, f"SetCompressorTypeTo{compressor}")()
    for name, value in settings.items():
        getattr(writer, f"Set{name}")(value)
    return _written(writer, mesh)


def _written(writer, mesh):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "surface")
        writer.SetFileName(str(path))
        writer.SetInputData(mesh)
        assert writer.Write()
        return path.read_bytes()


def assert_holds(surface, mesh, fields=("cp", "cf")):
    np.testing.assert_array_equal(surface.points, mesh.points)
    np.testing.assert_array_equal(surface.faces, mesh.regular_faces)
    assert set(surface.fields) == set(fields)
    for name in fields:
        np.testing.assert_array_equal(surface.fields[name], mesh.point_data[name].astype(np.float32))
