"""Tell whether words name one of the business's own plans, products or orders."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bot.local.pack import Pack, Packs
from bot.local.values import slot_of
from bot.retrieval.query import Retriever
from bot.settings import Settings
from knowledge.base.text import fold_in_place, whole_words
from knowledge.index.entities import Entity

MIN_ORDER_DIGITS = 4


@dataclass(frozen=True)
class Business:
    packs: Packs
    retriever: Retriever
    settings: Settings

    def plan_in(self, text: str, pack: Pack) -> str | None:
        """A plan is listed in the settings, or else the documents list it among their plans or call it one."""
        if self.settings.plans:
            return _listed(text, self.settings.plans)
        for name, entity in self._offerings_in(text):
            if self._is_listed_as("plan", entity):
                return name
        slot = slot_of(text, "plan", pack)
        name = pack.grammar.trim(slot.value, "plan") if slot else ""
        phrases = [f"{name}{' ' if pack.is_spaced else ''}{word}" for word in pack.grammar.entries("plan")]
        return name if pack.gist(name) and any(map(self.retriever.mentions, phrases)) else None

    def product_in(self, text: str) -> str | None:
        """A product is listed in the settings or among the documents' products, or has its own page with a price."""
        if self.settings.products:
            return _listed(text, self.settings.products)
        for name, entity in self._offerings_in(text):
            has_own_page = entity.is_priced and entity.label in self.retriever.titles()
            if self._is_listed_as("product", entity) or (has_own_page and not self._is_listed_as("plan", entity)):
                return name
        return None

    def is_order(self, code: str, is_called_one: bool) -> bool:
        """A code that isn't called an order must begin as the documents' codes do. Their own examples don't count."""
        digits, prefix = len(re.findall(r"\d", code)), re.match(r"[A-Z]{2,}-", code)
        if digits < MIN_ORDER_DIGITS or re.fullmatch(r"20\d\d", code) or self.retriever.mentions(code):
            return False
        return is_called_one or bool(digits > MIN_ORDER_DIGITS and prefix and self.retriever.mentions(prefix[0]))

    def _offerings_in(self, text: str) -> list[tuple[str, Entity]]:
        """Only an offering's own spelling counts: "last week" doesn't name a plan called Weekly."""
        mentions = self.retriever.entities.offerings_in(text)
        named = [(text[mention.start : mention.end], mention.entity) for mention in mentions]
        return [(name, entity) for name, entity in named if _listed(entity.text, [name])]

    def _is_listed_as(self, kind: str, entity: Entity) -> bool:
        """Whether its table, heading or title has a word of that class, in the singular or the plural."""
        context = f"{entity.kind} {entity.label}"
        grammar = self.packs.of(context).grammar
        return grammar.has(kind, context) or grammar.has(kind, re.sub(r"s\b", "", context))


def _listed(text: str, names: Sequence[str]) -> str | None:
    folded = fold_in_place(text)
    named = [name for name in names if re.search(whole_words(re.escape(fold_in_place(name))), folded)]
    return max(named, key=len, default=None)
