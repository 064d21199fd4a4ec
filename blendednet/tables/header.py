"""Find the header and the separator, or that a file is no table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from blendednet.tables.columns import KEYS, Certainty, is_quantity, meaning_of
from blendednet.tables.numbers import looks_numeric
from blendednet.tables.records import BLANKS, COMMENT, SEPARATORS, filled_width, split_record, split_records
from blendednet.tables.table import Record

SEARCHED_LINES = 200
_SAMPLED_LINES = 30
_LONGEST_HEADER = 50_000
_WIDE_GAP = re.compile(r"\s{2,}|\t")


@dataclass(frozen=True)
class Layout:
    header: Record
    separator: str
    body_start: int


def find_layout(lines: list[str]) -> Layout | None:
    """The best-supported reading of any early line as a header. Earlier readings win ties."""
    lines = [line[:_LONGEST_HEADER] for line in lines[: SEARCHED_LINES + 2 * _SAMPLED_LINES]]
    filled = [index for index, line in enumerate(lines[:SEARCHED_LINES]) if line.strip()]
    best, best_support = None, (0.0, 0.0)
    for index in filled:
        for layout in _readings(lines, index):
            support = _support(layout, lines, opens_file=index == filled[0])
            if support > best_support:
                best, best_support = layout, support
        if best and best_support[1] >= 0.5 and index > best.body_start + 3:
            break
    return best


def _readings(lines: list[str], index: int) -> Iterator[Layout]:
    window = lines[index : index + _SAMPLED_LINES]
    marker = COMMENT.match(window[0])
    # "#" opens a commented header, unless it heads a column of row numbers.
    spellings = [window[0][marker.end() :].lstrip(), window[0]] if marker else [window[0]]
    for spelling in spellings:
        for separator in SEPARATORS:
            record, length = split_record([spelling, *window[1:]], 0, separator, len(window))
            for cells in _ways_to_cut(spelling, record.cells, separator):
                yield Layout(Record(index + 1, cells), separator, index + length)


def _ways_to_cut(line: str, cells: list[str], separator: str) -> Iterator[list[str]]:
    if separator != BLANKS:
        yield cells
        if cells and cells[0] == "#":
            yield cells[1:]
        return
    joined: list[str] = []
    for cell in cells:
        if joined and cell.startswith(("(", "[")):
            joined[-1] += " " + cell
        else:
            joined.append(cell)
    yield joined
    yield _WIDE_GAP.split(line.strip())


def _support(layout: Layout, lines: list[str], opens_file: bool) -> tuple[float, float]:
    """Zeros unless this is a header. Prose can name the columns too, so the rows must bear it out."""
    headings = layout.header.cells
    meanings = [meaning_of(heading) for heading in headings]
    known = [meaning for meaning in meanings if meaning]
    keys = [meaning for meaning in known if meaning.name in KEYS]
    if not keys:
        return 0, 0
    stop = min(layout.body_start + _SAMPLED_LINES, len(lines))
    sample = [record.cells for record in split_records(lines, layout.body_start, layout.separator, stop)]
    width, named = filled_width(headings), sum(map(bool, headings))
    quantities = [index for index, meaning in enumerate(meanings) if is_quantity(meaning)]
    others = [index for index, meaning in enumerate(meanings[:width]) if not meaning]

    aligned = [cells for cells in sample if filled_width(cells) <= len(headings) and len(cells) >= width]
    numeric = [cells for cells in aligned if any(looks_numeric(cells[i]) for i in quantities or others)]
    only_labels = len(known) == named > 1 and not quantities
    fitting = len(aligned if only_labels else numeric) / max(len(sample), 1)

    firm = any(key.certainty > Certainty.LOOSE for key in keys)
    if layout.separator == BLANKS:
        plain_header = firm and 2 * len(known) > named and (bool(quantities) or len(known) == named)
    else:
        plain_header = (firm or bool(quantities)) and (named > 1 or keys[0].certainty == Certainty.EXACT)
    if named == 1:
        plain_header = keys[0] == ("case_name", Certainty.EXACT)
    # A broken table has no rows to bear it out, and must not pass for a README.
    if fitting < 0.5 and not (opens_file and plain_header):
        return 0, 0
    in_place = sum(looks_numeric(cells[i]) for cells in aligned for i in quantities)
    exact_width = sum(filled_width(cells) == width for cells in aligned)
    return len(known) * (0.1 + fitting) + (in_place + exact_width / 100) / 10_000, fitting
