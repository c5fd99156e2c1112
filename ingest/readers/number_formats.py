"""Write a cell's value as its number format shows it in Excel. The format holds the unit: 0.1 may be 10%."""

import operator
import re
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction

_LITERAL = re.compile(r'"([^"]*)"|\\(.)')
_DIGITS = re.compile(r"[#0?][#0?,]*(?:\.([#0?]*))?,*|\.([#0?]+)")
_FRACTION = re.compile(r"([#0?]+ +)?[#0?]+/([#0?]+|[1-9]\d*)")
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?[\d.]+)]")
_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}


def shown(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime | time):
        return _moment(value, re.sub(r"\[[^]]*]", "", _LITERAL.sub("", number_format)).lower())
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        text = str(minutes) if "[m" in number_format.lower() else f"{minutes // 60}:{minutes % 60:02}"
        return f"{text}:{seconds:02}" if "ss" in number_format.lower() else text
    return _number(Decimal(f"{value:.15g}"), number_format) if isinstance(value, int | float) else str(value)


def _moment(value: datetime | time, form: str) -> str:
    """Show only the parts that the format does. A whole date is YYYY-MM-DD, which no country misreads."""
    clock = f"{value:%I:%M %p}".lstrip("0") if "am/pm" in form else f"{value:%H:%M}"
    if "s" in form and "h" not in form:
        return f"{value:%M:%S}"
    has_day, has_year = bool(re.search("(?<!d)dd?(?!d)", form)), "y" in form
    if isinstance(value, time) or ("h" in form and not (has_day or has_year)):
        return f"{value:%A} {clock}" if "ddd" in form else clock
    if has_day and has_year:
        day = f"{value:%Y-%m-%d}"
    else:
        parts = {"%A": "ddd" in form, str(value.day): has_day, "%B": "m" in form.replace("am/pm", ""), "%Y": has_year}
        day = value.strftime(" ".join(part for part, is_shown in parts.items() if is_shown) or "%Y-%m-%d")
    return f"{day} {clock}" if "h" in form and value.time() != time() else day


def _number(value: Decimal, number_format: str) -> str:
    form, sign = _section(value, number_format)
    form = re.sub(r"\[[^]]*]|(?<!\\)[_*].", "", re.sub(r"\[\$([^]-]*)[^]]*]", r'"\1"', form))
    # Digits within quotes, as in "per 100 g", are text.
    bare = _LITERAL.sub(lambda text: " " * len(text[1] or text[2] or ""), form)
    form, size = _LITERAL.sub(lambda text: text[1] or text[2] or "", form), abs(value) * (100 if "%" in bare else 1)
    if general := re.search("General|@", bare, re.IGNORECASE):
        span, text = general.span(), f"{size:f}"
    elif re.search("E[+-]", bare, re.IGNORECASE):
        return f"{value:f}"
    elif fraction := _FRACTION.search(bare):
        span, text = fraction.span(), _fraction(size, has_whole=bool(fraction[1]), denominator=fraction[2])
    elif len(groups := list(_DIGITS.finditer(bare))) > 1:
        return _filled(form, bare, f"{size:.0f}")
    elif groups and ("0" in groups[0][0] or "#" in groups[0][0] or value):
        span, text = groups[0].span(), _decimal(size, groups[0][0], groups[0][1] or groups[0][2] or "")
    else:
        return form.strip("? ")  # Such as "Free", for zero.
    return " ".join((sign + form[: span[0]] + text + form[span[1] :]).split())


def _section(value: Decimal, number_format: str) -> tuple[str, str]:
    """Return the part of the format that applies, and the sign to put before it."""
    forms, sign = (
        re.findall(r'(?:"[^"]*"|\\.|[^;])+|(?<=;)(?=;)', number_format) or ["General"],
        "-" if value < 0 else "",
    )
    if _CONDITION.search(number_format):
        for form in forms:
            if not (condition := _CONDITION.search(form)) or _COMPARISONS[condition[1]](value, Decimal(condition[2])):
                return form, sign
        return "General", sign
    if value < 0 and len({re.sub(r"\[[^]]*]|_.", "", form) for form in forms[:2]}) == 2:
        return forms[1], ""  # Otherwise only its colour says that it is negative.
    return forms[2] if value == 0 and len(forms) > 2 else forms[0], sign


def _decimal(size: Decimal, digits: str, decimals: str) -> str:
    thousands = len(digits) - len(digits.rstrip(","))  # Each trailing comma divides by a thousand.
    rounded = (size / 1000**thousands).quantize(Decimal(10) ** -len(decimals), ROUND_HALF_UP)
    whole, _, part = format(rounded, ",f" if "," in digits.rstrip(",") else "f").partition(".")
    part = part.rstrip("0").ljust(decimals.count("0"), "0")
    return whole.zfill(digits.partition(".")[0].count("0")) + (f".{part}" if part else "")


def _fraction(size: Decimal, has_whole: bool, denominator: str) -> str:
    if denominator.strip("#0?") and denominator.isdecimal():
        nearest = Fraction(round(size * int(denominator)), int(denominator))
    else:
        nearest = Fraction(size).limit_denominator(10 ** len(denominator) - 1)
    whole, rest = divmod(nearest, 1) if has_whole else (0, nearest)
    return " ".join(str(part) for part in (whole, rest) if part) or "0"


def _filled(form: str, bare: str, digits: str) -> str:
    """Put the digits into a pattern such as a phone number's, from the right."""
    characters, places = list(form), [place for place, character in enumerate(bare) if character in "#0?"]
    for place in reversed(places):
        taken = digits if place == places[0] else digits[-1:]
        characters[place], digits = taken or ("0" if bare[place] == "0" else ""), digits[:-1]
    return "".join(characters).strip()
