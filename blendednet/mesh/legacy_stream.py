"""The words and blocks of values in a legacy VTK file. Every read checks that the file is long enough."""

import re
from collections.abc import Callable

import numpy as np

from blendednet.mesh.limits import check_limit
from blendednet.mesh.text_numbers import parse_numbers
from hub.errors import BadCase

_DTYPES = {
    "bit": "u1", "char": "i1", "signed_char": "i1", "unsigned_char": "u1",
    "short": ">i2", "unsigned_short": ">u2", "int": ">i4", "unsigned_int": ">u4",
    "long": ">i8", "unsigned_long": ">u8", "float": ">f4", "double": ">f8",
    "vtkidtype": ">i4",  # written with 32 bits, whatever its size in memory
    "vtktypefloat32": ">f4", "vtktypefloat64": ">f8",
    **{f"vtktypeint{8 * size}": f">i{size}" for size in (1, 2, 4, 8)},
    **{f"vtktypeuint{8 * size}": f">u{size}" for size in (1, 2, 4, 8)},
}  # fmt: skip
TEXT_TYPES = ("string", "utf8_string", "variant")
_WORD = re.compile(rb"\s*(\S{0,1024})")
_SCAN_BYTES = 1 << 20


def truncated(where: str) -> BadCase:
    return BadCase(f"the file is truncated: it ends in {where}")


class Stream:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.position = 0
        self.binary = False

    def line(self, where: str) -> bytes:
        """The rest of the current line, stripped."""
        end = self.content.find(b"\n", self.position)
        if end < 0:
            raise truncated(where)
        start, self.position = self.position, end + 1
        return self.content[start:end].strip()

    def peek(self) -> str:
        """The next word in upper case, or nothing at the end of the file."""
        start, end = self._next_word()
        return self.content[start:end].upper().decode("latin-1")

    def word(self, where: str) -> str:
        start, self.position = self._next_word()
        if self.position == len(self.content):
            raise truncated(where)
        return self.content[start : self.position].decode(errors="replace")

    def expect(self, keyword: str, where: str) -> None:
        if (word := self.word(where)).upper() != keyword:
            raise BadCase(f"{where} has {word[:30]!a} where {keyword} belongs")

    def count(self, where: str, limit: int = 2**62, what: str = "values") -> int:
        word = self.word(where)
        if not (word.isascii() and word.isdigit()):
            raise BadCase(f"{where} has {word[:30]!a} where a count belongs")
        return check_limit(int(word), limit, what)

    def values(self, count: int, type_name: str, where: str) -> Callable[[], np.ndarray]:
        """Step over `count` numbers, and return a function that decodes them."""
        type_name = type_name.lower()
        if type_name not in _DTYPES:
            raise BadCase(f"{where} has the unknown data type {type_name[:30]!a}")
        dtype = np.dtype(_DTYPES[type_name])
        if not self.binary:
            return self._text_values(count, dtype, where)
        self.line(where)
        if type_name == "bit":
            bits = np.frombuffer(self._take((count + 7) // 8, where), np.uint8)
            return lambda: np.unpackbits(bits, count=count)
        values = np.frombuffer(self._take(count * dtype.itemsize, where), dtype)
        return lambda: values

    def skip_strings(self, count: int, type_name: str, where: str) -> None:
        self.line(where)
        if count > len(self.content) - self.position:
            raise truncated(where)
        for _ in range(count):
            if self.binary and type_name.lower() != "variant":
                # The top two bits of a string's length say how many bytes that length takes.
                first = self._take(1, where)[0]
                rest = self._take((8 >> (first >> 6)) - 1, where)
                self._take(int.from_bytes(bytes([first & 0x3F]) + rest, "big"), where)
            else:
                self.line(where)

    def _next_word(self) -> tuple[int, int]:
        match = _WORD.match(self.content, self.position)
        assert match  # the pattern also matches nothing
        return match.span(1)

    def _take(self, size: int, where: str) -> memoryview:
        if size > len(self.content) - self.position:
            raise truncated(where)
        self.position += size
        return memoryview(self.content)[self.position - size : self.position]

    def _text_values(self, count: int, dtype: np.dtype, where: str) -> Callable[[], np.ndarray]:
        start = self.position
        self._skip_words(count, where)
        end = self.position

        def parse() -> np.ndarray:
            values = parse_numbers(self.content[start:end], dtype, where)
            if len(values) != count:
                raise BadCase(f"{where} has {len(values):,} values where it declares {count:,}")
            return values

        return parse

    def _skip_words(self, count: int, where: str) -> None:
        """Words are counted, not searched for a keyword: an array may be called `1` or `nan`."""
        everything = np.frombuffer(self.content, np.uint8)
        if 2 * count > len(everything) - self.position:
            raise truncated(where)
        while count:
            blank = everything[self.position : self.position + min(24 * count + 256, _SCAN_BYTES)] <= ord(" ")
            if len(blank) < 2:
                if count == 1 and not blank.all():
                    raise BadCase(
                        f"the file may be truncated: no line break follows the last number of {where}, "
                        "so digits may be missing"
                    )
                raise truncated(where)
            word_ends = blank[1:] > blank[:-1]
            found = int(np.count_nonzero(word_ends))
            if found >= count:
                self.position += int(np.flatnonzero(word_ends)[count - 1]) + 1
                return
            count -= found
            self.position += len(word_ends)
