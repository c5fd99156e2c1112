"""What happened, counted. Silence is never counted as success."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sql

from bot.answer import Answer
from bot.store.tables import turns
from knowledge.base.database import Database, now

BUCKET_MS = 20


@dataclass(frozen=True, kw_only=True)
class Tally:
    answered: int
    declined: int
    chat: int
    handed_off: int  # conversations
    rated_up: int
    rated_down: int
    fallbacks: int
    tokens: int
    cost: float  # of the tokens whose price is known
    median_ms: int | None  # of the answered and declined turns, rounded up to BUCKET_MS
    p95_ms: int | None


@dataclass(frozen=True)
class Outcomes:
    """Conversations, each under the first of these that is true of it."""

    handed_off: int = 0
    rated_down: int = 0
    rated_up: int = 0
    declined: int = 0  # at least once, and the customer left
    unknown: int = 0  # the customer left without saying whether it helped


@dataclass(frozen=True)
class Numbers:
    total: Tally
    by_day: dict[str, Tally]  # in UTC
    by_language: dict[str, Tally]
    conversations: Outcomes


def first_day(days: int) -> datetime:
    return (now() - timedelta(days=days - 1)).replace(hour=0, minute=0, second=0, microsecond=0)


def cost_in_words(cost: float) -> str:
    """Write a cost with two decimals, or with two significant digits if it is below 0.10."""
    decimals = max(2, 1 - math.floor(math.log10(cost))) if cost else 2
    return f"{cost:,.{decimals}f}"


def usage_in_words(answer: Answer) -> str:
    usage = answer.usage
    if not usage.total:  # A turn from an older release has only its total.
        return f"{answer.tokens:,}"
    tokens = f"{usage.input_tokens:,} in ({usage.cached_tokens:,} cached), {usage.output_tokens:,} out"
    return tokens if usage.cost is None else f"{tokens}, costing {cost_in_words(usage.cost)}"


def locales_in_use(database: Database) -> list[str]:
    """Return the locales that the stored turns are in."""
    return [row.locale for row in database.rows(sql.select(turns.c.locale).distinct())]


def numbers(database: Database, days: int, language: str | None) -> Numbers:
    first = first_day(days)
    wanted = (turns.c.time >= first) & (turns.c.locale == language if language else sql.true())
    keys = [
        sql.cast(sql.func.date(turns.c.time), sql.String).label("day"),
        turns.c.locale,
        turns.c.status,
        (turns.c.milliseconds // BUCKET_MS).label("bucket"),
    ]
    sums = [
        sql.func.count().label("turns"),
        sql.func.count(sql.case((turns.c.rating == 1, 1))).label("up"),
        sql.func.count(sql.case((turns.c.rating == -1, 1))).label("down"),
        sql.func.count(turns.c.fallback).label("fallbacks"),
        sql.func.sum(turns.c.tokens).label("tokens"),
        sql.func.coalesce(sql.func.sum(turns.c.cost), 0).label("cost"),
    ]
    groups = database.rows(sql.select(*keys, *sums).where(wanted).group_by(*keys))
    # Giving a contact, or asking again, is no second handoff.
    first_asked = sql.select(sql.func.min(turns.c.number)).where(wanted, turns.c.status == "handoff")
    handoffs = sql.select(*keys[:2]).where(turns.c.number.in_(first_asked.group_by(turns.c.subject, turns.c.session)))
    groups += [(day, locale, "handed off", 0, 1, 0, 0, 0, 0, 0) for day, locale in database.rows(handoffs)]
    by_day: dict[str, list[Any]] = {str((first + timedelta(days=day)).date()): [] for day in range(days)}
    by_language = defaultdict(list)
    for group in groups:
        by_day.setdefault(group[0], []).append(group)
        by_language[group[1]].append(group)
    return Numbers(
        _tally(groups),
        {day: _tally(rows) for day, rows in by_day.items()},
        {locale: _tally(rows) for locale, rows in sorted(by_language.items())},
        _outcomes(database, wanted),
    )


def _tally(groups: Sequence[Any]) -> Tally:
    counts: Counter[str] = Counter()
    times: Counter[int] = Counter()
    for _day, _locale, status, bucket, count, up, down, fallbacks, tokens, _cost in groups:
        counts.update({status: count, "up": up, "down": down, "fallbacks": fallbacks, "tokens": int(tokens)})
        if status in ("answered", "declined"):
            times[(int(bucket) + 1) * BUCKET_MS] += count
    return Tally(
        answered=counts["answered"],
        declined=counts["declined"],
        chat=counts["chat"],
        handed_off=counts["handed off"],
        rated_up=counts["up"],
        rated_down=counts["down"],
        fallbacks=counts["fallbacks"],
        tokens=counts["tokens"],
        cost=round(sum(float(group[-1]) for group in groups), 8),
        median_ms=_quantile(times, 0.5),
        p95_ms=_quantile(times, 0.95),
    )


def _quantile(times: Counter[int], share: float) -> int | None:
    left = share * times.total()
    for milliseconds, count in sorted(times.items()):
        left -= count
        if left <= 0:
            return milliseconds
    return None


def _outcomes(database: Database, wanted: sql.ColumnElement[bool]) -> Outcomes:
    signs = [turns.c.status == "handoff", turns.c.rating == -1, turns.c.rating == 1, turns.c.status == "declined"]
    first_sign = sql.func.min(sql.case(*zip(signs, range(len(signs)), strict=True), else_=len(signs))).label("sign")
    each = sql.select(first_sign).where(wanted).group_by(turns.c.subject, turns.c.session).subquery()
    counts = dict(database.rows(sql.select(each.c.sign, sql.func.count()).group_by(each.c.sign)))
    return Outcomes(*(counts.get(sign, 0) for sign in range(len(signs) + 1)))
