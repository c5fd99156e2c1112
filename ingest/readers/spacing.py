"""Join and part the pieces of a line as its styles do, which the HTML alone doesn't tell."""

import re
from typing import Any

from lxml.html import HtmlElement

_INLINE = ("span", "a", "b", "strong", "small", "em", "label", "time", "data")
_NOT_IN_CODE = "[not(ancestor-or-self::pre or ancestor-or-self::code)]"
_CURRENCY = "[$€£¥₹]|CHF|EUR|USD|GBP|kr|zł"
_CENTS_CLASS = re.compile("cents?\\b|decimal|fraction|pence|minor|superscript", re.IGNORECASE)
_FLEX = re.compile(r"\b(?:flex|grid)\b")
_BOUNDARY = re.compile(r"[^\W_][\d$€£¥]|[a-z\d)][A-Z]")  # Two characters that are not of one word.
_ANY_BOUNDARY = re.compile(r"[^\s$€£¥(.,][^\s.,%)]")


def join_prices(root: HtmlElement) -> None:
    """A price is often set in pieces: its sign, its whole part, and raised cents with no point before them."""
    for piece in root.xpath(f".//*[not(*)][string-length(normalize-space()) = 2]{_NOT_IN_CODE}"):
        is_cents = _CENTS_CLASS.search(piece.get("class", "") + piece.get("style", "").replace("super", "superscript"))
        if not ((piece.text or "").strip().isdecimal() and (is_cents or piece.tag in ("sup", "small"))):
            continue
        before = piece.xpath("preceding::text()[normalize-space()][position() < 3]")
        after = "".join(piece.xpath("following::text()[normalize-space()][1]")).strip()
        whole = re.search(rf"(?P<sign>(?:{_CURRENCY})\s*)?\d[\d,.]*\s*$", "".join(before))
        is_price = whole and (is_cents or whole["sign"] or re.match(_CURRENCY, after))
        if whole and is_price and not re.search(r"[.,]\d\d\s*$", whole[0]):  # After "$9.50" it is a note's mark.
            point = "" if before[-1].rstrip().endswith((".", ",")) else "."
            _set_text(before[-1], before[-1].rstrip() + point + piece.text.strip())
            piece.drop_tree()
    for sign in root.xpath(
        f".//text()[string-length(normalize-space()) = 1][contains('$€£¥₹', normalize-space())]{_NOT_IN_CODE}"
    ):
        holder = sign.getparent()
        digits = (
            [] if sign.is_tail else holder.xpath("following-sibling::*[1]/descendant::text()[normalize-space()][1]")
        )
        if digits and holder.tag != "td" and not (holder.tail or "").strip() and digits[0].strip()[0].isdecimal():
            _set_text(digits[0], sign.strip() + digits[0].lstrip())
            holder.text = ""


def part_spans(root: HtmlElement) -> None:
    """Put a space between a row's label and its price, where only a style sets them apart."""
    for box in root.xpath(f".//*[{' or '.join(_INLINE)}]{_NOT_IN_CODE}"):
        is_flex = _FLEX.search(f"{box.get('class')} {box.get('style')}")
        is_prose = box.tag in ("p", "h1", "h2", "h3", "h4") or "".join(box.xpath("text()")).strip()
        last = (box.text or "")[-1:]
        for child in box.iterchildren("*"):
            text, tail = child.text_content(), child.tail or ""
            # An editor splits a sentence's spans anywhere, but gives them no class that is a word.
            is_set_apart = is_flex or not is_prose or re.search("[a-z]{4}", child.get("class", ""))
            if child.tag in _INLINE and text and is_set_apart:
                boundary = _ANY_BOUNDARY if is_flex else _BOUNDARY
                child.text = _gap(last + text[0], boundary) + (child.text or "")
                child.tail = _gap(text[-1] + tail[:1], _BOUNDARY) + tail
            last = (last + text + tail)[-1:]


def _gap(edge: str, boundary: re.Pattern[str]) -> str:
    if not boundary.fullmatch(edge):
        return ""
    return " · " if edge.isdecimal() else " "


def _set_text(node: Any, text: str) -> None:
    """Replace a text node that XPath has returned."""
    setattr(node.getparent(), "tail" if node.is_tail else "text", text)
