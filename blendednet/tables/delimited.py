"""A table with a header and a row a line: find the header and the separator, then cut the rows."""

import re
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from blendednet.tables.columns import KEYS, Certainty, Meaning, canonical_name, is_quantity, meaning_of
from blendednet.tables.grid import (
    BLANKS,
    COMMENT,
    MAX_COLUMNS,
    SEARCHED_LINES,
    SEPARATORS,
    Grid,
    IsCase,
    RawRow,
    check_size,
    filled_width,
    split_row,
    split_rows,
)
from blendednet.tables.numbers import is_missing, looks_numeric
from hub.errors import DataError

_SAMPLED_LINES = 30
_SEARCHED_CHARACTERS = 500_000
_MOST_CANDIDATES = 60
_WIDE_GAP = re.compile(r"\s{2,}|\t")
_SUMMARIES = {"total", "totals", "sum", "mean", "average", "min", "max"}


@dataclass(frozen=True)
class TableLayout:
    """One way to read a file as a table."""

    header: RawRow
    separator: str
    body_start: int
    """The index of the first line below the header."""


class _Support(NamedTuple):
    """How well the file bears a layout out."""

    score: float
    known_headings: int
    most_rows_fit: bool


_NO_SUPPORT = _Support(0, 0, False)


def find_layout(lines: list[str], keys: Collection[str] | None = KEYS) -> TableLayout | None:
    """Try each early line as a header, with each separator, and return the best-supported layout, if any.

    A header names one of the columns `keys`. Without keys, it may have any headings. The earlier wins a tie.
    """
    head = "\n".join(lines[: SEARCHED_LINES + 2 * _SAMPLED_LINES])
    lines = head[:_SEARCHED_CHARACTERS].split("\n")
    filled_lines = [index for index, line in enumerate(lines[:SEARCHED_LINES]) if line.strip()]
    best: TableLayout | None = None
    best_support, candidates = _NO_SUPPORT, 0

    def is_below_a_good_header(index: int, distance: int) -> bool:
        return best is not None and best_support.most_rows_fit and index > best.body_start + distance

    for index in filled_lines:
        opens_file = keys is not None and index == filled_lines[0]
        for layout in _layouts_at(lines, index):
            if not _could_be_header(layout.header.cells, keys):
                continue
            candidates += 1
            support = _support(layout, lines, opens_file)
            # Files that were joined repeat their header, and choosing a later one would lose rows.
            knows_no_more = support.known_headings <= best_support.known_headings
            is_repeat = knows_no_more and is_below_a_good_header(index, 0)
            if support.score > best_support.score and not is_repeat:
                best, best_support = layout, support
        if candidates > _MOST_CANDIDATES or is_below_a_good_header(index, _SAMPLED_LINES):
            break
    return best


def _layouts_at(lines: list[str], index: int) -> Iterator[TableLayout]:
    """Yield each way to read this line as a header."""
    line, *following = lines[index : index + _SAMPLED_LINES]
    spellings = [line]
    # "#" opens a commented header, unless it heads a column of row numbers. So both are tried.
    if marker := COMMENT.match(line):
        spellings.insert(0, line[marker.end() :].lstrip())
    for spelling in spellings:
        window = [spelling, *following]
        for separator in SEPARATORS:
            row, line_count = split_row(window, 0, len(window), separator)
            for headings in _ways_to_cut(spelling, row.cells, separator):
                yield TableLayout(RawRow(index + 1, headings), separator, index + line_count)


def _ways_to_cut(line: str, cells: list[str], separator: str) -> Iterator[list[str]]:
    if separator != BLANKS:
        yield cells
        if cells and cells[0] == "#":
            yield cells[1:]
        return
    # A blank may also stand within a heading: before its unit, or anywhere if wider gaps part the columns.
    with_units: list[str] = []
    for cell in cells:
        if with_units and cell.startswith(("(", "[")):
            with_units[-1] += " " + cell
        else:
            with_units.append(cell)
    yield with_units
    yield _WIDE_GAP.split(line.strip())


def _could_be_header(cells: list[str], keys: Collection[str] | None) -> bool:
    headings = cells[:MAX_COLUMNS]
    if keys is None:
        return filled_width(headings) > 1 and not any(map(looks_numeric, headings))
    return any(meaning and meaning.name in keys for meaning in map(meaning_of, headings))


def _support(layout: TableLayout, lines: list[str], opens_file: bool) -> _Support:
    """Score a layout by its known headings and by the rows below, since prose can name the columns too."""
    headings = layout.header.cells
    width, named_count = filled_width(headings), sum(map(bool, headings))
    meanings = [meaning_of(heading) for heading in headings[:MAX_COLUMNS]]
    known = [meaning for meaning in meanings if meaning]
    quantity_columns = [index for index, meaning in enumerate(meanings) if is_quantity(meaning)]
    unknown_columns = [index for index, meaning in enumerate(meanings[:width]) if not meaning]
    if not quantity_columns and any(looks_numeric(cell) or cell.endswith(":") for cell in headings):
        return _NO_SUPPORT  # a line of a log

    stop = min(layout.body_start + _SAMPLED_LINES, len(lines))
    sample = [row.cells for row in split_rows(lines, layout.body_start, stop, layout.separator)]
    aligned = [cells for cells in sample if filled_width(cells) <= len(headings) and len(cells) >= width]
    # A row fits if it is aligned and has a number where one belongs, unless the table has only labels.
    has_only_labels = len(known) == named_count > 1 and not quantity_columns
    number_columns = quantity_columns or unknown_columns
    fitting = [cells for cells in aligned if has_only_labels or _count_numbers(cells, number_columns)]
    fitting_share = len(fitting) / max(len(sample), 1)
    most_rows_fit = fitting_share >= 0.5

    # A broken table has no rows to bear it out, and must not pass for a README.
    if not most_rows_fit and not (opens_file and _is_unmistakable(known, named_count, layout.separator)):
        return _NO_SUPPORT
    numbers_in_place = sum(_count_numbers(cells, quantity_columns) for cells in aligned)
    rows_of_exact_width = sum(filled_width(cells) == width for cells in aligned)
    tie_break = (numbers_in_place + rows_of_exact_width / 100) / 10_000
    return _Support(len(known) * (0.1 + fitting_share) + tie_break, len(known), most_rows_fit)


def _count_numbers(cells: list[str], columns: list[int]) -> int:
    return sum(looks_numeric(cells[column]) for column in columns)


def _is_unmistakable(known: list[Meaning], named_count: int, separator: str) -> bool:
    """Tell whether these headings make a header even without rows that fit."""
    if named_count == 1:
        return known[0] == Meaning("case_name", Certainty.EXACT)
    has_firm_key = any(meaning.name in KEYS and meaning.certainty > Certainty.LOOSE for meaning in known)
    has_quantities = any(map(is_quantity, known))
    if separator != BLANKS:
        return has_firm_key or has_quantities
    # Any sentence is cut by blanks, so most of its words must be known.
    return has_firm_key and 2 * len(known) > named_count and (has_quantities or len(known) == named_count)


def read_delimited(lines: list[str], layout: TableLayout, name: str, is_case: IsCase | None = None) -> Grid:
    """Cut the rows under a header into cells, without repeated headers, a row of units and closing totals."""
    padded_width = len(layout.header.cells)
    headings = layout.header.cells[: filled_width(layout.header.cells)]
    check_size(name, 1, len(headings))
    rows: list[RawRow] = []
    for row in split_rows(lines, layout.body_start, len(lines), layout.separator, is_case):
        if row.fault:
            raise DataError(f"{name}, line {row.line}: {row.fault}. Close the quote or remove it.")
        if not _is_header(row.cells):
            rows.append(_fitted(row, len(headings), padded_width))
            check_size(name, len(rows), len(headings))
        elif _column_names(row.cells) != _column_names(headings):
            raise DataError(
                f"{name}, line {row.line}: this header differs from the one on line "
                f"{layout.header.line}. Give all rows the same columns in the same order."
            )

    if rows and _holds_units(rows[0], headings):
        units = rows.pop(0).cells
        headings = [_with_unit(heading, unit) for heading, unit in zip(headings, units, strict=True)]
    skipped = list(_commented_cases(lines, layout, {row.line for row in rows}))
    while len(rows) > 1 and _is_summary(rows[-1], headings, is_case):
        skipped.append(rows.pop())
    if not rows:
        raise DataError(f"{name} has a header on line {layout.header.line}, but no rows.")
    if len(rows) > 1 and all(row.fault for row in rows):
        raise DataError(
            f"{name}, line {rows[0].line}: {rows[0].fault}, and no other row fits either. Give every "
            "column a heading, and quote any cell that holds the separator, such as a decimal comma."
        )
    return Grid(RawRow(layout.header.line, headings), rows, sorted(skipped))


def _commented_cases(lines: list[str], layout: TableLayout, kept_lines: Container[int]) -> Iterator[RawRow]:
    """Yield the comments that would be rows of numbers but for their first character."""
    headings = layout.header.cells
    for index in range(layout.body_start, len(lines)):
        if index + 1 not in kept_lines and COMMENT.search(lines[index]):
            row, _ = split_row(lines, index, index + 1, layout.separator)
            fitted = _fitted(row, filled_width(headings), len(headings))
            numbers = sum(map(looks_numeric, fitted.cells))
            if numbers > (len(fitted.cells) / 2 if fitted.fault else 0):
                yield fitted


def _column_names(headings: list[str]) -> list[str]:
    return [canonical_name(heading) for heading in headings[: filled_width(headings)]]


def _is_header(cells: list[str]) -> bool:
    """Tell whether a row is a repeated header: it has no number, and names two known columns."""
    if any(map(looks_numeric, cells)):
        return False
    known_count = sum(meaning_of(cell) is not None for cell in cells)
    return known_count >= min(2, filled_width(cells))


def _fitted(row: RawRow, width: int, padded_width: int) -> RawRow:
    """Return the row with one cell a heading, and with a fault if its cells may have shifted."""
    cells = row.cells
    if len(cells) == width:
        return row
    # A spreadsheet pads the header out to a remark beside the table. A number there means a shifted row.
    is_shifted = any(cells[padded_width:]) or any(looks_numeric(cell) for cell in cells[width:] if cell)
    if len(cells) > width and not is_shifted:
        return RawRow(row.line, cells[:width])
    count = filled_width(cells) if is_shifted else len(cells)
    padding = [""] * (width - len(cells))
    return RawRow(
        row.line, cells[:width] + padding, f"the row has {count} cells where the header has {width}"
    )


def _holds_units(row: RawRow, headings: list[str]) -> bool:
    """Tell whether this is a row such as `-, deg, kft`: it has words, but names no case and has no value."""
    if row.fault or all(looks_numeric(cell) or is_missing(cell) for cell in row.cells):
        return False
    names, quantities = [], []
    for meaning, cell in zip(map(meaning_of, headings), row.cells, strict=True):
        if is_quantity(meaning):
            quantities.append(cell)
        elif meaning and meaning.name in KEYS:
            names.append(cell)
    if not all(is_missing(cell.strip("()[]")) for cell in names):
        return False
    # Without a column of names, a number anywhere marks a case.
    return not any(map(looks_numeric, quantities if names else row.cells))


def _with_unit(heading: str, unit: str) -> str:
    unit = unit.strip("()[]")
    return heading if is_missing(unit) else f"{heading} ({unit})"


def _is_summary(row: RawRow, headings: list[str], is_case: IsCase | None) -> bool:
    """Tell whether the row's only label is a word such as Total."""
    labels = []
    for meaning, cell in zip(map(meaning_of, headings), row.cells, strict=True):
        if cell and meaning and not is_quantity(meaning):
            labels.append(cell)
    if len(labels) != 1 or labels[0].lower().rstrip(":") not in _SUMMARIES:
        return False
    return is_case is None or not is_case(labels[0])
