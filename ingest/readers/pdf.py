"""PDF, through pypdf."""

import logging
from io import BytesIO

from pypdf import PdfReader

from ingest.document import Block, Document, UnreadableError
from ingest.readers.text import blocks_of_lines

logging.getLogger("pypdf").setLevel(logging.ERROR)  # it warns of every flaw that it gets around


def read(data: bytes) -> Document:
    reader = PdfReader(BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise UnreadableError("it is locked with a password; save a copy without one")
    blocks: list[Block] = []
    warnings = []
    for number, page in enumerate(reader.pages, 1):
        lines = page.extract_text().splitlines()
        if not "".join(lines).strip():
            warnings.append(f"page {number} has no text")
        blocks += blocks_of_lines(lines, number)
    return Document(blocks, reader.metadata.title if reader.metadata else None, warnings=warnings)
