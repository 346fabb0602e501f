"""Gives the same group the same number in every table. The registry's ids and order hold only within one table."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from nli4ct_jax.core.trial import Topic
from nli4ct_jax.sources import abbreviations, shape
from nli4ct_jax.sources.registry.schema import Group
from nli4ct_jax.sources.section import Headings, Section

_FILLERS = frozenset(["patients", "participants", "subjects", "with", "who", "received", "group", "arm", "the", "then"])
_TOTAL = re.compile(r"(?:total|overall|all)(?: (?:study|treated|enrolled|participants|patients|subjects))*", re.I)
UNTITLED = "(untitled group)"


class _Known(NamedTuple):
    number: int
    group: Group
    table: Sequence[Group]


class Numbering:
    """Two groups share a number only on good grounds, since a wrong match gives one arm another's results."""

    def __init__(self, titles: Iterable[str] = ()):
        """`titles` are those of all the record's groups, which may define abbreviations."""
        self._abbreviations = abbreviations.definitions("; ".join(dict.fromkeys(titles)))
        self._known: list[_Known] = []
        self._numbers: dict[tuple[tuple[str, ...], ...], dict[int, int]] = {}
        self._described: set[tuple[str, int, str]] = set()

    def number[AnyGroup: Group](self, table: Sequence[AnyGroup]) -> list[tuple[int, int, AnyGroup]]:
        """The number, the place in the table and the group itself, in the order of the numbers."""
        key = tuple((group.id, group.title, group.description) for group in table)
        if key not in self._numbers:
            self._numbers[key] = self._matched([self._spelled_out(group) for group in table])
        return sorted(((number, place, table[place]) for place, number in self._numbers[key].items()))

    def opening(self, section: Section, block: str, number: int, path: str, group: Group, above: Headings) -> Headings:
        """Adds a group's heading and title, and its description unless the section has given it already."""
        headings = section.heading(path, shape.group_heading(block, number), above)
        headings = section.heading(f"{path}.title", f"{shape.TITLE} {group.title or UNTITLED}", headings)
        if (key := (section.name, number, group.description)) not in self._described:
            self._described.add(key)
            section.paragraphs(f"{path}.description", group.description, Topic.ARM, headings[-2:], shape.DESCRIPTION)
        return headings

    def _matched(self, table: Sequence[Group]) -> dict[int, int]:
        numbers: dict[int, int] = {}

        def match(is_same: Callable[[Group, _Known], bool]) -> None:
            found = {
                (place, known.number)
                for place, group in enumerate(table)
                for known in self._known
                if place not in numbers and known.number not in numbers.values() and is_same(group, known)
            }
            rivals = {(a, b): sum(a == place or b == number for place, number in found) for a, b in found}
            numbers.update(pair for pair, count in rivals.items() if count == 1)

        match(lambda a, b: (a.id, a.title, a.description) == (b.group.id, b.group.title, b.group.description))
        match(lambda a, b: bool(a.title) and _words(a.title) == _words(b.group.title))
        match(lambda a, b: _same_name(a, b.group) or _same_name(b.group, a))
        match(lambda a, b: _same_description(a, b.group, b.table) or _same_description(b.group, a, table))
        match(lambda a, b: len(b.table) == len(table) == 1 and (_adds_dose(a, b.group) or _adds_dose(b.group, a)))
        for place, group in enumerate(table):
            number = numbers.setdefault(place, 1 + max((known.number for known in self._known), default=0))
            self._known.append(_Known(number, group, table))
        return numbers

    def _spelled_out(self, group: Group) -> Group:
        """So that "SC Abatacept" is "Subcutaneous (SC) Abatacept"."""
        title = group.title
        for short, long in self._abbreviations.items():
            title = re.sub(rf"\b{short}\b", long.replace("\\", ""), title.replace(f"({short})", ""))
        return group.model_copy(update={"title": title})


def is_total(group: Group, table: Sequence[Group]) -> bool:
    return len(table) > 1 and bool(_TOTAL.fullmatch(group.title))


@functools.lru_cache(maxsize=4096)
def _words(text: str) -> list[str]:
    """Signs are kept, since HER2+ is not HER2-. So is order, since a crossover trial's groups differ only in that."""
    return re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+|[+<>=]|(?<=\w)-(?!\w)", text.casefold())


def _name(group: Group) -> list[str]:
    """So "A first, B second" is "A then B"; but "first line" is not "second line"."""
    words = _words(group.title)
    order = {"first", "second"} if "first" in words and not {"then", "second"}.isdisjoint(words) else set()
    return [word for word in words if word not in _FILLERS | order]


def _same_name(group: Group, other: Group) -> bool:
    """But for words such as "patients", or a label in front, as in "Arm B: Placebo" and "Placebo"."""
    name, bare = _name(group), _name(other)
    return bool(bare) and (name == bare or (name[1:] == bare and bool(re.fullmatch(r"\w|i+|iv", name[0]))))


def _same_description(group: Group, other: Group, table: Sequence[Group]) -> bool:
    """Strata often share a description, so no other group of `other`'s table may extend the title too."""
    alike = bool(group.description) and _words(group.description) == _words(other.description)
    is_described = bool(group.title) and _words(group.title) == _words(other.description)
    return is_described or (alike and [each for each in table if set(_name(group)) <= set(_name(each))] == [other])


def _adds_dose(group: Group, other: Group) -> bool:
    """As "Denosumab 120 mg Q4W" does to "Denosumab"."""
    name, bare = _name(group), _name(other)
    return 0 < len(bare) < len(name) and name[: len(bare)] == bare and name[len(bare)][0].isdigit()
