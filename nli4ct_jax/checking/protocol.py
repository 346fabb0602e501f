"""Compares the figures that a trial fixes once: its phase, its allocation ratio, its timeline, its doses and cycles."""

import calendar
import itertools
import re
from collections.abc import Sequence

from nli4ct_jax.checking.comparison import Answer, Comparison
from nli4ct_jax.checking.figures import TIMELINE, Figure, Role, figures_in, month_before
from nli4ct_jax.checking.mentions import is_drug
from nli4ct_jax.checking.rows import Row
from nli4ct_jax.core.trial import Topic

DOSED = (Topic.ARM, Topic.TREATMENT)
_ROMAN = {"I": "1", "II": "2", "III": "3", "IV": "4"}
_PLACEBO = "placebo"
_PER_SIZE = re.compile(r"[^,;\d]{0,12}?(?:/ ?|per )(?:m\b|m2|m²|kg|kilo|square|met)", re.IGNORECASE)
_SPLIT_DAY = re.compile(r"\b(?:twice|three times|[bt]\.?i\.?d|bd\b|every (?:8|12) h|divided)", re.IGNORECASE)
_WHOLE_DAY = re.compile(r" ?mg(?:/d| (?:per day|a day|daily|once))", re.IGNORECASE)
_ON_SOME_DAYS = re.compile(r"[^.;\d]{0,40}? (?:for|x|over) (\d) (?:\w+ )?days")
_SUMMED = re.compile(r"\b(?:total|full|cumulative|split|divided)\b")
_PILLS = r"(?:capsule|tablet|pill)"
_SEVERAL_PILLS = re.compile(
    rf"\b(?:two|three|four|five|six|[2-6] ?x) ([\d.]+)[ -]?mg(?: \w+)? {_PILLS}s", re.IGNORECASE
)
# What follows a count, and where a record gives it.
_COUNTED = {
    re.compile(r" (?:\d+-\w+ )?(?:cycles|courses)\b"): DOSED,
    re.compile(r"(?: [a-z]+){0,3} screened\b"): (Topic.RECRUITMENT,),
}
_DELIVERED = re.compile(r"\b(?:median|mean|completed|after|first|further|additional|followed|then)\b", re.IGNORECASE)
# A text may speak of other trials too.
_THIS_TRIAL = re.compile(
    r"(?!.*\b(?:previous|earlier|prior|extension|warrant\w*|future|ongoing|phase.*phase)\b)"
    r".*\b(?:this|we|was an?|were (?:enrolled|randomi\w+))\b",
    re.IGNORECASE,
)
_INTERVAL = re.compile(
    r"(?:every|length:?|cycle ?=) ?(\d+)[ -](d|w)|\bQ(\d+)(w|d)\b|(\d+)[ -](d|w)\w+ (?:treatment )?(?:cycle|course)",
    re.IGNORECASE,
)
_OTHER_SCHEDULE = re.compile(r"weekly|every other|every [a-z]+ (?:weeks|days)|month|days? \d+(?:,| and)", re.IGNORECASE)
_REACH = 60  # Characters from a drug's name to its dose, in a claim.
# Arms of this many in all are within this factor of their planned ratio.
_FEWEST_ALLOCATED, _BY_CHANCE = 80, 1.3


def compare(figure: Figure, text: str, rows: Sequence[Row]) -> Comparison | None:
    """`rows` are all of the trial's, best first. None for a figure that is left to the rows that are read."""
    if figure.role == Role.PHASE:
        return _phase(figure, text, rows)
    if figure.role in TIMELINE:
        return _timeline(figure, text, rows)
    if figure.role == Role.ALLOCATION:
        return _allocation(figure, text, rows)
    if figure.bound:
        return None
    if text[: figure.start].endswith("every ") and figure.unit in ("week", "day"):
        return _other_interval(figure, text, rows)
    return _other_dose(figure, text, rows) if figure.unit == "mg" else _other_count(figure, text, rows)


def _phase(figure: Figure, text: str, rows: Sequence[Row]) -> Comparison:
    said = {_ROMAN.get(each, each) for each in re.findall(r"[1-4]|IV|I+", figure.text[6:].upper())}
    for row in rows:
        if row.topic == Topic.PHASE and row.cells:
            answer = Answer.MATCHES if said & set(row.cell.value.split("/")) else Answer.CONFLICTS
            return Comparison(figure, answer, row, f"phase {row.cell.value}", is_sure=bool(_THIS_TRIAL.match(text)))
    return Comparison(figure, Answer.OPEN)


def _allocation(figure: Figure, text: str, rows: Sequence[Row]) -> Comparison:
    """Against the ratio that the record states, or else against the sizes of its arms, in any order."""
    if not re.search("random|assign|allocat", text, re.IGNORECASE):
        return Comparison(figure, Answer.OPEN)
    said = sorted(map(int, figure.text.split(":")))
    for row in (row for row in rows if not row.is_tabular and "random" in row.name.lower()):
        for ratio in re.findall(r"\b\d(?::\d)+\b", row.name):
            if sorted(map(int, ratio.split(":"))) == said:
                return Comparison(figure, Answer.MATCHES, row, ratio)
    for row in (row for row in rows if row.topic == Topic.ENROLMENT and row.is_tabular):
        sizes = sorted(int(cell.value) for cell in row.cells if cell.value.isdecimal() and not cell.is_total)
        if len(sizes) == len(said) and sum(sizes) >= _FEWEST_ALLOCATED and all(said + sizes):
            each_share = [size / share for size, share in zip(sizes, said, strict=True)]
            answer = Answer.MATCHES if max(each_share) <= _BY_CHANCE * min(each_share) else Answer.CONFLICTS
            return Comparison(figure, answer, row, f"has arms of {' and '.join(map(str, sizes))}", is_sure=True)
    return Comparison(figure, Answer.OPEN)


def _timeline(figure: Figure, text: str, rows: Sequence[Row]) -> Comparison:
    """A date is found by its month and year, however the record writes them."""
    if figure.role == Role.DATE:
        month = month_before(text[: figure.start])
        number = [each.name[:3] for each in calendar.Month].index(month.upper()) + 1
        day = r"[ ,./-]*(?:\d\d?\w{0,2}[ ,/-]+)?"
        written = rf"(?:{month}[a-z]*|\b0?{number}(?=/)){day}{figure.text}|{figure.text}-{number:02}"
    else:
        written = rf"follow.{{0,80}}?(?<![\d.]){re.escape(figure.text)}(?!\.?\d)"
    for row in rows:
        if found := not row.is_tabular and re.search(written, row.name, re.IGNORECASE):
            return Comparison(figure, Answer.MATCHES, row, found[0])
    return Comparison(figure, Answer.UNACCOUNTED)


def _other_count(figure: Figure, text: str, rows: Sequence[Row]) -> Comparison | None:
    """A conflict, if the record's prose gives just one number for the same thing, and the part does not."""
    for counted, topics in _COUNTED.items():
        if counted.match(text, figure.end) and not _DELIVERED.search(text):
            given = {
                each.value: (row, each.text)
                for row in rows
                if row.topic in topics and not row.is_tabular
                for each in figures_in(row.name)
                if counted.match(row.name, each.end)
            }
            if len(given) == 1 and given.keys().isdisjoint(each.value for each in figures_in(text)):
                return Comparison(figure, Answer.CONFLICTS, *given.popitem()[1], is_sure=True)
    return None


def _other_interval(figure: Figure, text: str, rows: Sequence[Row]) -> Comparison | None:
    """A conflict, if all rows on the drug whose dose precedes it give its schedule plainly, and none this one."""
    doses = [each for each in figures_in(text[: figure.start]) if each.unit == "mg"]
    drug = _drug_of(doses[-1], text, _REACH) if doses else ""
    own = _rows_on(drug, rows) if drug else []
    given = {
        int(number) * (7 if unit in "wW" else 1): row
        for row in own
        for found in _INTERVAL.finditer(row.name)
        for number, unit in [filter(None, found.groups())]
    }
    days = figure.value * (7 if figure.unit == "week" else 1)
    if not given or days in given or any(_OTHER_SCHEDULE.search(row.name) for row in own):
        return None
    return Comparison(figure, Answer.CONFLICTS, given[min(given)], f"every {min(given)} days", is_sure=True)


def _other_dose(figure: Figure, text: str, rows: Sequence[Row]) -> Comparison | None:
    """A conflict, if the rows on the named drug give doses, and none that the part gives it."""
    drug = _drug_of(figure, text, _REACH)
    if drug in ("", _PLACEBO) or _SUMMED.search(text) or re.match(rf"[ -]?mg(?: \w+)? {_PILLS}", text[figure.end :]):
        return None
    # Where another of the part's doses of this drug is in the record, this one may be a step, or in a combination.
    said = [each for each in figures_in(text) if each.unit == "mg" and _drug_of(each, text, _REACH) == drug]
    others = []
    for row in _rows_on(drug, rows):
        wording = _wording(row)
        strengths = {found.start(1) for found in _SEVERAL_PILLS.finditer(wording)}
        for dose in figures_in(wording.replace("mg/", "mg ")):
            if dose.start in strengths:
                continue
            if any(_is_same_dose(each, text, dose, wording) for each in said):
                return None
            is_alike = bool(_PER_SIZE.match(text, figure.end)) == bool(_PER_SIZE.match(wording, dose.end))
            if dose.unit == "mg" and is_alike and _drug_of(dose, wording).startswith(drug):
                others.append((abs(dose.value - figure.value), row, f"{dose.text} mg"))
    if not others:
        return None
    _, row, nearest = min(others, key=lambda other: other[0])
    return Comparison(figure, Answer.CONFLICTS, row, nearest, is_sure=True)


def _rows_on(drug: str, rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.topic in DOSED and not row.is_tabular and drug in _wording(row).lower()]


def _wording(row: Row) -> str:
    return f"{row.context}: {row.name}"


def _is_same_dose(figure: Figure, text: str, dose: Figure, wording: str) -> bool:
    """10 mg daily is 5 mg twice a day. A record may also leave out the unit, as in "5 or 10 mg"."""
    factors = [1.0, 1000.0 if dose.unit == "g" else 0.001 if dose.unit == "ug" else 1.0]
    is_said_split = bool(_SPLIT_DAY.search(text, figure.end, figure.end + _REACH))
    is_split = bool(_SPLIT_DAY.search(wording)) and not _WHOLE_DAY.match(wording, dose.end)
    if is_said_split != is_split:
        factors += [2, 3] if is_split else [1 / 2, 1 / 3]
    if days := _ON_SOME_DAYS.match(wording, dose.end):
        factors.append(int(days[1]))
    return dose.unit in ("", "g", "mg", "ug") and any(figure.accepts(dose.value * factor) for factor in factors)


def _drug_of(dose: Figure, text: str, reach: int = 0) -> str:
    """The drug right after a dose, as in "25 mg of oral X", or else the first word of the last name before it."""
    after = re.match(r"[ -]?mg\S*(?: of)?(?: oral| \w+ous)? (\w+)", text[dose.end :])
    if after and is_drug(after[1]):
        return after[1].lower()
    words = reversed(re.findall(r"\w+|[^\w\s]", text[: dose.start][-reach:]))
    name = list(itertools.takewhile(is_drug, itertools.dropwhile(lambda word: not is_drug(word), words)))
    return name[-1].lower() if name else ""
