"""A release's tables and the names of its surfaces, and the cases that they make."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from blendednet.cases.names import pair, stem
from blendednet.release.layout import UPSTREAM_SPLITS, ReleaseLayout
from blendednet.release.rows import ReleaseRows, is_case_table, is_planform_table, read_rows
from blendednet.tables import MAX_TABLE_BYTES, NotATable, Table, read_table
from hub.errors import DataError
from hub.source import SourceMember
from hub.text import some


@dataclass(frozen=True)
class ReleaseCases:
    """What a release's tables say, with the layout that they were read by."""

    layout: ReleaseLayout
    table_splits: dict[str, str]
    rows: ReleaseRows
    notes: list[str]
    """On files that were not used."""

    def surfaces(self) -> dict[str, list[str]]:
        """Return case id -> the items that bear its name, for every row."""
        splits = self.layout.surface_splits(self.table_splits, self.rows.names)
        items_of = {}
        for split, names in self.rows.names.items():
            stems = {item: stem(file) for item, file in self.layout.surfaces.items() if splits[item] == split}
            for name, items in pair(names, stems).items():
                items_of[f"{split}/{name}"] = items
        return items_of


class ReleaseFiles:
    """The tables of a release, and the names of its surfaces, as one pass over the source collects them.

    `chosen` is split -> the folders and tables that the user gave for it. `source_notes` go in errors.
    """

    def __init__(self, chosen: Mapping[str, Sequence[str]], source_notes: Sequence[str]) -> None:
        self.surface_files: dict[str, str] = {}
        """Item name -> file name, in the source's order."""
        self.tables: dict[str, Table] = {}
        self.chosen = chosen
        self._source_notes = source_notes
        self._copies: Counter[str] = Counter()
        self._table_errors: dict[str, DataError] = {}
        self._other_files: list[str] = []

    def add_surface(self, file: str) -> None:
        """Note a surface. Its item has the file's name, unless an archive holds that name twice."""
        self._copies[file] += 1
        item = file if self._copies[file] == 1 else f"{file} (copy {self._copies[file]})"
        self.surface_files[item] = file

    def add_table(self, member: SourceMember) -> None:
        """Read a file that may be a table."""
        if member.size > MAX_TABLE_BYTES:
            self._table_errors[member.name] = DataError(
                f"{member.name} is over the limit of {MAX_TABLE_BYTES:,} bytes"
            )
        else:
            self._parse(member.name, member.read())

    def cases(self) -> ReleaseCases:
        """Join the tables into cases. Raise `DataError` if they cannot be."""
        tables = [self.tables[name] for name in sorted(self.tables)]
        case_tables = [table for table in tables if is_case_table(table) and table.rows]
        self_labelled = [table.name for table in case_tables if "split" in table.text_columns]
        case_table_names = [table.name for table in case_tables]
        layout = ReleaseLayout(case_table_names, self.surface_files, self.chosen, self_labelled)

        # A broken table is the likeliest cause of whatever else goes wrong, so its error comes first.
        table_error = next(iter(self._table_errors.values()), None)
        try:
            if not case_tables:
                raise self._no_tables()
            splits = layout.table_splits()
            rows = read_rows(tables, splits, layout)
        except DataError as error:
            raise table_error or error from None
        if table_error and (rows.rejected or len(rows.names) < len(UPSTREAM_SPLITS)):
            raise table_error

        notes = [f"A file was not used. {error}" for error in self._table_errors.values()]
        notes += [note for table in tables for note in table.notes]
        used = {*splits, *self_labelled}
        unused = [table.name for table in tables if table.name not in used and not is_planform_table(table)]
        if unused:
            notes.append(f"These tables were not used: {some(unused)}")
        return ReleaseCases(layout, splits, rows, notes)

    def _parse(self, name: str, content: bytes) -> None:
        try:
            table = read_table(content, name)
        except NotATable:
            self._other_files.append(name)
        except DataError as error:
            # It is raised only if cases are then missing: the file may be a log, or not be needed.
            self._table_errors[name] = error
        else:
            if self.tables.setdefault(name, table) != table:
                raise DataError(f"The source has two different files called {name}")

    def _no_tables(self) -> DataError:
        sentences = [
            f"The source has {len(self.surface_files)} surface files, but no table of cases: a file with a "
            "case_name column beside the flight condition and forces."
        ]
        if others := sorted([*self._other_files, *self.tables]):
            sentences.append(f"These are not one: {some(others)}.")
        sentences.append("For surfaces of your own, use `blendednet convert surfaces`.")
        return DataError("\n".join([" ".join(sentences), *self._source_notes]))
