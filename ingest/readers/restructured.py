"""reStructuredText, through docutils' HTML, with what Sphinx adds read as its pages show it."""

import re
from io import StringIO

from docutils.core import publish_parts

from ingest.document import Document
from ingest.marks import UNPUBLISHED, audiences_in, is_unpublished
from ingest.readers.dates import PAGE_KEYS, stated_date
from ingest.readers.decoding import decode
from ingest.readers.markup import blocks_of, parse

# A document must not be able to read other files, or bring its own configuration.
SETTINGS: dict[str, object] = {"file_insertion_enabled": False, "raw_enabled": False, "_disable_config": True}
SETTINGS |= {"syntax_highlight": "none", "halt_level": 5, "report_level": 2, "doctitle_xform": False}
MAX_FIELDS_CHARACTERS = 500  # From the start, within which a page's own fields stand.
_ROLE = re.compile(r":(?!(?:sub|sup|math|code)[a-z]*:)[\w:-]+:`[~!]?([^`<]+?)(?: ?<[^`>]*>)?`")
_SPHINX = {
    r"\.\. (?:toctree|index|highlight|currentmodule|todo|tabularcolumns)::": "..",
    r"\.\. (?:code-block|sourcecode)::(.*)(?:\n +:[\w-]+:.*)*": r".. code::\1",
    r"\.\. (?:tab|tab-item|group-tab|dropdown)::(.*)(?:\n +:[\w-]+:.*)*": r".. admonition::\1",
    r"\.\. only:: *(?!.*\b(?:html|not)\b)\S.*": ".. only-elsewhere::",  # Content for other builds than HTML.
    r"\.\. (?:tabs|tab-set|only|seealso|glossary)::.*": ".. container::",
    r"\.\. version(added|changed)::(.*)\n": r".. note:: Version\2 (\1):\n",
    r"\.\. deprecated::(.*)\n": r".. note:: Deprecated since version\1:\n",
}


def read(data: bytes) -> Document:
    text = _ROLE.sub(lambda role: role[1].replace("-->", ">"), decode(data))
    for directive, plain in _SPHINX.items():
        text = re.sub(directive, plain, text)
    html = publish_parts(text, writer="html5", settings_overrides=SETTINGS | {"warning_stream": (log := StringIO())})
    root = parse(html["body"])
    for message in root.find_class("system-message") + root.find_class("system-messages"):
        message.drop_tree()
    for title in root.find_class("admonition-title"):
        title.text = f"{title.text_content()}:"
    unread = re.findall(r'Unknown directive type "([\w:-]+)"|"([\w-]+)" directive disabled', log.getvalue())
    names = dict.fromkeys(unknown or disabled for unknown, disabled in unread)
    warnings = [f"its {name.removesuffix('-elsewhere')} directives are not read" for name in names]
    if undefined := re.search(r'Undefined substitution referenced: "([^"]+)"', log.getvalue()):
        warnings.append(f"what its site fills in is missing (|{undefined[1]}|); ingest the published site instead")
    fields = re.findall(r"^ *:([\w -]+): +(.+)", text[:MAX_FIELDS_CHARACTERS], re.MULTILINE)
    if is_unpublished(fields):
        return Document([], warnings=[UNPUBLISHED])
    return Document(
        blocks_of(root), warnings=warnings, date=stated_date(fields, PAGE_KEYS), audiences=audiences_in(fields)
    )
