"""The status of a fetched page: content, a redirect, a sign-in, an error or "not found"; and its links."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from urllib.parse import urljoin

from lxml.html import HtmlElement

from ingest.document import Document, UnreadableError
from ingest.readers import checked, explained
from ingest.readers.markup import blocks_of, parse
from ingest.readers.webpage import document_of, tree_of

SHORT_PAGE_CHARACTERS = 400  # A longer page counts as content, whatever its title says.

ASKS_TO_SIGN_IN = "it asks to sign in; give a --header or --cookie that is valid, or exclude it"
SIGN_IN = re.compile(r"\b(?:log|sign)[ _-]?(?:in|on)\b|\b(?:sso|oauth2?|saml|auth)\b|登[入录錄]", re.IGNORECASE)
_NOT_FOUND = re.compile(
    r"^\W*(?:error )?(?:404|not found)\W*(?:[|–—·-]|not found|$)"
    r"|(?:page|article) (?:(?:was )?not found|can.?(?:no)?t be found|does.?n.t exist)"
    r"|找不到.{0,3}[頁页]|[頁页]面不存在",
    re.IGNORECASE,
)
_TROUBLE = re.compile(
    r"error|maintenance|unavailable|expired|denied|try again|back (?:soon|shortly)|your browser"
    r"|captcha|[維维][護护]|[錯错][誤误]",
    re.IGNORECASE,
)
_ERROR_TITLE = re.compile(
    r"(?:error|5\d\d|[\W_])*(?:(?:internal )?server error|service (?:temporarily )?unavailable|bad gateway"
    r"|something went wrong|access denied|just a moment|(?:down for|under) maintenance)\W*(?:[|–—·-].*)?",
    re.IGNORECASE,
)
_LISTING = re.compile("(?:Index of|Directory listing for) /")
_JAVASCRIPT_SHELL = re.compile(
    r"\W*$|\W*(?:loading|please wait|載入中|加载中)[^.。]{0,40}\W*$"
    r"|.*(?:enabl|requir|need|[啟启開开])[^.。]{0,30}javascript",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Page:
    document: Document | None = None  # None for a "not found" page, a redirect or a directory listing.
    links: list[str] = field(default_factory=list)
    canonical: str | None = None
    moved_to: str | None = None
    directives: str = ""  # The content of its robots meta tags.
    may_be_notice: bool = False  # Whether it reads like an outage or sign-in notice. The crawler decides.


def inspect(data: bytes, content_type: str, url: str, agent: str) -> Page:
    """Read a fetched page. Raise UnreadableError if it is a sign-in, an error or an empty JavaScript shell."""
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
        has_scripts, tab_title = bool(root.xpath("//script")), root.findtext(".//title") or ""
        passwords = [
            password_input
            for password_input in root.iter("input")
            if password_input.get("type", "").lower() == "password"
        ]
        frames = [_joined(base, str(source)) for source in root.xpath("//iframe/@src")]
        document = replace(document_of(root), url=url)
        title = document.title or ""
        text = " ".join(block.text for block in document.blocks if block.text != title)
        is_short = len(text) < SHORT_PAGE_CHARACTERS
        has_password = any(
            root in password_input.iterancestors() for password_input in passwords
        )  # A field in a menu is gone by now.
        if is_short and refresh:
            return Page(moved_to=_joined(base, refresh[1]))
        if sum([is_short, has_password, bool(root.xpath("//form") and SIGN_IN.search(title))]) >= 2:
            raise UnreadableError(ASKS_TO_SIGN_IN)
        if is_short and (error_title := _ERROR_TITLE.fullmatch(title) or _ERROR_TITLE.fullmatch(tab_title.strip())):
            raise UnreadableError(f"it shows an error: {error_title[0]}")
        if is_short and _NOT_FOUND.search(title):
            return Page()
        if _LISTING.match(title):
            return Page(None, links)
        if not text and frames:
            document.warnings.append("it only shows another page in a frame")
            links += frames
        elif is_short and has_scripts and _JAVASCRIPT_SHELL.match(text):
            raise UnreadableError("it needs JavaScript to show any text; ingest a static export, or the source files")
        mentions_trouble = any(pattern.search(f"{title} {text}") for pattern in (_TROUBLE, SIGN_IN))
        canonical = canonicals.pop() if len(canonicals) == 1 else None
        return Page(checked(document), links, canonical, None, directives, is_short and mentions_trouble)


def read_article(body: str, title: str, url: str, date: str | None = None) -> Document:
    """Read the HTML body of a help desk's article, which has no site boilerplate to remove."""
    with explained(".html"):
        root = parse(body)
        _resolve_links(root, url)
        return checked(Document(blocks_of(root), title, url, date=date))


def _resolve_links(root: HtmlElement, base: str) -> None:
    for link in root.xpath("//a[@href][not(starts-with(@href, '#'))]"):
        link.set("href", _joined(base, link.get("href")))


def _meta(root: HtmlElement, attribute: str, *names: str) -> list[str]:
    return [meta.get("content", "") for meta in root.iter("meta") if meta.get(attribute, "").lower() in names]


def _joined(base: str, target: str) -> str:
    with suppress(ValueError):
        return urljoin(base, target.strip())
    return ""
