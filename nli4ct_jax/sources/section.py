"""Collects a section's lines, and finds which criteria stand under which."""

import dataclasses
import re
from collections.abc import Callable, Sequence

from nli4ct_jax.core.trial import Cell, Line, Topic

Headings = tuple[Line, ...]

_MARKER = re.compile(r"[ \t]*((?:(?:[-*+•]|\d{1,3}[.)])[ \t]+)*)")
_NAMES_CRITERIA = re.compile(r"\b(in|ex)clusions?\b", re.IGNORECASE)
_BARE_HEADING = re.compile(r"\W*(?:(?!no\b)\w+ ){0,2}(?:in|ex)clusions?(?: criteri\w+(?: \S+){0,5})?\W*", re.IGNORECASE)
_LONGEST_HEADING = 120


@dataclasses.dataclass
class Section:
    name: str
    lines: list[Line] = dataclasses.field(default_factory=list)

    def add(self, path: str, text: str, topic: Topic, headings: Headings = (), cell: Cell | None = None) -> Line:
        self.lines.append(Line(path, self.name, len(self.lines), text, topic, headings, cell))
        return self.lines[-1]

    def heading(self, path: str, text: str, above: Headings = ()) -> Headings:
        """Adds a heading, and returns those that are then in force."""
        return (*above, self.add(path, text, Topic.HEADING, above))

    def paragraphs(self, path: str, text: str, topic: Topic, headings: Headings = (), label: str = "") -> None:
        """A line for each paragraph, with the `label` before the first."""
        for number, paragraph in enumerate(filter(None, map(str.split, text.splitlines()))):
            self.add(f"{path}#{number}", " ".join([label] * bool(label and not number) + paragraph), topic, headings)


def add_criteria(
    section: Section, path: str, written: Sequence[str], spell: Callable[[str], str] | None = None
) -> None:
    """With `spell`, the lines are Markdown: it is applied to each, and markers and blank lines are dropped."""
    topic = Topic.CRITERION
    block: Headings = ()  # "Exclusion Criteria:".
    group: Headings = ()  # That, and a heading within it such as "CARDIAC:".
    parents: list[tuple[int, Line]] = []  # The list items that are open, with their indents.
    for number, raw in enumerate(written):
        marker = _MARKER.match(raw)
        assert marker
        bare, indent = raw[marker.end() :].strip(), marker.start(1)
        if spell and not bare:
            continue
        place, text = f"{path}#{number}", spell(bare) if spell else raw
        opened = _opened_topic(bare)
        if opened and (bare.endswith(":") or _BARE_HEADING.fullmatch(bare)):
            topic, parents = opened, []
            block = group = section.heading(place, text)
        elif opened:  # As in "Exclusion criteria: pregnancy".
            topic, parents, block, group = opened, [], (), ()
            section.add(place, text, topic)
        elif bare.endswith(":") and ((spell and not marker[1] and not indent) or bare.isupper()):
            group, parents = (*block, section.add(place, text, topic, block)), []
        else:
            parents = [(depth, line) for depth, line in parents if depth < indent]
            line = section.add(place, text, topic, (*group, *(line for _, line in parents)))
            parents += [(indent, line)] * bool(marker[1])


def _opened_topic(text: str) -> Topic | None:
    """Which kind of criteria a heading opens. Prose that speaks of exclusion is no heading."""
    title, colon, rest = text.partition(":")
    if rest.strip() or not colon:
        is_heading = bool(_BARE_HEADING.fullmatch(title))
    else:
        is_heading = len(title) < _LONGEST_HEADING and not re.match(r"no\b", title, re.IGNORECASE)
    kinds = {kind.lower() for kind in _NAMES_CRITERIA.findall(title)}
    if not (is_heading and kinds):
        return None
    return Topic.CRITERION if len(kinds) > 1 else Topic.INCLUSION if "in" in kinds else Topic.EXCLUSION
