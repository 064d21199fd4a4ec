"""Decide which columns are labels, which are numbers and which are ignored."""

from collections.abc import Sequence
from typing import NamedTuple

from blendednet.tables.columns import LABELS, Certainty, Meaning, is_quantity, meaning_of, snake_case
from blendednet.tables.numbers import is_missing, looks_numeric, parse_plain
from hub.errors import DataError


class Roles(NamedTuple):
    """Canonical name -> position in the header."""

    labels: dict[str, int]
    numbers: dict[str, int]
    ignored: tuple[str, ...]


def assign_roles(headings: list[str], columns: Sequence[Sequence[str]], place: str) -> Roles:
    meanings = [meaning_of(heading) for heading in headings]
    best: dict[str, Certainty] = {}
    for meaning in filter(None, meanings):
        best[meaning.name] = max(meaning.certainty, best.get(meaning.name, meaning.certainty))

    positions: dict[str, int] = {}
    ignored = []
    for position, (heading, meaning) in enumerate(zip(headings, meanings, strict=True)):
        if meaning and not _gives_way(meaning, best[meaning.name]):
            name = meaning.name
        elif not (name := snake_case(heading)):
            continue
        elif (meaning and not is_quantity(meaning)) or not _mostly_numbers(columns[position]):
            ignored.append(heading)
            continue
        if name in positions:
            raise DataError(
                f"{place}: the columns {headings[positions[name]]!r} and {heading!r} both mean {name}. "
                "Rename or remove one."
            )
        positions[name] = position
    return Roles(
        labels={name: position for name, position in positions.items() if name in LABELS},
        numbers={name: position for name, position in positions.items() if name not in LABELS},
        ignored=tuple(ignored),
    )


def _gives_way(meaning: Meaning, best: Certainty) -> bool:
    """A case may well have a name and a file, but two angles of attack contradict each other."""
    return meaning.certainty < best and (meaning.name in LABELS or meaning.certainty == Certainty.LOOSE)


def _mostly_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if not is_missing(cell)]
    return bool(parse_plain(filled)) or 2 * sum(map(looks_numeric, filled)) > len(filled)
