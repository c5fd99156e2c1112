"""DOCX, through mammoth's HTML."""

import re
from collections import defaultdict
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import mammoth
from lxml import etree
from lxml.html import HtmlElement

from ingest.document import Document
from ingest.limits import check_archive
from ingest.readers.markup import LABEL, blocks_of, parse
from ingest.readers.typography import ordinal

STYLES = """
p[style-name='Title'] => h1:fresh
p[style-name^='List Bullet'] => ul > li:fresh
p[style-name^='List Number'] => ol > li:fresh
p[style-name^='toc'] => !
"""
W = {"w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main"}
MAX_STYLE_DEPTH = 10
_NUMBER_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_NUMBER_STYLES |= dict.fromkeys(
    ["chineseCounting", "chineseCountingThousand", "taiwaneseCountingThousand", "japaneseCounting"], "一"
)
_WINGDINGS = {0xFC: "✓", 0xFB: "✗", 0xFE: "☑", 0xFD: "☒", 0xA8: "☐", 0x6F: "☐", 0xE0: "→", 0xE8: "→"}
_MARK = "\U000f0000"  # A private-use character, which carries an item's label through mammoth.
_MARKED = re.compile(f"{_MARK}(.*?){_MARK}")


def read(data: bytes) -> Document:
    check_archive(data)
    no_image = mammoth.images.img_element(lambda _image: {})
    html = mammoth.convert_to_html(
        _preprocessed(data), style_map=STYLES, convert_image=no_image, include_embedded_style_map=False
    )
    root = parse(html.value)
    _inline_notes(root)
    _apply_labels(root)
    return Document(blocks_of(root), margins=_margins(data))


def _preprocessed(data: bytes) -> BytesIO:
    """Copy the file without hidden and struck text, and with list items numbered. mammoth does neither."""
    with ZipFile(BytesIO(data)) as archive, ZipFile(printed := BytesIO(), "w") as copy:
        styles, numbering = (
            _xml(archive.read(name)) if name in archive.namelist() else etree.Element("none")
            for name in ("word/styles.xml", "word/numbering.xml")
        )
        for name in archive.namelist():
            content = b"" if name.startswith("word/media/") else archive.read(name)
            if re.fullmatch(r"word/(?:document\d*|(?:foot|end)notes)\.xml", name):
                _drop_hidden(body := _xml(content), styles)
                _spell_symbols(body)
                _number(body, styles, numbering)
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


def _number(body: Any, styles: Any, numbering: Any) -> None:
    """Mark each numbered paragraph with its label, such as "7.2" or "(b)". Word counts on across interruptions."""
    counts: dict[str, dict[int, int]] = defaultdict(dict)  # By list, and then by level.
    started = set[str]()
    for paragraph in body.xpath("//w:p", namespaces=W):
        instance, depth = _list_of(paragraph, styles)
        if not (definition := _text(numbering, f"w:num[@w:numId={instance}]/w:abstractNumId")):
            continue
        own = f"w:num[@w:numId={instance}]/w:lvlOverride[@w:ilvl={{}}]"
        shared = f"w:abstractNum[@w:abstractNumId={int(definition)}]/w:lvl[@w:ilvl={{}}]"

        def setting(name: str, level: int, own: str = own, shared: str = shared) -> str:
            return _text(numbering, f"{own.format(level)}/w:lvl/w:{name}") or _text(
                numbering, f"{shared.format(level)}/w:{name}"
            )

        count = counts[definition] = {level: number for level, number in counts[definition].items() if level <= depth}
        restart = f"{instance}/{depth}" not in started and _text(numbering, f"{own.format(depth)}/w:startOverride")
        started.add(f"{instance}/{depth}")
        count[depth] = int(restart or (count[depth] + 1 if depth in count else setting("start", depth) or 1))
        label = setting("lvlText", depth)
        for level in range(depth + 1):
            style = _NUMBER_STYLES.get(setting("numFmt", level), "1")
            label = label.replace(
                f"%{level + 1}", ordinal(count.get(level) or int(setting("start", level) or 1), style)
            )
        texts = paragraph.xpath(".//w:t", namespaces=W)
        if texts and setting("numFmt", depth) not in ("bullet", "none"):
            texts[0].text = f"{_MARK}{label}{_MARK}{texts[0].text or ''}"


def _list_of(paragraph: Any, styles: Any) -> tuple[int, int]:
    """Return the paragraph's list, or 0, and its level. Its style may give either."""
    holders, name = [paragraph], _text(paragraph, "w:pPr/w:pStyle")
    while (
        name
        and len(holders) < MAX_STYLE_DEPTH
        and (found := styles.xpath("w:style[@w:styleId=$name]", name=name, namespaces=W))
    ):
        holders.append(found[0])
        name = _text(found[0], "w:basedOn")
    instance, level = (
        int(next(filter(None, (_text(holder, f"w:pPr/w:numPr/w:{part}") for holder in holders)), 0))
        for part in ("numId", "ilvl")
    )
    return instance, level


def _text(element: Any, path: str) -> str:
    return str(element.xpath(f"string({path}/@w:val)", namespaces=W))


def _apply_labels(root: HtmlElement) -> None:
    for element in root.iter():
        if label := _MARKED.search(element.text or ""):
            item = next(
                iter(element.xpath("ancestor-or-self::*[self::li or self::td][1][self::li][not(ancestor::td)]")), None
            )
            element.text = _MARKED.sub(r"\1 " if item is None else "", label.string)
            if item is not None:
                item.set(LABEL, label[1])
        element.tail = element.tail and _MARKED.sub(r"\1 ", element.tail)


def _margins(data: bytes) -> list[str]:
    with ZipFile(BytesIO(data)) as archive:
        parts = [
            _xml(archive.read(name))
            for name in archive.namelist()
            if re.fullmatch(r"word/(?:head|foot)er\d*\.xml", name)
        ]
    lines = (
        "".join(piece.text or "\t" for piece in line.xpath(".//w:t|.//w:r/w:tab|.//w:ptab", namespaces=W))
        for part in parts
        for line in part.xpath("//w:p", namespaces=W)
    )
    watermarks = (text for part in parts for text in part.xpath("//*[local-name()='textpath']/@string"))
    return [*(cell.strip() for line in lines for cell in line.split("\t")), *map(str, watermarks)]


def _inline_notes(root: HtmlElement) -> None:
    """Move each footnote into the sentence that it qualifies, so that the two are quoted together."""
    notes = {note.get("id"): note for note in root.xpath("//li[contains(@id, 'note-')]")}
    for reference in root.xpath("//sup/a[contains(@id, 'note-ref-')]"):
        if (note := notes.pop(reference.get("href", "")[1:], None)) is not None:
            reference.text = f" ({' '.join(part.text_content() for part in note).replace('↑', '').strip()})"
            note.drop_tree()
