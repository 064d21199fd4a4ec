"""Put any text in Markdown so that it stays text."""

import html
import re
from collections.abc import Iterable, Sequence

from hub.progress import printable

# An underscore inside a word is inert.
_ACTIVE = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(?=[-+=])|^\d+(?=[.)](?: |$))")
_BARE_LINK = re.compile(r":(?=//)|(?<=www)\.|@", re.IGNORECASE)
_PLAIN_CODE = re.compile(r"(`[\w./+-]+`)")


def text(words: str) -> str:
    """On one line. The only markup that is kept is a plain name in backticks."""
    pieces = _PLAIN_CODE.split(printable(" ".join(words.split())))
    pieces[::2] = map(_escape, pieces[::2])
    return _LIST_MARKER.sub(r"\g<0>\\", "".join(pieces))


def _escape(words: str) -> str:
    escaped = html.escape(_ACTIVE.sub(r"\\\g<0>", words), quote=False)
    return _BARE_LINK.sub(lambda found: f"&#{ord(found[0])};", escaped)


def name(words: str) -> str:
    """The name of a file, case or column: as code, unless it needs escaping."""
    return f"`{words}`" if _PLAIN_CODE.fullmatch(f"`{words}`") else text(words)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The cells are Markdown already."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {text(item)}" for item in items)
