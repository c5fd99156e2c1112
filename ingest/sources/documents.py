"""LangChain Documents, from any loader. Those with the same `source` are one page."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ingest.document import Document, UnreadableError
from ingest.marks import audiences_in, is_unpublished
from ingest.readers import checked, explained
from ingest.readers.markdown import document_of
from ingest.sources.scan import Changes, Job
from knowledge.audiences import narrowed
from knowledge.base.errors import InputError
from knowledge.base.text import storable
from knowledge.links import WEB

if TYPE_CHECKING:
    import langchain_core.documents

MAX_PATH_CHARACTERS = 700

Part = tuple[str, dict[str, Any]]  # A Document's text and metadata.


def by_source(documents: Iterable["langchain_core.documents.Document"]) -> dict[str, list[Part]]:
    """Read the loader to its end, so that one which fails halfway removes nothing."""
    pages = defaultdict(list)
    for number, document in enumerate(documents, 1):
        if not (hasattr(document, "page_content") and hasattr(document, "metadata")):
            raise InputError(f"Item {number} is a {type(document).__name__}. Pass LangChain Documents.")
        source = document.metadata.get("source")
        if not 0 < len(path := storable("" if source is None else str(source)).strip()) <= MAX_PATH_CHARACTERS:
            raise InputError(
                f'Document {number} needs a metadata["source"] of 1 to {MAX_PATH_CHARACTERS} characters. '
                "Set it to the page's address or id."
            )
        metadata = {
            str(name).lower(): _as_text(value) for name, value in document.metadata.items() if value is not None
        }
        pages[path].append((document.page_content, dict(sorted(metadata.items()))))
    return dict(pages)


def scan(job: Job) -> Changes:
    if not job.given and not job.force:
        raise InputError(f"There are no documents for {job.source.location}. To empty it, pass force=True.")
    changes = Changes(gone=[path for path in job.known if path not in job.given])
    for done, (path, parts) in enumerate(job.given.items(), 1):
        if (digest := hashlib.sha256(ascii(parts).encode()).hexdigest()) != job.known.get(path):
            try:
                changes.fresh[path] = digest, job.worker.run(_read, path, parts)
            except UnreadableError as error:
                changes.failed[path] = str(error)
        job.progress("Reading", done, len(job.given))
    return changes


def _read(path: str, parts: list[Part]) -> Document:
    """The text is read as Markdown, which may hold HTML, and the metadata as its front matter."""
    with explained("text"):
        documents = [_read_part(storable(text), metadata) for text, metadata in parts]
    first, audiences = documents[0], documents[0].audiences
    for document in documents:
        audiences = narrowed(audiences, document.audiences)
    return checked(
        replace(
            first,
            blocks=[block for document in documents for block in document.blocks],
            url=first.url or (path if WEB.match(path) else None),
            warnings=[*dict.fromkeys(warning for document in documents for warning in document.warnings)],
            audiences=audiences,
        )
    )


def _read_part(text: str, metadata: dict[str, Any]) -> Document:
    """A loader of tables gives each row as lines of "column: value", and a loader of PDFs numbers its pages."""
    columns = re.findall(r"(?m)^(.+?): (.*)", text) if "row" in metadata else []
    document = document_of(text, metadata)
    if is_unpublished(columns, is_article=False):
        return replace(document, blocks=[])
    number = str(metadata.get("page_label") or metadata.get("page_number"))
    page, audiences = int(number) if number.isdecimal() else None, audiences_in(columns)
    return replace(document, blocks=[replace(block, page=page, audiences=audiences) for block in document.blocks])


def _as_text(value: object) -> str | list[str]:
    if isinstance(value, set):
        return sorted(map(str, value))
    return list(map(str, value)) if isinstance(value, list | tuple) else str(value)
