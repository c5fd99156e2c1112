"""JSON and JSON Lines: each list of objects is a sheet."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ingest.document import Block, Document, UnreadableError
from ingest.limits import DEEPEST_NESTING
from ingest.readers.decoding import decode
from ingest.readers.sheets import blocks_of_rows

# Numbers stay as they are written: 19.90 is not 19.9 to a customer.
_decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_PAGING = re.compile(r"(?:meta )?(?:per_?page|page_?(?:count|size)|next_?page|has_?more|total_?pages)", re.IGNORECASE)


def read(data: bytes) -> Document:
    values = list(_values(decode(data)))
    return Document(list(_blocks(values[0] if len(values) == 1 else values, 0)))


def _values(text: str) -> Iterator[Any]:
    position = 0
    while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, position = _decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise UnreadableError(f"line {error.lineno} is not valid JSON ({error.msg}); correct it") from error
        yield value


def _blocks(value: Any, depth: int) -> Iterator[Block]:
    if depth > DEEPEST_NESTING:
        raise RecursionError
    if isinstance(value, list):
        records = [item for item in value if isinstance(item, dict) and not _sheets_in(item)]
        yield from _sheet([dict(_flat(record, "", depth)) for record in records])
        for item in value:
            if not isinstance(item, dict) or _sheets_in(item):
                yield from _blocks(item, depth + 1)
    elif isinstance(value, dict):
        sheets = _sheets_in(value)
        own = dict(_flat({key: part for key, part in value.items() if key not in sheets}, "", depth))
        if own and all(key.endswith(("?", "？")) for key in own):
            yield from blocks_of_rows(["question", "answer"], list(own.items()))
        elif own and all(isinstance(part, dict) for part in value.values()) and not sheets:
            yield from _sheet([{"": key} | dict(_flat(part, "", depth)) for key, part in value.items()])
        elif not (sheets and any(map(_PAGING.fullmatch, own))):
            yield from _sheet([own])
        for key in sheets:
            # A category's name says what its questions are about. The key of the only list says nothing.
            label = next((own[name] for name in own if name.lower() in ("name", "title", "category")), "")
            yield Block("heading", label or (key if len(sheets) > 1 else ""), min(depth + 2, 6))
            yield from _blocks(value[key], depth + 1)
    elif value:
        yield Block("paragraph", str(value))


def _sheets_in(record: dict[str, Any]) -> list[str]:
    """The keys under which there are lists of objects."""

    def holds_one(part: Any) -> bool:
        if isinstance(part, list):
            return any(isinstance(item, dict) for item in part)
        return isinstance(part, dict) and bool(_sheets_in(part))

    return [key for key, part in record.items() if holds_one(part)]


def _flat(value: Any, name: str, depth: int) -> Iterator[tuple[str, str]]:
    if depth > DEEPEST_NESTING:
        raise RecursionError
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _flat(part, f"{name} {key}".strip(), depth + 1)
    elif isinstance(value, list):
        yield name, "\n".join(text for item in value for _, text in _flat(item, name, depth + 1))
    elif value is not None:
        yield name, json.dumps(value) if isinstance(value, bool) else value.strip()


def _sheet(records: list[dict[str, str]]) -> Iterator[Block]:
    header = list(dict.fromkeys(name for record in records for name in record))
    if rows := [[record.get(name, "") for name in header] for record in records if any(record.values())]:
        yield from blocks_of_rows(header, rows)
