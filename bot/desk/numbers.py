"""What happened, counted. Silence is never counted as success."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from datetime import datetime, timedelta
from itertools import dropwhile
from statistics import median
from typing import Any, Literal

import sqlalchemy as sql

from bot.answer import Answer
from bot.store.tables import action_calls, tickets, turns
from knowledge.base.database import Database, now

BUCKET_MS = 20

Outcome = Literal["handed_off", "rated_down", "rated_up", "declined", "unknown"]
_SIGNS = [turns.c.status == "handoff", turns.c.rating == -1, turns.c.rating == 1, turns.c.status == "declined"]
# Of a conversation's turns: the place of its outcome among those above.
OUTCOME = sql.func.min(sql.case(*zip(_SIGNS, range(len(_SIGNS)), strict=True), else_=len(_SIGNS)))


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
    cost_per_day: float = 0
    cost_per_conversation: float = 0
    first_reply_s: int | None = None  # from a ticket's opening to a person's first reply, at the median
    actions_done: int = 0


@dataclass(frozen=True)
class FirstReply:
    ticket: str
    problem: str | None
    opened: datetime
    seconds: int


def first_day(days: int) -> datetime:
    return (now() - timedelta(days=days - 1)).replace(hour=0, minute=0, second=0, microsecond=0)


def in_period(days: int | None, language: str | None) -> sql.ColumnElement[bool]:
    return sql.and_(
        True, *([turns.c.time >= first_day(days)] if days else []), *([turns.c.locale == language] if language else [])
    )


def first_handoffs(period: sql.ColumnElement[bool]) -> sql.Select[Any]:
    """Giving a contact, or asking again, is no second handoff."""
    first = sql.select(sql.func.min(turns.c.number)).where(period, turns.c.status == "handoff")
    return first.group_by(turns.c.subject, turns.c.session).correlate(None)


def first_replies(database: Database, days: int, language: str | None) -> list[FirstReply]:
    """Return the tickets of the period that a person has replied to, the slowest first."""
    replies = (
        (turns.c.subject == tickets.c.subject) & (turns.c.session == tickets.c.session) & turns.c.author.is_not(None)
    )
    first = sql.select(sql.func.min(turns.c.time)).where(
        replies, in_period(None, language), turns.c.time >= tickets.c.time
    )
    first = first.where(tickets.c.closed.is_(None) | (turns.c.time <= tickets.c.closed))
    query = sql.select(*tickets.c["id", "problem", "time"], first.scalar_subquery()).where(
        tickets.c.time >= first_day(days)
    )
    found = [
        FirstReply(row.id, row.problem, row.time, round((row[3] - row[2]).total_seconds()))
        for row in database.rows(query)
        if row[3]
    ]
    return sorted(found, key=lambda reply: -reply.seconds)


def done_actions(days: int, language: str | None) -> sql.ColumnElement[bool]:
    in_language = action_calls.c.locale == language if language else sql.true()
    return (action_calls.c.state == "done") & (action_calls.c.time >= first_day(days)) & in_language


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
    first, wanted = first_day(days), in_period(days, language)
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
    handoffs = sql.select(*keys[:2]).where(turns.c.number.in_(first_handoffs(wanted)))
    groups += [(day, locale, "handed off", 0, 1, 0, 0, 0, 0, 0) for day, locale in database.rows(handoffs)]
    by_day: dict[str, list[Any]] = {str((first + timedelta(days=day)).date()): [] for day in range(days)}
    by_language = defaultdict(list)
    for group in groups:
        by_day.setdefault(group[0], []).append(group)
        by_language[group[1]].append(group)
    total, outcomes = _tally(groups), _outcomes(database, wanted)
    waits = [reply.seconds for reply in first_replies(database, days, language)]
    days_in_use = len(list(dropwhile(lambda rows: not rows, by_day.values())))
    return Numbers(
        total,
        {day: _tally(rows) for day, rows in by_day.items()},
        {locale: _tally(rows) for locale, rows in sorted(by_language.items())},
        outcomes,
        cost_per_day=total.cost / (days_in_use or 1),
        cost_per_conversation=total.cost / (sum(astuple(outcomes)) or 1),
        first_reply_s=round(median(waits)) if waits else None,
        actions_done=database.rows(sql.select(sql.func.count()).where(done_actions(days, language)))[0][0],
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
    each = sql.select(OUTCOME.label("sign")).where(wanted).group_by(turns.c.subject, turns.c.session).subquery()
    counts = dict(database.rows(sql.select(each.c.sign, sql.func.count()).group_by(each.c.sign)))
    return Outcomes(*(counts.get(sign, 0) for sign in range(len(_SIGNS) + 1)))
