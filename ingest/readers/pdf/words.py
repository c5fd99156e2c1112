"""A page's words and ruled tables, and whether they can be trusted."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

from ingest.readers.typography import raised
from knowledge.base.text import has_chinese, join_lines, to_simplified, with_usual_characters

OCR_PIXELS = (2000, 1200)  # along the longer side. Jagged print is sometimes found only when it is smaller.
MOST_RULES = 300  # on one page, that may strike text out
FEWEST_CHARACTERS = 40  # beside an image that fills the page: fewer are a stamp on a scan

_UNMAPPED = re.compile(r"\(cid:\d+\)|[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_MONOSPACED = re.compile("courier|mono(?!type)|consol|menlo|monaco|cmtt|code", re.IGNORECASE)
_LIGATURE = re.compile("[\ufb00-\ufb06]")


@dataclass(frozen=True)
class Word:
    text: str
    left: float
    right: float
    top: float
    bottom: float
    bold: bool = False
    monospaced: bool = False

    @property
    def size(self) -> float:
        return self.bottom - self.top


@dataclass(frozen=True)
class Ruled:
    """A table with lines, which tell its cells apart however their text wraps."""

    rows: list[list[str]]
    box: Word


def words_of(page: Any) -> tuple[list[Word], list[Ruled]]:
    page = page.dedupe_chars() if _is_overprinted(page.chars) else page
    if unread := {id(one) for one in [*filter(is_slanted, page.chars), *_struck(page)]}:
        page = page.filter(lambda one: id(one) not in unread)
    tables = []
    for found in page.find_tables():
        rows = [
            [_mended(join_lines((cell or "").splitlines())) for cell in row]
            for row in found.extract(x_tolerance_ratio=0.15)
        ]
        rows = [row for row in rows if any(row)]
        if sum(sum(map(bool, row)) > 1 for row in rows) > 1:  # not a mere frame
            left, top, right, bottom = found.bbox
            tables.append(Ruled(rows, Word("", left, right, top, bottom)))
    words = [
        Word(
            _mended(_with_raised(one["text"], one["chars"])),
            one["x0"],
            one["x1"],
            one["top"],
            one["bottom"],
            "bold" in str(one["chars"][0]["fontname"]).lower(),
            bool(_MONOSPACED.search(str(one["chars"][0]["fontname"]))),
        )
        for one in page.extract_words(x_tolerance_ratio=0.15, return_chars=True)
    ]
    return [word for word in words if not any(_is_within(word, table.box) for table in tables)], tables


def fault_of(page: Any, words: Sequence[Word], tables: Sequence[Ruled]) -> tuple[str | None, bool]:
    """What is wrong with the page's text, if anything, and whether it can be used all the same."""
    text = " ".join([*(word.text for word in words), *(cell for table in tables for row in table.rows for cell in row)])
    length, unmapped = len("".join(text.split())), text.count("\ufffd")
    if not length:
        return "there is no text", False
    if unmapped > length / 10 or _is_scrambled(text) or not text.strip("• "):
        return "the text is garbled", False
    if unmapped:
        return "some characters can't be read", True
    pictured = sum(image["width"] * image["height"] for image in page.images) / (page.width * page.height)
    return "there is an image but almost no text" if length < FEWEST_CHARACTERS and pictured > 0.5 else None, True


def scanned_words(page: Any) -> list[Word]:
    return next(filter(None, (_recognised(page, pixels) for pixels in OCR_PIXELS)), [])


def _recognised(page: Any, pixels: int) -> list[Word]:
    scale = pixels / max(page.width, page.height, 500)
    found = _ocr()(page.to_image(resolution=72 * scale, antialias=True).original.convert("RGB"))
    words = []
    for box, text in zip(found.boxes if found.txts else [], found.txts or [], strict=True):
        (left, top), (right, bottom) = (box.min(axis=0) / scale).tolist(), (box.max(axis=0) / scale).tolist()
        # A box's height follows its letters rather than its font, so all are given one.
        words.append(Word(text, left, right, (top + bottom) / 2 - 6, (top + bottom) / 2 + 6))
    return words


@cache
def _ocr() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR()


def is_slanted(character: Any) -> bool:
    """As a watermark is, whose letters would land among the text's."""
    across, up = map(abs, character["matrix"][:2])
    return bool(min(across, up) > 0.25 * max(across, up))


def _struck(page: Any) -> Iterator[Any]:
    """The characters with a line through their middle that starts and ends with them, as no table's rule does."""
    rules = [line for line in [*page.lines, *page.rects] if line["height"] < 1.5 < line["width"]]
    for line in rules[:MOST_RULES]:
        crossed = [
            one
            for one in page.chars
            if line["x0"] <= (one["x0"] + one["x1"]) / 2 <= line["x1"]
            and one["top"] + 0.3 * one["height"] < line["top"] < one["top"] + 0.7 * one["height"]
        ]
        if crossed and sum(one["width"] for one in crossed) > 0.7 * line["width"]:
            yield from crossed


def _with_raised(text: str, characters: Sequence[Any]) -> str:
    main = max(characters, key=lambda one: one["size"])

    def is_raised(one: Any) -> bool:
        return bool(one["size"] < 0.85 * main["size"] and one["bottom"] < main["bottom"] - 0.2 * main["size"])

    if not any(map(is_raised, characters)):
        return text
    text = ""
    for is_up, run in groupby(characters, key=is_raised):
        part = "".join(one["text"] for one in run)
        text += raised(part, text) if is_up else part
    return text


def _mended(text: str) -> str:
    """A lone symbol from a picture font is a bullet."""
    if _UNMAPPED.fullmatch(text):
        return "•"
    return with_usual_characters(
        _LIGATURE.sub(lambda one: unicodedata.normalize("NFKC", one[0]), _UNMAPPED.sub("\ufffd", text))
    )


def _is_overprinted(characters: Sequence[Any]) -> bool:
    """Some programs make bold by printing twice. Looking is far quicker than undoing it."""
    return len({(one["text"], round(one["x0"]), round(one["top"])) for one in characters}) < len(characters) - 2


def _is_within(word: Word, box: Word) -> bool:
    return (
        box.left <= (word.left + word.right) / 2 <= box.right and box.top <= (word.top + word.bottom) / 2 <= box.bottom
    )


def _is_scrambled(text: str) -> bool:
    """A font with a wrong map gives letters, but no words."""
    latin = re.findall(r"[A-Za-z]{4,}", text)
    if len(latin) >= 8 and sum(not re.search("[aeiouyAEIOUY]", word) for word in latin) > len(latin) / 3:
        return True
    foreign = re.sub(r"[\x00-\x7f]", "", text)
    if len(foreign) <= max(len(text) / 2, 10):
        return False
    # GB 2312 has the characters in everyday use.
    everyday = to_simplified(foreign).encode("gb2312", errors="ignore")
    return len(everyday) / 2 < 0.6 * len(foreign) if has_chinese(foreign) else max(foreign) < "\u0370"
