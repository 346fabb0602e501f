"""Finds the figures in a sentence. A written figure stands for the interval that rounds to it."""

import dataclasses
import enum
import math
import re
from collections.abc import Iterator

from nli4ct_jax.checking import units


class Role(enum.Enum):
    VALUE = enum.auto()  # A count or an amount.
    PERCENT = enum.auto()
    SIZE = enum.auto()  # Of a group: a denominator, or "n=254".
    RATIO = enum.auto()  # A hazard, odds or risk ratio.
    LIMIT = enum.auto()  # Of an interval or a range.
    SPREAD = enum.auto()
    P_VALUE = enum.auto()
    MULTIPLE = enum.auto()  # "Twice as".
    PHASE = enum.auto()
    LABEL = enum.auto()  # It names a thing, as in "grade 3" and "at week 12", and asserts nothing.
    ALLOCATION = enum.auto()  # "2:1".
    FOLLOW_UP = enum.auto()  # How long patients were followed on average, or a limit of that.
    DATE = enum.auto()  # A year that follows a month.


# When a trial ran. Records seldom give it as papers do, so it may be missing but never conflicts.
TIMELINE = (Role.FOLLOW_UP, Role.DATE)


@dataclasses.dataclass(frozen=True)
class Figure:
    text: str
    start: int
    end: int
    role: Role
    value: float
    slack: float  # Half of its last digit.
    unit: str = ""
    bound: str = ""  # ">" or "<" where it is only a bound, and "~" where it is rough.

    def accepts(self, value: float, slack: float = 0) -> bool:
        return self._is_near(value, slack, _ROUGHLY)

    def rejects(self, value: float, slack: float = 0) -> bool:
        """Of a rough figure, some values are neither accepted nor rejected."""
        return not self._is_near(value, slack, _NOT_EVEN_ROUGHLY)

    def _is_near(self, value: float, slack: float, share: float) -> bool:
        if self.bound in ("<", ">"):
            return (value - self.value) * (1 if self.bound == ">" else -1) >= 0
        room = max(self.slack, slack, share * abs(self.value) * (self.bound == "~"))
        if self.bound == "~" and self.role == Role.PERCENT:
            room = min(room, 50 * share)
        return abs(value - self.value) <= room + 1e-9


_ROUGHLY, _NOT_EVEN_ROUGHLY = 0.08, 0.16
_SIGNS = str.maketrans("·−–—‐‑‒≤≥\u2009\u202f\u00a0", ".------<>   ")  # noqa: RUF001
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_WORDS = {word: number for number, word in enumerate(_SMALL)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
_SCALES = {"hundred": 100, "thousand": 1000}
_PARTS = {"third": 3, "quarter": 4, "fifth": 5, "sixth": 6, "tenth": 10}
_MULTIPLES = {"twice as": 2, "double": 2, "doubled": 2, "triple": 3, "tripled": 3, "halved": 0.5, "half as": 0.5}

_WORD = f"(?:(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_SMALL[1:10])})\\b)?|{'|'.join(reversed(_SMALL))})\\b"
_SPELLED = rf"\b{_WORD}(?: (?:hundred|thousand)\b(?:(?: and)? {_WORD})?| and a half\b)?"
_DIGITS = (
    r"(?:(?<![\w%)])-|(?<![\w.^])(?<![^\W\d]-)(?<![^\W\d]/))"
    r"(?:\d{1,3}(?:,\d{3}){1,4}(?:\.\d{1,12})?(?!\d)|\d{0,12}\.\d{1,12}|\d{1,12})"
)
_FIGURE = re.compile(
    rf"\b(?P<multiple>{'|'.join(_MULTIPLES)})\b"
    r"(?![- ](?:blind|mask|dummy|negative|therapy|dose|arm|placebo|regimen|combination))"
    rf"|\b(?P<parts>a|{_WORD})[- ](?P<part>{'|'.join(_PARTS)})s?\b(?![- ](?:line|generation|arm|group|dose))"
    r"|\b(?P<half>half)\b(?![- ](?:life|lives|dose|an? ))"
    rf"|(?P<odds>{_SPELLED}|(?<![\w.,])\d\b)(?: (?!(?:day|week|month|year)s?\b)\w+)? in (?:every )?"
    rf"(?P<among>{_SPELLED}|\d\d?\b)(?![.,]\d|[%-]| (?:cent|site|countr))"
    r"|(?P<allocation>\b\d(?::\d)+\b)"
    rf"|(?P<phase>\bphase[- ](?:[1-4]|IV|I{{1,3}})[ab]?(?:[-/](?:[1-4]|IV|I{{1,3}})[ab]?)?)\b"
    rf"|(?P<number>{_DIGITS}|{_SPELLED})",
    re.IGNORECASE,
)


def _before(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern}) ?$", re.IGNORECASE)


_BOUNDS = {
    "~": _before(
        r"\b(?:about|approximately|roughly|around|some|nearly|almost|close to"
        r"|(?:just|little|slightly) (?:over|under|\w+ than))|~"
    ),
    "<": _before(
        r"\b(?:(?:less|fewer|lower|shorter|younger) than|no more than|under|below|up to|at most|not exceed\w*)|<=?"
    ),
    ">": _before(r"\b(?:(?:more|greater|higher|longer|older) than|over|above|at least|exceed\w*)|>=?"),
}
_P_VALUE = _before(r"\bp(?:[- ]?values?)?(?: for [\w -]+)?(?: was| of| about|,)? ?[=<>~]*")
_RATIO = _before(r"(?:\b(?-i:a?HR|a?OR|I?RR)|\bratio|\brelative risk)\b[^\d;]{0,70}")
_INTERVAL = _before(r"\b(?:(?-i:CI|CrI|IQR)|interval|range[ds]?)\b(?: from| of)?[\])]?[ ,:=\[(]*")
_SPREAD = _before(r"±|\+/-|\b(?:(?-i:SD|SEM?)|standard (?:deviation|error))[\]) ,:=]*")
_SIZE = _before(r"\bn ?=")
_OF = re.compile(r"(?: \(.{1,8}\)| \[.{1,8}\])?(?: [a-z-]+)?(?: out)? of(?: the)? | ?/ ?")
_TO = re.compile(r"%?(?: [a-z]+)? ?(?:-|to|,) ?")
_NAMES = _before(
    r"\b(?:grades?|stages?|types?|class|cohorts?|arms?|groups?|parts?|cycles?|visits?|version"
    r"|days?|w(?:ee)?ks?|months?|years?|periods?|exons?|v)"
)
_WHEN = _before(
    r"\b(?:at|after|within|through|during|until|the first|the initial)|^by|(?<!was )(?<!were )(?<!of )(?<!just )\bover"
)
_MONTHS = r"\b(?:Jan|Feb|March|April|May|June?|July?|Aug|Sept?|Oct|Nov|Dec)(?:uary|ruary|ust|ember|ober)?\b"
_MONTH = re.compile(rf"{_MONTHS}(?= ?$| \d{{4}})")
_BEFORE_YEAR = re.compile(rf"(?:{_MONTHS}(?: \d\d?)?,?|\b(?:in|since|from|between|until)|\d{{4}} (?:and|to)) $")
_DATE = rf"(?:\d\d? )?{_MONTHS}\.?(?: \d\d?)?,? \d{{4}}"
_PERIOD = re.compile(
    rf"(?:^(?:From|Between)|,? (?:from|between)) {_DATE},? (?:to|and|through) {_DATE}(?:, (?=\d|we ))?"
)
# A record seldom says how long patients were followed, and its other durations are not that.
_FOLLOW_UP = _before(r"follow[- ]?up(?: \w+){0,3}")
_AVERAGE_FOLLOW_UP = _before(
    r"(?:median|mean)(?: \w+){0,2} follow[- ]?up(?: [a-z]+){0,3},?"
    r"|\b(?:over|during|after|followed(?: up)? for) a me\w+ of"
)
_ITS_RANGE = re.compile(r"(?: [a-z]+)? ?[(\[][A-Za-z ,\[\]]*| ?(?:-|to) ?")
_IDLE_ONE = _before(r"\b(?:no|any|each|every|the|to only|at least|more than|than)")


def figures_in(sentence: str) -> list[Figure]:
    return list(_scan(re.sub(r"(?<=\d)[\u2008\u2009](?=\d{3}\b)", ",", sentence).translate(_SIGNS)))


def month_before(text: str) -> str:
    """The first three letters of the month with which `text` ends, as in "March 17, ", or ""."""
    found = re.search(rf"({_MONTHS})\.?(?: \d\d?)?,? $", text.translate(_SIGNS))
    return found[1][:3] if found else ""


def without_enrolment_dates(sentence: str) -> str:
    """Records do not say when enrolment ended, and a model takes the trial's own end for it."""
    return _PERIOD.sub("", sentence) if re.search(r"enrol|recruit|randomi|assign|screen", sentence) else sentence


def number_of(written: str) -> tuple[float, float] | None:
    """A record's number, and half of its last digit."""
    try:
        value = float(digits := written.replace(",", "").lstrip("<>= "))
    except ValueError:
        return None
    return (value, 0.5 * 10.0 ** -len(digits.partition(".")[2])) if math.isfinite(value) else None


def _scan(text: str) -> Iterator[Figure]:
    last = None
    for found in _FIGURE.finditer(text):
        before, after = text[max(0, found.start() - 90) : found.start()], text[found.end() : found.end() + 40]
        bound = next((sign for sign, pattern in _BOUNDS.items() if pattern.search(before[-30:])), "")
        figure = Figure(found[0], found.start(), found.end(), Role.PERCENT, 0, 0.5, bound=bound or "~")
        if found["multiple"]:
            last = dataclasses.replace(figure, role=Role.MULTIPLE, value=_MULTIPLES[found[0].lower()], slack=0.1)
        elif found["part"]:
            last = dataclasses.replace(
                figure, value=100 * (_spelled(found["parts"]) or 1) / _PARTS[found["part"].lower()]
            )
        elif found["half"]:
            last = dataclasses.replace(figure, value=50)
        elif found["odds"]:
            last = dataclasses.replace(figure, value=100 * _spelled(found["odds"]) / max(_spelled(found["among"]), 1))
        elif found["allocation"]:
            last = dataclasses.replace(figure, role=Role.ALLOCATION, bound="")
        elif found["phase"]:
            last = dataclasses.replace(figure, role=Role.PHASE, bound="")
        elif not re.match(r"% ?(?:\w+[- ]){0,2}(?:CI|CrI|confidence|credible)\b", after, re.IGNORECASE):
            between = text[last.end : found.start()] if last else ""
            last = _numeral(dataclasses.replace(figure, bound=bound), before, after, last, between)
        else:
            continue
        yield last


def _numeral(figure: Figure, before: str, after: str, last: Figure | None, between: str) -> Figure:
    is_half = figure.text.endswith("half")
    value, slack = number_of(figure.text) or (_spelled(figure.text) + is_half / 2, 0.25 if is_half else 0.5)
    percent = re.match(r"(?:-[\d.]+)? ?(?:%|per ?cent\b)", after)  # A range gives its sign once.
    unit = "" if percent else units.unit_at(after.lstrip(" -")) or units.counted_at(after)
    if re.match(r"(?:-?(?:,|,? or|,? and) [\d.]+){1,6}[ -]?mg\b", after):  # A list of doses gives its unit once.
        unit = "mg"
    if re.match(r"(?: \w+)? or (?:more|older|above|higher|greater|over)\b", after):
        figure = dataclasses.replace(figure, bound=">")
    if _P_VALUE.search(before) and 0 <= value <= 1:
        role = Role.LABEL if re.search(r"(?:threshold|boundary)[^;()]{0,30}$", before) else Role.P_VALUE
    elif _AVERAGE_FOLLOW_UP.search(before) or (last and last.role == Role.FOLLOW_UP and _ITS_RANGE.fullmatch(between)):
        role = Role.FOLLOW_UP
    elif (
        _INTERVAL.search(before)
        or _opens_interval(last, between, after)
        or (last and last.role == Role.LIMIT and _TO.fullmatch(between))
    ):
        role = Role.LIMIT
    elif re.fullmatch(r"(?:19|20)\d\d", figure.text) and month_before(before):
        role = Role.DATE
    elif _SPREAD.search(before):
        role = Role.SPREAD
    elif _RATIO.search(before) and "." in figure.text and not (percent or unit):
        role = Role.RATIO
    elif re.match(r"[- ]?(?:fold\b|times (?:as|more|higher|the|that|greater|longer)\b)", after):
        role, figure = Role.MULTIPLE, dataclasses.replace(figure, bound=figure.bound or "~")
    elif percent:
        role = Role.PERCENT
    elif _is_label(figure.text, unit, before, after) or (
        last and last.role == Role.LABEL and re.fullmatch(r" ?(?:[-/]|or|and|to) ?", between)
    ):
        role = Role.LABEL
    elif _SIZE.search(before) or (
        last and last.role in (Role.VALUE, Role.PERCENT) and unit in ("", units.PEOPLE) and _OF.fullmatch(between)
    ):
        role = Role.SIZE
    else:
        role = Role.VALUE
    if role == Role.VALUE and not unit and re.match(r"(?: \(.{1,8}\))? (?:out )?of (?:the )?\d", after):
        unit = units.PEOPLE
    text = f"{figure.text}%" if percent else figure.text
    return dataclasses.replace(figure, text=text, role=role, value=value, slack=slack, unit=unit)


def _opens_interval(last: Figure | None, between: str, after: str) -> bool:
    """As in "6.6 (6.1-8.2)" and "HR 0.6, 0.5-0.8", where the text said once what such figures are."""
    if not (last and last.role != Role.LABEL and re.match(r"%? ?(?:-|to) ?-?\.?\d", after)):
        return False
    return bool(
        re.fullmatch(r"%?(?: [\w/]+)? ?[(\[]", between) or (last.role == Role.RATIO and between in (", ", "; "))
    )


def _is_label(text: str, unit: str, before: str, after: str) -> bool:
    if re.search(r"(?:\bper |/ ?)$", before) and re.fullmatch(r"1\.73|1[0,]{2,}", text):  # A part of a rate's unit.
        return True
    if re.match(r"\^|\+(?![/\d])", after) or re.search(r"[A-Z]\d/$", before):  # As "10^9", "IHC 3+" and "CDK4/6".
        return True
    if unit and unit not in units.TIMES and not (unit == units.PEOPLE and len(text) == 1):  # But "cohort 2 patients".
        return False
    if re.match(r"-[^\W\d]", after) or (re.match(r"[^\W\d]", after) and not unit):  # As "6-minute" and "2nd".
        return True
    if _FOLLOW_UP.search(before) or (text.isdecimal() and not unit and _is_date_or_name(text, before, after)):
        return True
    if unit in units.TIMES:
        return "." not in text and bool(
            _WHEN.search(before) or re.match(r" \w+ (?:after|before|of treatment|post)", after)
        )
    is_idle = text.lower() == "one" and bool(
        _IDLE_ONE.search(before) or re.match(r" (?:of (?!the \d)\D|or\b|another)|\W*$", after)
    )
    return is_idle or bool("." not in text and _NAMES.search(before.removesuffix(" >")))


def _is_date_or_name(text: str, before: str, after: str) -> bool:
    """A year, a day of a month, the number in a name such as "ROMANA 3", or the start of a span of time."""
    is_year = bool(re.fullmatch(r"(?:19|20)\d\d", text) and _BEFORE_YEAR.search(before))
    is_named = len(text) <= 2 and bool(
        _MONTH.search(before) or _MONTH.match(after[1:]) or re.search(r"\b[A-Z]{5,} $", before)
    )
    return is_year or is_named or bool(re.match(r"-\d+ ?(?:weeks?|months?|days?|w)\b", after))


def _spelled(words: str) -> int:
    total = 0
    for word in re.findall(r"\w+", words.lower()):
        total = (
            total * _SCALES[word]
            if word in _SCALES
            else total + (int(word) if word.isdecimal() else _WORDS.get(word, 0))
        )
    return total
