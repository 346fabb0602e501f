"""Gives the same group the same number in every table. The registry's ids and order hold only within one table."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from nli4ct_jax.data import shape
from nli4ct_jax.registry.schema import Group, paragraphs

AnyGroup = TypeVar("AnyGroup", bound=Group)

_FILLERS = frozenset(["patients", "participants", "subjects", "with", "who", "received", "group", "arm", "the"])
UNTITLED = "(untitled group)"


class Numbering:
    """Two groups share a number only on good grounds, since a wrong match gives one arm another's results."""

    def __init__(self) -> None:
        self._known: list[tuple[int, Group, bool]] = []  # With whether it was alone in its table.
        self._described: set[tuple[str, int, str]] = set()

    def number(self, table: Sequence[AnyGroup]) -> list[tuple[int, AnyGroup]]:
        """A table's groups with their numbers, in the order of those."""
        numbers: dict[int, int] = {}

        def match(is_same: Callable[[Group, Group, bool], bool]) -> None:
            found = {
                (place, number)
                for place, group in enumerate(table)
                for number, known, was_alone in self._known
                if place not in numbers and number not in numbers.values() and is_same(group, known, was_alone)
            }
            rivals = {(a, b): sum(a == place or b == number for place, number in found) for a, b in found}
            numbers.update(pair for pair, count in rivals.items() if count == 1)

        match(lambda a, b, _: (a.id, a.title, a.description) == (b.id, b.title, b.description))
        match(lambda a, b, _: bool(a.title) and _words(a.title) == _words(b.title))
        match(lambda a, b, _: _same_name(a, b) or _same_name(b, a))
        match(lambda a, b, _: _same_description(a, b) or _same_description(b, a))
        match(lambda a, b, was_alone: was_alone and len(table) == 1 and (_adds_dose(a, b) or _adds_dose(b, a)))
        for place, group in enumerate(table):
            number = numbers.setdefault(place, 1 + max((number for number, _, _ in self._known), default=0))
            if (entry := (number, group, len(table) == 1)) not in self._known:
                self._known.append(entry)
        return sorted(((number, table[place]) for place, number in numbers.items()), key=lambda pair: pair[0])

    def opening(self, block: str, number: int, group: Group) -> list[str]:
        """A group's heading and title, and its description unless the section has given it already."""
        lines = [shape.group_heading(block, number), f"{shape.TITLE} {group.title or UNTITLED}"]
        key = ("events" if block == shape.EVENTS else "results", number, group.description)
        if key not in self._described and (described := paragraphs(group.description)):
            self._described.add(key)
            lines += [f"{shape.DESCRIPTION} {described[0]}", *described[1:]]
        return lines


def _words(text: str) -> list[str]:
    """Signs are kept, since HER2+ is not HER2-. So is order, since a crossover trial's groups differ only in that."""
    return re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+|[+<>=]|(?<=\w)-(?!\w)", text.casefold())


def _name(group: Group) -> list[str]:
    return [word for word in _words(group.title) if word not in _FILLERS]


def _same_name(group: Group, other: Group) -> bool:
    """But for words such as "patients", or a label in front, as in "Arm B: Placebo" and "Placebo"."""
    name, bare = _name(group), _name(other)
    return bool(bare) and (name == bare or (name[1:] == bare and bool(re.fullmatch(r"\w|i+|iv", name[0]))))


def _same_description(group: Group, other: Group) -> bool:
    """Strata often share a description, so one title must also add nothing to the other group's words."""
    alike = bool(group.description) and _words(group.description) == _words(other.description)
    is_described = bool(group.title) and _words(group.title) == _words(other.description)
    return is_described or (alike and set(_name(group)) <= set(_name(other)))


def _adds_dose(group: Group, other: Group) -> bool:
    """As "Denosumab 120 mg Q4W" does to "Denosumab"."""
    name, bare = _name(group), _name(other)
    return 0 < len(bare) < len(name) and name[: len(bare)] == bare and name[len(bare)][0].isdigit()
