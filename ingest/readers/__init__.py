"""A reader for each format: a function from bytes to a Document, in a module that is imported when needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec

from ingest.document import Document, UnreadableError
from ingest.limits import MAX_CHARACTERS, MAX_MEMORY_MB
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
    """Translate any error of a parser into an UnreadableError that gives the reason."""
    try:
        yield
    except UnreadableError:
        raise
    except MemoryError as error:
        raise UnreadableError(f"reading it takes more than {MAX_MEMORY_MB:,} MB of memory; split it") from error
    except RecursionError as error:
        raise UnreadableError("it is nested too deeply; flatten it") from error
    except Exception as error:  # A damaged file can raise anything, and must not stop the other files.
        raise UnreadableError(f"it is damaged, or not a {suffix} file ({first_line(error)})") from error


def checked(document: Document) -> Document:
    """Refuse a document that is too long, and add a warning to one that is empty."""
    if sum(len(block.text) for block in document.blocks) > MAX_CHARACTERS:
        raise UnreadableError(f"it holds more than {MAX_CHARACTERS:,} characters; split it")
    if [block.kind for block in document.blocks] == ["heading"]:  # A title alone answers nothing.
        document.blocks.clear()
    if not document.blocks and not document.warnings:
        document.warnings.append("it holds no text")
    return document
