"""What a fetched page says to a reader, and to a crawler."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from urllib.parse import urljoin

from lxml.html import HtmlElement

from ingest.document import Document, UnreadableError
from ingest.readers import checked, explained
from ingest.readers.markup import blocks_of, parse
from ingest.readers.webpage import document_of, tree_of

SHORT = 400  # characters: a page with more has something to say, whatever its title

SIGN_IN = re.compile(r"\b(?:log|sign)[ _-]?(?:in|on)\b|\b(?:sso|oauth2?|saml|auth)\b|登[入录錄]", re.IGNORECASE)
_NOT_FOUND = re.compile(
    r"(?:oops|error|404|[\W_])*(?:404|(?:page )?not found|找不到.{0,3}[頁页]面?|[頁页]面不存在)\W*(?:[|–—·-].*)?",
    re.IGNORECASE,
)
_BROKEN = re.compile(
    r"(?:error|5\d\d|[\W_])*(?:(?:internal )?server error|service (?:temporarily )?unavailable|bad gateway"
    r"|something went wrong|access denied|just a moment|(?:down for|under) maintenance)\W*(?:[|–—·-].*)?",
    re.IGNORECASE,
)
_LISTING = re.compile("(?:Index of|Directory listing for) /")
_SHELL = re.compile(
    r"\W*(?:loading|載入中|加载中)?\W*$|.*(?:enabl|requir|need|[啟启開开])[^.。]{0,30}javascript", re.IGNORECASE
)


@dataclass(frozen=True)
class Page:
    document: Document | None = None  # None if it is no longer there, or is only the server's list of files
    links: list[str] = field(default_factory=list)
    canonical: str | None = None
    moved_to: str | None = None
    directives: str = ""  # to robots


def inspect(data: bytes, content_type: str, url: str, agent: str) -> Page:
    """Raises UnreadableError for a page that stands in the way of the real one."""
    with explained(".html"):
        root = tree_of(data, content_type)
        base = _joined(url, next(iter(root.xpath("//base/@href")), ""))
        _resolve_links(root, base)
        links = [*dict.fromkeys(str(href).partition("#")[0] for href in root.xpath("//a/@href"))]
        canonicals = {
            _joined(base, link.get("href"))
            for link in root.xpath("//link[@href]")
            if link.get("rel", "").lower() == "canonical"
        }
        directives = ",".join(_meta(root, "name", "robots", agent))
        refresh = re.search(r"url\s*=\s*['\"]?([^'\"]+)", " ".join(_meta(root, "http-equiv", "refresh")), re.IGNORECASE)
        has_scripts = bool(root.xpath("//script"))
        passwords = [one for one in root.iter("input") if one.get("type", "").lower() == "password"]
        document = replace(document_of(root), url=url)
        text = " ".join(block.text for block in document.blocks)
        if len(text) < SHORT and refresh:
            return Page(moved_to=_joined(base, refresh[1]))
        has_password = any(root in one.iterancestors() for one in passwords)  # one in a menu has been dropped
        _refuse_obstacles(document.title or "", text, has_scripts, has_password, bool(root.xpath("//form")))
        if len(text) < SHORT and _NOT_FOUND.fullmatch(document.title or ""):
            return Page()
        if _LISTING.match(document.title or ""):
            return Page(None, links)
        return Page(checked(document), links, canonicals.pop() if len(canonicals) == 1 else None, None, directives)


def read_article(body: str, title: str, url: str) -> Document:
    """A help desk's article, which has no site around it."""
    with explained(".html"):
        root = parse(body)
        _resolve_links(root, url)
        return checked(Document(blocks_of(root), title, url))


def _resolve_links(root: HtmlElement, base: str) -> None:
    for link in root.xpath("//a[@href][not(starts-with(@href, '#'))]"):
        link.set("href", _joined(base, link.get("href")))


def _refuse_obstacles(title: str, text: str, has_scripts: bool, has_password: bool, has_form: bool) -> None:
    is_short = len(text) < SHORT
    if sum([is_short, has_password, has_form and bool(SIGN_IN.search(title))]) >= 2:
        raise UnreadableError("it asks to sign in; pass --header or --cookie, or exclude it")
    if is_short and _BROKEN.fullmatch(title):
        raise UnreadableError(f"it shows an error: {title}")
    if is_short and has_scripts and _SHELL.match(text):
        raise UnreadableError("it needs JavaScript to show any text; ingest a static export, or the source files")


def _meta(root: HtmlElement, attribute: str, *names: str) -> list[str]:
    return [meta.get("content", "") for meta in root.iter("meta") if meta.get(attribute, "").lower() in names]


def _joined(base: str, target: str) -> str:
    with suppress(ValueError):
        return urljoin(base, target.strip())
    return ""
