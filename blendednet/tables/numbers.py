"""Cells to numbers. Whether "1,234" is above a thousand is settled by the cells around it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "null", "none", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
# Not NFKC, which would also turn a superscript exponent into plain digits.
_TO_ASCII = {ord(c) + 0xFEE0: c for c in "0123456789+-.,eE"} | dict.fromkeys(
    map(ord, "\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}\N{NON-BREAKING HYPHEN}"), "-"
)
_ACCOUNTING_MINUS = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_GROUP_SPACE = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])[dD](?=[+-]\d)")
_TRAILING_COMMENT = re.compile(r"\s#.*")
_OTHER_MARK = {".": ",", ",": "."}
_DECIMAL = {m: re.compile(rf"[+-]?(\d+[{m}]\d*|[{m}]\d+)([eE][+-]?\d+)?") for m in ".,"}
_GROUPED = {m: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{m}]\d{{3}})+([{_OTHER_MARK[m]}]\d*)?") for m in ".,"}
_PLAIN = re.compile(r"[+-]?(\d+([eE][+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE)


class AmbiguousNumber(Exception):
    """The cell has two readings, a thousand times apart."""


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def _tidy(cell: str) -> str:
    cell = _TRAILING_COMMENT.sub("", cell).strip().translate(_TO_ASCII)
    if negative := _ACCOUNTING_MINUS.fullmatch(cell):
        cell = "-" + (negative[1] or negative[2])
    return _FORTRAN_EXPONENT.sub("e", _GROUP_SPACE.sub("", cell))


def looks_numeric(cell: str) -> bool:
    if not math.isnan(parse_plain(cell.replace(",", "."))):
        return True
    cell = _tidy(cell)
    return any(form.fullmatch(cell) for form in (*_DECIMAL.values(), _PLAIN, *_GROUPED.values()))


@dataclass
class Marks:
    """The roles that some cell proves a point or a comma to have."""

    decimal: set[str] = field(default_factory=set)
    grouping: set[str] = field(default_factory=set)

    @classmethod
    def shown_by(cls, cells: Sequence[str]) -> "Marks":
        marks = cls()
        for mark in ".,":
            marked = [cell for cell in cells if mark in cell]
            if any(
                _DECIMAL[mark].fullmatch(c) and not _GROUPED[mark].fullmatch(c) for c in map(_tidy, marked)
            ):
                marks.decimal.add(mark)
            twice_marked = [cell for cell in marked if cell.count(".") + cell.count(",") > 1]
            if any(map(_GROUPED[mark].fullmatch, map(_tidy, twice_marked))):
                marks.grouping.add(mark)
        return marks


def _groups_thousands(mark: str, column: Marks, table_decimals: set[str]) -> bool:
    """For a cell such as 1,234 or 1.234. Its column has the first say, then the rest of the table."""
    if (mark in column.decimal) != (mark in column.grouping):
        return mark in column.grouping
    if not column.decimal:
        if mark == "." and table_decimals != {","}:
            return False
        if mark == "," and len(table_decimals) == 1:
            return table_decimals == {"."}
    raise AmbiguousNumber


def parse_number(cell: str, column: Marks, table_decimals: set[str]) -> float:
    """NaN for a cell that is no number."""
    cell = _tidy(cell)
    for mark, other in _OTHER_MARK.items():
        decimal, grouped = _DECIMAL[mark].fullmatch(cell), _GROUPED[mark].fullmatch(cell)
        if grouped and (not decimal or _groups_thousands(mark, column, table_decimals)):
            return float(cell.replace(mark, "").replace(other, "."))
        if decimal:
            return float(cell.replace(mark, "."))
    return float(cell) if _PLAIN.fullmatch(cell) else math.nan


def parse_plain(cell: str) -> float:
    """The quick way, for a number as programs write it. NaN for anything else."""
    try:
        return math.nan if "_" in cell else float(cell)  # float() reads 1_2 as twelve
    except ValueError:
        return math.nan


def parse_quickly(cells: Sequence[str], column: Marks, table_decimals: set[str]) -> list[float]:
    """NaN for each cell that takes `parse_number` to read."""
    if table_decimals != {","}:
        return list(map(parse_plain, cells))
    if column == Marks(decimal={","}):
        return [math.nan if "." in cell else parse_plain(cell.replace(",", ".")) for cell in cells]
    return [math.nan if "." in cell else parse_plain(cell) for cell in cells]
