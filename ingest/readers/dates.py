"""The date on which a page says that it was last changed, as YYYY-MM-DD."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from lxml.html import HtmlElement

from ingest.document import Document

MAX_DATE_LINE_CHARACTERS = 120
MIN_YEAR = 1990  # Programs write the year 1 or 1970 when they have no date.

# In order of preference, in lower case and without punctuation. Zendesk's edited_at changes only with the text,
# while its updated_at also changes with a vote or a label.
MODIFIED_KEYS = (
    *("editedat", "lastedited", "lasteditedtime", "articlemodifiedtime", "datemodified", "modifiedtime"),
    *("lastmodifiedat", "lastmodified", "lastmodifieddate", "lastmod", "modified", "modifiedat", "modifiedon"),
    *("modifieddate", "lastupdated", "lastupdatedat", "lastupdate", "updated", "updatedat", "updatedon"),
    *("updateddate", "dateupdated", "ogupdatedtime", "dctermsmodified", "dcdatemodified", "revised", "revisiondate"),
)
# A page that was never changed has only a `date`. In a JSON record, that key is as likely the day of an event.
PAGE_KEYS = (*MODIFIED_KEYS, "date", "msdate", "when")  # Confluence's loader writes `when`.

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
# 03/04/2024 is not among the formats, because it is March in some countries and April in others.
_FORMATS = [
    re.compile(r"(?P<year>\d{4}) ?[-/.年] ?(?P<month>\d\d?) ?[-/.月] ?(?P<day>\d\d?)(?!\d)"),
    re.compile(r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?!\d)"),
    re.compile(rf"(?:[a-z]+,? )?{_MONTH_NAME} {_DAY},? (?P<year>\d{{4}})\b"),
    re.compile(rf"(?:[a-z]+,? )?{_DAY}[ -]{_MONTH_NAME},?[ -](?P<year>\d{{4}})\b"),
]
_DATE_LABEL = re.compile(
    r"(?:(?:^|[,.(|] *)(?:last )?(?:updated|modified|revised|edited|reviewed|effective|published|posted|date)"
    r"(?: (?:on|from|date|as of|in))?|(?:更新|修[改訂订]|生效|[發发][布佈])(?:日期|[時时][間间]|[於于])?)[:： ]*",
    re.IGNORECASE,
)
_DATE_IN_NAME = re.compile(r"(?<![^\W_])(20[0-3]\d)(-\d\d-\d\d)?(?![^\W_])", re.ASCII)
_UNIX_TIME = re.compile(r"(\d{10})(?:\d{3}|\.\d+)?")  # In seconds or in milliseconds.


def stated_date(fields: Iterable[tuple[str, Any]], keys: Iterable[str] = MODIFIED_KEYS) -> str | None:
    """Return the date in the most preferred of the `keys` that has a readable one, however the key is spelled."""
    values: dict[str, Any] = {}
    for name, value in fields:
        values.setdefault(re.sub(r"[\W_]", "", name.lower()), value)
    return next(filter(None, (iso_date(values[key]) for key in keys if key in values)), None)


def html_date(root: HtmlElement) -> str | None:
    """Read the meta tags, JSON-LD and microdata. Call this before the scripts are removed."""
    fields = [
        (meta.get("property") or meta.get("name") or "", meta.get("content")) for meta in root.xpath("//meta[@content]")
    ]
    for script in root.xpath("//script[@type='application/ld+json']"):
        with suppress(ValueError, RecursionError):
            fields += [("dateModified", value) for value in _json_ld_dates(json.loads(script.text or "", strict=False))]
    for element in root.xpath("//*[@itemprop='dateModified']"):
        fields.append(("dateModified", element.get("content") or element.get("datetime") or element.text_content()))
    return stated_date(fields, PAGE_KEYS)


def date_in_text(document: Document, path: str) -> str | None:
    """Read a line such as "Last updated: March 2023", or else a date or a year in the title or the file's name."""
    for line in [*document.margins, *(block.text for block in document.blocks if block.kind != "code")]:
        if len(line) <= MAX_DATE_LINE_CHARACTERS and (label := _DATE_LABEL.search(line)):
            rest = line[label.end() :]
            if day := iso_date(rest) or iso_date(f"1 {rest}") or iso_date(f"{rest[:8].rstrip('月')}月1"):
                return day
    named = _DATE_IN_NAME.search(f"{path.rpartition('/')[2]} {document.title}")
    return iso_date(named[0] if named[2] else f"{named[1]}-01-01") if named else None


def iso_date(value: object) -> str | None:
    """Return the day as it is written, without converting its time zone, or None if it can't be read."""
    if isinstance(value, dict):  # Docusaurus writes `last_update: {date: ..., author: ...}`.
        value = value.get("date")
    text = " ".join(str(value).lower().strip("\"'").split())
    if unix_time := _UNIX_TIME.fullmatch(text):
        text = datetime.fromtimestamp(int(unix_time[1]), UTC).date().isoformat()
    match = next(filter(None, (pattern.match(text) for pattern in _FORMATS)), None)
    if not match or int(match["year"]) < MIN_YEAR:
        return None
    month = _MONTHS.index(match["month"]) + 1 if match["month"] in _MONTHS else int(match["month"])
    try:
        return date(int(match["year"]), month, int(match["day"])).isoformat()
    except ValueError:
        return None


def _json_ld_dates(node: Any) -> Iterator[Any]:
    """Yield the dates of the page's own entities, and not those of its comments or images."""
    if isinstance(node, list):
        for item in node:
            yield from _json_ld_dates(item)
    elif isinstance(node, dict) and node.get("@type") not in ("WebSite", "Comment", "ImageObject"):
        if node.get("dateModified"):
            yield node["dateModified"]
        yield from _json_ld_dates([node.get("@graph"), node.get("mainEntity")])
