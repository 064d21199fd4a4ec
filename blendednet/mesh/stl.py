"""STL, which meshers and CAD tools exchange."""

import re

import numpy as np

from blendednet.mesh.raw import finite_float32
from hub.errors import BadCase

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read_stl(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The points and triangles of a binary or a text file."""
    return _joined(_corners(content))


def stl_bytes(points: np.ndarray, faces: np.ndarray) -> bytes:
    """A binary file. Normals follow the winding."""
    facets = np.zeros(len(faces), _FACET)
    facets["corners"] = corners = points[faces].astype(np.float64)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    return b"blendednet".ljust(_HEADER_BYTES - 4) + len(faces).to_bytes(4, "little") + facets.tobytes()


def _corners(content: bytes) -> np.ndarray:
    # A binary file may also begin with "solid", so its length decides.
    facets = int.from_bytes(content[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    if len(content) == _HEADER_BYTES + facets * _FACET.itemsize:
        return np.frombuffer(content, _FACET, offset=_HEADER_BYTES)["corners"].reshape(-1, 3)
    text = content.lower()
    if not text.lstrip().startswith(b"solid") or b"endsolid" not in text[-1024:]:
        raise BadCase("it is cut short, or is not an STL file")
    try:
        corners = np.array(re.findall(rb"^\s*vertex\s+(\S+)\s+(\S+)\s+(\S+)", text, re.MULTILINE), float)
    except ValueError as error:
        raise BadCase("one of its vertices is not three numbers") from error
    if len(corners) != 3 * text.count(b"endfacet"):
        raise BadCase("one of its facets does not have three vertices")
    return corners.reshape(-1, 3)


def _joined(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """STL repeats a point for each of its triangles. Equal ones become one, in order of first use."""
    corners = finite_float32(corners, "the list of points") + np.float32(0)  # -0.0 becomes 0.0
    _, first, inverse = np.unique(corners, axis=0, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return corners[first[order]], np.argsort(order)[inverse].reshape(-1, 3)
