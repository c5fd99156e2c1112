"""Count the tokens that a turn uses, put a price on them, and stop at the day's limits."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from bot.answer import Usage
from bot.settings import Settings
from bot.store.counters import Counters
from bot.store.subjects import user_of

VISITORS_PER_ADDRESS = 3  # An address gets this many visitors' shares, since an office or a school has one address.
MAX_SHARE_OF_DAY = 0.1  # For one visitor.
EVERYONE = "tokens"


@dataclass
class Meter:
    """One turn's use of models."""

    counters: Counters
    limits: Mapping[str, int]  # Tokens per day, by the counter's name.
    stop: threading.Event = field(default_factory=threading.Event)  # Set it to hang up.
    usage: Usage = field(default_factory=Usage)
    timed_out: set[str] = field(default_factory=set)  # The names of the models that have.

    def refusal(self) -> str | None:
        """Say why no more calls may be made today, if that is so."""
        spent = [name for name, limit in self.limits.items() if self.counters.count(name, "day") >= limit]
        if EVERYONE in spent:
            return "The day's tokens are used up. Raise SUPPORTBOT_DAILY_TOKENS to allow more."
        return "This visitor's share of the day's tokens is used up. See SUPPORTBOT_VISITOR_TOKENS." if spent else None

    def add(self, usage: Usage) -> None:
        self.usage += usage
        for name in self.limits:
            self.counters.add(name, "day", usage.total)


@dataclass(frozen=True)
class Budget:
    counters: Counters
    settings: Settings

    def meter(
        self, subject: str | None = None, address: str | None = None, stop: threading.Event | None = None
    ) -> Meter:
        """Without a subject, the calls are the bot's own, such as the one at start-up."""
        daily, share = self.settings.daily_tokens, self.settings.visitor_tokens
        limits = {EVERYONE: daily} if daily else {}
        if share and subject and not user_of(subject):
            share = min(share, max(1, int(MAX_SHARE_OF_DAY * daily))) if daily else share
            limits[f"tokens {subject}"] = share
            if address:
                limits[f"tokens {address}"] = VISITORS_PER_ADDRESS * share
        return Meter(self.counters, limits, stop or threading.Event())


def priced(usage: Usage, model: str, settings: Settings) -> Usage:
    """Add the cost, by `llm_prices` or else by the vendor's list price in US dollars."""
    if price := settings.llm_prices.get(model):
        cached = usage.cached_tokens * (price.input if price.cached is None else price.cached)
        fresh = (usage.input_tokens - usage.cached_tokens) * price.input
        return replace(usage, cost=(fresh + cached + usage.output_tokens * price.output) / 1e6)
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens, cache_read_tokens=usage.cached_tokens, output_tokens=usage.output_tokens
    )
    server = str(settings.llm_base_url) if settings.llm_base_url else None
    with suppress(LookupError, ValueError):  # The model or the server is not listed.
        listed = genai_prices.calc_price(tokens, model.split(":", 1)[-1], provider_api_url=server)
        return replace(usage, cost=float(listed.total_price))
    return usage
