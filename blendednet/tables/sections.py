"""An INI file with a section a geometry. configparser would lose the line numbers."""

import re

from blendednet.tables.columns import KEYS, is_quantity, meaning_of, snake_case
from blendednet.tables.header import SEARCHED_LINES
from blendednet.tables.records import clean
from blendednet.tables.table import Grid, Record, check_size
from hub.errors import DataError

_SECTION = re.compile(r"\[([^\]]*)\]\s*([#;].*)?")
_SETTING = re.compile(r"([^=:]+)[=:](.*)")
_TRAILING_COMMENT = re.compile(r"(\s#|;).*")
_COMMENT_MARKS = ("#", ";", "//")


def _statements(lines: list[str]) -> list[tuple[int, str]]:
    cleaned = enumerate(map(clean, lines), start=1)
    return [(number, line) for number, line in cleaned if line and not line.startswith(_COMMENT_MARKS)]


def has_sections(lines: list[str], name: str) -> bool:
    """Whether there are sections that set a known quantity, which a program's settings rarely do."""
    early = [line for _, line in _statements(lines[:SEARCHED_LINES])]
    openings = early if name.lower().endswith(".ini") else early[:1]
    return any(_SECTION.search(line[:200]) for line in openings) and any(
        (setting := _SETTING.fullmatch(line)) and is_quantity(meaning_of(setting[1])) for line in early
    )


def read_sections(lines: list[str], name: str) -> Grid:
    headings: dict[str, str] = {}
    column_of: dict[str, str] = {}
    defaults: dict[str, str] = {}
    sections: list[tuple[int, str, dict[str, str]]] = []
    current: dict[str, str] | None = None
    for number, line in _statements(lines):
        if section := _SECTION.fullmatch(line):
            current = defaults if section[1] == "DEFAULT" else {}
            if current is not defaults:
                sections.append((number, clean(section[1]), current))
            continue
        setting = _SETTING.fullmatch(line)
        if current is None and not (setting and is_quantity(meaning_of(setting[1]))):
            continue  # a title
        if current is None or not setting:
            raise DataError(
                f"{name}, line {number}: {line[:60]!r} is neither a [geometry] nor a 'key = value' under one."
            )
        key = setting[1].strip()
        if key not in column_of:
            column_of[key] = _column(key)
        if column_of[key] in current:
            raise DataError(
                f"{name}, line {number}: {key!r} is set twice in one section. Is a [geometry] line missing?"
            )
        if column_of[key]:
            headings.setdefault(column_of[key], key)
            current[column_of[key]] = clean(_TRAILING_COMMENT.sub("", setting[2])).strip('"')

    check_size(name, len(sections), len(headings))
    if not sections:
        raise DataError(f"{name} has no [geometry] section.")
    records = [
        Record(number, [title, *(values.get(column, defaults.get(column, "")) for column in headings)])
        for number, title, values in sections
    ]
    return Grid(Record(records[0].line, ["geometry", *headings.values()]), records)


def _column(key: str) -> str:
    """Empty for a key that would compete with the section's title as its name."""
    meaning = meaning_of(key)
    if meaning is None:
        return snake_case(key)
    return "" if meaning.name in KEYS else meaning.name
