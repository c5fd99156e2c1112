"""A reader for each format: a function from bytes to a Document, in a module that is imported when needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec

from ingest.document import Document, UnreadableError
from ingest.limits import MOST_CHARACTERS, MOST_MEMORY_MB
from knowledge.base.errors import first_line

READERS = {
    **dict.fromkeys([".md", ".markdown", ".mdx"], "markdown"),
    **dict.fromkeys([".html", ".htm"], "webpage"),
    **dict.fromkeys([".csv", ".tsv"], "delimited"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "records"),
    ".txt": "text",
    ".pdf": "pdf",
    ".docx": "word",
    ".pptx": "slides",
    ".rst": "restructured",
    ".xlsx": "workbook",
}


def has_ocr() -> bool:
    return find_spec("rapidocr") is not None


def read(suffix: str, data: bytes) -> Document:
    with explained(suffix):
        return checked(import_module(f"{__name__}.{READERS[suffix]}").read(data))


@contextmanager
def explained(suffix: str) -> Iterator[None]:
    try:
        yield
    except UnreadableError:
        raise
    except MemoryError as error:
        raise UnreadableError(f"reading it takes more than {MOST_MEMORY_MB:,} MB of memory; split it") from error
    except RecursionError as error:
        raise UnreadableError("it is nested too deeply; flatten it") from error
    except Exception as error:  # parsers fail in every way on a damaged file, and the others must go on
        raise UnreadableError(f"it is damaged, or not a {suffix} file ({first_line(error)})") from error


def checked(document: Document) -> Document:
    if sum(len(block.text) for block in document.blocks) > MOST_CHARACTERS:
        raise UnreadableError(f"it holds more than {MOST_CHARACTERS:,} characters; split it")
    if not document.blocks and not document.warnings:
        document.warnings.append("it holds no text")
    return document
