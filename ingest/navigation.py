"""Find tables of contents and lists of related pages by their structure. The chunker leaves them out."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import PurePosixPath
from typing import Literal
from urllib.parse import unquote, urljoin, urlsplit

from ingest.document import MINOR_HEADING, Block
from knowledge.base.text import has_chinese
from knowledge.links import without_links

MIN_ANCHOR_SHARE = 0.75  # A table of contents may also have a few entries that lead to other pages.
MAX_LEAD_IN_CHARACTERS = 45  # With a colon, as in "Related articles:".
MAX_LABEL_CHARACTERS = 24  # Without a colon, as in "On this page".

LinkKind = Literal["anchor", "page", "other"]
ListKind = Literal["contents", "pages"]

_PAGE_SUFFIX = re.compile(r"(?:/index|/README)?\.(?:s?html?|mdx?|markdown|rst|php|aspx?|jsp)$", re.IGNORECASE)
_FILE_SUFFIX = re.compile(r"\.(?:[a-z][a-z\d]*|7z)$", re.IGNORECASE)


def without_navigation(blocks: Sequence[Block], path: str, url: str | None) -> list[Block]:
    """Drop the navigation lists of the page at `path` and `url`, and the lead-ins and headings left with nothing."""
    runs = [(kind, list(run)) for kind, run in groupby(blocks, key=lambda block: _list_kind(block, path, url))]
    kept: list[Block] = []
    for position, (kind, run) in enumerate(runs):
        following = runs[position + 1][1][0] if position + 1 < len(runs) else None
        if kind == "contents" and not _is_procedure(kept, run[0]):
            if kept and _is_lead_in(kept[-1]):
                kept.pop()
        elif kind == "pages" and _is_whole_section(kept, following):
            pass
        elif kind == "pages" and _closes_page(kept, [later_run for _, later_run in runs[position + 1 :]], path, url):
            kept.pop()
        else:
            kept += run
            continue
        _drop_emptied_headings(kept, following)
    return kept


def _list_kind(block: Block, path: str, url: str | None) -> ListKind | None:
    """Tell whether a block is a table of contents, a list of the site's other pages, or neither."""
    kinds = [_link_kind(target, path, block.url or url) for target in block.link_targets]
    if not kinds or "other" in kinds:
        return None
    return "contents" if kinds.count("anchor") >= MIN_ANCHOR_SHARE * len(kinds) else "pages"


def _link_kind(target: str, path: str, url: str | None) -> LinkKind:
    """Downloads, email addresses and other sites are "other": such a link may be the answer itself."""
    try:
        page = urlsplit(url or path)
        link = urlsplit(urljoin(url or path, target))
    except ValueError:
        return "other"
    if link.scheme not in ("", "http", "https") or link.netloc.removeprefix("www.") != page.netloc.removeprefix("www."):
        return "other"
    is_same_page = _page_name(link.path) in (_page_name(page.path), _page_name(path)) and link.query == page.query
    if target.startswith("#") or (link.fragment and is_same_page):
        return "anchor"
    is_download = _FILE_SUFFIX.search(PurePosixPath(link.path).name) and not _PAGE_SUFFIX.search(link.path)
    return "other" if is_download else "page"


def _page_name(path: str) -> str:
    return _PAGE_SUFFIX.sub("", unquote(path)).strip("/")


def _is_procedure(before: Sequence[Block], block: Block) -> bool:
    """Tell whether a sentence introduces a numbered list, as in "Moving your account takes these three steps:"."""
    if not before or before[-1].kind != "paragraph" or _is_lead_in(before[-1]):
        return False
    return before[-1].text.rstrip().endswith((":", "：")) and block.text[0].isdigit()


def _is_whole_section(before: Sequence[Block], following: Block | None) -> bool:
    """Tell whether only headings surround a list. Under a question, the list is kept as its answer."""
    if before and (before[-1].kind != "heading" or _is_question(before[-1])):
        return False
    return following is None or following.kind == "heading"


def _closes_page(before: Sequence[Block], after: Sequence[Sequence[Block]], path: str, url: str | None) -> bool:
    """Tell whether a list and its lead-in follow the text of a page, with nothing but navigation after them."""
    if not before or not _is_lead_in(before[-1]) or all(block.kind == "heading" for block in before[:-1]):
        return False
    return all(
        block.kind == "heading" or _is_lead_in(block) or _list_kind(block, path, url) for run in after for block in run
    )


def _is_lead_in(block: Block) -> bool:
    """Tell whether a paragraph or a bold line is only a short label, with no sentence, number or link in it."""
    if block.kind != "paragraph" and block.level != MINOR_HEADING:
        return False
    text = block.text.strip()
    label = text.rstrip(":：.…") if text.endswith((":", "：", "...", "…")) else text
    if without_links(text) != text or re.search(r"[\d.!?:。！？：@\n]", label):
        return False
    length = len(label) * 4 if has_chinese(label) else len(label)  # A Chinese character says as much as four letters.
    return length <= (MAX_LABEL_CHARACTERS if label == text else MAX_LEAD_IN_CHARACTERS)


def _is_question(block: Block) -> bool:
    return block.text.rstrip().endswith(("?", "？"))


def _drop_emptied_headings(kept: list[Block], following: Block | None) -> None:
    """Remove from the end of `kept` the heading of a dropped list, and its parents, if nothing else is under them."""
    if following and following.kind != "heading":
        return
    next_level, dropped_level = following.level if following else 0, MINOR_HEADING + 1
    while kept and kept[-1].kind == "heading" and next_level <= kept[-1].level < dropped_level:
        dropped_level = kept.pop().level
