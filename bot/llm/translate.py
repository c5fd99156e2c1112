"""The bot's sentences in a language with no shipped catalogue: the LLM translates them once, and they are stored."""

import hashlib
import json
import logging
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from string import Formatter

import sqlalchemy as sql

from bot.language.catalogue import Catalogue, Tables, catalogue_for, language_name, shipped
from bot.providers.budget import Meter
from bot.providers.client import LLM
from bot.providers.prompts import json_in
from bot.store.tables import translations
from bot.tracing import Span
from knowledge.base.breaker import Breaker
from knowledge.base.database import Database
from knowledge.base.errors import LLMError
from knowledge.base.text import storable

MAX_REPLY_TOKENS = 20_000
COOLDOWN_S = 600  # After a translation has failed.
MIN_USABLE = 0.8  # Of its sentences.
TRANSLATED = ("replies", "concepts", "widget")

INSTRUCTIONS = """Translate the values of this JSON into {language}. They are what a support bot and its chat window \
say to customers, so be plain and polite. Keep the keys, and keep each word in braces as it is. `space`, `comma`, \
`and` and `or` join sentences and lists, and include their spaces. Reply with the JSON alone."""

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class Catalogues:
    database: Database
    llm: LLM | None
    _locks: dict[str, threading.Lock] = field(default_factory=lambda: defaultdict(threading.Lock))
    _breakers: dict[str, Breaker] = field(default_factory=lambda: defaultdict(Breaker))

    def get(self, locale: str, meter: Meter | None = None) -> Catalogue:
        """Without a meter nothing is translated. What has no translation is said in the default language."""
        return shipped().get(locale) or Catalogue(locale, partial(self._load, locale, meter))

    def _load(self, locale: str, meter: Meter | None) -> Tables:
        original = {name: catalogue_for(locale).tables[name] for name in TRANSLATED}
        digest = hashlib.sha256(repr(original).encode()).hexdigest()
        rows = self.database.rows(sql.select(translations).filter_by(locale=locale))
        stored: Tables = _usable(rows[0].tables, original) if rows else {}
        is_due = not rows or rows[0].original != digest
        may_call = is_due and meter and not meter.refusal() and self._breakers[locale].allows_call()
        # One customer waits for the translation, and no other waits for them.
        if may_call and self.llm and meter and self._locks[locale].acquire(blocking=False):
            try:
                stored = self._translate(self.llm, locale, original, meter)
                row = {"locale": locale, "original": digest, "tables": stored}
                self.database.retried(partial(self.database.put, translations, row))
            except LLMError as error:
                self._breakers[locale].record_failure(COOLDOWN_S)
                log.warning("The bot's sentences were not translated into %s. %s", language_name(locale), error)
            finally:
                self._locks[locale].release()
        return {name: original[name] | stored.get(name, {}) for name in TRANSLATED}

    def _translate(self, llm: LLM, locale: str, original: Tables, meter: Meter) -> Tables:
        instructions = INSTRUCTIONS.format(language=language_name(locale))
        reply = llm.complete(instructions, json.dumps(original, ensure_ascii=False), MAX_REPLY_TOKENS, meter, Span())
        tables = _usable(json_in(reply) or {}, original)
        if sum(map(len, tables.values())) < MIN_USABLE * sum(map(len, original.values())):
            raise LLMError("Too many of them came back missing or with other placeholders.")
        return tables


def _usable(tables: Tables, original: Tables) -> Tables:
    """Keep the sentences that have exactly the placeholders of their originals."""
    return {
        name: {
            key: storable(text)
            for key, text in tables[name].items()
            if isinstance(text, str)
            and key in original[name]
            and (text or key == "space")
            and _placeholders(text) == _placeholders(original[name][key])
        }
        for name in TRANSLATED
        if isinstance(tables.get(name), dict)
    }


def _placeholders(template: str) -> set[tuple[object, ...]] | None:
    try:
        return {tuple(part[1:]) for part in Formatter().parse(template) if part[1] is not None}
    except ValueError:  # A brace without its partner.
        return None
