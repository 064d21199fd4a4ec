"""Decide which surface files make a case and what it is called, and give it its row of the user's tables.

Files can be grouped into cases in several ways, each a `Naming`. The tables choose the best-fitting one.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path

from blendednet.cases.assembly import FIELDS, GEOMETRY, INTEGRATED
from blendednet.cases.names import SPLIT_WORDS, pair, stem
from blendednet.surfaces.files import SUFFIXES, SurfaceFile, at_last_time
from blendednet.surfaces.patches import is_domain_name
from blendednet.tables import KnownCases, Row, Table, read_table_file
from hub.errors import DataError, UsageError
from hub.store.table import is_bookkeeping

_WORDS = re.compile(r"[^_\- /]+[_\- /]*")
_ARCHIVE = re.compile(r"\.(zip|tgz|tar|tar\.gz)$", re.IGNORECASE)
# The tokens of a `--cases` pattern, and the regular expressions that they stand for.
_TOKEN = re.compile(r"(\{case\}|\{time\}|\*\*/|\*|\?)")
_WILDCARDS = {
    "{case}": "([^/]+)",
    "{time}": r"(\d+\.?\d*(?:e[-+]?\d+)?)",
    "**/": "(?:.*/)?",
    "*": "[^/]*",
    "?": "[^/]",
}

# The columns that must be above zero.
_POSITIVE = ("q", "ref_area", "ref_length")


@dataclass(frozen=True)
class Naming:
    """One way to make cases of the files."""

    cases: dict[str, list[SurfaceFile]]
    is_by_folder: bool = False
    """Whether the files of a case are its patches. Otherwise they only happen to share a name."""

    def pair(self, cells: Iterable[str]) -> dict[str, list[str]]:
        """For each name in a table, return the cases that bear it."""
        cases_of = pair(cells, {case: case for case in self.cases})
        for spellings in self._other_spellings:
            taken = {case for cases in cases_of.values() for case in cases}
            unpaired_cases = {case: spelling for case, spelling in spellings.items() if case not in taken}
            unpaired_cells = [cell for cell, cases in cases_of.items() if not cases]
            cases_of |= pair(unpaired_cells, unpaired_cases)
        return cases_of

    @cached_property
    def spellings(self) -> set[str]:
        """Each way in which a table may spell a case, in lower case."""
        others = [name for spellings in self._other_spellings for name in spellings.values()]
        return {name.casefold() for name in (*self.cases, *others)}

    @cached_property
    def _other_spellings(self) -> list[dict[str, str]]:
        """Case -> spelling, for each other way in which a table may name the cases.

        It may give a file's path or name, or only what differs between the cases: `1` for `boundary_1`.
        """
        by_file = {case: files[0].name.rpartition("/")[2] for case, files in self.cases.items()}
        by_path = {case: files[0].name for case, files in self.cases.items()}
        if len(set(by_file.values())) < len(by_file):
            by_file = {}
        words = [_WORDS.findall(case) or [case] for case in self.cases]
        trimmed = [dict(zip(self.cases, names, strict=True)) for names in _trimmings(words, "")]
        return [by_path, by_file, *trimmed[::-1]]


def namings(files: Sequence[SurfaceFile], pattern: str | None) -> list[Naming]:
    """Return each way in which the files could be cases. Without a table, the first is taken."""
    if pattern:
        return [_by_pattern(files, pattern)]
    files = at_last_time(files)
    by_stem = _grouped(files, [file.stem for file in files])
    folders = [_folder_of(file) for file in files]
    are_patches = _has_domain_patch(files) or all(file.step for file in files)
    if not any(folders):
        if are_patches:
            return [Naming({_first_wall(files): list(files)}, is_by_folder=True)]
        return [by_stem]

    paths = [[*folder, file.stem] for folder, file in zip(folders, files, strict=True)]
    # A file at the top stands for a folder of its own.
    folders = [folder or path for folder, path in zip(folders, paths, strict=True)]
    by_folder = [_grouped(files, names, is_by_folder=True) for names in _trimmings(folders, "/")]
    by_path = [_grouped(files, names) for names in _trimmings(paths, "/")]
    only_folders_differ = len(by_stem.cases) == 1 and len(by_folder[0].cases) > 1
    if only_folders_differ or are_patches:
        return [*by_folder, by_stem, *by_path]
    return [by_stem, *by_folder, *by_path]


def _grouped(files: Sequence[SurfaceFile], names: Sequence[str], is_by_folder: bool = False) -> Naming:
    cases = defaultdict(list)
    for file, name in zip(files, names, strict=True):
        cases[name].append(file)
    return Naming(dict(cases), is_by_folder)


def _folder_of(file: SurfaceFile) -> list[str]:
    """Return the folders down to the file or, if OpenFOAM wrote it, down to its run."""
    folders = (file.step.run if file.step else file.name).split("/")[:-1]
    # An archive stands for the folder that it would unpack to, and often holds that folder too.
    unpacked = [_ARCHIVE.sub("", folder) or folder for folder in folders]
    return [name for name, _ in groupby(unpacked)]


def _has_domain_patch(files: Sequence[SurfaceFile]) -> bool:
    return len(files) > 1 and any(is_domain_name(file.stem) for file in files)


def _first_wall(files: Sequence[SurfaceFile]) -> str:
    return next((file.stem for file in files if not is_domain_name(file.stem)), files[0].stem)


def _trimmings(paths: Sequence[Sequence[str]], joint: str) -> list[list[str]]:
    """Return ways to spell the paths: without the parts that all share at their ends, then with ever more.

    >>> _trimmings([["runs", "a"], ["runs", "b"]], "/")
    [['a', 'b'], ['runs/a', 'runs/b']]
    """
    droppable = min(map(len, paths)) - 1
    shared_at_start = min(droppable, _shared_depth(paths))
    shared_at_end = min(droppable - shared_at_start, _shared_depth([path[::-1] for path in paths]))
    trimmings = []
    for start in range(shared_at_start, -1, -1):
        for end in range(shared_at_end, -1, -1):
            trimmings.append([joint.join(path[start : len(path) - end]).rstrip("_- ") for path in paths])
    return trimmings


def _shared_depth(paths: Sequence[Sequence[str]]) -> int:
    """Return how many parts all the paths start with."""
    depth = 0
    for parts in zip(*paths, strict=False):
        if len(set(parts)) > 1:
            break
        depth += 1
    return depth


def check_pattern(pattern: str) -> None:
    """Raise `UsageError` unless `--cases` can use the pattern."""
    rest = pattern.replace("{case}", "").replace("{time}", "")
    if "{case}" not in pattern or "{" in rest or "}" in rest:
        raise UsageError(
            "--cases takes a path with {case} and optionally {time}, such as 'run_{case}/boundary_*.vtp', "
            f"not {pattern!r}"
        )


def _by_pattern(files: Sequence[SurfaceFile], pattern: str) -> Naming:
    """Name each file whose path ends like the pattern, and keep each case's last `{time}`."""
    tokens = _TOKEN.split(pattern.replace("\\", "/").removeprefix("./"))
    body = "".join(_WILDCARDS.get(token, re.escape(token)) for token in tokens)
    # A pattern may leave out the suffix, or name only a folder.
    ending = "" if pattern.lower().endswith((*SUFFIXES, "*")) else r"(?:\.[^./]+|/.+)"
    expression = re.compile(f"(?:.*?/)??{body}{ending}", re.IGNORECASE)
    placeholders = [token for token in tokens if token in ("{case}", "{time}")]

    files_at: dict[str, dict[tuple[float, ...], list[SurfaceFile]]] = {}  # by case and time
    for file in files:
        if match := expression.fullmatch(file.name):
            parts = list(zip(placeholders, match.groups(), strict=True))
            names = [text for placeholder, text in parts if placeholder == "{case}"]
            time = tuple(float(text) for placeholder, text in parts if placeholder == "{time}")
            case = "/".join(dict.fromkeys(names))
            files_at.setdefault(case, {}).setdefault(time, []).append(file)
    cases = {case: at_last_time(times[max(times)]) for case, times in files_at.items()}
    return Naming(cases, is_by_folder=True)


@dataclass
class CaseRow:
    """What all the tables say about one case."""

    place: str
    """Its first line, for messages."""
    numbers: dict[str, float | None] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


@dataclass
class CaseTable:
    """All of a user's tables, joined into a row for each case."""

    naming: Naming
    """The way of making cases that fits the tables best."""
    columns: list[str] = field(default_factory=list)
    rows: dict[str, CaseRow] = field(default_factory=dict)
    """By case or, for a row without a surface, by the row's own name."""
    ignored_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def join_tables(paths: Sequence[Path], ways: Sequence[Naming], up: str) -> CaseTable:
    """Read the tables, and pair their rows with the cases of whichever naming they fit best."""

    def count_cases(cells: Sequence[str]) -> int:
        return max(_count_paired(naming, cells) for naming in ways)

    def is_case(cell: str) -> bool:
        return any(cell.casefold() in naming.spellings for naming in ways)

    tables = [read_table_file(path, cases=KnownCases(count_cases, is_case)) for path in paths]

    def count_paired_rows(naming: Naming) -> int:
        return sum(_count_paired(naming, _names(table)) for table in tables)

    joined = CaseTable(max(ways, key=count_paired_rows))
    for path, table in zip(paths, tables, strict=True):
        _check_table(path, table)
        _add_table(joined, table, up)
    for row in joined.rows.values():
        row.numbers = dict.fromkeys(joined.columns) | row.numbers
        if not row.problems:
            row.problems = _unusable_scales(row.numbers)[:1]
    return joined


def _unusable_scales(numbers: Mapping[str, float | None]) -> list[str]:
    """Return what is wrong with the values that make a case's fields and forces coefficients."""
    problems = []
    for column in _POSITIVE:
        if column in numbers and (numbers[column] or 0) <= 0:
            problems.append(f"{column}: it must be a positive number")
    if "p_inf" in numbers and numbers["p_inf"] is None:
        problems.append("p_inf: the cell is empty")
    return problems


def _names(table: Table) -> list[str]:
    return [row.text.get("case_name", "") for row in table.rows]


def _paired(naming: Naming, cells: Sequence[str]) -> dict[str, list[str]]:
    """For each cell, return the cases that it names. It may spell a file with its folders and suffix."""
    cases_of = naming.pair(cells)
    unpaired_stems = {stem(cell) for cell, cases in cases_of.items() if not cases and stem(cell) != cell}
    cases_of_stem = naming.pair(unpaired_stems)
    return {cell: cases or cases_of_stem.get(stem(cell), []) for cell, cases in cases_of.items()}


def _count_paired(naming: Naming, cells: Sequence[str]) -> int:
    return sum(len(cases) == 1 for cases in _paired(naming, cells).values())


def _check_table(path: Path, table: Table) -> None:
    if "case_name" not in table.text_columns:
        raise DataError(f"{path} needs a case_name column: none of its columns names the surface files")
    for column in table.number_columns:
        if column in (*GEOMETRY, *FIELDS, *INTEGRATED) or is_bookkeeping(column):
            raise DataError(f"{path} has a column {column}, a name that the dataset uses itself. Rename it.")
    for row in table.rows:
        word = row.text.get("split")
        if word and word.lower() not in SPLIT_WORDS and not row.problems:
            raise DataError(f"{path}, line {row.line}: the split is {word!r}, not train, validation or test")


def _add_table(joined: CaseTable, table: Table, up: str) -> None:
    stored_name = {column: column for column in table.number_columns}
    # With y up, the moment about y is the yawing one.
    if up == "y" and re.sub(r"[\W_]", "", table.headings.get("cm", "")).lower() == "cmy":
        stored_name["cm"] = "cmy"
    joined.columns += [column for column in stored_name.values() if column not in joined.columns]
    joined.ignored_columns += table.ignored_columns
    joined.notes += table.notes

    cases_of = _paired(joined.naming, _names(table))
    rows_of: dict[str, list[Row]] = defaultdict(list)
    for row in table.rows:
        name = row.text["case_name"]
        if len(cases_of[name]) == 1:
            rows_of[cases_of[name][0]].append(row)
        else:
            rows_of[stem(name) or "(no name)"].append(row)

    for case, (row, *repeats) in rows_of.items():
        name, place = row.text["case_name"], f"{table.name}, line {row.line}"
        case_row = joined.rows.setdefault(case, CaseRow(place))
        case_row.problems += [f"{column}: {problem}" for column, problem in row.problems.items()]
        if name:
            case_row.problems += [f"duplicate id: line {other.line} has this name too" for other in repeats]
        if len(cases_of[name]) > 1:
            case_row.problems.append(f"duplicate id: it fits the cases {' and '.join(cases_of[name])}")
        for column, number in row.numbers.items():
            if number is not None and case_row.numbers.setdefault(stored_name[column], number) != number:
                raise _disagreement(place, case_row, case, column)
        for column in ("geometry", "split"):
            label = row.text.get(column)
            if label and case_row.labels.setdefault(column, label).casefold() != label.casefold():
                raise _disagreement(place, case_row, case, column)


def _disagreement(place: str, first: CaseRow, case: str, column: str) -> DataError:
    return DataError(
        f"{first.place} and {place} give {case} different values of {column}. Rename one column."
    )
