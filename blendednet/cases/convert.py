"""A worker's job: one surface file to its arrays, and the facts that joining it to a table needs."""

from collections.abc import Mapping

import numpy as np
import xxhash

from blendednet.forces import Reference, friction_loads, pressure_loads
from blendednet.mesh.surface import Surface, read_surface
from hub.builder import Converted

SYNTHETIC_TITLE = "blendednet synthetic surface, not CFD"
"""The title line of every generated file, so that the label follows the file into any build."""

CHUNK_ROWS = dict.fromkeys(("points", "normals", "areas", "cp", "cf"), 8192) | {"faces": 16384}


def convert_surface(
    array_names: Mapping[str, str], reference: Reference, name_shape: bool, content: bytes
) -> Converted:
    surface = read_surface(content, array_names, reference.up)
    points, fields = surface.points, surface.fields
    loads = {}
    if "cp" in fields:
        loads["cp"] = pressure_loads(points, surface.vector_areas, fields["cp"], reference).tolist()
    if "cf" in fields:
        loads["cf"] = friction_loads(points, surface.areas, fields["cf"], reference).tolist()
    facts = {
        "loads": loads,
        "extent": [float(points[:, 0].max()), float(np.abs(points[:, 1]).max())],
        "synthetic": SYNTHETIC_TITLE.encode() in content[:256],
        "shape": shape_id(points[surface.areas > 0]) if name_shape else None,
    }
    arrays = {"points": points, "normals": surface.normals, "areas": surface.areas, "faces": surface.faces}
    return Converted(arrays | fields, _digest(surface), facts)


def shape_id(points: np.ndarray) -> str:
    """A hash of the set of points, in any order. It fixes splits, so it must never change."""
    rows = (points + np.float32(0)).astype("<f4")  # adding zero turns -0.0 into 0.0
    distinct = np.unique(np.ascontiguousarray(rows).view("S12"))
    return xxhash.xxh3_64_hexdigest(distinct.tobytes())


def _digest(surface: Surface) -> str:
    """Blind to which corner a triangle starts at, which depends on how the source was wound."""
    a, b, c = surface.faces.T
    digest = xxhash.xxh3_128()
    for values in (
        surface.points,
        a + b + c,
        a * b * c,
        *(surface.fields[f] for f in sorted(surface.fields)),
    ):
        digest.update(str(values.shape).encode())
        digest.update(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
    return digest.hexdigest()
