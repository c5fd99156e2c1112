"""Markdown and MDX, by way of HTML, since authors mix the two."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

import yaml
from lxml.html import HtmlElement
from lxml.html.defs import tags
from markdown_it import MarkdownIt
from markdown_it.token import Token

from ingest.document import Document
from ingest.marks import UNPUBLISHED, audiences_in, is_unpublished
from ingest.readers.dates import PAGE_KEYS, stated_date
from ingest.readers.decoding import decode
from ingest.readers.markup import HEADINGS, IS_LINKED, blocks_of, parse
from ingest.readers.static_site_syntax import SyntaxRenderer

HTML_TAGS = tags | {"details", "summary", "main", "picture", "svg", "path", "template"}
URL_KEYS = ("url", "canonical_url", "canonical", "permalink", "slug")

_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"""^([\w-]+) *[:=][ "']*(.+?|(?:\n *- .+)+)["' ]*(?: #.*)?$""", re.MULTILINE)
_TAG_NAME = re.compile(r"\s*</?([A-Za-z][\w-]*)")


def read(data: bytes) -> Document:
    return document_of(decode(data), {})


def document_of(source: str, metadata: dict[str, Any]) -> Document:
    """`metadata` adds to the page's own front matter."""
    front_matter, text = split_front_matter(source)
    text = re.sub(r"(?m)^(#{1,6})[\xa0\u3000]", r"\1 ", text)  # Some keyboards put another kind of space there.
    fields, settings = [*_leaves(front_matter), *metadata.items()], front_matter | metadata
    if is_unpublished(fields):
        return Document([], warnings=[UNPUBLISHED])
    parser = MarkdownIt("commonmark", {"maxNesting": 200}).enable(["table", "strikethrough"])
    for rule in ("html_inline", "html_block"):
        parser.add_render_rule(rule, _html_or_placeholder)
    parser.add_render_rule("image", _linked_image)
    if re.search(r"</[A-Z]|^[ \t]*(?:!!!|\?\?\?|===\+? +\")", text, re.MULTILINE):
        parser.disable("code")  # The content of components and admonitions is indented, but is not code.
    title, url = (
        next((str(settings[key]) for key in keys if settings.get(key)), None) for keys in (["title"], URL_KEYS)
    )
    renderer = SyntaxRenderer(settings)
    root = parse(parser.render(renderer.text(text)))
    _give_anchors(root)
    warnings = []
    if missing := ", ".join([*renderer.missing][:3]):
        warnings.append(f"what its site fills in is missing ({missing}); ingest the published site instead")
    return Document(
        blocks_of(root), title, url, warnings, stated_date(settings.items(), PAGE_KEYS), audiences_in(fields)
    )


def _leaves(settings: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Hugo and Zola keep an author's own fields in a table of their own."""
    for name, value in settings.items():
        yield from (
            value.items()
            if name in ("params", "extra", "meta", "metadata") and isinstance(value, dict)
            else [(name, value)]
        )


def _give_anchors(root: HtmlElement) -> None:
    """Give each heading the anchor that GitHub would. Most site generators follow the same rule."""
    used = Counter[str]()
    for heading in root.iter(*HEADINGS):
        if not heading.xpath("@id|.//@id"):
            slug = re.sub(r"[^\w -]", "", heading.text_content().strip().lower()).replace(" ", "-")
            heading.set("id", f"{slug}-{used[slug]}" if used[slug] else slug)
            used[slug] += 1


def _linked_image(renderer: Any, tokens: Sequence[Token], index: int, *more: Any) -> str:
    tokens[index].attrSet(IS_LINKED, "")
    return str(renderer.image(tokens, index, *more))


def _html_or_placeholder(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Escape what parses as a tag but is not HTML, such as the placeholder in "type <your name>"."""
    content = tokens[index].content
    name = _TAG_NAME.match(content)
    return escape(content) if name and (name[1].lower() if name[1].isupper() else name[1]) not in HTML_TAGS else content


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Split off the front matter. python-frontmatter fails on a colon in a title, and reads 1.10 as a number."""
    if not (match := _FRONT_MATTER.match(text)):
        return {}, text
    try:
        settings = tomllib.loads(match[2]) if match[1] == "+++" else yaml.load(match[2], yaml.BaseLoader)
    except (yaml.YAMLError, ValueError):  # most often, a title with a colon in it
        settings = dict(_FIELD.findall(match[2])) or None
    if not isinstance(settings, dict):
        return {}, text
    return {key.lower(): value for key, value in settings.items()}, text[match.end() :]
