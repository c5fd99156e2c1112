"""Markdown and MDX, by way of HTML, since authors mix the two."""

import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from html import escape
from itertools import count
from typing import Any

import yaml
from lxml.html import HtmlElement
from lxml.html.defs import tags
from markdown_it import MarkdownIt
from markdown_it.token import Token

from ingest.document import Document
from ingest.readers.decoding import decode
from ingest.readers.markup import HEADINGS, blocks_of, parse

HTML_TAGS = tags | {"details", "summary", "main", "picture", "svg", "path", "template"}
ALARMS = ("warning", "caution", "danger", "important")
URL_KEYS = ("url", "canonical_url", "canonical", "permalink", "slug")

_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_CODE = r"(?P<code>^[ \t]*(?P<fence>```+|~~~+)[\s\S]*?^[ \t]*(?P=fence)|`[^`\n]+`)"
# What site generators act on, and no reader of the page sees.
_UNSEEN = r"""<!--[\s\S]*?--> | \{/\*[\s\S]*?\*/\} | \{%-?\ *comment[\s\S]*?endcomment\ *-?%\}
    | (?P<shortcode>\{\{[<%][^{}]*[>%]\}\} | \{%[^{}]*%\}) | \{:[^{}\n]*\}
    | \{\{\ *(?:(?:site|page|include)\.[^{}]*|[\w.]+\ *\|[^{}]*)\}\}
    | (?P<embed>!)?\[\[(?:[^][|\n]*\|)?(?P<wikilink>[^][|\n]+)\]\] | ^[ \t]*===\+?\ +"(?P<tab>[^"\n]+)"[ \t]*$
    | [ \t]*\{(?:\#(?P<anchor>[\w-]+)|[#:])[^{}\n]*\}[ \t]*$
    | <img\s[^<>]*=\{[^<>]*> | \[!(?P<alert>[A-Za-z]+)\][-+]?
    | ^import\ [^;'"]*['"][^'"\n]+['"];?[ \t]*$ | ^export\ (?:const|default|function)\b(?:.+\n?)+
    | ^[ \t]*(?::{3,}|!!!|\?\?\?\+?)[ \t]*\{?(?P<admonition>\w*)\}?(?P<caption>.*)$
    | </?(?P<component>[A-Z][\w.]*)(?P<properties>(?:"[^"]*"|\{(?:[^{}]|\{[^{}]*\})*\}|[^<>"{])*)>"""
_SYNTAX = re.compile(f"{_CODE}|{_UNSEEN}", re.MULTILINE | re.VERBOSE)
# Site generators go on with Markdown right after a tag, where CommonMark waits for an empty line.
_AFTER_TAG = re.compile(
    rf"{_CODE}|^[ \t]*<(?!pre|code).*>[ \t]*\n(?=[ \t]*(?:[-*+] |\d+\. |#+ |```|~~~|\|))", re.MULTILINE
)
_LABEL = re.compile(r"""\b(?:label|title|question)=["']([^"']+)""")
_TAB = re.compile(r"""\{(?:%|\{[<%])-? *(?:tab|tabitem|step|accordion|expand)\b[^"']*["']([^"']+)""", re.IGNORECASE)
_STEPS = re.compile(r"<Steps>.*?(?:</Steps>|\Z)", re.DOTALL)
_STEP_TITLE = re.compile(r"""<Step\s[^<>]*?\btitle=["'](?!\d)""")
_TAG_NAME = re.compile(r"\s*</?([A-Za-z][\w-]*)")


def read(data: bytes) -> Document:
    settings, text = _split_front_matter(decode(data))
    if str(settings.get("draft")).lower() == "true":
        return Document([], warnings=["it is left out, because its front matter says that it is a draft"])
    parser = MarkdownIt("commonmark", {"maxNesting": 200}).enable(["table", "strikethrough"])
    for rule in ("html_inline", "html_block"):
        parser.add_render_rule(rule, _html_or_placeholder)
    if re.search(r"</[A-Z]|^[ \t]*(?:!!!|\?\?\?|===\+? +\")", text, re.MULTILINE):
        parser.disable("code")  # what components and admonitions hold is indented, and no code
    title, url = (
        next((str(settings[key]) for key in keys if settings.get(key)), None) for keys in (["title"], URL_KEYS)
    )
    text = _SYNTAX.sub(_as_seen, _STEPS.sub(_numbered, text))
    root = parse(parser.render(_AFTER_TAG.sub(lambda line: line[0] + "\n" * (not line["code"]), text)))
    _give_anchors(root)
    return Document(blocks_of(root), title, url)


def _give_anchors(root: HtmlElement) -> None:
    """As GitHub makes them, which most site generators follow."""
    used = Counter[str]()
    for heading in root.iter(*HEADINGS):
        if not heading.xpath("@id|.//@id"):
            slug = re.sub(r"[^\w -]", "", heading.text_content().strip().lower()).replace(" ", "-")
            heading.set("id", f"{slug}-{used[slug]}" if used[slug] else slug)
            used[slug] += 1


def _numbered(steps: re.Match[str]) -> str:
    numbers = count(1)
    return _STEP_TITLE.sub(lambda title: f"{title[0]}{next(numbers)}. ", steps[0])


def _as_seen(match: re.Match[str]) -> str:
    name = match["component"]
    is_tag = name and (match[0].endswith("/>") or f"</{name}>" in match.string)
    if match["code"] or (name and (not is_tag or name.isupper())):
        return match[0]
    if match["anchor"]:
        return f'<a id="{match["anchor"]}"></a>'
    if match["wikilink"]:
        return "" if match["embed"] else match["wikilink"].strip("#").replace("#", " > ")
    labelled = _LABEL.search(match["properties"] or "") or _TAB.match(match["shortcode"] or "")
    if label := match["tab"] or (labelled and labelled[1]):  # it says what its text is about
        return f"\n\n**{label}**\n\n"
    kind = match["alert"] or match["admonition"] or ""
    caption = (match["caption"] or "").strip(' "[]') or kind.title() * (kind.lower() in ALARMS)
    return f"{caption}:" if caption[-1:].isalnum() else caption


def _html_or_placeholder(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """In "type <your name>" the brackets are text, though they parse as a tag."""
    content = tokens[index].content
    name = _TAG_NAME.match(content)
    return escape(content) if name and (name[1].lower() if name[1].isupper() else name[1]) not in HTML_TAGS else content


def _split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """python-frontmatter would fail on a title with a colon, and turn the title 1.10 into a number."""
    if not (match := _FRONT_MATTER.match(text)):
        return {}, text
    try:
        settings = tomllib.loads(match[2]) if match[1] == "+++" else yaml.load(match[2], yaml.BaseLoader)
    except (yaml.YAMLError, ValueError):  # most often, a title with a colon in it
        settings = dict(re.findall(r"^(\w+): *(.+)", match[2], re.MULTILINE)) or None
    if not isinstance(settings, dict):
        return {}, text
    return {key.lower(): value for key, value in settings.items()}, text[match.end() :]
