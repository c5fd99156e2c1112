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

OCR_PIXELS = (2000, 1200)  # Sizes of the longer side to try. Jagged print is sometimes read only at the smaller.
MAX_RULES_PER_PAGE = 300  # How many horizontal lines are checked for striking text out.
MIN_PAGE_CHARACTERS = 40  # Less text than this, on a page that is mostly an image, is only a stamp on a scan.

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
class RuledTable:
    """A table with lines, which tell its cells apart however their text wraps."""

    rows: list[list[str]]
    box: Word


def words_of(page: Any) -> tuple[list[Word], list[RuledTable]]:
    page = page.dedupe_chars() if _is_overprinted(page.chars) else page
    if unread := {id(character) for character in [*filter(is_slanted, page.chars), *_struck(page), *_invisible(page)]}:
        page = page.filter(lambda item: id(item) not in unread)
    tables = []
    for candidate in page.find_tables():
        rows = [
            [_repaired(join_lines((cell or "").splitlines())) for cell in row]
            for row in candidate.extract(x_tolerance_ratio=0.15)
        ]
        rows = [row for row in rows if any(row)]
        if sum(sum(map(bool, row)) > 1 for row in rows) > 1:  # A frame around text is not a table.
            left, top, right, bottom = candidate.bbox
            tables.append(RuledTable(rows, Word("", left, right, top, bottom)))
    words = [
        Word(
            _repaired(_with_raised(word["text"], word["chars"])),
            word["x0"],
            word["x1"],
            word["top"],
            word["bottom"],
            "bold" in str(word["chars"][0]["fontname"]).lower(),
            bool(_MONOSPACED.search(str(word["chars"][0]["fontname"]))),
        )
        for word in page.extract_words(x_tolerance_ratio=0.15, return_chars=True)
    ]
    return [word for word in words if not any(_is_within(word, table.box) for table in tables)], tables


def fault_of(page: Any, words: Sequence[Word], tables: Sequence[RuledTable]) -> tuple[str | None, bool]:
    """Return what is wrong with the page's text, if anything, and whether the text is usable anyway."""
    text = " ".join([*(word.text for word in words), *(cell for table in tables for row in table.rows for cell in row)])
    length, unmapped = len("".join(text.split())), text.count("\ufffd")
    if not length:
        return "there is no text", False
    if unmapped > length / 10 or _is_scrambled(text) or not text.strip("• "):
        return "the text is garbled", False
    if unmapped:
        return "some characters can't be read", True
    pictured = sum(image["width"] * image["height"] for image in page.images) / (page.width * page.height)
    return "there is an image but almost no text" if length < MIN_PAGE_CHARACTERS and pictured > 0.5 else None, True


def scanned_words(page: Any) -> list[Word]:
    return next(filter(None, (_recognised(page, pixels) for pixels in OCR_PIXELS)), [])


def _recognised(page: Any, pixels: int) -> list[Word]:
    scale = pixels / max(page.width, page.height, 500)
    result = _ocr()(page.to_image(resolution=72 * scale, antialias=True).original.convert("RGB"))
    words = []
    for box, text in zip(result.boxes if result.txts else [], result.txts or [], strict=True):
        (left, top), (right, bottom) = (box.min(axis=0) / scale).tolist(), (box.max(axis=0) / scale).tolist()
        # A box's height follows its letters rather than its font, so give every box the same height.
        words.append(Word(text, left, right, (top + bottom) / 2 - 6, (top + bottom) / 2 + 6))
    return words


@cache
def _ocr() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR()


def is_slanted(character: Any) -> bool:
    """Tell whether a character is diagonal, as in a watermark, whose letters would get mixed into the text."""
    across, up = map(abs, character["matrix"][:2])
    return bool(min(across, up) > 0.25 * max(across, up))


def _struck(page: Any) -> Iterator[Any]:
    """Yield the struck-out characters. Unlike a table's rule, a strike line is about as wide as its text."""
    rules = [line for line in [*page.lines, *page.rects] if line["height"] < 1.5 < line["width"]]
    for line in rules[:MAX_RULES_PER_PAGE]:
        crossed = [
            character
            for character in page.chars
            if line["x0"] <= (character["x0"] + character["x1"]) / 2 <= line["x1"]
            and character["top"] + 0.3 * character["height"]
            < line["top"]
            < character["top"] + 0.7 * character["height"]
        ]
        if crossed and sum(character["width"] for character in crossed) > 0.7 * line["width"]:
            yield from crossed


def _invisible(page: Any) -> Iterator[Any]:
    """Yield the characters in the colour of their background: white on the page, or black under a black box."""
    boxes = [box for box in page.rects if box["fill"] and box["height"] > 4][-MAX_RULES_PER_PAGE:]
    pictures = [*page.images, *(curve for curve in page.curves if curve["fill"])]
    colours = {_grey(box) for box in boxes} | {1.0}
    for character in page.chars:
        if (grey := _grey(character)) is not None and grey in colours:
            behind = [_grey(box) for box in boxes if _covers(box, character)] or [1.0]
            if set(behind) == {grey} and not any(_covers(picture, character) for picture in pictures):
                yield character


def _grey(item: Any) -> float | None:
    """Return 0 for black, 1 for white, and None for any other colour."""
    colour = item.get("non_stroking_color") or (0,)
    return {(0,): 0.0, (0, 0, 0): 0.0, (0, 0, 0, 1): 0.0, (1, 1, 1): 1.0, (0, 0, 0, 0): 1.0}.get(
        tuple(colour) if isinstance(colour, list | tuple) else (colour,),
        1.0 if colour in ((1,), 1) and item.get("ncs") == "DeviceGray" else None,
    )


def _covers(box: Any, character: Any) -> bool:
    across, down = (character["x0"] + character["x1"]) / 2, (character["top"] + character["bottom"]) / 2
    return bool(box["x0"] <= across <= box["x1"] and box["top"] <= down <= box["bottom"])


def _with_raised(text: str, characters: Sequence[Any]) -> str:
    main = max(characters, key=lambda character: character["size"])

    def is_raised(character: Any) -> bool:
        return bool(
            character["size"] < 0.85 * main["size"] and character["bottom"] < main["bottom"] - 0.2 * main["size"]
        )

    if not any(map(is_raised, characters)):
        return text
    text = ""
    for is_superscript, run in groupby(characters, key=is_raised):
        part = "".join(character["text"] for character in run)
        text += raised(part, text) if is_superscript else part
    return text


def _repaired(text: str) -> str:
    """Expand ligatures and mark unmapped characters. A lone unmapped symbol is a bullet from a symbol font."""
    if _UNMAPPED.fullmatch(text):
        return "•"
    return with_usual_characters(
        _LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), _UNMAPPED.sub("\ufffd", text))
    )


def _is_overprinted(characters: Sequence[Any]) -> bool:
    """Detect bold that is faked by printing twice. This check is far quicker than removing the duplicates."""
    return (
        len({(character["text"], round(character["x0"]), round(character["top"])) for character in characters})
        < len(characters) - 2
    )


def _is_within(word: Word, box: Word) -> bool:
    return (
        box.left <= (word.left + word.right) / 2 <= box.right and box.top <= (word.top + word.bottom) / 2 <= box.bottom
    )


def _is_scrambled(text: str) -> bool:
    """Detect a font with a wrong character map, which gives letters that form no words."""
    latin = re.findall(r"[A-Za-z]{4,}", text)
    if len(latin) >= 8 and sum(not re.search("[aeiouyAEIOUY]", word) for word in latin) > len(latin) / 3:
        return True
    foreign = re.sub(r"[\x00-\x7f]", "", text)
    if len(foreign) <= max(len(text) / 2, 10):
        return False
    # GB 2312 has the characters in everyday use.
    everyday = to_simplified(foreign).encode("gb2312", errors="ignore")
    return len(everyday) / 2 < 0.6 * len(foreign) if has_chinese(foreign) else max(foreign) < "\u0370"
