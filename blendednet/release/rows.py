"""From a release's tables to one checked row a case, in the dataset's columns and units."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from blendednet.cases.assembly import AircraftCase
from blendednet.cases.names import SPLIT_WORDS, loose_key, stem
from blendednet.planform import PARAMETERS, geometry_id, stations
from blendednet.release.layout import ReleaseLayout, folder_of, named_split, upstream_split
from blendednet.tables import Row, Table
from hub.builder import Finding
from hub.errors import DataError
from hub.splits import training_or_validation

FLIGHT = ("alt_kft", "reynolds", "mach", "alpha_deg", "beta_deg")
FORCES = ("cl", "cd", "cm")
COLUMNS = PARAMETERS + FLIGHT + FORCES
LENGTHS = ("b1", "b2", "b3", "c2", "c3", "c4", "x3")
CENTRELINE_MM = 1000.0
LARGEST_FRACTION = 5.0
SAME_VALUE = 2e-3  # two tables of one release may print as few as four digits

_Planforms = Mapping[str, list[Row]]
"""A geometry's name, without letter case -> the rows that describe it."""


@dataclass(frozen=True)
class ReleaseRows:
    """What a release's tables say: the sound cases, and why the others are rejected."""

    cases: list[AircraftCase]
    rejected: list[Finding]
    names: dict[str, list[str]]
    """Upstream split -> the name of every row, good or bad."""


@dataclass
class _PartialCase:
    """What the tables have said about one case so far, in their own units."""

    place: str
    """Its first row, for messages."""
    numbers: dict[str, float | None] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def is_case_table(table: Table) -> bool:
    """Tell whether the table has named cases, with any of the dataset's columns."""
    return "case_name" in table.text_columns and _has_any(table, COLUMNS)


def is_planform_table(table: Table) -> bool:
    """Tell whether the table has planforms, but no cases."""
    return "case_name" not in table.text_columns and _has_any(table, PARAMETERS)


def problems_in(row: Row, columns: Sequence[str]) -> list[str]:
    """Return the row's problems in these columns, in the centreline `c1`, and in its own length."""
    relevant = (*columns, "c1", "row")
    return [f"{column}: {problem}" for column, problem in row.problems.items() if column in relevant]


def in_fractions(numbers: Mapping[str, float | None], columns: Sequence[str]) -> dict[str, float | None]:
    """Return the columns' values, with lengths as fractions of the centreline.

    Lengths come in the unit of C1. Some copies omit C1, and some give X3 as a fraction beside millimetres.
    """
    values = {name: numbers.get(name) for name in columns}
    centreline = numbers.get("c1")
    if not centreline:
        is_in_millimetres = (values.get("c2") or 0) > LARGEST_FRACTION
        centreline = CENTRELINE_MM if is_in_millimetres else 1.0
    for name in LENGTHS:
        length = values.get(name)
        if length is None or (name == "x3" and length <= LARGEST_FRACTION):
            continue
        values[name] = length / centreline
    return values


def read_rows(tables: Sequence[Table], splits: Mapping[str, str], layout: ReleaseLayout) -> ReleaseRows:
    """Join the tables into cases, and give each its geometry id and its split. `splits` is by table."""
    drafts: dict[tuple[str, str], _PartialCase] = {}  # by upstream split and name
    for table in tables:
        if table.name in splits or table.name in layout.self_labelled:
            _add_rows(drafts, table, splits.get(table.name), _planforms_for(table, tables), layout)
    stated = {column for draft in drafts.values() for column in draft.numbers}
    if not any(draft.numbers.get("beta_deg") for draft in drafts.values()):
        stated.discard("beta_deg")
    columns = [column for column in COLUMNS if column in stated]

    cases, rejected, names = [], [], defaultdict(list)
    test_case_of: dict[str, str] = {}  # by geometry
    for (upstream, name), draft in sorted(drafts.items()):  # "test" sorts before "train"
        names[upstream].append(name)
        case = AircraftCase(f"{upstream}/{name}", draft.place, in_fractions(draft.numbers, columns))
        problems = draft.problems or [
            f"it has no {column}" for column in columns if case.values[column] is None
        ]
        try:
            stations(case.known_values)
            case.geometry_id = geometry_id(case.known_values)
        except DataError as error:
            problems = problems or [str(error)]
        if upstream == "test":
            test_case_of.setdefault(case.geometry_id, case.case_id)
        elif case.geometry_id in test_case_of and not problems:
            problems = [f"its planform is that of {test_case_of[case.geometry_id]}, a test case"]

        if problems:
            rejected.append(Finding(case.case_id, case.file, "; ".join(dict.fromkeys(problems))))
        else:
            case.split = "test" if upstream == "test" else training_or_validation(case.geometry_id)
            cases.append(case)
    return ReleaseRows(cases, rejected, dict(names))


def _has_any(table: Table, columns: Sequence[str]) -> bool:
    return any(column in table.number_columns for column in columns)


def _add_rows(
    drafts: dict[tuple[str, str], _PartialCase],
    table: Table,
    split: str | None,
    planforms: _Planforms | None,
    layout: ReleaseLayout,
) -> None:
    """Add a table's rows to the drafts. A name in two tables is one case, but twice in one it is a fault."""
    seen = set()
    for row in table.rows:
        place = f"{table.name}, line {row.line}"
        name = _case_name(row.text.get("case_name", "")) or f"line_{row.line}"
        key = (split or _stated_split(row, place), name)
        draft = drafts.setdefault(key, _PartialCase(place))
        draft.problems += problems_in(row, COLUMNS)
        if not row.text.get("case_name"):
            draft.problems.append("it has no case name")
        if key in seen:
            draft.problems.append(f"duplicate id: line {row.line} has this name too")
            continue
        seen.add(key)

        numbers = dict(row.numbers)
        if planforms is not None:
            planform, problems = _planform_of(row, planforms)
            numbers |= planform
            draft.problems += problems
        for column in (*COLUMNS, "c1"):
            if column not in numbers:
                continue
            old, new = draft.numbers.get(column), numbers[column]
            if old is None:
                draft.numbers[column] = new
            elif new is not None and not math.isclose(old, new, rel_tol=SAME_VALUE, abs_tol=1e-6):
                raise layout.ambiguous(
                    f"{name} has {column} {old:g} in {draft.place}, but {new:g} in {place}."
                )


def _case_name(cell: str) -> str:
    """Return a case's name in lower case. A bare number, as a spreadsheet leaves it, becomes `case_0007`."""
    name = stem(cell).lower()
    if name[:1].isdigit() and loose_key(name).isdigit():
        return f"case_{loose_key(name).zfill(4)}"
    return name


def _stated_split(row: Row, place: str) -> str:
    word = row.text.get("split", "")
    if word.lower() not in SPLIT_WORDS:
        raise DataError(f"{place}: the split is {word!r}, but must be train, validation or test")
    return upstream_split(word.lower())


def _planforms_for(table: Table, tables: Sequence[Table]) -> _Planforms | None:
    """Return the planforms that a table's geometries name, or None if it has its own or none are listed."""
    if "geometry" not in table.text_columns or _has_any(table, PARAMETERS):
        return None
    nearest = _nearest_planform_tables(table, tables)
    if not nearest:
        return None
    # `train_cases.dat` goes with `train_geometry.ini`, not with the test one beside it.
    of_its_split = [other for other in nearest if named_split(other.name) == named_split(table.name)]
    planforms = defaultdict(list)
    for planform_table in of_its_split or nearest:
        for row in planform_table.rows:
            planforms[row.text.get("geometry", "").casefold()].append(row)
    return planforms


def _nearest_planform_tables(table: Table, tables: Sequence[Table]) -> list[Table]:
    """Walk outward from a table's folder to the first that has tables of planforms, and return those."""
    planform_tables = [other for other in tables if is_planform_table(other)]
    folder = table.name
    while folder:
        folder = folder_of(folder)
        if in_folder := [other for other in planform_tables if folder_of(other.name) == folder]:
            return in_folder
    return []


def _planform_of(row: Row, planforms: _Planforms) -> tuple[dict[str, float | None], list[str]]:
    """Return the parameters of the geometry that a row names, and what is wrong with them."""
    geometry = row.text.get("geometry", "")
    listed = planforms.get(geometry.casefold())
    if not listed:
        return {}, [f"no planform is listed for its geometry {geometry!r}"]
    first, problems = listed[0], []
    if any(other.numbers != first.numbers for other in listed):
        problems.append(f"several planforms are listed for its geometry {geometry!r}")
    problems += problems_in(first, COLUMNS)
    return {name: value for name, value in first.numbers.items() if name in (*PARAMETERS, "c1")}, problems
