"""An HTML tree as blocks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

from lxml.html import HtmlElement, HTMLParser, document_fromstring

from ingest.document import MINOR_HEADING, Block
from ingest.readers.grids import blocks_of_grid
from ingest.readers.spacing import join_prices, part_spans
from ingest.readers.tabs import END, label_tabs
from ingest.readers.typography import ordinal, raised
from ingest.readers.visibility import drop_hidden
from knowledge.base.text import join_lines
from knowledge.links import OPENING, marked, without_links
from knowledge.passage import row_text

HEADINGS = {f"h{level}": level for level in range(1, 7)}
MAX_MINOR_HEADING_CHARACTERS = 160
IS_LINKED = "data-linked"  # Marks an image that is shown as a link.
LABEL = "data-list-label"  # An item's attribute for the label that it is printed with, such as "(b)".
_UNSEEN = {"script", "style", "noscript", "head", "s", "del", "strike"}
_CONTAINERS = {
    *("html", "body", "main", "article", "section", "div", "p", "blockquote", "aside", "header", "footer"),
    *("details", "summary", "dl", "dt", "dd", "figure", "figcaption", "li", "form", "center", "hr", "nav"),
    *("table", "thead", "tbody", "tr", "td", "th", "caption", "ul", "ol", "pre", END, *HEADINGS),
}
MAX_ICON_LABEL_CHARACTERS = 40
MAX_HEADER_CHARACTERS = 80
MAX_LABEL_CHARACTERS = 40  # Of an item without a link, in a list of links.
_STRUCK = re.compile(r"line-through|\bstrike(?:through|out)?\b", re.IGNORECASE)
_LINE_NUMBER = re.compile(r"(?:^| )(?:linenos?|line-number|lnt?)(?: |$)")
_SIGNS = {
    "✗": re.compile(r"(?:\b|_)(?:times|x-?mark|cross|close|no|x|unchecked)(?:\b|_)", re.IGNORECASE),
    "✓": re.compile(r"(?:\b|_)(?:check(?:ed|mark)?|tick|yes)(?:\b|_)", re.IGNORECASE),
}
_SECTION_END = Block("heading", "", MINOR_HEADING)
_BREAK = "\u2028"  # Stands for a <br>, to tell it from a line end in the source.
_ANCHOR_BEFORE = (  # The id of the section that a heading opens, or of an empty element just before the heading.
    "self::*[not(preceding-sibling::*[normalize-space()])]/parent::section/@id"
    "|preceding-sibling::*[1][self::a or self::span][not(normalize-space())]/@*[name()='id' or name()='name']"
)
_FILLER = re.compile(r"\s*(?:\d+(?:\.\d+)*[.)、]|\d+(?:\.\d+)+ )?[\s.,;:|/·•()>»→–—。，、；：（）-]*")  # Around a link.
_ADDRESS = re.compile(r"://|\.(?:pdf|zip|docx?|xlsx?|pptx?|csv)\b", re.IGNORECASE)  # A label that is a URL or a file.
_OWN_ROWS = "tr|thead/tr|tbody/tr|tfoot/tr"
_QUESTION = re.compile(r"(?:Q\d*[:.：] ?)?[^.!?。！？\n]+[?？]")


def parse(html: str) -> HtmlElement:
    parser = HTMLParser(remove_comments=True, remove_pis=True, encoding="utf-8", huge_tree=True)
    root = document_fromstring(f"<!doctype html>{html}<p>".encode(errors="replace"), parser=parser)
    if any("depth" in error.message for error in parser.error_log):  # libxml2 would silently drop the rest.
        raise RecursionError
    return root


def blocks_of(root: HtmlElement) -> list[Block]:
    label_tabs(root)
    drop_hidden(root)
    for element in list(root.iterdescendants("*")):
        is_line_number = _LINE_NUMBER.search(element.get("class", "")) and element.tag in ("span", "td", "a")
        if element.tag in _UNSEEN or is_line_number or _STRUCK.search(f"{element.get('style')} {element.get('class')}"):
            element.drop_tree()
    for address in root.xpath(".//*[@data-cfemail]"):  # Decode the email addresses that Cloudflare obfuscates.
        with suppress(ValueError):
            key, *letters = bytes.fromhex(address.get("data-cfemail"))
            address.tag, address.text, address[:] = "span", bytes(letter ^ key for letter in letters).decode(), []
    for icon in list(root.iter("svg", "img", "i", "span", "input")):
        if icon.tag == "svg" or not (icon.text_content().strip() or len(icon)):
            space = "" if icon.tag == "svg" else icon.text  # A highlighter puts each space of the code in a span.
            icon.tag, icon.text, icon[:] = "span", _icon_as_text(icon) or space, []
    join_prices(root)
    part_spans(root)
    blocks = [block for block in _blocks(root) if block.text.strip() or block is _SECTION_END]
    return blocks[:-1] if blocks and blocks[-1] is _SECTION_END else blocks


def _blocks(element: HtmlElement) -> Iterator[Block]:
    tag = element.tag
    if tag == END:
        yield _SECTION_END
    elif tag in HEADINGS or tag in ("summary", "dt"):
        anchor = next(iter(element.xpath("@id|.//@id|.//a/@name") or element.xpath(_ANCHOR_BEFORE)), None)
        level = HEADINGS.get(str(tag), MINOR_HEADING)
        yield Block("heading", without_links(_one_line(element)), level, anchor=anchor and str(anchor))
    elif tag in ("ul", "ol"):
        targets = _link_targets(element)  # Reading the items takes nested lists out of the tree, so this comes first.
        for is_item, run in groupby(_items(element, ""), key=lambda block: block.kind == "list"):
            if is_item:
                yield Block("list", "\n".join(item.text for item in run), link_targets=targets)
            else:
                yield from run
    elif tag == "pre":
        yield from _preformatted(element)
    elif tag == "table" and _holds_data(element):
        yield from (Block("paragraph", _one_line(caption)) for caption in element.findall("caption"))
        for inner in reversed(element.findall(".//table")):
            inner.tag, inner.text, inner[:] = "span", _table_as_text(inner), []
        yield from blocks_of_grid([*_rows(element)], _has_header(element))
    elif tag == "p" and (heading := _bold_opening(element)):
        yield Block("heading", heading, MINOR_HEADING)
        yield from _children(element)
    else:
        yield from _children(element)


def _children(element: HtmlElement) -> Iterator[Block]:
    inline_text = element.text or ""
    for child in element:
        if child.tag in _CONTAINERS or next(child.iter(*_CONTAINERS), None) is not None:
            yield paragraph(_tidy(inline_text))
            yield from _blocks(child)
            inline_text = ""
        else:
            inline_text += _inline(child)
        inline_text += child.tail or ""
    yield paragraph(_tidy(inline_text))


def paragraph(text: str) -> Block:
    """Make a paragraph, or a minor heading if the text is only a question, as in most FAQs."""
    if len(text) <= MAX_MINOR_HEADING_CHARACTERS and _QUESTION.fullmatch(text):
        return Block("heading", text, MINOR_HEADING)
    return Block("paragraph", text)


def _bold_opening(element: HtmlElement) -> str | None:
    """Take out and return bold text that serves as a heading: a whole line, or a question."""
    if (element.text or "").strip() or not len(element) or element[0].tag not in ("strong", "b"):
        return None
    bold = element[0]
    text = without_links(_one_line(bold))
    alone = len(element) == 1 and not (bold.tail or "").strip() and not text.endswith((".", "。", "!", "！"))
    if len(text) > MAX_MINOR_HEADING_CHARACTERS or not (alone or text.endswith(("?", "？"))):
        return None
    bold.drop_tree()
    return text


def _preformatted(element: HtmlElement) -> Iterator[Block]:
    for line in element.iter("br", "div"):  # Syntax highlighters end their lines with these tags.
        is_ended = (line.tail or "").startswith("\n") or line.text_content().endswith("\n") or line.xpath(".//br")
        line.tail = ("" if is_ended else "\n") + (line.tail or "")
    if code := element.text_content().strip("\n").rstrip():
        yield Block("code", f"```\n{code}\n```")


def _items(element: HtmlElement, indent: str) -> Iterator[Block]:
    """Yield a block for each list item. Code or a table in an item keeps its lines, and so interrupts the list."""
    start = element.get("start", "1")
    number = int(start) if start.isdecimal() else 1
    for item in element.iterchildren("*"):
        if item.tag in ("ul", "ol"):
            yield from _items(item, indent + "   ")
            continue
        sublists = [inner for inner in item.iter("ul", "ol") if next(inner.iterancestors("ul", "ol")) is element]
        nested = [block for inner in sublists for block in _items(inner, indent + "   ")]
        for inner in sublists:
            inner.drop_tree()
        parts = _children(item) if item.xpath(".//pre|.//table") else [Block("paragraph", _one_line(item))]
        blocks = [
            replace(block, kind="paragraph") if block.kind == "heading" else block for block in parts if block.text
        ]
        if blocks and blocks[0].kind == "paragraph":
            number = int(item.get("value", "")) if item.get("value", "").isdecimal() else number
            marker = _marker(
                item.get(LABEL) or (f"{ordinal(number, element.get('type', '1'))}." if element.tag == "ol" else "")
            )
            blocks[0] = Block("list", f"{indent}{marker} {join_lines(blocks[0].text.splitlines())}")
        if blocks:
            number += 1
        yield from blocks + nested


def _marker(label: str) -> str:
    """Markdown numbers its lists with digits alone, so any other label follows a bullet."""
    return label if re.fullmatch(r"\d{1,3}[.)]", label) else f"- {label}".strip()


def _link_targets(element: HtmlElement) -> tuple[str, ...]:
    """Return where a list's links lead, or nothing if the list says more than the names of its links."""
    links = [link for link in element.xpath(".//a[@href]") if link.text_content().strip()]
    if not links:
        return ()
    for link in links:
        if link.get("href").strip() in ("", "#") or "download" in link.attrib or _ADDRESS.search(link.text_content()):
            return ()
    targets = tuple(link.get("href").strip() for link in links)
    texts = [text for text in element.xpath(".//text()[not(ancestor::a[@href])]") if not _FILLER.fullmatch(text)]
    # A table of contents may name a few subsections that have no anchor.
    allows_subentries = 2 * len(texts) < len(links) and all(target.startswith("#") for target in targets)
    return targets if all(_is_label(text, allows_subentries) for text in texts) else ()


def _is_label(text: Any, allows_subentries: bool) -> bool:
    """Tell whether an lxml text node is the short name of an unlinked item that groups others, or is nested in one."""
    if len(text.strip()) > MAX_LABEL_CHARACTERS or re.search(r"[\d.。]", text):
        return False
    holder = text.getparent().getparent() if text.is_tail else text.getparent()
    role = "ul or ol or ancestor::li" if allows_subentries else "ul or ol"
    return bool(holder.xpath(f"ancestor-or-self::li[1][{role}][not(a[@href] or p/a[@href])]"))


def _holds_data(element: HtmlElement) -> bool:
    """Tell a table of data from a table that only lays out a page."""
    rows = [row for row in element.xpath(_OWN_ROWS) if row.text_content().strip()]
    if len(rows) < 2 or element.xpath(".//h1|.//h2") or all(len(row.xpath("td|th")) < 2 for row in rows):
        return False
    headers = rows[0].xpath("td|th")
    is_headed = len(headers) > 1 and all(len(cell.text_content().strip()) <= MAX_HEADER_CHARACTERS for cell in headers)
    return not element.xpath(".//table") or (is_headed and not rows[0].xpath(".//table"))


def _has_header(element: HtmlElement) -> bool | None:
    first = next(row for row in element.xpath(_OWN_ROWS) if row.text_content().strip())
    if not first.xpath("td") or first.xpath("parent::thead"):
        return True
    return False if [cell.tag for cell in first.xpath("td|th")] == ["th", "td"] else None


def _table_as_text(element: HtmlElement) -> str:
    """Flatten a table that is nested in another table's cell into one line."""
    header, *body = [*_rows(element)] or [[]]
    return " / ".join(row_text([*zip(header, row, strict=False)]) for row in body) or " ".join(header)


def _rows(element: HtmlElement) -> Iterator[list[str]]:
    """Yield a table's rows. A merged cell is repeated in every position that it covers, so each row stands alone."""
    rowspans: dict[int, tuple[str, int]] = {}
    for row in element.iter("tr"):
        cells: list[str] = []
        remaining = list(row.iterchildren("td", "th"))
        while remaining or len(cells) in rowspans:
            if len(cells) in rowspans:
                text, rows_left, width = *rowspans.pop(len(cells)), 1
            else:
                cell = remaining.pop(0)
                text, rows_left, width = _one_line(cell), _span(cell, "rowspan"), _span(cell, "colspan")
            for _ in range(width):
                if rows_left > 1:
                    rowspans[len(cells)] = text, rows_left - 1
                cells.append(text)
        if any(cells):
            yield cells


def _span(cell: HtmlElement, name: str) -> int:
    value = cell.get(name, "1")
    return min(max(int(value), 1), 100) if value.isdecimal() else 1


def _inline(element: HtmlElement) -> str:
    if element.tag == "br":
        return _BREAK
    if element.tag == "sup":
        return raised(element.text_content(), _text_before(element))
    text = (element.text or "") + "".join(_inline(child) + (child.tail or "") for child in element)
    if element.tag == "a":
        return _link(text, element.get("href", ""))
    return f"\n{text}\n" if element.tag in _CONTAINERS else text


def _text_before(element: HtmlElement) -> str:
    return "".join(element.xpath("preceding::text()[1]"))


def _icon_as_text(icon: HtmlElement) -> str:
    """Return an icon's label where the icon stands for a word: alone in a cell, or within a sentence."""
    if icon.tag == "input":
        return _checkbox_sign(icon)
    labels = icon.xpath("@alt|@aria-label|@title|title/text()")
    label = next((str(name).strip() for name in labels if not re.search(r"\.\w{3,4}$", name)), "")
    cell = next(icon.iterancestors("td"), None)
    if cell is not None and not "".join(cell.xpath(".//text()[not(ancestor::svg)]")).strip():
        names = " ".join(icon.xpath("@class|@src|@data-icon|.//@href"))
        return label or next((sign for sign, name in _SIGNS.items() if name.search(names)), "")
    parent, before = icon.getparent(), _text_before(icon).rstrip()
    follows_words = parent is not None and bool((parent.text or "").strip() or icon.getprevious() is not None)
    is_within = follows_words and not before.endswith(tuple(".:!?。：！？")) and icon.get("aria-hidden") != "true"
    if is_within and 0 < len(label) <= MAX_ICON_LABEL_CHARACTERS:
        return label
    is_linked = IS_LINKED in icon.attrib and not icon.xpath("ancestor::a") and "data:" not in icon.get("src", "data:")
    return "!" + marked(re.sub(r"[][\s]+", " ", label).strip() or "image", icon.get("src", "")) if is_linked else ""


def _checkbox_sign(field: HtmlElement) -> str:
    if field.get("type") != "checkbox":
        return ""
    return "☑" if "checked" in field.attrib else "☐"


def _link(text: str, target: str) -> str:
    """Mark a link's text with its target, except for an in-page link, a footnote number or a spelled-out address."""
    label = text.strip()
    if not target or target.startswith("#") or label in (target, target.partition(":")[2].strip("/")):
        return text
    if not re.search(r"[^\W\d]", label) or re.search(f"[][{_BREAK}{OPENING}]", label):
        return text
    return text.replace(label, marked(label, target))


def _one_line(element: HtmlElement) -> str:
    return join_lines(_tidy(_inline(element)).splitlines())


def _tidy(text: str) -> str:
    lines = (re.sub(r"[ \t\xa0]+", " ", join_lines(line.split("\n"))) for line in text.split(_BREAK))
    return "\n".join(filter(None, lines))
