"""A reader for each format. Each is a module with `read(data: bytes) -> Document`, imported when needed."""

from importlib import import_module
from pathlib import Path

from ingest.document import Document, UnreadableError
from knowledge.base.errors import first_line

SUFFIXES = {".md": "markdown", ".markdown": "markdown", ".txt": "text", ".pdf": "pdf"}
LARGEST_FILE_MB = 200


def is_supported(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def load(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_FILE_MB * 2**20:
            raise UnreadableError(f"it is larger than {LARGEST_FILE_MB} MB; split it")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableError(f"it can't be opened: {error.strerror}") from error


def read(path: Path, data: bytes) -> Document:
    reader = import_module(f"{__name__}.{SUFFIXES[path.suffix.lower()]}")
    try:
        document: Document = reader.read(data)
    except UnreadableError:
        raise
    except Exception as error:  # parsers fail in every way on a damaged file, and the others must go on
        raise UnreadableError(f"it is damaged, or not a {path.suffix} file ({first_line(error)})") from error
    if not document.blocks and not document.warnings:
        document.warnings.append("it holds no text")
    return document
