"""The Adverse Events section: deaths, serious events and other events, for each group."""

import collections
import dataclasses
from collections.abc import Sequence

from nli4ct_jax.core.trial import ADVERSE_EVENTS, Cell, Line, Topic
from nli4ct_jax.sources import shape
from nli4ct_jax.sources.registry import schema
from nli4ct_jax.sources.registry.groups import UNTITLED, Numbering, is_total
from nli4ct_jax.sources.section import Headings, Section

_PATH = "resultsSection.adverseEventsModule"


def event_lines(events: schema.Events, groups: Numbering) -> list[Line]:
    section, threshold = Section(ADVERSE_EVENTS), events.frequency_threshold.removesuffix("%")
    for number, place, group in groups.number(events.event_groups):
        path = f"{_PATH}.eventGroups.{place}"
        headings = groups.opening(section, shape.EVENTS, number, path, group, ())
        arms, total = (group.title or UNTITLED,), is_total(group, events.event_groups)
        blank = Cell("", "", "", "", arms=arms, is_total=total, is_count=True, time_frame=events.time_frame)
        column = _Column(section, headings, group, blank)
        column.total(f"{path}.deathsNumAffected", Topic.DEATHS, group.deaths_num_affected, group.deaths_num_at_risk)
        at_risk = group.serious_num_at_risk
        column.total(f"{path}.seriousNumAffected", Topic.SERIOUS_TOTAL, group.serious_num_affected, at_risk)
        column.table(f"{_PATH}.seriousEvents", Topic.SERIOUS_EVENT, events.serious_events, at_risk)
        at_risk = group.other_num_at_risk
        column.total(f"{path}.otherNumAffected", Topic.OTHER_TOTAL, group.other_num_affected, at_risk)
        column.table(f"{_PATH}.otherEvents", Topic.OTHER_EVENT, events.other_events, at_risk, threshold)
    if events.event_groups:
        headings = section.heading(_PATH, shape.REPORTING)
        if threshold:
            said = f"only above a frequency threshold of {threshold}% in some group"
            said = said if threshold.strip("0.") else "however rare they were"
            section.add(
                f"{_PATH}.frequencyThreshold", f"Non-serious events are listed {said}.", Topic.REPORTING, headings
            )
        section.paragraphs(f"{_PATH}.timeFrame", events.time_frame, Topic.REPORTING, headings, shape.TIME_FRAME)
        section.paragraphs(f"{_PATH}.description", events.description, Topic.REPORTING, headings)
    return section.lines


@dataclasses.dataclass
class _Column:
    """One group's lines."""

    section: Section
    headings: Headings
    group: schema.Group
    blank: Cell

    def total(self, path: str, topic: Topic, affected: int | None, at_risk: int | None) -> None:
        if affected is not None:
            term = shape.DEATHS if topic == Topic.DEATHS else shape.TOTAL
            cell = dataclasses.replace(
                self.blank,
                table=topic,
                row=topic,
                measure=shape.TOTALS[topic],
                value=str(affected),
                denominator=at_risk,
            )
            text = shape.event_line(term, affected, at_risk, shape.SERIOUSNESS.get(topic))
            self.section.add(path, text, topic, self.headings, cell)

    def table(
        self, path: str, topic: Topic, events: Sequence[schema.Event], at_risk: int | None, threshold: str = ""
    ) -> None:
        uses, seriousness = collections.Counter(event.term for event in events), shape.SERIOUSNESS[topic]
        for number, event in sorted(enumerate(events), key=lambda pair: pair[1].organ_system.casefold()):
            # The same term under two organ systems is two events.
            term = event.term + shape.bracketed(event.organ_system * (uses[event.term] > 1))
            for place, count in enumerate(event.stats):
                if count.group_id != self.group.id:
                    continue
                size = at_risk if count.num_at_risk is None else count.num_at_risk
                if count.num_affected is None:
                    occurred = "" if count.num_events is None else f"{count.num_events} events, "
                    text, value = f"{term}: {occurred}number of participants not reported, {seriousness}", ""
                else:
                    text, value = shape.event_line(term, count.num_affected, size, seriousness), str(count.num_affected)
                row = f"{path}.{number}"
                cell = dataclasses.replace(
                    self.blank, table=path, row=row, measure=term, value=value, denominator=size, threshold=threshold
                )
                text = shape.joined("; ", text, event.notes)
                self.section.add(f"{row}.stats.{place}", text, topic, self.headings, cell)
