"""Visit a site's addresses, breadth first, asking for each only if it has changed."""

import calendar
import hashlib
import mimetypes
import re
from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from urllib.parse import urljoin, urlsplit

from ingest.document import Document, UnreadableError
from ingest.readers import read
from ingest.readers.page_status import ASKS_TO_SIGN_IN, SHORT_PAGE_CHARACTERS, SIGN_IN, Page, inspect
from ingest.sources.scan import Changes, Job
from ingest.sources.site.scope import Scope
from ingest.sources.web import AGENT, Client, CrawlAborted, Reply
from knowledge.links import without_links

MAX_DUPLICATE_PAGES = 5  # After this many duplicates, addresses with the same path and query keys are skipped.
MAX_BOUNCES = 2
MAX_ALIKE_IN_A_ROW = 3  # A chain of links through this many pages of one pattern is followed no further.

_VARIABLE = re.compile(
    r"\w*\d\w*|\b(?:"
    + "|".join(filter(None, [*calendar.month_name, *calendar.month_abbr, *calendar.day_name, *calendar.day_abbr]))
    + r")\b"
)
_MEDIA = re.compile("image/|audio/|video/|font/|application/(?:zip|x-tar)")
_SIGN_OUT = re.compile(r"(?:log|sign)[_-]?(?:out|off)(?:\.\w+)?/?(?:\?|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Visit:
    """What an address held. It is stored, since a reply of 304 has no body."""

    validators: dict[str, str] = field(default_factory=dict)  # the headers that make the next request conditional
    body: str = ""  # The digest of the response's bytes.
    document: str = ""  # The digest of the document, or empty if none was read.
    text: str = ""  # The digest of the words alone, without links.
    links: list[str] = field(default_factory=list)  # Only links that no earlier page had, to keep menus out.
    canonical: str | None = None
    noindex: bool = False
    title: str = ""
    size: int = 0  # The length of its text, in characters.
    pattern: str = ""  # The digest of its words, without those that a page generator would vary.


class Crawl:
    def __init__(
        self, job: Job, client: Client, scope: Scope, before: dict[str, Visit], changes: Changes, *, is_signed_in: bool
    ) -> None:
        self._job, self._client, self._scope, self._before, self._changes = job, client, scope, before, changes
        self._is_signed_in = is_signed_in
        self.visits: dict[str, Visit] = {}
        self.documents: dict[str, Document] = {}
        self.forbidden: list[str] = []
        self.too_deep: set[str] = set()
        self.not_found: list[str] = []
        self.generated: set[str] = set()  # Pages of a calendar, or of links that grow without end.
        self._trails: dict[str, tuple[str, ...]] = {}  # The patterns of the last pages on the way to each address.
        self._seen: set[str] = set()
        self._scoped_urls: dict[str, str | None] = {}
        self._queue: deque[tuple[str, int]] = deque()
        self._texts: set[str] = set()
        self._duplicates: Counter[str] = Counter()
        self._requests = 0

    def run(self) -> None:
        """Crawl the site. Indexed pages are visited even if nothing links to them, to learn whether they are gone."""
        self._enqueue([self._scope.prefix, *self._scope.listed()], 0)
        self._drain()
        self._enqueue(self._job.known, 0)
        self._drain()

    def visit(self, address: str, before: Visit | None = None) -> Visit:
        reply = self._fetch(address, before.validators if before else {})
        if reply.status == 304 and before:
            is_withdrawn = _rules_in(_directives_for_us(reply)) & {"noindex", "none"}
            return replace(before, validators={}, body="", noindex=True) if is_withdrawn else before
        if reply.status in (404, 410):
            return Visit()
        if 300 <= reply.status < 400 and "location" in reply.headers:
            return self._redirected(address, reply.headers["location"], is_permanent=reply.status in (301, 308))
        if reply.status != 200:
            advice = "; give a --header or --cookie that is valid" if reply.status in (401, 403) else ""
            raise UnreadableError(reply.refusal + advice)
        if not (suffix := _suffix(address, reply)):
            self._changes.unsupported.append(address)
            return Visit()
        conditions = {
            "If-None-Match": reply.headers.get("etag"),
            "If-Modified-Since": reply.headers.get("last-modified"),
        }
        validators = {name: value for name, value in conditions.items() if value and value.isascii()}
        directives = _directives_for_us(reply)
        body = _digest(reply.body + directives.encode())
        if before and before.body == body:
            return replace(before, validators=validators)
        if suffix == ".pdf":
            page = Page(replace(self._job.worker.run(read, suffix, reply.body), url=address))
        else:
            page = self._job.worker.run(inspect, reply.body, reply.headers.get("content-type"), address, AGENT)
        if page.moved_to:
            return self._redirected(address, page.moved_to, is_permanent=True)
        if not page.document:
            self.not_found += [address] if page.is_not_found else []
            return Visit(links=self._unseen(page.links))
        robot_rules = _rules_in(f"{directives},{page.directives}")
        visit = Visit(
            validators,
            body,
            _digest(repr(page.document).encode()),
            _digest(
                repr([page.document.title, *(without_links(block.text) for block in page.document.blocks)]).encode()
            ),
            [] if robot_rules & {"nofollow", "none"} else self._unseen(page.links),
            self._scope.in_scope(page.canonical or ""),
            bool(robot_rules & {"noindex", "none"}),
            page.document.title or "",
            sum(len(block.text) for block in page.document.blocks),
            _pattern_of(page.document, [address, *page.links]),
        )
        if before and address in self._job.known and not self._job.force and _is_notice(visit, before, page):
            raise UnreadableError(f"it now shows only a short notice, “{visit.title}”; if that is meant, pass --force")
        self.documents[address] = page.document
        return visit

    def _fetch(self, address: str, validators: dict[str, str]) -> Reply:
        """Some servers first send a visitor back to the same address, to set a cookie."""
        for _ in range(MAX_BOUNCES + 1):
            reply = self._client.request(address, wanted=lambda head: bool(_suffix(address, head)), headers=validators)
            if not (300 <= reply.status < 400 and self._leads_back(address, reply.headers.get("location"))):
                return reply
        raise UnreadableError("it redirects to itself again and again")

    def _leads_back(self, address: str, location: str | None) -> bool:
        with suppress(ValueError):
            return location is not None and self._scope.in_scope(urljoin(address, location)) == address
        return False

    def _drain(self) -> None:
        while self._queue:
            address, depth = self._queue.popleft()
            shape = re.sub("=[^&]*", "", address)
            if self._duplicates[shape] >= MAX_DUPLICATE_PAGES and address not in self._job.known:
                continue
            if self._requests >= (limit := self._job.settings.site_pages):
                raise CrawlAborted(
                    f"it has more than {limit:,} addresses; exclude some, or raise SUPPORTBOT_SITE_PAGES"
                )
            self._requests += 1
            try:
                visit = self.visits[address] = self.visit(address, self._before.get(address))
            except UnreadableError as error:
                self._changes.failed[address] = str(error)
                visit = Visit(links=self._before.get(address, Visit()).links)
            is_duplicate = visit.text in self._texts
            self._texts.update(filter(None, [visit.text]))
            if is_duplicate:
                self._duplicates[shape] += 1
            # A page that is served under any path would lead the crawl on for ever through its relative links.
            is_endless = is_duplicate and len(set(segments := urlsplit(address).path.strip("/").split("/"))) < len(
                segments
            )
            trail = (*self._trails.pop(address, ()), visit.pattern)[-MAX_ALIKE_IN_A_ROW:]
            if visit.pattern and trail == (visit.pattern,) * MAX_ALIKE_IN_A_ROW:
                self.generated.add(address)
            elif not is_endless:
                self._trails |= {link: trail for link in visit.links if link not in self._seen}
                self._enqueue(visit.links, depth + 1)
            self._job.progress("Crawling", self._requests, self._requests + len(self._queue))

    def _enqueue(self, addresses: Iterable[str], depth: int) -> None:
        for address in addresses:
            if address in self._seen:
                continue
            if depth > self._job.settings.site_depth:
                self.too_deep.add(address)
                continue
            self._seen.add(address)
            self.too_deep.discard(address)
            if self._scope.is_excluded(address):
                continue
            if _MEDIA.match(mimetypes.guess_type(urlsplit(address).path)[0] or ""):
                self._changes.unsupported.append(address)
            elif self._scope.is_allowed(address):
                self._queue.append((address, depth))
            else:
                self.forbidden.append(address)

    def _unseen(self, links: list[str]) -> list[str]:
        for link in links:
            if link not in self._scoped_urls:
                ends_session = self._is_signed_in and _SIGN_OUT.search(link)
                self._scoped_urls[link] = None if ends_session else self._scope.in_scope(link)
        return [
            *dict.fromkeys(
                scoped_url for link in links if (scoped_url := self._scoped_urls[link]) and scoped_url not in self._seen
            )
        ]

    def _redirected(self, address: str, location: str, is_permanent: bool) -> Visit:
        """Handle a redirect. Only a permanent one removes a page: a temporary one may lead to a sign-in or a notice."""
        try:
            target = urljoin(address, location)
        except ValueError:
            raise UnreadableError("it redirects to no valid address") from None
        scoped_url, shown = self._scope.in_scope(target), target.partition("?")[0]  # a query may hold a token
        if (
            SIGN_IN.search(shown)
            and not SIGN_IN.search(address)
            and not (scoped_url and is_permanent and "?" not in target)
        ):
            raise UnreadableError(ASKS_TO_SIGN_IN)
        if not scoped_url and (address == self._scope.prefix or not is_permanent):
            raise UnreadableError(f"it redirects to {shown}, which lies outside; ingest that address if it is yours")
        if scoped_url and not is_permanent and address in self._job.known and page_of(scoped_url) != page_of(address):
            raise UnreadableError(f"it redirects to {shown} for now")
        return Visit(links=[scoped_url] if scoped_url else [])


def _is_notice(visit: Visit, before: Visit, page: Page) -> bool:
    """Tell whether a known page was replaced by a short one with another title, most likely an outage or sign-in."""
    is_other = visit.title != before.title and visit.size < SHORT_PAGE_CHARACTERS
    return is_other and (page.may_be_notice or visit.noindex or before.size > 2 * SHORT_PAGE_CHARACTERS)


def _pattern_of(document: Document, addresses: list[str]) -> str:
    """Leave out numbers, dates and the words of the page's own address and of its links'."""
    text = _VARIABLE.sub("", " ".join(without_links(block.text) for block in document.blocks))
    words = set(re.findall(r"\w+", text.lower())) - set(re.findall(r"\w+", " ".join(addresses).lower()))
    return _digest(repr([sorted(words), len(document.blocks)]).encode())


def _rules_in(directives: str) -> set[str]:
    return {*re.split(r"[\s,]+", re.sub(r"max-[\w-]+: *", "max-", directives.lower()))}


def page_of(address: str) -> str:
    """Normalise an address, so that /a, /a/ and /a/index.html are the same page."""
    return re.sub(r"/(?:index\.html?)?(?=\?|$)", "", address)


def _suffix(address: str, reply: Reply) -> str | None:
    """Return the suffix of the reader for a reply: HTML or PDF. Other formats are mostly downloads or page sources."""
    if reply.kind in ("text/html", "application/xhtml+xml"):
        return ".html"
    is_named_pdf = re.search(
        r"\.pdf\b(?!/)", f"{urlsplit(address).path} {reply.headers.get('content-disposition')}".lower()
    )
    return ".pdf" if reply.kind == "application/pdf" or is_named_pdf else None if reply.kind else ".html"


def _directives_for_us(reply: Reply) -> str:
    """Return the X-Robots-Tag directives, except those that are addressed to another robot by name."""
    headers = reply.headers.get_list("x-robots-tag")
    ours = (header.lower().removeprefix(f"{AGENT}:") for header in headers)
    return ",".join(header for header in ours if not re.match(r"(?!max-|unavailable_)[\w-]+:", header))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
