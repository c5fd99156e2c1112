"""An HTML tree as blocks."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from lxml.html import HtmlElement, HTMLParser, document_fromstring

from ingest.document import MINOR_HEADING, Block, table
from knowledge.base.text import join_lines
from knowledge.links import OPENING, marked, without_links

HEADINGS = {f"h{level}": level for level in range(1, 7)}
LONGEST_MINOR_HEADING = 160
_UNSEEN = {"script", "style", "template", "noscript", "svg", "head", "s", "del"}
_CONTAINERS = {
    *("html", "body", "main", "article", "section", "div", "p", "blockquote", "aside", "header", "footer"),
    *("details", "summary", "dl", "dt", "dd", "figure", "figcaption", "li", "form", "center", "hr", "nav"),
    *("table", "thead", "tbody", "tr", "td", "th", "caption", "ul", "ol", "pre", *HEADINGS),
}
_BREAK = "\u2028"  # a <br>, as against a line end in the source
_OPENED_SECTION = "self::*[not(preceding-sibling::*[normalize-space()])]/parent::section/@id"
_QUESTION = re.compile(r"(?:Q\d*[:.：] ?)?[^.!?。！？\n]+[?？]")


def parse(html: str) -> HtmlElement:
    parser = HTMLParser(remove_comments=True, remove_pis=True, encoding="utf-8", huge_tree=True)
    root = document_fromstring(f"<!doctype html>{html}<p>".encode(errors="replace"), parser=parser)
    if any("depth" in fault.message for fault in parser.error_log):  # it would leave the rest out unsaid
        raise RecursionError
    return root


def blocks_of(root: HtmlElement) -> list[Block]:
    for element in list(root.iter(*_UNSEEN)):
        element.drop_tree()
    return [block for block in _blocks(root) if block.text.strip()]


def _blocks(element: HtmlElement) -> Iterator[Block]:
    tag = element.tag
    if tag in HEADINGS or tag in ("summary", "dt"):
        anchor = next(iter(element.xpath("@id|.//@id|.//a/@name") or element.xpath(_OPENED_SECTION)), None)
        level = HEADINGS.get(str(tag), MINOR_HEADING)
        yield Block("heading", without_links(_one_line(element)), level, anchor=anchor and str(anchor))
    elif tag in ("ul", "ol"):
        for is_item, run in groupby(_items(element, ""), key=lambda block: block.kind == "list"):
            blocks = list(run)
            yield from [Block("list", "\n".join(item.text for item in blocks))] if is_item else blocks
    elif tag == "pre":
        yield from _preformatted(element)
    elif tag == "table" and _holds_data(element):
        yield from (Block("paragraph", _one_line(caption)) for caption in element.findall("caption"))
        yield table(_rows(element))
    elif tag == "p" and (heading := _bold_opening(element)):
        yield Block("heading", heading, MINOR_HEADING)
        yield from _children(element)
    else:
        yield from _children(element)


def _children(element: HtmlElement) -> Iterator[Block]:
    loose = element.text or ""
    for child in element:
        if child.tag in _CONTAINERS or next(child.iter(*_CONTAINERS), None) is not None:
            yield paragraph(_tidy(loose))
            yield from _blocks(child)
            loose = ""
        else:
            loose += _inline(child)
        loose += child.tail or ""
    yield paragraph(_tidy(loose))


def paragraph(text: str) -> Block:
    """A question that stands alone heads its answer, as in most FAQs."""
    if len(text) <= LONGEST_MINOR_HEADING and _QUESTION.fullmatch(text):
        return Block("heading", text, MINOR_HEADING)
    return Block("paragraph", text)


def _bold_opening(element: HtmlElement) -> str | None:
    """Take out and return bold text that serves as a heading: a whole line, or a question."""
    if (element.text or "").strip() or not len(element) or element[0].tag not in ("strong", "b"):
        return None
    bold = element[0]
    text = without_links(_one_line(bold))
    alone = len(element) == 1 and not (bold.tail or "").strip() and not text.endswith((".", "。", "!", "！"))
    if len(text) > LONGEST_MINOR_HEADING or not (alone or text.endswith(("?", "？"))):
        return None
    bold.drop_tree()
    return text


def _preformatted(element: HtmlElement) -> Iterator[Block]:
    if code := element.text_content().strip("\n").rstrip():
        yield Block("code", f"```\n{code}\n```")


def _items(element: HtmlElement, indent: str) -> Iterator[Block]:
    """A block for each item. Code in an item keeps its lines, and so interrupts the list."""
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
        parts = _children(item) if item.find(".//pre") is not None else [Block("paragraph", _one_line(item))]
        blocks = [replace(one, kind="paragraph") if one.kind == "heading" else one for one in parts if one.text]
        if blocks and blocks[0].kind == "paragraph":
            marker = f"{number}." if element.tag == "ol" else "-"
            blocks[0] = Block("list", f"{indent}{marker} {join_lines(blocks[0].text.splitlines())}")
        number += bool(blocks)
        yield from blocks + nested


def _holds_data(element: HtmlElement) -> bool:
    """As against a table that only lays out a page."""
    rows = [row for row in element.iter("tr") if row.text_content().strip()]
    inner = next(element.iterdescendants("table", "h1", "h2"), None)
    return inner is None and len(rows) > 1 and any(len(row.xpath("td|th")) > 1 for row in rows)


def _rows(element: HtmlElement) -> Iterator[list[str]]:
    """A merged cell is repeated in every place that it covers, so that each row stands alone."""
    hanging: dict[int, tuple[str, int]] = {}
    for row in element.iter("tr"):
        cells: list[str] = []
        waiting = list(row.iterchildren("td", "th"))
        while waiting or len(cells) in hanging:
            if len(cells) in hanging:
                text, rows_left, width = *hanging.pop(len(cells)), 1
            else:
                cell = waiting.pop(0)
                text, rows_left, width = _one_line(cell), _span(cell, "rowspan"), _span(cell, "colspan")
            for _ in range(width):
                if rows_left > 1:
                    hanging[len(cells)] = text, rows_left - 1
                cells.append(text)
        if any(cells):
            yield cells


def _span(cell: HtmlElement, name: str) -> int:
    value = cell.get(name, "1")
    return min(max(int(value), 1), 100) if value.isdecimal() else 1


def _inline(element: HtmlElement) -> str:
    if element.tag == "br":
        return _BREAK
    if element.tag == "img":  # a tick in a table is often an icon
        return element.get("alt", "") if next(element.iterancestors("td"), None) is not None else ""
    text = (element.text or "") + "".join(_inline(child) + (child.tail or "") for child in element)
    if element.tag == "a":
        return _link(text, element.get("href", ""))
    return f"\n{text}\n" if element.tag in _CONTAINERS else text


def _link(text: str, target: str) -> str:
    """A link within the page, a footnote's number and an address that is spelt out need no mark."""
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
