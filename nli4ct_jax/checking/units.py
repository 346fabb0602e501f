"""The units in which claims and records give times, doses and sizes."""

import functools
import re

lazy import pint

_SPELLINGS = {
    "year": "years?|yrs?",
    "month": "months?|mos?|mths?",
    "week": "weeks?|wks?",
    "day": "days?",
    "hour": "hours?|hrs?|h",
    "minute": "minutes?|mins?",
    "second": "seconds?|secs?",
    "kg": "kilograms?|kg",
    "g": "grams?|g",
    "mg": "milligrams?|mg",
    "ug": "micrograms?|mcg|[µμu]g",
    "L": "lit(?:re|er)s?|l",
    "mL": "millilit(?:re|er)s?|ml",
    "m": "met(?:re|er)s?|m",
    "cm": "centimet(?:re|er)s?|cm",
    "mm": "millimet(?:re|er)s?(?! of)|mm(?! ?hg)",
}
TIMES = frozenset(list(_SPELLINGS)[:7])
PEOPLE, PLACES = "participants", ("sites", "countries")
# What is counted is a unit too, which converts to no other: three centres are not three patients.
_COUNTED = {
    PEOPLE: "participants?|patients?|pts|subjects?|people|women|men|children|adults|deaths",
    "sites": "sites?|cent(?:re|er)s?|hospitals?|institutions?",
    "countries": "countr(?:y|ies)",
    "arms": "arms|groups|cohorts|ways",
    "times": "times|cycles?|doses|courses|lines|regimens|sessions|infusions|injections",
}
_UNIT = re.compile(
    f"(?:{'|'.join(f'(?P<{name}>{said})' for name, said in (_SPELLINGS | _COUNTED).items())})\\b", re.IGNORECASE
)


def unit_at(text: str) -> str:
    """The unit with which `text` begins, or "". Of "mg/kg" it is the milligram."""
    found = _UNIT.match(text)
    return (found and found.lastgroup) or ""


def counted_at(text: str) -> str:
    """What is counted, where that follows a word or two of description, as in "South Korean centres"."""
    words = re.match(r"(?: (?!(?:of|in|to|and|or|on|at|with|were|was|had|for|among)\b)[A-Za-z-]+){0,3}", text)
    return next((unit for word in (words[0] if words else "").split() if (unit := unit_at(word)) in _COUNTED), "")


def shown(number: str, unit: str) -> str:
    return number if unit in ("", PEOPLE, "times") else f"{number} {unit}{'s' * (unit in TIMES and number != '1')}"


@functools.cache
def factor(source: str, target: str) -> float | None:
    """What turns the first unit into the second. None where they measure different things."""
    if source == target or not (source and target):
        return 1.0
    if (source in TIMES) != (target in TIMES) or source in _COUNTED or target in _COUNTED:
        return None
    one = _registry().Quantity(1.0, source)
    return one.m_as(target) if one.is_compatible_with(target) else None


@functools.cache
def _registry() -> pint.UnitRegistry:
    return pint.UnitRegistry()
