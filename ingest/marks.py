"""What a page or a record says about who may read it: in its fields, or in its own text."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ingest.document import Document
from knowledge.audiences import STAFF, names_in, narrowed, restriction_in
from knowledge.base.text import fold
from knowledge.links import without_links
from knowledge.passage import Audiences

Fields = Iterable[tuple[str, Any]]

UNPUBLISHED = "it is left out, because it is marked as a draft or as unpublished"
MAX_NOTICE_CHARACTERS = 120  # Of a notice, that a report quotes.

# Each of these is matched against "name=value", in lower case and with spaces for punctuation.
_YES, _NO = "(?:true|yes|y|1|on|x|是)", "(?:false|no|n|0|off|否)"
_UNPUBLISHED = re.compile(
    rf"(?:draft|archived?|deleted|trashed|unpublished|草稿)={_YES}|(?:publish(?:ed)?|已?发布)={_NO}"
    r"|(?:(?:publish)?status|state|visibility|状态)=(?:(?:auto )?draft|unpublished|not published|archived|草稿|未发布)"
)
# An order may be pending too, and a product inactive. These count only for an article.
_UNPUBLISHED_ARTICLE = re.compile(
    rf"(?:live|active|enabled)={_NO}|(?:status|state|状态)=(?:trash(?:ed)?|deleted|pending(?: review)?|future|scheduled"
    r"|(?:in |under |needs )?review|in progress|wip|inactive|disabled|retired|expired|obsolete|待审核|已?下架|已?删除)"
)
# The "pkb" is Salesforce's public knowledge base.
_FOR_STAFF = re.compile(
    r"(?:(?:internal|staff|agents?|employees?)(?: use)? only|internal|private|confidential|hidden|restricted"
    rf"|(?:仅限?)?内部)={_YES}"
    rf"|(?:public|external|visible|customer facing|(?:visible|show) to customers?|customer visible|公开"
    rf"|(?:is)?visible ?in ?pkb)={_NO}"
    r"|(?:status|state|状态)=(?:private|internal|hidden|内部|私密)"
    r"|(?:tags|labels|label names|标签)=(?:.*, ?)?(?:internal|(?:internal|staff|agents?) only|内部)(?:,.*)?"
)
_AUDIENCE = re.compile("(?:target )?audiences?|visible to|受众")
_VISIBILITY = re.compile("visibility|access(?: level)?|可见(?:性|范围)")
_SEGMENT = re.compile("user segments?(?: ids?)?")  # Zendesk's name for an audience.
_OWNER = re.compile(
    r"^(?:(?:is|article|page|post|publish|publication|publishing|wp|meta|metadata|fields|attributes|settings) |是否)+"
)

_KIND = r"(?:page|document|doc|article|guide|note|notes|memo|file|information|content|runbook|playbook|sop)"
_NOTICE = re.compile(
    rf"""(?:^|[.!:(|–—-]\s*|\[)\W*(?:(?:this|the\ following)\ (?:{_KIND}\ )?is\ (?:an?\ |intended\ |meant\ )?)?
      (?:strictly\ )?
      (?: (?:for\ )?(?:internal|staff|agents?|employees?|support\ (?:staff|team|agents))(?:\ use|\ eyes)?[ -]only
        | only\ for\ (?:internal\ use|staff|employees|agents) | for\ internal\ use | (?:company\ )?confidential
        | internal(?:\ {_KIND})? | (?:agent|staff)\ notes?(?=\W*:)
        | not\ (?:for\ (?:customers|the\ public|(?:external|public)\ \w+)|customer.facing)
        | (?:please\ )?(?:do\ not|don't|never|not\ to\ be)\ (?:share|shared|send|show|forward|distribute)
          (?:\ this(?:\ {_KIND})?)?\ (?:externally|(?:with|to)\ (?:a\ |the\ )?customers?|outside\ the\ company)
        | (?:solo\ para\ |de\ )?uso\ interno | usage\ interne | nur\ fur\ den\ internen\ gebrauch )
      (?=\W*$|\s*[.!:;,)\]|–—]|\ -|\ and\ (?:must|should|not))
    | (?:^|[。:(【]|本文[件档]?|本页)\s*
      (?: 仅[供限]?(?:公司)?(?:内部|员工|客服)(?:人员)?(?:使用|参考|阅读|查阅)?
        | 内部(?:资料|文件|文档|使用|专用)|机密(?:文件)?)
      (?=\W|$) | [请切严][勿禁]外[传泄] | 社外秘""",
    re.VERBOSE,
)


def is_unpublished(fields: Fields, is_article: bool = True) -> bool:
    patterns = [_UNPUBLISHED, _UNPUBLISHED_ARTICLE] if is_article else [_UNPUBLISHED]
    return any(pattern.fullmatch(f"{name}={value}") for name, value in _plain(fields) for pattern in patterns)


def audiences_in(fields: Fields, is_article: bool = True) -> Audiences:
    """Outside an article, a column "Audience" or "Access" may describe a product, so only "staff" counts there."""
    audiences: Audiences = ()
    for name, value in _plain(fields):
        if _FOR_STAFF.fullmatch(f"{name}={value}"):
            audiences = (STAFF,)
        elif _SEGMENT.fullmatch(name) or (is_article and names_an_audience(name)):
            audiences = narrowed(audiences, restriction_in(value))
        elif names_an_audience(name) and names_in(value) == (STAFF,):
            audiences = (STAFF,)
    return audiences


def names_an_audience(column: str) -> bool:
    return bool(_AUDIENCE.fullmatch(_name(column)) or _VISIBILITY.fullmatch(_name(column)))


def is_mark(column: str) -> bool:
    """Whether a column says who may read its row, and is thus no part of an answer."""
    settings = [f"{_name(column)}={value}" for value in ("true", "false")]
    patterns = (_UNPUBLISHED, _UNPUBLISHED_ARTICLE, _FOR_STAFF)
    is_flag = any(pattern.fullmatch(setting) for pattern in patterns for setting in settings)
    return is_flag or names_an_audience(column) or bool(_SEGMENT.fullmatch(_name(column)))


def internal_notice(document: Document) -> str | None:
    """Return the words in which a page says that it is not for customers, if it does."""
    prose = [block for block in document.blocks if block.kind in ("heading", "paragraph") and not block.audiences]
    margins = (part.upper() if part.lower() == "internal" else part for part in document.margins)
    texts = [document.title or "", *margins, *(block.text for block in prose)]
    lines = (line for text in texts for line in without_links(text).splitlines())
    return next((line[:MAX_NOTICE_CHARACTERS] for line in lines if _is_notice(line)), None)


def _is_notice(line: str) -> bool:
    """One word such as "internal" is a notice only in capitals, in brackets, or as a line of its own."""
    for notice in _NOTICE.finditer(fold(line[: 4 * MAX_NOTICE_CHARACTERS])):
        word = re.fullmatch(r"\W*(internal|confidential)", notice[0])
        if not word or word[1].upper() in line or re.search(rf"[(\[]{word[1]}[)\]]|^\W*confidential\W*$", line.lower()):
            return True
    return False


def _plain(fields: Fields) -> Iterator[tuple[str, str]]:
    for name, value in fields:
        text = (
            ",".join(map(str, value)) if isinstance(value, list | tuple | set) else "" if value is None else str(value)
        )
        if text.strip() and len(text) < 500:
            yield _name(str(name)), re.sub(r"[ _-]+", " ", fold(text).replace("\n", ",")).strip()


def _name(column: str) -> str:
    return _OWNER.sub("", " ".join(re.findall(r"[^\W_]+", fold(re.sub("(?<=[a-z])(?=[A-Z])", " ", column)))))
