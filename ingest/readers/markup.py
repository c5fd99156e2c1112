"""An HTML tree as blocks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from lxml.html import HtmlElement, HTMLParser, document_fromstring

from ingest.document import MINOR_HEADING, Block
from ingest.readers.grids import blocks_of_grid
from ingest.readers.typography import raised
from knowledge.base.text import join_lines
from knowledge.links import OPENING, marked, without_links
from knowledge.passage import row_text

HEADINGS = {f"h{level}": level for level in range(1, 7)}
LONGEST_MINOR_HEADING = 160
_UNSEEN = {"script", "style", "template", "noscript", "head", "s", "del", "strike"}
_CONTAINERS = {
    *("html", "body", "main", "article", "section", "div", "p", "blockquote", "aside", "header", "footer"),
    *("details", "summary", "dl", "dt", "dd", "figure", "figcaption", "li", "form", "center", "hr", "nav"),
    *("table", "thead", "tbody", "tr", "td", "th", "caption", "ul", "ol", "pre", *HEADINGS),
}
LONGEST_ICON = 40  # characters of its label
LONGEST_HEADER = 80
_STRUCK = re.compile(r"line-through|\bstrike(?:through|out)?\b", re.IGNORECASE)
_LINE_NUMBER = re.compile(r"(?:^| )(?:linenos?|line-number|lnt?)(?: |$)")
_SIGNS = {
    "✗": re.compile(r"(?:\b|_)(?:times|x-?mark|cross|close|no|x|unchecked)(?:\b|_)", re.IGNORECASE),
    "✓": re.compile(r"(?:\b|_)(?:check(?:ed|mark)?|tick|yes)(?:\b|_)", re.IGNORECASE),
}
_BREAK = "\u2028"  # a <br>, as against a line end in the source
_ANCHOR_BEFORE = (  # of the section that a heading opens, or of an empty element just before it
    "self::*[not(preceding-sibling::*[normalize-space()])]/parent::section/@id"
    "|preceding-sibling::*[1][self::a or self::span][not(normalize-space())]/@*[name()='id' or name()='name']"
)
_OWN_ROWS = "tr|thead/tr|tbody/tr|tfoot/tr"
_QUESTION = re.compile(r"(?:Q\d*[:.：] ?)?[^.!?。！？\n]+[?？]")


def parse(html: str) -> HtmlElement:
    parser = HTMLParser(remove_comments=True, remove_pis=True, encoding="utf-8", huge_tree=True)
    root = document_fromstring(f"<!doctype html>{html}<p>".encode(errors="replace"), parser=parser)
    if any("depth" in fault.message for fault in parser.error_log):  # it would leave the rest out unsaid
        raise RecursionError
    return root


def blocks_of(root: HtmlElement) -> list[Block]:
    for element in list(root.iterdescendants("*")):
        is_line_number = _LINE_NUMBER.search(element.get("class", "")) and element.tag in ("span", "td", "a")
        if element.tag in _UNSEEN or is_line_number or _STRUCK.search(f"{element.get('style')} {element.get('class')}"):
            element.drop_tree()
    _drop_hidden_columns(root)
    for address in root.xpath(".//*[@data-cfemail]"):  # Cloudflare hides it from robots, and a script shows it
        with suppress(ValueError):
            key, *letters = bytes.fromhex(address.get("data-cfemail"))
            address.tag, address.text, address[:] = "span", bytes(letter ^ key for letter in letters).decode(), []
    for icon in list(root.iter("svg", "img", "i", "span", "input")):
        if icon.tag == "svg" or not (icon.text_content().strip() or len(icon)):
            icon.tag, icon.text, icon[:] = "span", _icon_in_words(icon), []
    return [block for block in _blocks(root) if block.text.strip()]


def _drop_hidden_columns(root: HtmlElement) -> None:
    for header in root.xpath(".//th[@data-hidden or @hidden]")[::-1]:
        place = len(header.xpath("preceding-sibling::*")) + 1
        for cell in header.xpath(f"ancestor::table[1]//tr/*[{place}]"):
            cell.drop_tree()


def _blocks(element: HtmlElement) -> Iterator[Block]:
    tag = element.tag
    if tag in HEADINGS or tag in ("summary", "dt"):
        anchor = next(iter(element.xpath("@id|.//@id|.//a/@name") or element.xpath(_ANCHOR_BEFORE)), None)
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
        for inner in reversed(element.findall(".//table")):
            inner.tag, inner.text, inner[:] = "span", _table_in_words(inner), []
        yield from blocks_of_grid([*_rows(element)], _has_header(element))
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
    for line in element.iter("br", "div"):  # highlighters end their lines so
        is_ended = (line.tail or "").startswith("\n") or line.text_content().endswith("\n") or line.xpath(".//br")
        line.tail = ("" if is_ended else "\n") + (line.tail or "")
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
    rows = [row for row in element.xpath(_OWN_ROWS) if row.text_content().strip()]
    if len(rows) < 2 or element.xpath(".//h1|.//h2") or all(len(row.xpath("td|th")) < 2 for row in rows):
        return False
    headers = rows[0].xpath("td|th")
    is_headed = len(headers) > 1 and all(len(cell.text_content().strip()) <= LONGEST_HEADER for cell in headers)
    return not element.xpath(".//table") or (is_headed and not rows[0].xpath(".//table"))


def _has_header(element: HtmlElement) -> bool | None:
    first = next(row for row in element.xpath(_OWN_ROWS) if row.text_content().strip())
    if not first.xpath("td") or first.xpath("parent::thead"):
        return True
    return False if [cell.tag for cell in first.xpath("td|th")] == ["th", "td"] else None


def _table_in_words(element: HtmlElement) -> str:
    """For one that stands in another's cell."""
    header, *body = [*_rows(element)] or [[]]
    return " / ".join(row_text([*zip(header, row, strict=False)]) for row in body) or " ".join(header)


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
    if element.tag == "sup":
        return raised(element.text_content(), _text_before(element))
    text = (element.text or "") + "".join(_inline(child) + (child.tail or "") for child in element)
    if element.tag == "a":
        return _link(text, element.get("href", ""))
    return f"\n{text}\n" if element.tag in _CONTAINERS else text


def _text_before(element: HtmlElement) -> str:
    return "".join(element.xpath("preceding::text()[1]"))


def _icon_in_words(icon: HtmlElement) -> str:
    """A picture is read only where it stands for a word: in a cell, or within a sentence."""
    if icon.tag == "input":
        return {True: "☑", False: "☐"}["checked" in icon.attrib] if icon.get("type") == "checkbox" else ""
    labels = icon.xpath("@alt|@aria-label|@title|title/text()")
    label = next((str(one).strip() for one in labels if not re.search(r"\.\w{3,4}$", one)), "")
    cell = next(icon.iterancestors("td"), None)
    if cell is not None and not "".join(cell.xpath(".//text()[not(ancestor::svg)]")).strip():
        names = " ".join(icon.xpath("@class|@src|@data-icon|.//@href"))
        return label or next((sign for sign, name in _SIGNS.items() if name.search(names)), "")
    parent, before = icon.getparent(), _text_before(icon).rstrip()
    follows_words = parent is not None and bool((parent.text or "").strip() or icon.getprevious() is not None)
    is_within = follows_words and not before.endswith(tuple(".:!?。：！？")) and icon.get("aria-hidden") != "true"
    return label if is_within and len(label) <= LONGEST_ICON else ""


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
