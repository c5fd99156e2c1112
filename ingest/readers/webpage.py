"""HTML: the article, without the site around it. When in doubt, text is kept."""

import re

from lxml.html import HtmlElement
from w3lib.encoding import html_body_declared_encoding, html_to_unicode, http_content_type_encoding

from ingest.document import Document
from ingest.marks import audiences_in
from ingest.readers.dates import html_date
from ingest.readers.decoding import decode
from ingest.readers.markup import HEADINGS, blocks_of, parse
from ingest.readers.tabs import label_tabs
from ingest.readers.visibility import apply_stylesheets, drop_hidden, place_streamed_parts

MAX_LINK_SHARE = 0.35  # Of an element's text. With more, it is a menu.
MAX_WIDGET_CHARACTERS = 500
MAX_MARGIN_CHARACTERS = 120

_ROLES = {"navigation", "banner", "contentinfo", "search", "dialog", "alertdialog", "menu", "menubar"}
_TAGS = {"nav", "dialog", "select", "textarea", "iframe"}
# Each of these is searched for in an element's classes and id, as lower-case words between spaces.
_MENU = re.compile(r"\b(?:nav|navbar|navigation|sidebar|toc|table of contents|pagination|related)\b|^menu$")
_WIDGET = re.compile(r"\b(?:feedback|reactions?|modal|newsletter|edit this page|edit link)\b")
_BOILERPLATE = re.compile(
    r"\b(?:breadcrumbs?|crumbs?|skip link|hash link|headerlink|site header|site footer|onetrust|disqus|share buttons"
    r"|related (?:articles|posts)|comments? (?:area|list|section|thread|container|body|content|wrapper)|msocom\w+"
    r"|article ?(?:votes?|ratings|feedback|comments)|sharedaddy|print ?(?:article|icon|button)"
    r"|(?:product|customer|shopify product|woocommerce) reviews|reviews? (?:widget|list)|article (?:author|meta))\b"
    r"|^(?:foot(?:er)?|comments?|copyright)$"
)
_COMMENTS = re.compile(r"\W*(?:\d+ )?(?:page |inline |footer )?comments?(?: \(?\d+\)?)?\W*", re.IGNORECASE)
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
    audiences = audiences_in(((meta.get("name"), meta.get("content")) for meta in root.xpath("//meta[@name]")), False)
    place_streamed_parts(root)
    apply_stylesheets(root)
    for unseen in root.xpath("//script|//style"):
        unseen.drop_tree()
    label_tabs(root)
    drop_hidden(root)
    margins = [" ".join(part.text_content().split()) for part in root.xpath("//header|//footer|//*[@role='banner']")]
    _drop_comments(root)
    article = _article(root)
    _drop_boilerplate(article)
    _open_accordions(article)
    blocks = blocks_of(article)
    title = next((block.text for block in blocks if block.level == 1), tab_title)
    return Document(blocks, title, url, date=date, audiences=audiences, margins=[*filter(_is_one_line, margins)])


def _is_one_line(text: str) -> bool:
    """A longer header or footer is the whole site's, and its words say nothing of this page."""
    return 0 < len(text) <= MAX_MARGIN_CHARACTERS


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


def _drop_comments(root: HtmlElement) -> None:
    """Remove the margin comments of Google Docs and Word, and the comments under a Confluence or Notion page."""
    for mark in root.xpath("//a[starts-with(@id, 'cmnt')]"):
        is_reference = mark.get("id").startswith("cmnt_ref")
        (mark if is_reference else next(mark.iterancestors("div"), mark.getparent())).drop_tree()
    for comment in root.xpath(
        "//comment|//*[contains(@style, 'mso-element:comment')]|//td[a[starts-with(@name, 'comment-')]]"
    ):
        comment.drop_tree()
    for heading in list(root.iter("summary", *HEADINGS)):
        if (heading.get("id") == "comments" and heading.get("class")) or _COMMENTS.fullmatch(heading.text_content()):
            box = heading.xpath(
                "ancestor::*[self::details or contains(@class, 'pageSection ') or @class='pageSection'][1]"
            )
            for element in box:
                element.drop_tree()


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
    if element.tag in ("header", "footer") and not element.xpath("ancestor::article|ancestor::main|ancestor::section"):
        return not element.xpath(".//h1") or bool(element.xpath("..//article//h1"))
    words = " ".join(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", names).lower()))
    is_menu = element.tag in ("aside", "footer") or _MENU.search(words)
    if not (is_menu or _WIDGET.search(words) or _BOILERPLATE.search(words)) or element.tag in HEADINGS:
        return False
    # A wrapper of the whole page may well be called "with-sidebar", and a product "navigation".
    if element.xpath(".//h1|ancestor::pre|ancestor::code") or (size := _size(element)) >= half_size:
        return False
    if is_menu and (
        (not element.xpath(".//p|.//table") and element.tag != "aside") or _link_size(element) > MAX_LINK_SHARE * size
    ):
        return True
    is_widget = (
        _WIDGET.search(words)
        and size < MAX_WIDGET_CHARACTERS
        and element.xpath("descendant-or-self::*[self::a or self::button or self::input]")
    )
    return bool(is_widget or _BOILERPLATE.search(words))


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


def _link_size(element: HtmlElement) -> int:
    return sum(map(_size, element.iter("a")))
