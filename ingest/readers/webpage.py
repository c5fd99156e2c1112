"""HTML: the article, without the site around it. When in doubt, text is kept."""

import re

from lxml.html import HtmlElement
from w3lib.encoding import html_body_declared_encoding, html_to_unicode, http_content_type_encoding

from ingest.document import Document
from ingest.readers.dates import html_date
from ingest.readers.decoding import decode
from ingest.readers.markup import HEADINGS, blocks_of, parse
from ingest.readers.visibility import drop_hidden

_STRIKETHROUGH_CLASS = re.compile(
    r"(?:^|[}\n])\s*\w*\.([\w-]+)\s*\{[^{}]*line-through"
)  # In the page's own stylesheet.
_ROLES = {"navigation", "banner", "contentinfo", "search", "dialog", "alertdialog", "menu", "menubar"}
_TAGS = {"nav", "dialog", "select", "textarea", "iframe"}
_BOILERPLATE = re.compile(
    r"(?:^|[\s_-])(?:nav|navbar|navigation|breadcrumbs?|sidebar|toc|pagination|skip-link|hash-link|headerlink"
    r"|site-header|site-footer|onetrust|crumbs?|related[_-](?:articles|posts)|comments?-(?:area|list|section)|disqus"
    r"|reaction-picker|article-?(?:votes?|ratings|feedback)|share-buttons|sharedaddy|print-?(?:article|icon|button))"
    r"(?:$|[\s_-])|^(?:foot(?:er)?|menu|comments|copyright)\s*$",
    re.IGNORECASE,
)
_COOKIES = re.compile(r"cookie|consent|gdpr", re.IGNORECASE)
_BANNER = re.compile(r"banner|bar\b|notice|popup|modal|overlay|cookie.?consent", re.IGNORECASE)


def read(data: bytes) -> Document:
    return document_of(tree_of(data))


def tree_of(data: bytes, content_type: str | None = None) -> HtmlElement:
    is_declared = http_content_type_encoding(content_type) or html_body_declared_encoding(data)
    return parse(html_to_unicode(content_type, data)[1] if is_declared else decode(data))


def document_of(root: HtmlElement) -> Document:
    """Read a page's article. This modifies `root`, removing the site's boilerplate and any hidden text."""
    url = _first(
        root, "//link[translate(@rel, 'CANOIL', 'canoil')='canonical']/@href", "//meta[@property='og:url']/@content"
    )
    tab_title = _first(root, "//head/title/text()")
    date = html_date(root)
    struck = {*_STRIKETHROUGH_CLASS.findall("".join(root.xpath("//style/text()")))}
    for unseen in [*root.xpath("//script|//style"), *(element for name in struck for element in root.find_class(name))]:
        unseen.drop_tree()
    drop_hidden(root)
    article = _article(root)
    _drop_boilerplate(article)
    _open_accordions(article)
    blocks = blocks_of(article)
    return Document(blocks, next((block.text for block in blocks if block.level == 1), tab_title), url, date=date)


def _first(root: HtmlElement, *paths: str) -> str | None:
    return next((" ".join(value.split()) for path in paths for value in root.xpath(path) if value.strip()), None)


def _article(root: HtmlElement) -> HtmlElement:
    """Return the element that the page marks as its content, if it has the h1 or most of the text; else `root`."""
    for path in ("//main|//*[@role='main']", "//article"):
        if len(candidates := root.xpath(path)) == 1 and (
            _size(candidates[0]) > _size(root) / 2 or candidates[0].xpath(".//h1")
        ):
            article: HtmlElement = candidates[0]
            return article
    return root


def _drop_boilerplate(article: HtmlElement) -> None:
    half_size = _size(article) / 2
    for element in list(article.iterdescendants("*")):
        if element.tag != "body" and _is_boilerplate(element, half_size):
            element.drop_tree()


def _is_boilerplate(element: HtmlElement, half_size: float) -> bool:
    names = f"{element.get('class', '')} {'' if _is_an_anchor(element) else element.get('id', '')}".strip()
    if "breadcrumb" in element.get("aria-label", "").lower():
        return True
    if element.tag in _TAGS or element.get("role") in _ROLES:
        return True
    if _COOKIES.search(names) and (_BANNER.search(names) or element.xpath(".//button[not(@aria-expanded)]")):
        return not element.xpath(".//h1")
    if element.tag in ("header", "footer", "aside"):  # Inside an article, these are part of the content.
        is_site_wide = not element.xpath("ancestor::article|ancestor::main|ancestor::section")
        return is_site_wide and (not element.xpath(".//h1") or bool(element.xpath("..//article//h1")))
    # A wrapper of the whole page may well be called "with-sidebar".
    return (
        element.tag not in HEADINGS
        and bool(_BOILERPLATE.search(names))
        and not element.xpath(".//h1")
        and _size(element) < half_size
    )


def _is_an_anchor(element: HtmlElement) -> bool:
    """Tell whether an id is only a heading's slug. A section about cookies or navigation is not boilerplate."""
    heading = element if element.tag in HEADINGS else next(element.iterchildren(*HEADINGS), None)
    words = re.findall(r"[^\W_]+", heading.text_content().lower()) if heading is not None else []
    is_its_slug = words and words == re.findall(r"[^\W_]+", element.get("id", "").lower())
    return heading is element or bool(
        is_its_slug and not element.xpath(".//button[not(@aria-expanded)]") and words != ["comments"]
    )


def _open_accordions(article: HtmlElement) -> None:
    """Turn a button that unfolds an answer into a heading. Drop other buttons, unless they are part of a text."""
    for button in list(article.iter("button")):
        unfolds = "aria-expanded" in button.attrib or re.search("accordion|faq|collaps", button.get("class", ""))
        if next(button.iterancestors(*HEADINGS, "summary", "dt", "p", "li"), None) is not None:
            continue
        if unfolds or button.text_content().strip().endswith(("?", "？")):
            button.tag = "summary"
        else:
            button.drop_tree()


def _size(element: HtmlElement) -> int:
    return len("".join(element.text_content().split()))
