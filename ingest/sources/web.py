"""Requests to one server: one at a time, under our name, at a pace that it can bear, and within limits."""

import math
import re
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import httpx

from ingest.document import UnreadableError
from ingest.sources.scan import Job
from knowledge.base.errors import InputError, SourceError, first_line

AGENT = "supportbot"
DELAY_S = 0.2  # The pause between requests.
TIMEOUT_S = 30
MAX_RETRY_AFTER_S = 300  # If the server asks for a longer wait, the crawl stops.
MAX_ATTEMPTS = 3
MAX_CONSECUTIVE_FAILURES = 10  # This many failures in a row count as an outage.
MAX_TEXT_MB = 50  # For HTML, XML, JSON and other text responses.

LOOPBACK = re.compile(r"localhost|127(?:\.\d+){3}|::1")


class CrawlAborted(SourceError):
    """No more requests can be made in this run."""


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def kind(self) -> str:
        return str(self.headers.get("content-type", "")).partition(";")[0].strip().lower()

    @property
    def refusal(self) -> str:
        return f"the server answered {self.status} {httpx.codes.get_reason_phrase(self.status)}".strip()


class Client:
    """An HTTP client for one server. It follows no redirect, so its headers reach no other server."""

    def __init__(self, job: Job, headers: Mapping[str, str]) -> None:
        if not all(re.fullmatch(r"[\w-]+", name, re.ASCII) and value.isprintable() for name, value in headers.items()):
            raise InputError("A header can't be sent as it is. Write each on one line, as 'Name: value'.")
        self._job, self._settings = job, job.settings
        self._http = httpx.Client(headers={"User-Agent": f"{AGENT}/{version('supportbot')}"}, timeout=TIMEOUT_S)
        self._http.headers.update({name.encode(): value.strip().encode() for name, value in headers.items()})
        default_delay = 0 if LOOPBACK.fullmatch(urlsplit(job.source.location).hostname or "") else DELAY_S
        self.delay = default_delay if job.settings.site_delay is None else job.settings.site_delay
        self._deadline = time.monotonic() + 60 * job.settings.site_minutes
        self._last_request, self._failures = -math.inf, 0
        self._host, self._is_direct = httpx.URL(job.source.location).raw_host.decode(), False
        self._extensions = {}
        if job.source.options.get("public") and not job.settings.private_sites:
            require_public(job.source.location)
            self._extensions["trace"] = self._check_peer

    def request(
        self, url: str, method: str = "GET", wanted: Callable[[Reply], bool] = lambda _: True, **arguments: Any
    ) -> Reply:
        """Send a request, and read the body only if it is `wanted`. Raise UnreadableError if no whole reply comes."""
        for attempt in range(1, MAX_ATTEMPTS + 1):
            self._wait(max(0, self._last_request + self.delay - time.monotonic()))
            self._last_request = time.monotonic()
            try:
                reply = self._send(method, url, wanted, arguments)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                if isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError) and attempt == 1:
                    continue  # servers close idle connections
                self._count_failure(reason := f"it can't be fetched ({first_line(error)})")
                raise UnreadableError(reason) from None
            retry_after = _retry_after(reply) if reply.status in (429, 503) else None
            if retry_after is None and reply.status != 429:
                break
            if attempt == MAX_ATTEMPTS or (retry_after or 0) > MAX_RETRY_AFTER_S:
                raise CrawlAborted(f"{reply.refusal}, and asks us to come back later")
            self._wait(2.0**attempt if retry_after is None else retry_after)
        if reply.status >= 500:
            self._count_failure(reply.refusal)
        else:
            self._failures = 0
        return reply

    def close(self) -> None:
        self._http.close()

    def _send(self, method: str, url: str, wanted: Callable[[Reply], bool], arguments: dict[str, Any]) -> Reply:
        settings = self._settings
        with self._http.stream(method, url, extensions=self._extensions, **arguments) as response:
            head, body = Reply(response.status_code, response.headers, b""), bytearray()
            is_text = re.search("^text/|html|xml|json", head.kind)
            megabytes = min(MAX_TEXT_MB, settings.file_megabytes) if is_text else settings.file_megabytes
            for chunk in response.iter_bytes() if head.status != 200 or wanted(head) else ():
                body += chunk
                if len(body) > megabytes * 2**20:
                    raise UnreadableError(f"it is larger than {megabytes} MB; split it, or exclude it")
                if time.monotonic() - self._last_request > settings.file_seconds:
                    raise UnreadableError(f"fetching it took more than {settings.file_seconds:g} s")
            return Reply(head.status, head.headers, bytes(body))

    def _check_peer(self, event: str, details: dict[str, Any]) -> None:
        """Check each connection's address before anything is sent, because DNS may answer differently each time."""
        if event == "connection.connect_tcp.started":
            self._is_direct = details["host"] == self._host  # False when connecting to the operator's proxy.
        elif event == "connection.connect_tcp.complete" and self._is_direct:
            _refuse_private(self._host, details["return_value"].get_extra_info("server_addr")[0])

    def _count_failure(self, reason: str) -> None:
        self._failures += 1
        if self._failures >= MAX_CONSECUTIVE_FAILURES:
            raise CrawlAborted(f"{MAX_CONSECUTIVE_FAILURES} requests in a row failed, the last because {reason}")

    def _wait(self, seconds: float) -> None:
        if time.monotonic() + seconds > self._deadline:
            minutes = self._settings.site_minutes
            raise CrawlAborted(f"it takes more than {minutes:g} minutes; raise SUPPORTBOT_SITE_MINUTES")
        for second in range(1, int(seconds) + 1):
            time.sleep(1)
            self._job.progress("Waiting, as the server asks", second, int(seconds))
        if seconds > 0:
            time.sleep(seconds % 1)


def require_public(url: str) -> None:
    """Refuse a private address, so that a console user can't make the server read its own network."""
    host = httpx.URL(url).raw_host.decode()
    try:
        addresses = socket.getaddrinfo(host, None)
    except (OSError, UnicodeError):
        raise SourceError(f"There is no site at {host}. Check the address.") from None
    for *_, address in addresses:
        _refuse_private(host, str(address[0]))


def _refuse_private(host: str, address: str) -> None:
    ip = ip_address(address)
    if not (getattr(ip, "ipv4_mapped", None) or ip).is_global:
        raise SourceError(f"{host} is a private address. To allow such sites, set SUPPORTBOT_PRIVATE_SITES=true.")


def _retry_after(reply: Reply) -> float | None:
    """Return the seconds to wait that Retry-After asks for, as a number or as a date."""
    if re.fullmatch(r"[0-9.]+", value := reply.headers.get("retry-after", "")):
        with suppress(ValueError):
            return float(value)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
