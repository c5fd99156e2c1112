"""When a customer can expect a person's reply."""

from datetime import datetime, timedelta

from bot.language.catalogue import Catalogue
from bot.settings import WEEKDAYS, Settings


def expected_wait(settings: Settings, catalogue: Catalogue, moment: datetime) -> str:
    """Return a sentence that promises only what the settings say."""
    if opening := _next_opening(settings, here := moment.astimezone(settings.support_timezone)):
        day = {0: "today", 1: "tomorrow"}.get((opening.date() - here.date()).days, WEEKDAYS[opening.weekday()])
        zone = settings.support_timezone.key.rpartition("/")[2].replace("_", " ")
        return catalogue.say("away", day=catalogue.say(day), time=f"{opening:%H:%M}", zone=zone)
    if not (minutes := settings.reply_minutes):
        return catalogue.say("in_now" if settings.support_hours else "in_time")
    unit, count = ("minutes", minutes) if minutes < 120 else ("hours", -(-minutes // 60))
    return catalogue.say("usually", span=catalogue.say("minute" if minutes == 1 else unit, count=str(count)))


def _next_opening(settings: Settings, here: datetime) -> datetime | None:
    """Return None while staff are in, or if no hours are set."""
    spans = [
        [
            datetime.combine(day, shift.start, here.tzinfo),
            datetime.combine(day + timedelta(days=shift.end <= shift.start), shift.end, here.tzinfo),
        ]
        for day in (here.date() + timedelta(days=ahead) for ahead in range(-1, 8))
        for shift in settings.support_hours
        if day.weekday() in shift.days
    ]
    start = min((start for start, end in spans if end > here), default=here)
    return start if start > here else None
