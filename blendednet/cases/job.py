"""The part of a job that feeds surface files to the workers."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping
from dataclasses import asdict
from functools import partial

from blendednet.cases.convert import CHUNK_ROWS, convert_surface
from blendednet.cases.names import is_surface, some
from blendednet.forces import Reference
from blendednet.mesh.fields import check_array_names
from blendednet.mesh.limits import MAX_FILE_BYTES
from hub.builder import Item, Job
from hub.source import Member, Source


class SurfaceJob(Job):
    chunk_rows = CHUNK_ROWS

    def __init__(
        self, source: Source, array_names: Mapping[str, str], reference: Reference, name_shapes: bool
    ) -> None:
        check_array_names(array_names)
        self.source = source
        self.reference = reference
        self.convert = partial(convert_surface, dict(array_names), reference, name_shapes)
        self.items_key = [source.key, dict(array_names), asdict(reference)]
        self.surface_files: dict[str, str] = {}
        """Item name -> file name. They differ only when an archive holds one name twice."""
        self.oversized: dict[str, str] = {}

    def wants(self, name: str) -> bool:
        return is_surface(name)

    def keep_other(self, member: Member) -> None:
        """Called for each wanted member that is not a surface."""

    @property
    def archive_notes(self) -> list[str]:
        if not self.source.unread:
            return []
        return [
            "These archives were not read, as they lie in a subfolder or beside unpacked surfaces: "
            f"{some(self.source.unread)}. Unpack them, or give one as --source."
        ]

    def fraction_read(self) -> float:
        return self.source.fraction_read()

    def items(self, done: Container[str]) -> Iterator[Item]:
        copies: Counter[str] = Counter()
        for member in self.source.members(self.wants):
            if not is_surface(member.name):
                self.keep_other(member)
                continue
            copies[member.name] += 1
            name = member.name if copies[member.name] == 1 else f"{member.name} (copy {copies[member.name]})"
            self.surface_files[name] = member.name
            if member.size > MAX_FILE_BYTES:
                self.oversized[name] = f"it has {member.size:,} bytes, and the limit is {MAX_FILE_BYTES:,}"
            elif name not in done:
                yield Item(name, member.read())
