"""Addresses: where a page and its sections are published, and where its links lead.

Only `base_url` tells where a folder is published, and it may change without an ingest. So a stored passage has its
links as the author wrote them, between Unicode's annotation characters, and they are resolved when it is read.
"""

import re
from collections.abc import Callable
from urllib.parse import quote, urljoin, urlsplit

OPENING, SEPARATOR, CLOSING = "\ufff9", "\ufffa", "\ufffb"
WEB = re.compile("https?://", re.IGNORECASE)
_FOLLOWED = re.compile("https?://|mailto:", re.IGNORECASE)
_MARKED = re.compile(f"{OPENING}([^{OPENING}{SEPARATOR}]*){SEPARATOR}([^{CLOSING}]*){CLOSING}")
_MARKS = re.compile(f"{SEPARATOR}[^{CLOSING}{OPENING}\\s]*|[{OPENING}{CLOSING}]")
_MARKDOWN = re.compile(r"\[([^][\n]+)\]\((?i:https?://|mailto:)[^\s()]+\)")
_IMAGE = re.compile(rf"(?<![\w.])!(?:{_MARKED.pattern}|{_MARKDOWN.pattern})")
_PAGE_SOURCE = re.compile(r"(?:(?<![^/])(?:index|README))?\.(?:mdx?|markdown)(?=$|#)", re.IGNORECASE)


def marked(label: str, target: str) -> str:
    return f"{OPENING}{label}{SEPARATOR}{escaped(target)}{CLOSING}"


def escaped(target: str) -> str:
    """Without the spaces, brackets and bars that would end a Markdown link or a table's cell."""
    return quote(target.strip(), safe="%/:?#@!$&*+,;=~")


def without_links(text: str) -> str:
    """Keep each link's words. An image has none."""
    return _MARKDOWN.sub(r"\1", _unmarked(_IMAGE.sub("", text) if "!" in text else text))


def page_url(path: str, own: str | None, base_url: str | None) -> str | None:
    """The page's own address, or else its path under `base_url`, as a site generator would publish it."""
    page, mark, anchor = (own or "").partition("#")
    if not base_url:
        return own if page else None
    if page.startswith("/") and not _has_path_of(base_url, page):  # A slug or a permalink starts at the site's top.
        page = page.lstrip("/")
    return _joined(base_url.rstrip("/") + "/", (page or quote(_PAGE_SOURCE.sub("", path))) + mark + anchor)


def with_links(text: str, url: str | None, spell: Callable[[str], str] = str, base_url: str = "") -> str:
    """Markdown for each link that a customer can follow from a chat. The others keep their words, and an image goes."""

    def as_markdown(link: re.Match[str]) -> str:
        label, target = link.groups()
        if not _FOLLOWED.match(target):
            page, is_source = _PAGE_SOURCE.subn("", target)
            page = spell(page) if is_source else page
            # A link from the folder's top to a page's source lies under `base_url`, which may have a path.
            is_in_folder = is_source and base_url and page.startswith("/") and not _has_path_of(base_url, page)
            target = base_url.rstrip("/") + page if is_in_folder else _joined(url or "", page)
        return f"[{label}]({escaped(target)})" if target and _FOLLOWED.match(target) else label

    def as_image(image: re.Match[str]) -> str:
        shown = _MARKED.sub(as_markdown, image[0])
        return shown if _IMAGE.fullmatch(shown) else ""

    if f"!{OPENING}" in text:
        text = re.sub(r"\n{3,}", "\n\n", _IMAGE.sub(as_image, text)).strip()
    return _unmarked(_MARKED.sub(as_markdown, text))


def _has_path_of(base_url: str, page: str) -> bool:
    return page.startswith(urlsplit(base_url).path.rstrip("/") + "/")


def _unmarked(text: str) -> str:
    return _MARKS.sub("", text) if OPENING in text or SEPARATOR in text or CLOSING in text else text  # most have none


def _joined(base: str, target: str) -> str | None:
    try:
        return urljoin(base, target)
    except ValueError:
        return None
