"""Which addresses belong to a site, and which of them its robots.txt and sitemaps name."""

import codecs
import posixpath
import re
import zlib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from urllib.parse import unquote, urljoin, urlsplit

from lxml import etree
from protego import Protego
from pydantic import HttpUrl

from ingest.document import UnreadableError
from ingest.report import Problem
from ingest.sources.web import AGENT, MAX_TEXT_MB, Client, Reply
from knowledge.base.errors import SourceError
from knowledge.catalogue import SourceRecord

MAX_REDIRECTS = 5
MAX_SITEMAPS = 200

_TRACKING = re.compile(r"(?:utm_\w+|gclid|fbclid|msclkid|mc_[ce]id|_gal?|_hs\w+|phpsessid|jsessionid)=", re.IGNORECASE)
# A link that does something. With a cookie, following it would fill a cart or end the crawl's session.
_ACTION = re.compile(
    r"[?&](?:add[-_]to[-_]\w+=|remove_item=|replytocom=|action=logout)|/cart/(?:add|change|clear)\b"
    r"|/(?:account|access|auth|users?|my-account)/(?:customer-)?(?:log|sign)[-_]?out\b|/logout(?:\.php)?/?(?:\?|$)"
)


class Scope:
    def __init__(self, source: SourceRecord, client: Client) -> None:
        self.prefix, self._options, self._client = source.location, source.options, client
        self._origin, self._path = urljoin(self.prefix, "/"), unquote(urlsplit(self.prefix).path)
        self.unused: list[str] = [*source.options.get("include", []), *source.options.get("exclude", [])]
        self.problems: list[Problem] = []
        try:
            reply = self._get(f"{self._origin}robots.txt")
            if reply.status >= 500:  # RFC 9309 then forbids everything
                raise UnreadableError(reply.refusal)
            if 300 <= reply.status < 400:
                target = reply.headers.get("location", "").partition("?")[0]
                raise UnreadableError(f"it redirects to {target}, which is not followed; ingest the site at that host")
        except UnreadableError as error:
            raise SourceError(
                f"Can't read {self._origin}robots.txt: {error}. Check the address, or try again later."
            ) from None
        self._robots = Protego.parse(reply.body.decode("utf-8-sig", "replace") if reply.status == 200 else "")
        client.delay = max(client.delay, self._robots.crawl_delay(AGENT) or 0)

    def in_scope(self, url: str) -> str | None:
        """Return the normalised address if it lies under the site's prefix, or else None."""
        if not (address := self._on_host(url)):
            return None
        # Resolve the path as a server would, for which %2e%2e means the parent folder.
        path = posixpath.normpath(unquote(urlsplit(address).path).replace("\\", "/"))
        return address if f"{path.rstrip('/')}/".startswith(self._path) else None

    def is_allowed(self, address: str) -> bool:
        return self._robots.can_fetch(address, AGENT)

    def is_excluded(self, address: str) -> bool:
        return bool(_ACTION.search(address)) or self._matches(address, self._options.get("exclude", []))

    def is_included(self, address: str) -> bool:
        return not (patterns := self._options.get("include")) or self._matches(address, patterns)

    def listed(self) -> Iterator[str]:
        """Yield the addresses in the site's sitemaps. Report one that can't be read, unless it was only guessed."""
        named = [*filter(None, map(self._on_host, self._robots.sitemaps))]
        self.problems += [
            Problem(url, "this sitemap is not read, as it is on another host")
            for url in self._robots.sitemaps
            if not self._on_host(url)
        ]
        guessed = [url for url in (f"{self.prefix}sitemap.xml", f"{self._origin}sitemap.xml") if url not in named]
        sitemaps = [*dict.fromkeys([*named, *guessed])]
        for sitemap in filter(self.is_allowed, sitemaps):
            reply = None
            try:
                if (reply := self._get(sitemap)).status != 200:
                    raise UnreadableError(reply.refusal)
                pages, inner = _addresses_in(reply.body)
            except (UnreadableError, zlib.error) as error:
                if sitemap not in guessed or not reply or reply.status >= 500:
                    self.problems.append(Problem(sitemap, f"this sitemap can't be read: {error}"))
                continue
            yield from filter(None, map(self.in_scope, pages))
            new = [url for url in map(self._on_host, inner) if url and url not in sitemaps]
            sitemaps += new[: MAX_SITEMAPS - len(sitemaps)]

    def _on_host(self, url: str) -> str | None:
        try:
            address, _, query = str(HttpUrl(url.strip())).partition("#")[0].partition("?")
        except ValueError:
            return None
        query = "&".join(sorted(pair for pair in query.split("&") if pair and not _TRACKING.match(pair)))
        if not address.startswith(self._origin):
            return None
        return f"{address}?{query}" if query else address

    def _matches(self, address: str, patterns: list[str]) -> bool:
        """Match patterns against the address, its path, or any part below the prefix. A match covers subpaths too."""
        segments = unquote(address).removeprefix(unquote(self.prefix)).split("/")
        forms = [unquote(address), unquote(address).removeprefix(self._origin[:-1])]
        forms += ["/".join(segments[start:]) for start in range(len(segments))]
        matching = [
            pattern
            for pattern in patterns
            if any(fnmatchcase(f"{form}/", f"{unquote(pattern).rstrip('/')}[/?.]*") for form in forms)
        ]
        self.unused = [pattern for pattern in self.unused if pattern not in matching]
        return bool(matching)

    def _get(self, url: str) -> Reply:
        for _ in range(MAX_REDIRECTS + 1):
            reply = self._client.request(url)
            if "location" not in reply.headers or not (
                target := self._on_host(urljoin(url, reply.headers["location"]))
            ):
                break
            url = target
        return reply


def _addresses_in(data: bytes) -> tuple[list[str], list[str]]:
    """Return the pages and the further sitemaps in a sitemap, an RSS or Atom feed, or a list of addresses."""
    if data.startswith(b"\x1f\x8b"):
        data = zlib.decompressobj(wbits=31).decompress(data, MAX_TEXT_MB * 2**20)
    if (data := data.removeprefix(codecs.BOM_UTF8).strip()).startswith(b"http"):
        return data.decode(errors="replace").split(), []
    root = etree.fromstring(data or b"<none/>", etree.XMLParser(recover=True, resolve_entities=False))
    if root is None or str(root.tag).rpartition("}")[2] not in ("urlset", "sitemapindex", "rss", "feed"):
        raise UnreadableError("it is no sitemap, feed or list of addresses")
    links = (
        link for path in ("{*}url/{*}loc", "channel/item/link", "{*}entry/{*}link") for link in root.iterfind(path)
    )
    return [link.get("href") or link.text or "" for link in links], [
        loc.text or "" for loc in root.iterfind("{*}sitemap/{*}loc")
    ]
