"""JSON and JSON Lines: each list of objects is a sheet."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ingest.document import Block, Document, UnreadableError
from ingest.limits import MAX_NESTING_LEVELS
from ingest.marks import audiences_in, is_unpublished
from ingest.readers.dates import stated_date
from ingest.readers.decoding import decode
from ingest.readers.sheets import blocks_of_rows
from knowledge.audiences import narrowed

# Numbers stay as they are written: 19.90 is not 19.9 to a customer.
_decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_PAGING = re.compile(r"(?:meta )?(?:per_?page|page_?(?:count|size)|next_?page|has_?more|total_?pages)", re.IGNORECASE)


def read(data: bytes) -> Document:
    values = list(_values(decode(data)))
    warnings: list[str] = []
    blocks = list(_blocks(values[0] if len(values) == 1 else values, 0, warnings))
    return Document(blocks, warnings=[*dict.fromkeys(warnings)], date=max(_dates(values), default=None))


def _dates(value: Any) -> Iterator[str]:
    """Yield the date of each published record. What is nested in a dated record, such as its author, is skipped."""
    if isinstance(value, list):
        for item in value:
            yield from _dates(item)
    elif isinstance(value, dict):
        if not (date := stated_date(value.items())):
            yield from _dates(list(value.values()))
            return
        sheets = _sheets_in(value)
        fields = {key: part for key, part in value.items() if key not in sheets}
        if not is_unpublished(_flatten(fields, "", 0)):
            yield date
            yield from _dates([value[key] for key in sheets])


def _values(text: str) -> Iterator[Any]:
    position = 0
    while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, position = _decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise UnreadableError(f"line {error.lineno} is not valid JSON ({error.msg}); correct it") from error
        yield value


def _blocks(value: Any, depth: int, warnings: list[str]) -> Iterator[Block]:
    if depth > MAX_NESTING_LEVELS:
        raise RecursionError
    if isinstance(value, list):
        records = [item for item in value if isinstance(item, dict) and not _sheets_in(item)]
        yield from _sheet([dict(_flatten(record, "", depth)) for record in records], warnings)
        for item in value:
            if not isinstance(item, dict) or _sheets_in(item):
                yield from _blocks(item, depth + 1, warnings)
    elif isinstance(value, dict):
        sheets = _sheets_in(value)
        fields = dict(_flatten({key: part for key, part in value.items() if key not in sheets}, "", depth))
        if fields and all(key.endswith(("?", "？")) for key in fields):
            yield from blocks_of_rows(["question", "answer"], list(fields.items()), warnings)
        elif fields and all(isinstance(part, dict) for part in value.values()) and not sheets:
            yield from _sheet([{"": key} | dict(_flatten(part, "", depth)) for key, part in value.items()], warnings)
        elif not (sheets and any(map(_PAGING.fullmatch, fields))):
            yield from _sheet([fields], warnings)
        # What is marked on a category holds for all in it.
        audiences = audiences_in(fields.items())
        for key in () if is_unpublished(fields.items()) else sheets:
            # A category's name says what its questions are about. The key of the only list says nothing.
            label = next((fields[name] for name in fields if name.lower() in ("name", "title", "category")), "")
            heading = Block("heading", label or (key if len(sheets) > 1 else ""), min(depth + 2, 6))
            for block in [heading, *_blocks(value[key], depth + 1, warnings)]:
                yield replace(block, audiences=narrowed(audiences, block.audiences))
    elif value:
        yield Block("paragraph", str(value))


def _sheets_in(record: dict[str, Any]) -> list[str]:
    """Return the keys whose values hold a list of objects, at any depth."""

    def holds_sheet(part: Any) -> bool:
        if isinstance(part, list):
            return any(isinstance(item, dict) for item in part)
        return isinstance(part, dict) and bool(_sheets_in(part))

    return [key for key, part in record.items() if holds_sheet(part)]


def _flatten(value: Any, name: str, depth: int) -> Iterator[tuple[str, str]]:
    if depth > MAX_NESTING_LEVELS:
        raise RecursionError
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _flatten(part, f"{name} {key}".strip(), depth + 1)
    elif isinstance(value, list):
        yield name, "\n".join(text for item in value for _, text in _flatten(item, name, depth + 1))
    elif value is not None:
        yield name, json.dumps(value) if isinstance(value, bool) else value.strip()


def _sheet(records: list[dict[str, str]], warnings: list[str]) -> Iterator[Block]:
    header = list(dict.fromkeys(name for record in records for name in record))
    if rows := [[record.get(name, "") for name in header] for record in records if any(record.values())]:
        yield from blocks_of_rows(header, rows, warnings)
