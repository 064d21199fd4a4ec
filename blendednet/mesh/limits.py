"""How large one surface may be. A release's surface has about 50,000 points in 5 MB."""

from hub.errors import BadCase

MAX_FILE_BYTES = 2**31
MAX_POINTS = 20_000_000
MAX_CELLS = 40_000_000
MAX_CORNERS = 160_000_000
MAX_CONCAVE_CORNERS = 4096
MAX_XML_ELEMENTS = 1_000_000


def check_limit(count: int, limit: int, what: str) -> int:
    if count > limit:
        raise BadCase(f"it has {count:,} {what}, and the limit is {limit:,}")
    return count
