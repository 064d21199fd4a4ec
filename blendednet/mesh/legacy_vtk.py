"""The sections of a legacy `.vtk` file. VTK's own reader is slower, and accepts truncated files."""

import re
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import unquote

import numpy as np

from blendednet.mesh.legacy_stream import TEXT_TYPES, Stream
from blendednet.mesh.limits import MAX_CELLS, MAX_CORNERS, MAX_POINTS
from blendednet.mesh.raw import POLY_LINE, POLY_VERTEX, POLYGON, STRIP, Array, Cells, RawMesh
from hub.errors import BadCase

SIGNATURE = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,256}#\s{0,8}vtk\s{1,8}DataFile", re.IGNORECASE)
# In the order in which VTK numbers the cells, whatever the order in the file.
_POLYDATA_CELLS = {"VERTICES": POLY_VERTEX, "LINES": POLY_LINE, "POLYGONS": POLYGON, "TRIANGLE_STRIPS": STRIP}
_ATTRIBUTE_COMPONENTS = {
    "VECTORS": 3, "NORMALS": 3, "TENSORS": 9, "TENSORS6": 6,
    "GLOBAL_IDS": 1, "PEDIGREE_IDS": 1, "EDGE_FLAGS": 1,
}  # fmt: skip
_ATTRIBUTES = {"SCALARS", "COLOR_SCALARS", "LOOKUP_TABLE", "TEXTURE_COORDINATES", *_ATTRIBUTE_COMPONENTS}


def read_legacy(content: bytes) -> RawMesh:
    return _Parser(content).read()


class _Parser:
    def __init__(self, content: bytes) -> None:
        self.stream = Stream(content)
        self.points: np.ndarray | None = None
        self.cells: dict[str, Cells] = {}
        self.cell_types: np.ndarray | None = None
        self.arrays: list[Array] = []
        self.data_section = ""
        self.declared: list[tuple[str, int]] = []

    def read(self) -> RawMesh:
        cell_sections = self.header()
        previous = "the header"
        while self.stream.peek():
            keyword = self.stream.word(f"the section after {previous}").upper()
            if keyword == "POINTS" and self.points is None:
                count = self.stream.count(keyword, MAX_POINTS, "points")
                self.points = self.typed_values(count, 3, keyword)().reshape(-1, 3)
            elif keyword in cell_sections and keyword not in self.cells:
                self.cells[keyword] = self.cell_block(keyword)
            elif keyword == "CELL_TYPES" and self.cell_types is None:
                count = self.stream.count(keyword, MAX_CELLS, "cells")
                self.cell_types = self.stream.values(count, "int", keyword)()
            elif keyword in ("POINT_DATA", "CELL_DATA"):
                self.data_section = keyword
                self.declared.append((keyword, self.stream.count(keyword)))
            elif keyword == "FIELD":
                self.field()
            elif keyword in _ATTRIBUTES and self.data_section:
                self.attribute(keyword)
            else:
                raise BadCase(
                    f"unexpected {keyword[:30]!a} after {previous}: a count is wrong, or the file is damaged"
                )
            previous = keyword
        return self.assemble(cell_sections)

    def header(self) -> list[str]:
        """Read up to the first section, and return the cell sections that this kind of dataset has."""
        stream, where = self.stream, "the header"
        stream.position = stream.content.index(b"#")
        stream.line(where)
        stream.line(where)
        encoding = stream.word(where).upper()
        if encoding not in ("ASCII", "BINARY"):
            raise BadCase(f"the header has {encoding[:30]!a} where ASCII or BINARY belongs")
        stream.binary = encoding == "BINARY"
        stream.expect("DATASET", where)
        kind = stream.word(where).upper()
        if kind not in ("POLYDATA", "UNSTRUCTURED_GRID"):
            raise BadCase(
                f"the dataset is {kind[:30]!a}; only POLYDATA and UNSTRUCTURED_GRID surfaces are read"
            )
        return list(_POLYDATA_CELLS) if kind == "POLYDATA" else ["CELLS"]

    def cell_block(self, keyword: str) -> Cells:
        stream = self.stream
        count = stream.count(keyword, MAX_CELLS + 1, "cells")
        size = stream.count(keyword, MAX_CORNERS + MAX_CELLS, "cell corners")
        # The layout decides, not the version line, which some writers get wrong.
        if stream.peek() == "OFFSETS":
            stream.expect("OFFSETS", keyword)
            offsets = self.typed_values(count, 1, f"the offsets of {keyword}")()
            stream.expect("CONNECTIVITY", keyword)
            connectivity = self.typed_values(size, 1, f"the connectivity of {keyword}")()
        else:
            offsets, connectivity = _split_counted(stream.values(size, "int", keyword)(), count, keyword)
        return Cells(offsets, connectivity, _POLYDATA_CELLS.get(keyword, 0))

    def attribute(self, keyword: str) -> None:
        stream, rows = self.stream, self.declared[-1][1]
        name = unquote(stream.word(keyword))
        where = f"array {name!r}"
        if keyword in ("COLOR_SCALARS", "LOOKUP_TABLE"):
            count = stream.count(where) * (rows if keyword == "COLOR_SCALARS" else 4)
            stream.values(count, "unsigned_char", where)
            self.skip_metadata(count // max(rows, 1))
            return
        components = (
            stream.count(where) if keyword == "TEXTURE_COORDINATES" else _ATTRIBUTE_COMPONENTS.get(keyword, 1)
        )
        type_name = stream.word(where)
        if keyword == "SCALARS":
            line_end = stream.position
            has_count = stream.line(where)[:1].isdigit()
            stream.position = line_end
            if has_count:
                components = stream.count(where)
            if stream.binary or stream.peek() == "LOOKUP_TABLE":
                stream.expect("LOOKUP_TABLE", where)
                stream.word(where)
        self.array(name, rows, components, type_name)

    def field(self) -> None:
        stream, where = self.stream, "a FIELD section"
        stream.word(where)
        for _ in range(stream.count(where)):
            name = unquote(stream.word(where))
            if name != "NULL_ARRAY":
                components, rows = stream.count(where), stream.count(where)
                self.array(name, rows, components, stream.word(where))

    def array(self, name: str, rows: int, components: int, type_name: str) -> None:
        where = f"array {name!r}"
        if type_name.lower() in TEXT_TYPES:
            self.stream.skip_strings(rows * components, type_name, where)
        else:
            load = self.stream.values(rows * components, type_name, where)
            if self.data_section:
                self.arrays.append(Array(name, self.data_section == "CELL_DATA", components, load))
        self.skip_metadata(components)

    def typed_values(self, rows: int, components: int, where: str) -> Callable[[], np.ndarray]:
        load = self.stream.values(rows * components, self.stream.word(where), where)
        self.skip_metadata(components)
        return load

    def skip_metadata(self, components: int) -> None:
        stream, where = self.stream, "a METADATA block"
        if stream.peek() != "METADATA":
            return
        stream.word(where)
        stream.line(where)
        while line := stream.line(where):
            if line.upper() == b"COMPONENT_NAMES":
                # An unnamed component is a blank line, which does not end the block.
                for _ in range(components):
                    stream.line(where)

    def assemble(self, cell_sections: list[str]) -> RawMesh:
        if self.points is None:
            raise BadCase("it has no POINTS section")
        if grid := self.cells.get("CELLS"):
            if self.cell_types is None or len(self.cell_types) != len(grid):
                raise BadCase(f"CELL_TYPES is missing or does not list the {len(grid):,} cells")
            self.cells["CELLS"] = replace(grid, types=self.cell_types)
        cells = [self.cells[keyword] for keyword in cell_sections if keyword in self.cells]
        actual = {"POINT_DATA": len(self.points), "CELL_DATA": sum(map(len, cells))}
        for keyword, count in self.declared:
            if count != actual[keyword]:
                raise BadCase(f"{keyword} declares {count:,} entries, but the mesh has {actual[keyword]:,}")
        return RawMesh(self.points, cells, self.arrays)


def _split_counted(values: np.ndarray, count: int, keyword: str) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and connectivity from the layout before version 5, where each cell starts with its size."""
    if 0 < count <= len(values) and len(values) % count == 0:
        table = values.reshape(count, -1)
        corners = table.shape[1] - 1
        if (table[:, 0] == corners).all():
            return np.arange(count + 1) * corners, table[:, 1:].astype(np.int64).ravel()
    mismatch = BadCase(f"the sizes of the cells in {keyword} do not add up to the size that it declares")
    if count > len(values):
        raise mismatch
    values = values.astype(np.int64)
    starts = np.empty(count + 1, np.int64)
    sizes, start_slots, position, end = values.data, starts.data, 0, len(values)
    for cell in range(count):
        if position >= end or sizes[position] < 0:
            raise mismatch
        start_slots[cell] = position
        position += sizes[position] + 1
    if position != end:
        raise mismatch
    starts[count] = end
    return starts - np.arange(count + 1), np.delete(values, starts[:-1])
