"""Finds the headings and the table cells in NLI4CT's lines, and in plain text."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

from nli4ct_jax.core.trial import ADVERSE_EVENTS, ELIGIBILITY, INTERVENTION, NO_SECTION, RESULTS, Cell, Topic, Trial
from nli4ct_jax.sources import shape
from nli4ct_jax.sources.section import Headings, Section, add_criteria

# NLI4CT's longest section has 12,837. One that is far longer came from elsewhere, and is searched, not read whole.
_LONGEST_EXCERPT = 16_000
_DEEPEST = 5  # An outcome's heading, title and time frame, and a group's heading and title.
_EVENT = re.compile(
    r"(?P<term>[^/]{0,200}?\S)[ *]+(?:\[\d+\])*(?P<count>\d{1,9})/(?P<size>\d{1,9}) \((?P<share>[\d.]+)%\)"
)
_VALUE = re.compile(
    r"(?:(?P<category>.{1,300}): )?(?P<value>NA|-?\d*\.?\d+)\s*(?:\[\d+\]\s*)?"
    r"(?:\((?:(?P<low>\S+) to (?P<high>\S+)|(?P<spread>[\d.]+)|[\d.]+%)\)|[\d.]+%)?"
)


def trial_of_sections(name: str, sections: Mapping[str, Sequence[str]]) -> Trial:
    """Blank lines stay, since evidence indices count them."""
    lines = []
    for title, texts in sections.items():
        section = Section(title)
        if title == ELIGIBILITY:
            add_criteria(section, title, texts)
        else:
            reader = _Reader(section)
            for text in texts:
                reader.read(text)
        lines += section.lines
    excerpts = frozenset(title for title, texts in sections.items() if sum(map(len, texts)) <= _LONGEST_EXCERPT)
    return Trial(name, tuple(lines), excerpts=excerpts - {NO_SECTION})


class _Reader:
    """Holds what the lines so far have said of those to come."""

    def __init__(self, section: Section):
        self._section = section
        self._outcome: Headings = ()
        self._headings: Headings = ()
        self._awaits_title = False
        self._blank = Cell(section.name, "", "", "")
        self._in_values = False

    def read(self, written: str) -> None:
        section, text = self._section, written.strip()
        path = f"{section.name}#{len(section.lines)}"
        if text == shape.OUTCOME:
            self._outcome = self._headings = section.heading(path, written)
            self._blank, self._awaits_title, self._in_values = Cell(path, "", "", ""), True, False
        elif shape.GROUP_HEADING.fullmatch(text):
            self._outcome = self._outcome if text.startswith(shape.RESULTS) else ()
            self._headings = section.heading(path, written, self._outcome)
            self._awaits_title, self._in_values = section.name == INTERVENTION, False
            self._set(arms=(f"Cohort {text.split()[-1].rstrip(':')}",), denominator=None)
        elif self._awaits_title or (
            0 < len(self._headings) < _DEEPEST and text.startswith((shape.TITLE, shape.TIME_FRAME))
        ):
            self._read_title(path, written)
        else:
            topic, cell = self._event(text) or self._result(text) or (Topic.TEXT, None)
            topic = Topic.ARM if topic == Topic.TEXT and section.name == INTERVENTION else topic
            section.add(path, written, topic, self._headings, cell)

    def _read_title(self, path: str, written: str) -> None:
        is_of_outcome, text = bool(self._outcome) and self._headings == self._outcome, written.strip()
        self._headings, self._awaits_title = self._section.heading(path, written, self._headings), False
        if text.startswith(shape.TIME_FRAME):
            self._set(time_frame=text.removeprefix(shape.TIME_FRAME).strip())
        elif is_of_outcome:
            self._set(measure=text)
        else:
            self._set(arms=(text.removeprefix(shape.TITLE).strip(),))
        self._outcome = self._headings if is_of_outcome else self._outcome

    def _event(self, text: str) -> tuple[Topic, Cell] | None:
        if not (found := _EVENT.match(text)) or self._section.name not in (ADVERSE_EVENTS, NO_SECTION):
            return None
        size, is_other = int(found["size"]), shape.OTHER in text[found.end() :]
        count = int(found["count"])
        # In some of NLI4CT's lines a footnote's digit is glued to the count, and the percentage is right.
        if size and re.fullmatch(r"\d+\.\d\d", found["share"]) and abs(100 * count / size - float(found["share"])) > 1:
            count = round(size * float(found["share"]) / 100)
        if found["term"] == shape.DEATHS:
            topic = Topic.DEATHS
        elif found["term"] == shape.TOTAL:
            topic = Topic.OTHER_TOTAL if is_other else Topic.SERIOUS_TOTAL
        else:
            topic = Topic.OTHER_EVENT if is_other else Topic.SERIOUS_EVENT
        term = shape.TOTALS.get(topic, found["term"])
        return topic, Cell(
            topic, f"{topic}:{term}", term, str(count), arms=self._blank.arms, is_count=True, denominator=size
        )

    def _result(self, text: str) -> tuple[Topic, Cell] | None:
        if self._section.name != RESULTS or not self._outcome:
            return None
        if text.startswith(shape.ANALYSED) and re.fullmatch(r"\d{1,9}", size := text.split()[-1]):
            self._set(denominator=int(size))
            row = f"{self._blank.table}:analysed"
            return Topic.ANALYSED, Cell(
                row, row, self._blank.measure, size, "Number of participants", self._blank.arms, is_count=True
            )
        if text.startswith(shape.UNIT):
            unit, _, text = text.removeprefix(shape.UNIT).strip().partition("  ")
            kind, _, dispersion = self._section.lines[-1].text.strip().removeprefix("Measure Type: ").partition(" (")
            self._set(unit=unit, statistic=kind, dispersion=dispersion.rstrip(")"))
            self._set(is_count=shape.counts_participants(kind, unit))
            self._in_values = True
        if not (self._in_values and (found := _VALUE.fullmatch(text.strip()))):
            return None
        said = found.groupdict("")
        return Topic.OUTCOME, dataclasses.replace(
            self._blank,
            row=f"{self._blank.table}:{said['category']}",
            category=said["category"],
            value=said["value"],
            spread=said["spread"],
            interval=(said["low"], said["high"]),
        )

    def _set(self, **fields: Any) -> None:
        self._blank = dataclasses.replace(self._blank, **fields)
