"""HTTP requests, and what each kind of answer means for the download."""

import html
import json
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from importlib import metadata
from typing import Any, NoReturn

import httpx

from hub.errors import DataError
from hub.fetch.patience import Patience, Setback
from hub.fetch.remote import HostError

FIRST_CONNECT_SECONDS = 5.0
CONNECT_SECONDS = 30.0
READ_SECONDS = 60.0
TRIES_IN_DOUBT = 4
"""For a failure that may as well be lasting as passing."""
MOST_JSON_BYTES = 64 << 20
MOST_ERROR_BYTES = 64 << 10
EXCERPT_LENGTH = 300
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


class RangeRefused(Setback):
    """The host cannot continue a file from the middle, but may still give all of it."""


class Host:
    """Makes the requests of one download. `mirror` replaces the server in every one of them."""

    def __init__(self, mirror: str | None) -> None:
        self.mirror = mirror
        self.patience = Patience()

    @contextmanager
    def get(self, server: str, address: str, subject: str, offset: int = 0) -> Iterator[httpx.Response]:
        """One try, which yields a 200 or 206 with its body unread, or raises `Setback` or `HostError`."""
        base = usable_server(self.mirror or server)
        headers = {"Range": f"bytes={offset}-"} if offset else {}
        try:
            with (
                self._client(base) as client,
                client.stream("GET", str(base).rstrip("/") + address, headers=headers) as response,
            ):
                self.patience.answered = True
                if response.status_code not in (200, 206):
                    _reject(response, subject)
                yield response
        except (httpx.UnsupportedProtocol, httpx.TooManyRedirects, httpx.InvalidURL, UnicodeError) as error:
            raise HostError(f"Cannot get {subject}: {base.host} redirects to nowhere ({error}).") from None
        except httpx.RequestError as error:
            raise Setback(_describe(error)) from None

    def json(self, server: str, address: str, subject: str) -> Any:
        def attempt() -> Any:
            with self.get(server, address, subject) as response:
                body = _first_bytes(response, MOST_JSON_BYTES)
            try:
                return json.loads(body)
            except (ValueError, RecursionError):
                if "json" in response.headers.get("Content-Type", "") and body.startswith(b"{"):
                    raise Setback("the answer broke off", most_tries=TRIES_IN_DOUBT) from None
                raise not_data(response, subject, body) from None

        return self.patience.persist(attempt, subject)

    def _client(self, base: httpx.URL) -> httpx.Client:
        # A client for each try: no worker closes a socket that another reads, and none reuses a dead one.
        connect = CONNECT_SECONDS if self.patience.answered else FIRST_CONNECT_SECONDS
        try:
            return httpx.Client(
                # Offsets and checksums refer to a file's own bytes.
                headers={"User-Agent": _user_agent(), "Accept-Encoding": "identity"},
                timeout=httpx.Timeout(READ_SECONDS, connect=connect),
                follow_redirects=True,
                verify=_trusted_certificates(),
                trust_env=base.host not in LOOPBACK_NAMES,
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            raise DataError(
                f"The environment's proxy or certificate settings are unusable: {error}"
            ) from None


def usable_server(server: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(server)
        is_plain = not re.search(r"[\s?#]", server) and 0 < (url.port or 1) < 1 << 16
        # httpx escapes what cannot be in a host name, and would then look that up.
        is_named = all(re.fullmatch(rb"[\w:-]{1,63}", part) for part in url.raw_host.rstrip(b".").split(b"."))
        if url.scheme in ("http", "https") and is_named and is_plain:
            return url
    raise DataError(
        f"Cannot download from {server!r}: a server is written as https://HOST[:PORT][/PATH], or with "
        "http://. Check --server and BLENDEDNET_SERVER."
    )


def not_data(response: httpx.Response, subject: str, body: bytes | None = None) -> HostError:
    reason = _stated_reason(_first_bytes(response, MOST_ERROR_BYTES) if body is None else body)
    return HostError(
        f"Cannot get {subject}: {response.url.host} sent something else in its place "
        f"({reason or 'an empty page'}). That may be a bot challenge, or a network's login page."
    )


def excerpt(markup: str) -> str:
    """The start of the readable text of a page, on one line."""
    visible = re.sub(r"(?is)<(script|style)\b.*?(</\1>|\Z)|<[^<>]*>", " ", markup[:MOST_ERROR_BYTES])
    text = " ".join("".join(c if c.isprintable() else " " for c in html.unescape(visible)).split())
    return text if len(text) <= EXCERPT_LENGTH else text[:EXCERPT_LENGTH] + "..."


def _reject(response: httpx.Response, subject: str) -> NoReturn:
    status, body = response.status_code, b""
    with suppress(httpx.RequestError):
        body = _first_bytes(response, MOST_ERROR_BYTES)
    answer = f"{response.url.host} answered {status} {response.reason_phrase}".rstrip()
    if reason := _stated_reason(body):
        answer += f" ({reason})"
    if status == 416:
        raise RangeRefused(answer)
    if status in (408, 425, 429) or status >= 500:
        raise Setback(answer, retry_after=_retry_after(response.headers.get("Retry-After", "")))
    if response.history and status >= 400 and _api_message(body) is None:
        # The storage behind the API refused, as it does when a signed link has expired.
        raise Setback(answer, most_tries=TRIES_IN_DOUBT)
    hint = " That is how a bot challenge looks, and only a browser can pass one." if status == 202 else ""
    raise HostError(f"Cannot get {subject}: {answer}.{hint}")


def _first_bytes(response: httpx.Response, limit: int) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) >= limit:
            break
    return bytes(body[:limit])


def _api_message(body: bytes) -> str | None:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, RecursionError, LookupError, TypeError):
        return None


def _stated_reason(body: bytes) -> str:
    body = body[:MOST_ERROR_BYTES]
    return excerpt(_api_message(body) or body.decode(errors="replace"))


def _retry_after(header: str) -> float:
    """The header holds either seconds or a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return float(header)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(header):
            return mktime_tz(date) - time.time()
    return 0


def _describe(error: httpx.RequestError) -> str:
    name, detail = error.request.url.host, str(error).rstrip(".") or type(error).__name__
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return f"{name} cannot be reached ({detail})"
    if isinstance(error, httpx.TimeoutException):
        return f"{name} went silent"
    return f"the connection to {name} broke ({detail})"


@cache
def _user_agent() -> str:
    try:
        return f"blendednet/{metadata.version('blendednet')}"
    except metadata.PackageNotFoundError:
        return "blendednet"


@cache
def _trusted_certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
