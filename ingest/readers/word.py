"""DOCX, through mammoth's HTML."""

from io import BytesIO

import mammoth
from lxml.html import HtmlElement

from ingest.document import Document
from ingest.limits import check_archive
from ingest.readers.markup import blocks_of, parse

STYLES = """
p[style-name='Title'] => h1:fresh
p[style-name^='List Bullet'] => ul > li:fresh
p[style-name^='List Number'] => ol > li:fresh
p[style-name^='toc'] => !
"""


def read(data: bytes) -> Document:
    check_archive(data)
    no_image = mammoth.images.img_element(lambda _image: {})
    html = mammoth.convert_to_html(
        BytesIO(data), style_map=STYLES, convert_image=no_image, include_embedded_style_map=False
    )
    root = parse(html.value)
    _inline_notes(root)
    return Document(blocks_of(root))


def _inline_notes(root: HtmlElement) -> None:
    """A footnote qualifies its sentence, so it must be quoted with it."""
    notes = {note.get("id"): note for note in root.xpath("//li[contains(@id, 'note-')]")}
    for reference in root.xpath("//sup/a[contains(@id, 'note-ref-')]"):
        if (note := notes.pop(reference.get("href", "")[1:], None)) is not None:
            reference.text = f" ({' '.join(part.text_content() for part in note).replace('↑', '').strip()})"
            note.drop_tree()
