"""Turn static-site syntax into plain Markdown, and record the variables and includes that can't be resolved."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

WARNING_KINDS = ("warning", "caution", "danger", "important")
UNKNOWN = "[…]"

_CODE = r"(?P<code>^[ \t]*(?P<fence>```+|~~~+)[\s\S]*?^[ \t]*(?P=fence)|`[^`\n]+`)"
_DIRECTIVES = r"""<!--[\s\S]*?--> | \{/\*[\s\S]*?\*/\} | \{%-?\ *comment[\s\S]*?endcomment\ *-?%\}
    | \{\{[<%]\ *(?:rel)?ref\ +"(?P<ref>[^"]+)"\ *[>%]\}\}
    | (?P<include>(?:\{%-?|\{\{[<%])\ *(?:include|readfile|partial|render)[^{}]*\}+ | ^[ \t]*-+8<-+.*)
    | (?P<variable>\{\{\ *(?:(?:site|page|include)\.[^{}]*|[\w.]+\ *\|[^{}]*)\}\} | \{\{[<%]\ *param\ [^{}]*\}\}
        | \{(?:props|frontMatter)\.[\w.]+\})
    | (?P<shortcode>\{\{[<%][^{}]*[>%]\}\} | \{%[^{}]*%\}) | \{:[^{}\n]*\}
    | \{--[^{}]*--\} | \{>>[^{}]*<<\} | \{(?:\+\+|==|~~[^{}]*~>)(?P<inserted>[^{}]*)(?:\+\+|==|~~)\}
    | (?<!\w)\+\+(?P<keys>\w+(?:\+\w+)*)\+\+
    | :(?P<icon>x|(?:white|heavy)_check_mark|(?:material|octicons|fontawesome)-[\w-]+):
    | ^\[\^[^]\n]+\]:.* | \[\^(?P<footnote>[^]\n]+)\]
    | (?P<embed>!)?\[\[(?:[^][|\n]*\|)?(?P<wikilink>[^][|\n]+)\]\] | ^[ \t]*===\+?\ +"(?P<tab>[^"\n]+)"[ \t]*$
    | [ \t]*\{(?:\#(?P<anchor>[\w-]+)|[#:])[^{}\n]*\}[ \t]*$
    | <img\s[^<>]*=\{[^<>]*> | \[!(?P<alert>[A-Za-z]+)\][-+]?
    | ^import\ [^;'"]*['"][^'"\n]+['"];?[ \t]*$ | ^export\ (?:const|default|function)\b(?:.+\n?)+
    | ^[ \t]*(?::{3,}|!!!|\?\?\?\+?)[ \t]*\{?(?P<admonition>\w*)\}?(?P<caption>.*)$
    | </?(?P<component>[A-Z][\w.]*)(?P<properties>(?:"[^"]*"|\{(?:[^{}]|\{[^{}]*\})*\}|[^<>"{])*)>"""
_SYNTAX = re.compile(f"{_CODE}|{_DIRECTIVES}", re.MULTILINE | re.VERBOSE)
# Site generators go on with Markdown right after a tag, where CommonMark waits for an empty line.
_AFTER_TAG = re.compile(
    rf"{_CODE}|^[ \t]*<(?!pre|code).*>[ \t]*\n(?=[ \t]*(?:[-*+] |\d+\. |#+ |```|~~~|\|))", re.MULTILINE
)
_LABEL = re.compile(r"""\b(?:label|title|question)=["']([^"']+)""")
_TAB = re.compile(
    r"""\{(?:%|\{[<%])-? *(?:tab|tabitem|step|accordion|expand|details|collapse)\b[^"']*["']([^"']+)""", re.IGNORECASE
)
_STEPS = re.compile(r"<Steps>.*?(?:</Steps>|\Z)", re.DOTALL)
_STEP_TITLE = re.compile(r"""<Step\s[^<>]*?\btitle=["'](?!\d)""")
_PICTURE = re.compile("icon|image|img|badge|logo|emoji|br$|toc", re.IGNORECASE)


@dataclass
class SyntaxRenderer:
    """Renders one page's source as the plain Markdown that its published page shows."""

    settings: Mapping[str, Any]  # The page's front matter.
    missing: dict[str, None] = field(default_factory=dict)  # Unresolved variables and includes, in order.

    def text(self, source: str) -> str:
        text = _SYNTAX.sub(self._render, _STEPS.sub(_numbered, source))
        return _AFTER_TAG.sub(lambda line: line[0] if line["code"] else f"{line[0]}\n", text)

    def _render(self, match: re.Match[str]) -> str:
        name = match["component"]
        is_tag = name and (match[0].endswith("/>") or f"</{name}>" in match.string)
        if match["code"] or (name and (not is_tag or name.isupper())):
            return match[0]
        is_placeholder = name and match[0].endswith("/>") and not _PICTURE.search(name) and _is_in_a_sentence(match)
        if match["variable"] or match["include"] or is_placeholder:
            return self._resolve(match)
        if match["footnote"]:
            note = re.search(rf"^\[\^{re.escape(match['footnote'])}\]: *(.+)", match.string, re.MULTILINE)
            return f" ({note[1]})" if note else match[0]
        if icon := match["icon"]:
            return "✓" if "check" in icon else "✗" if re.search(r"\b(?:x|close|xmark|times)\b", icon) else ""
        return match["ref"] or match["inserted"] or match["keys"] or _markup(match)

    def _resolve(self, match: re.Match[str]) -> str:
        setting = re.search(r"(?:page\.|frontMatter\.|param \"?)(\w+)", match["variable"] or "")
        if setting and isinstance(value := self.settings.get(setting[1].lower()), str | int | float):
            return str(value)
        if re.search(r"baseurl|_url\b|site\.url", match[0]):  # The variable is only the start of a link's address.
            return ""
        self.missing[" ".join(match[0].split())[:60]] = None
        return UNKNOWN if _is_in_a_sentence(match) else ""


def _is_in_a_sentence(match: re.Match[str]) -> bool:
    before, after = match.string[max(0, match.start() - 2) : match.start()], match.string[match.end() : match.end() + 2]
    return bool(re.fullmatch(r"[\w:|] |.?[$€£\u3000-\u9fff]", before) or re.match(r" \w|[\u3000-\u9fff]", after))


def _numbered(steps: re.Match[str]) -> str:
    numbers = count(1)
    return _STEP_TITLE.sub(lambda title: f"{title[0]}{next(numbers)}. ", steps[0])


def _markup(match: re.Match[str]) -> str:
    if match["anchor"]:
        return f'<a id="{match["anchor"]}"></a>'
    if match["wikilink"]:
        return "" if match["embed"] else match["wikilink"].strip("#").replace("#", " > ")
    labelled = _LABEL.search(match["properties"] or "") or _TAB.match(match["shortcode"] or "")
    if label := match["tab"] or (labelled and labelled[1]):  # A tab's label says what its text is about.
        return f"\n\n**{label}**\n\n"
    kind = match["alert"] or match["admonition"] or ""
    caption = (match["caption"] or "").strip(' "[]')
    if not caption and kind.lower() in WARNING_KINDS:
        caption = kind.title()
    return f"{caption}:" if caption[-1:].isalnum() else caption
