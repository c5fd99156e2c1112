"""The status of a fetched page: content, a redirect, a sign-in, an error or "not found"; and its links."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import urljoin

from lxml.html import HtmlElement

from ingest.document import Document, UnreadableError
from ingest.readers import checked, explained
from ingest.readers.markup import blocks_of, parse
from ingest.readers.webpage import document_of, tree_of
from knowledge.base.text import split_sentences
from knowledge.language.terms import word_count
from knowledge.links import without_links

SHORT_PAGE_CHARACTERS = 400  # A longer page counts as content, whatever its title says.
MIN_ARTICLE_WORDS = 15

ASKS_TO_SIGN_IN = "it asks to sign in; give a --header or --cookie that is valid, or exclude it"
SIGN_IN = re.compile(r"\b(?:log|sign)[ _-]?(?:in|on)\b|\b(?:sso|oauth2?|saml|auth)\b|登[入录錄]", re.IGNORECASE)
_NOT_FOUND = re.compile(
    r"^\W*(?:error )?(?:404|not found)\W*(?:[|–—·-]|not found|$)"
    r"|(?:page|article) (?:(?:was )?not found|can.?(?:no)?t be found|does.?n.t exist)"
    r"|\b(?:page|p.gina|seite|sida|side|strona)\b.{0,9}(?:introuvable|non trouv.e|n.o encontrada|no encontrada"
    r"|non trovata|nicht gefunden|niet gevonden|hittades inte|ikke funnet|nie znaleziona)"
    r"|找不到.{0,3}[頁页]|[頁页]面不存在",
    re.IGNORECASE,
)
# The same, as a sentence under a title such as "Oops!".
_IS_MISSING = re.compile(
    r"\b(?:this|that|the|requested) (?:page|article|content|url|link)\b[^.?]{0,45}"
    r"(?:not (?:be )?found|(?:can.?t|couldn.t) be found|does ?n.t (?:seem to )?exist"
    r"|no longer (?:exists|available|here)|is(?:n.t| not) (?:here|available)|(?:gone|is) missing)"
    r"|\b(?:can.?(?:no)?t|could ?n.t|unable to) (?:seem to )?find "
    r"(?:th(?:e|at|is) (?:page|article)|what you)|nothing (?:was found|here)|page introuvable|p.gina no encontrada"
    r"|找不到.{0,8}[頁页]|(?:[頁页]面|文章|[內内]容|連結|链接).{0,4}不存在"
    r"|seite (?:wurde )?nicht gefunden|ページが見つかりません",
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
_404_CLASS = re.compile(r"\b(?:error-?404|page-404|template-404|no-?route|(?:page-)?not-found)\b")
_APP = "//app-root|//*[@id='root' or @id='app' or @id='__next' or @id='__nuxt']|//noscript[contains(., 'JavaScript')]"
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
    is_not_found: bool = False  # It says so, though its status was 200.


@dataclass(frozen=True)
class _Signs:
    """What a page's markup gives away, in any language."""

    has_scripts: bool
    is_app: bool  # A script is meant to fill it.
    has_password: bool  # In its content, and not in a box that every page has.
    has_login: bool
    is_404: bool

    @classmethod
    def of(cls, root: HtmlElement) -> Self:
        fields = root.xpath("//input[not(ancestor::aside or ancestor::header or ancestor::nav or ancestor::dialog)]")
        if root.xpath("//main"):
            fields = [field for field in fields if field.xpath("ancestor::main") or not root.xpath("//main//p")]
        return cls(
            has_scripts=bool(root.xpath("//script")),
            is_app=bool(root.xpath(_APP)),
            has_password=any(
                field.get("type", "").lower() == "password" and not _is_in_a_box(field) for field in fields
            ),
            has_login=bool(
                root.xpath("//form[.//input[@type='email' or contains(@name, 'user')] or not(//p or //li)]")
            ),
            is_404=bool(_404_CLASS.search(root.xpath("string(//body/@class)"))),
        )


def _is_in_a_box(field: HtmlElement) -> bool:
    names = " ".join(field.xpath("ancestor::*[not(.//h1)]/@*[name()='class' or name()='id' or name()='role']"))
    return bool(field.xpath("//h1") and re.search("sidebar|modal|dialog|dropdown|menu|nav|header|footer", names))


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
        signs, tab_title = _Signs.of(root), root.findtext(".//title") or ""
        frames = [_joined(base, str(source)) for source in root.xpath("//iframe/@src")]
        document = replace(document_of(root), url=url)
        title = document.title or ""
        text = " ".join(without_links(block.text) for block in document.blocks if block.text != title)
        is_short = len(text) < SHORT_PAGE_CHARACTERS
        has_few_words = word_count(text) < MIN_ARTICLE_WORDS
        if is_short and refresh:
            return Page(moved_to=_joined(base, refresh[1]))
        # An article about signing in has that title too, and perhaps a form for feedback.
        is_sign_in = SIGN_IN.search(title) and (signs.has_password or (signs.has_login and has_few_words))
        if sum([is_short, signs.has_password, bool(is_sign_in)]) >= 2:
            raise UnreadableError(ASKS_TO_SIGN_IN)
        if is_short and (error_title := _ERROR_TITLE.fullmatch(title) or _ERROR_TITLE.fullmatch(tab_title.strip())):
            raise UnreadableError(f"it shows an error: {error_title[0]}")
        if signs.is_404 or (is_short and _is_missing([title, tab_title], text)):
            return Page(is_not_found=True)
        if _LISTING.match(title):
            return Page(None, links)
        has_sentence = re.search(r"[^.]\.(?!\S)|[。\d]", text)
        is_splash = signs.is_app and has_few_words and not has_sentence
        is_splash |= not root.xpath("//*[self::p or self::li or self::td or self::h1 or self::h2][normalize-space()]")
        if not text and frames:
            document.warnings.append("it only shows another page in a frame")
            links += frames
        elif is_short and signs.has_scripts and (_JAVASCRIPT_SHELL.match(text) or is_splash):
            raise UnreadableError("it needs JavaScript to show any text; ingest a static export, or the source files")
        mentions_trouble = any(pattern.search(f"{title} {text}") for pattern in (_TROUBLE, SIGN_IN))
        canonical = canonicals.pop() if len(canonicals) == 1 else None
        return Page(checked(document), links, canonical, None, directives, is_short and mentions_trouble)


def _is_missing(titles: list[str], text: str) -> bool:
    """An article may explain such a message, but then it quotes the words, or has an "if"."""
    lines = [*titles, *split_sentences(text)[:2]]
    plain = [line for line in lines if not re.search(r'(?i)["“「?？]|\b(?:if|when)\b|如果|若', line)]
    return any(map(_NOT_FOUND.search, titles)) or any(map(_IS_MISSING.search, plain))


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
