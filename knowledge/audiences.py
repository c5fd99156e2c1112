"""Who may read each page: everyone, staff, or the customers of named audiences."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote, urlsplit

import sqlalchemy as sql
from pathspec import GitIgnoreSpec

from knowledge import tables
from knowledge.base.database import Database
from knowledge.base.errors import InputError
from knowledge.base.text import fold, storable
from knowledge.catalogue import Catalogue, DocumentRecord, Generation, SourceRecord, current_in
from knowledge.links import WEB
from knowledge.passage import Audiences, audiences_from, audiences_text

STAFF, EVERYONE, NOBODY = "staff", "everyone", "nobody"
# Other words that pages and people use for these two.
_SYNONYMS = {
    STAFF: """internal, private, confidential, hidden, restricted, agent, agents, employee, employees, team, support,
        support team, support staff, support agents, 内部, 员工, 客服, 私密, 不公开""",
    EVERYONE: """all, any, anyone, everybody, public, external, general, global, customer, customers, user, users,
        end user, end users, all users, visitors, visible, open, none, 公开, 所有人, 全部, 客户, 用户""",
}
_USUAL_NAMES = {word.strip(): name for name, words in _SYNONYMS.items() for word in [name, *words.split(",")]}

Origin = Literal["default", "page", "pattern", "notice", "staff"]


@dataclass(frozen=True)
class Access:
    audiences: Audiences = ()
    origin: Origin = "default"  # "notice" is a page that is held back until staff decide.


def names_in(text: str) -> Audiences:
    """Read a list of audiences, such as "VIP, resellers", in their usual spelling."""
    names = (" ".join(re.split(r"[\s_-]+", part.strip(" []'\"\n"))) for part in re.split("[,;|、]", fold(text)))
    names = (re.sub(r"^(?:only |仅限?)| only$", "", name) for name in names)
    return tuple(sorted({_USUAL_NAMES.get(name, name) for name in map(storable, names) if name}))


def restriction_in(text: str) -> Audiences:
    """Return the audiences that the text limits a page to. There are none if it is for everyone."""
    return () if EVERYONE in (names := names_in(text)) else names


def narrowed(audiences: Audiences, others: Audiences) -> Audiences:
    """Combine two restrictions. If no audience meets both, the page is left to staff."""
    if NOBODY in (*audiences, *others):
        return (NOBODY,)
    if not (audiences and others):
        return audiences or others
    return tuple(name for name in audiences if name in others) or (STAFF,)


def may_read(readers: Iterable[str], audiences: Audiences) -> bool:
    return not audiences or not (set(audiences) - {NOBODY}).isdisjoint(readers)


def checked_rules(rules: Sequence[str]) -> list[str]:
    """A source's rule is "AUDIENCE" for all its pages, or "PATTERN=AUDIENCE"."""
    for rule in rules:
        pattern, equals, names = rule.rpartition("=")
        if not names_in(names) or re.search(r"[/*]", names) or (equals and not pattern.strip()):
            raise InputError(f"Can't read the audience {rule!r}. Write it as staff, or as PATTERN=staff.")
    return sorted(rules, key=lambda rule: "=" in rule)  # The last rule that matches wins.


def applies_to(rule: str, path: str, source: SourceRecord) -> bool:
    """A pattern is in gitignore syntax. On a site it may also be an address, or start at the host."""
    pattern = unquote(rule.rpartition("=")[0]).strip().replace("\\", "/").removeprefix("./") or "*"
    paths = [path.removeprefix(source.location), urlsplit(path).path] if WEB.match(path) else [path]
    spec = _spec(urlsplit(pattern).path if WEB.match(pattern) else pattern)
    return any(spec.match_file(unquote(own).lower().replace("\\", "/").strip("/") + "/") for own in paths)


@lru_cache(maxsize=256)
def _spec(pattern: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines([pattern.lower()])


@dataclass(frozen=True)
class AccessRules:
    """A page's own marks, its source's patterns and the staff's choices, read together."""

    database: Database
    catalogue: Catalogue

    def pages(self) -> dict[str, Access]:
        sources = {source.id: source for source in self.catalogue.sources()}
        choices = {row.path: row for row in self.database.rows(sql.select(tables.chosen_audiences))}
        pages = {}
        for path, record in self.catalogue.documents().items():
            pages[path] = access = _access(record, sources.get(record.source))
            if choice := choices.get(path):
                chosen = audiences_from(choice.audiences)
                # A choice doesn't open a page whose marks have changed since.
                if choice.marks == _marks(record):
                    pages[path] = Access(chosen, "staff")
                elif chosen:
                    pages[path] = Access(narrowed(access.audiences, chosen), "staff")
        return pages

    def restricted_passages(self, generation: Generation, pages: Mapping[str, Audiences]) -> dict[int, Audiences]:
        """Return the audiences of each passage that is not for everyone, by its id."""
        query = sql.select(*tables.passages.c["id", "path", "audiences", "died"]).where(current_in(generation))
        restricted = {}
        for number, path, own, died in self.database.rows(query):
            # If an ingest has replaced the passage meanwhile, its page's marks are no longer known.
            page = pages[path] if died is None and path in pages else (STAFF,)
            if audiences := narrowed(page, audiences_from(own)):
                restricted[number] = audiences
        return restricted

    def choose(self, record: DocumentRecord, audiences: Audiences | None) -> None:
        """Store the staff's choice for a page, or withdraw it with None. Its records keep their own marks."""
        with self.catalogue.revising() as connection:
            connection.execute(tables.chosen_audiences.delete().filter_by(path=record.path))
            if audiences is not None:
                row = {"path": record.path, "audiences": audiences_text(audiences), "marks": _marks(record)}
                connection.execute(tables.chosen_audiences.insert(), row)


def _access(record: DocumentRecord, source: SourceRecord | None) -> Access:
    rules = (
        [rule for rule in source.options.get("audience", []) if applies_to(rule, record.path, source)] if source else []
    )
    by_pattern = restriction_in(rules[-1].rpartition("=")[2]) if rules else ()
    audiences = narrowed(record.audiences, by_pattern)
    if record.internal_notice and audiences != (STAFF,):
        return Access((STAFF,), "notice")
    return Access(audiences, "page" if record.audiences else "pattern" if by_pattern else "default")


def _marks(record: DocumentRecord) -> str:
    return f"{audiences_text(record.audiences)}|{record.internal_notice}"
