"""Read a file of any supported format into meshes.

`.vtk`, `.vtp` and `.vtu` have parsers of our own. VTK reads the others, through pyvista. It reads many a cut
file without a word, so each format also has a check that the file is whole.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from blendednet.mesh import legacy_vtk
from blendednet.mesh.raw import (
    MAX_CELLS,
    MAX_FILE_BYTES,
    MAX_POINTS,
    Array,
    Cells,
    RawMesh,
    check_limit,
    finite_float32,
)
from hub.errors import BadCase
from hub.files import LFS_POINTER_START

TECPLOT_SUFFIXES = (".dat", ".tec")
ENSIGHT_SUFFIXES = (".case", ".encas")
# Suffix -> pyvista's name for its reader.
_READERS = {
    **dict.fromkeys(TECPLOT_SUFFIXES, "TecplotReader"),
    **dict.fromkeys(ENSIGHT_SUFFIXES, "EnSightReader"),
    ".cgns": "CGNSReader",
    ".vtkhdf": "HDFReader",
    ".vts": "XMLStructuredGridReader",
}
READ_BY_VTK = tuple(_READERS)
_SCRATCH_PREFIX = "blendednet-read-"

STL_HEADER_BYTES, STL_FACET_BYTES = 84, 50
_ENSIGHT_HEAD_BYTES = 400
_TECPLOT_HEADER = re.compile(
    rb"""variables\s*=\s*["']?(coordinate)?x\b.*?\bzone\b""", re.IGNORECASE | re.DOTALL
)
_FE_ZONE = re.compile(rb"^[ \t]*zone\b.*\bf\s*=\s*fe.*", re.IGNORECASE | re.MULTILINE)
_ZONE_START = re.compile(rb"\n[ \t]*zone\b", re.IGNORECASE)
_CUT_ZONE = "the file is truncated: its last zone ends early"


def is_tecplot(head: bytes) -> bool:
    """Tell, from its first bytes, a Tecplot mesh from any other `.dat` file, such as a history."""
    return bool(_TECPLOT_HEADER.search(head))


def parse_vtk(content: bytes) -> RawMesh:
    """Read a `.vtk`, `.vtp` or `.vtu` file. The content decides which it is."""
    check_limit(len(content), MAX_FILE_BYTES, "bytes")
    content = bytes(content)
    if legacy_vtk.SIGNATURE.match(content):
        return legacy_vtk.read_legacy(content)
    if content[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        from blendednet.mesh.xml_vtk import read_xml

        return read_xml(content)
    if content.startswith(LFS_POINTER_START):
        raise BadCase("it is a Git LFS pointer, not the surface; run `git lfs pull`")
    if not content:
        raise BadCase("the file is empty")
    raise BadCase(f"it is not a VTK file: it starts with {content[:24]!r}")


def read_stl(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, 3) float32 points and (M, 3) triangles of an STL file, or raise `BadCase`.

    The file may be binary or text. Its equal points become one, in the order of their first use.
    """
    with TemporaryDirectory(prefix=_SCRATCH_PREFIX) as scratch:
        path = Path(scratch, "surface.stl")
        path.write_bytes(_stl_for_vtk(content))
        mesh = _read_with_vtk("STLReader", path)
    if not mesh.n_cells:
        raise BadCase("it has no faces")
    return finite_float32(np.asarray(mesh.points), "the list of points"), np.array(mesh.regular_faces)


def read_blocks(name: str, contents: Mapping[str, bytes]) -> list[tuple[str, RawMesh]]:
    """Return each block of the file `name`, with its path among the blocks. A series gives its last time.

    `contents` holds that file and those that it refers to.
    """
    suffix, content = PurePosixPath(name).suffix.lower(), contents[name]
    if suffix not in _READERS:
        return [("", parse_vtk(content))]
    with TemporaryDirectory(prefix=_SCRATCH_PREFIX) as scratch:
        path = Path(scratch, f"surface{suffix}")
        if suffix in ENSIGHT_SUFFIXES:
            path = _unpack_ensight(name, contents, Path(scratch))
        elif suffix in TECPLOT_SUFFIXES:
            path.write_bytes(_tecplot_for_vtk(content))
        else:
            path.write_bytes(content)
        dataset = _read_with_vtk(_READERS[suffix], path)
    blocks = [(names, _raw_mesh(block)) for names, block in _leaves(dataset, "") if block.n_cells]
    if suffix in TECPLOT_SUFFIXES:
        _check_tecplot_is_whole(content, blocks)
    elif suffix in ENSIGHT_SUFFIXES:
        _check_ensight_is_whole(contents.values(), blocks)
    return blocks


def _read_with_vtk(reader_name: str, path: Path) -> Any:
    """Return the last time of a file as pyvista reads it. Any error that VTK logs raises `BadCase`."""
    import pyvista

    try:
        with pyvista.vtk_verbosity("off"), pyvista.VtkErrorCatcher(send_to_logging=False) as caught:
            reader = getattr(pyvista, reader_name)(path)
            if hasattr(reader, "enable_all_bases"):  # CGNS
                reader.enable_all_bases()
                reader.load_boundary_patch = True
            if times := getattr(reader, "time_values", None):
                reader.set_active_time_value(max(times))
            dataset = reader.read()
        errors = [event.alert for event in caught.error_events]
    except (RuntimeError, ValueError) as error:
        errors = [str(error)]
    if errors:
        words = errors[0].replace(str(path.parent), "").split()
        raise BadCase(f"VTK cannot read it: {' '.join(words)[:300]}")
    return dataset


def _leaves(dataset: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield the meshes in a tree of blocks or partitions, each with the names that lead to it."""
    has_blocks = hasattr(dataset, "n_blocks")
    if not has_blocks and not hasattr(dataset, "n_partitions"):
        yield path, dataset
        return
    for index, block in enumerate(dataset):
        if block is not None:
            name = dataset.get_block_name(index) if has_blocks else None
            yield from _leaves(block, block_path(path, (name or "").strip()))


def block_path(*names: str | None) -> str:
    """Join the names of nested blocks with slashes, leaving out those that have none."""
    return "/".join(name for name in names if name)


def _raw_mesh(block: Any) -> RawMesh:
    import pyvista

    check_limit(block.n_points, MAX_POINTS, "points")
    check_limit(block.n_cells, MAX_CELLS, "cells")
    grid = block.cast_to_unstructured_grid()
    arrays = []
    for on_cells, data in ((False, grid.point_data), (True, grid.cell_data)):
        for name, values in data.items():
            if values.dtype.kind in "fiu" and len(values):
                arrays.append(Array(name, on_cells, values[0].size, partial(np.ravel, np.asarray(values))))
    offsets = pyvista.convert_array(grid.GetCells().GetOffsetsArray())
    cells = Cells(np.asarray(offsets), np.asarray(grid.cell_connectivity), np.asarray(grid.celltypes))
    return RawMesh(np.asarray(grid.points), [cells], arrays)


def _stl_for_vtk(content: bytes) -> bytes:
    """Return a whole STL file in a form that VTK recognises, or raise `BadCase`."""
    # A binary file may also begin with "solid", so its length decides.
    facets = int.from_bytes(content[STL_HEADER_BYTES - 4 : STL_HEADER_BYTES], "little")
    if len(content) == STL_HEADER_BYTES + facets * STL_FACET_BYTES:
        return content
    text = content.lstrip().lower()  # VTK takes any start but "solid" for binary.
    if not text.startswith(b"solid") or b"endsolid" not in text[-1024:]:
        raise BadCase("it is cut short, or is not an STL file")
    return text


def _unpack_ensight(name: str, contents: Mapping[str, bytes], scratch: Path) -> Path:
    """Write an EnSight case's files as they lie in its folder, and return the case file."""
    folder = PurePosixPath(name).parent
    for file_name, content in contents.items():
        if not PurePosixPath(file_name).is_relative_to(folder):
            continue
        # VTK reads on past the end of a cut variable. It then meets these NaNs, which are refused later.
        if _is_ensight_variable(content) and _is_binary(content):
            content += b"\xff" * 8
        path = scratch / PurePosixPath(file_name).relative_to(folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return scratch / PurePosixPath(name).name


def _is_ensight_variable(content: bytes) -> bool:
    """Tell an EnSight variable's file from the geometry and the case file."""
    head = content[:_ENSIGHT_HEAD_BYTES]
    return b"node id" not in head and b"FORMAT" not in head


def _is_binary(content: bytes) -> bool:
    return b"\0" in content[:_ENSIGHT_HEAD_BYTES]


def _check_ensight_is_whole(files: Iterable[bytes], blocks: list[tuple[str, RawMesh]]) -> None:
    """Count the numbers in variables that are text. Binary ones got a guard when they were unpacked."""
    variables = list(filter(_is_ensight_variable, files))
    if any(map(_is_binary, variables)):
        return
    written = sum(len(re.findall(rb"\d[eE][-+]\d\d", content)) for content in variables)
    if written < sum(_count_values(mesh) for _, mesh in blocks):
        raise BadCase("a variable's file is truncated")


def _count_values(mesh: RawMesh) -> int:
    return sum(len(array.load()) for array in mesh.arrays)


def _tecplot_for_vtk(content: bytes) -> bytes:
    """Return a Tecplot file with zone headers that VTK understands."""
    _, numbers = _last_zone(content)
    # VTK's reader never returns from a file that ends in a zone's header.
    if not numbers.strip():
        raise BadCase(_CUT_ZONE)
    return _FE_ZONE.sub(_with_element_counts, content)


def _with_element_counts(zone: re.Match[bytes]) -> bytes:
    """Give an unstructured zone's header the N, E and ET that VTK needs. FUN3D writes only I and J."""
    header = re.sub(rb"(?i)\bi\s*=", b"n=", zone[0])
    header, renamed = re.subn(rb"(?i)\bj\s*=", b"e=", header)
    if renamed and not re.search(rb"(?i)\bet\s*=", header):
        return header.rstrip() + b", et=quadrilateral"
    return header


def _last_zone(content: bytes) -> tuple[bytes, bytes]:
    """Return the header and the numbers of a Tecplot file's last zone."""
    starts = [match.start() for match in _ZONE_START.finditer(content)]
    zone = content[max(starts, default=0) :]
    numbers = re.search(rb"^[ \t]*[-+.]?\d", zone, re.MULTILINE)
    start = numbers.start() if numbers else len(zone)
    return zone[:start], zone[start:]


def _check_tecplot_is_whole(content: bytes, blocks: list[tuple[str, RawMesh]]) -> None:
    """Count the zones, and the numbers of the last. VTK drops a cut zone, or fills it with zeros."""
    if len(blocks) < len(_ZONE_START.findall(content)) or not blocks:
        raise BadCase(_CUT_ZONE)
    _, mesh = blocks[-1]
    header, numbers = _last_zone(content)
    dimensions = 3 if mesh.points[:, 2].any() else 2
    needed = dimensions * len(mesh.points) + _count_values(mesh)
    if re.search(rb"=\s*fe", header, re.IGNORECASE):
        needed += len(mesh.cells[0].connectivity)
    written = len(numbers.replace(b",", b" ").split())
    if written < needed or not content[-1:].isspace():
        raise BadCase(_CUT_ZONE)
