"""Markdown, by way of HTML, since authors mix the two."""

import re
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from typing import Any

import yaml
from lxml.html.defs import tags as html_tags
from markdown_it import MarkdownIt
from markdown_it.token import Token

from ingest.document import Document
from ingest.readers.decoding import decode
from ingest.readers.markup import blocks_of, parse

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_TAG_NAME = re.compile(r"\s*</?([a-z][\w-]*)")


def _html_or_placeholder(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """In "type <your name>" the brackets are text, though they parse as a tag."""
    content = tokens[index].content
    name = _TAG_NAME.match(content)
    return escape(content) if name and name[1] not in html_tags | {"details", "summary"} else content


_parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_parser.add_render_rule("html_inline", _html_or_placeholder)
_parser.add_render_rule("html_block", _html_or_placeholder)


def read(data: bytes) -> Document:
    settings, text = _split_front_matter(decode(data))
    document = Document(blocks_of(parse(_parser.render(text))))
    return replace(document, title=str(settings["title"]) if settings.get("title") else None)


def _split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    if match := _FRONT_MATTER.match(text):
        try:
            settings = yaml.load(match[1], yaml.BaseLoader)
        except yaml.YAMLError:
            settings = None
        if isinstance(settings, dict):
            return settings, text[match.end() :]
    return {}, text
