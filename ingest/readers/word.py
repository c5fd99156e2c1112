"""DOCX, through mammoth's HTML."""

import re
from collections import Counter
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import mammoth
from lxml import etree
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
W = {"w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main"}
_STYLES = "word/styles.xml"
_WINGDINGS = {0xFC: "✓", 0xFB: "✗", 0xFE: "☑", 0xFD: "☒", 0xA8: "☐", 0x6F: "☐", 0xE0: "→", 0xE8: "→"}
_MARK = "\U000f0000"  # A private-use character, which carries an item's number through mammoth.
_MARKED = re.compile(f"{_MARK}(\\d+){_MARK}")


def read(data: bytes) -> Document:
    check_archive(data)
    no_image = mammoth.images.img_element(lambda _image: {})
    html = mammoth.convert_to_html(
        _preprocessed(data), style_map=STYLES, convert_image=no_image, include_embedded_style_map=False
    )
    root = parse(html.value)
    _inline_notes(root)
    _continue_lists(root)
    return Document(blocks_of(root))


def _preprocessed(data: bytes) -> BytesIO:
    """Copy the file without hidden and struck text, and with list items numbered. mammoth does neither."""
    with ZipFile(BytesIO(data)) as archive, ZipFile(printed := BytesIO(), "w") as copy:
        styles = _xml(archive.read(_STYLES)) if _STYLES in archive.namelist() else etree.Element("styles")
        for name in archive.namelist():
            content = b"" if name.startswith("word/media/") else archive.read(name)
            if re.fullmatch(r"word/(?:document\d*|(?:foot|end)notes)\.xml", name):
                _drop_hidden(body := _xml(content), styles)
                _spell_symbols(body)
                _number(body, styles)
                content = etree.tostring(body)
            copy.writestr(name, content)
    return printed


def _xml(content: bytes) -> Any:
    return etree.fromstring(content, etree.XMLParser(resolve_entities=False, huge_tree=True))


def _drop_hidden(body: Any, styles: Any) -> None:
    is_hiding = "w:rPr/*[self::w:vanish or self::w:dstrike][not(@w:val='0' or @w:val='false')]"
    hiding = {*styles.xpath(f"w:style[{is_hiding}]/@w:styleId", namespaces=W)}
    for run in body.xpath("//w:r", namespaces=W):
        run_styles = run.xpath("w:rPr/w:rStyle/@w:val|ancestor::w:p[1]/w:pPr/w:pStyle/@w:val", namespaces=W)
        if run.xpath(is_hiding, namespaces=W) or hiding.intersection(run_styles):
            run.getparent().remove(run)


def _spell_symbols(body: Any) -> None:
    for text in body.xpath("//w:r[w:rPr/w:rFonts/@w:ascii='Wingdings']/w:t", namespaces=W):
        text.text = "".join(_WINGDINGS.get(ord(letter) % 0xF000, letter) for letter in text.text or "")


def _number(body: Any, styles: Any) -> None:
    """Mark each list item with its number. Word keeps counting across whatever interrupts a list."""
    numbering = "w:pPr/w:numPr/w:numId/@w:val"
    by_style = {style.get(f"{{{W['w']}}}styleId"): style.xpath(numbering, namespaces=W) for style in styles}
    counts = Counter[str]()
    for paragraph in body.xpath("//w:p[.//w:t]", namespaces=W):
        style = paragraph.xpath("string(w:pPr/w:pStyle/@w:val)", namespaces=W)
        is_nested = paragraph.xpath("w:pPr/w:numPr/w:ilvl[@w:val!='0']", namespaces=W)
        if (lists := paragraph.xpath(numbering, namespaces=W) or by_style.get(style)) and not is_nested:
            counts[lists[0]] += 1
            first = paragraph.xpath(".//w:t", namespaces=W)[0]
            first.text = f"{_MARK}{counts[lists[0]]}{_MARK}{first.text or ''}"


def _continue_lists(root: HtmlElement) -> None:
    for steps in root.xpath("//ol[not(ancestor::li)]"):
        if number := _MARKED.search(steps.text_content()):
            steps.set("start", number[1])
    for element in root.iter():
        element.text, element.tail = (text and _MARKED.sub("", text) for text in (element.text, element.tail))


def _inline_notes(root: HtmlElement) -> None:
    """Move each footnote into the sentence that it qualifies, so that the two are quoted together."""
    notes = {note.get("id"): note for note in root.xpath("//li[contains(@id, 'note-')]")}
    for reference in root.xpath("//sup/a[contains(@id, 'note-ref-')]"):
        if (note := notes.pop(reference.get("href", "")[1:], None)) is not None:
            reference.text = f" ({' '.join(part.text_content() for part in note).replace('↑', '').strip()})"
            note.drop_tree()
