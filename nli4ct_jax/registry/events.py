"""The Adverse Events section: deaths, serious events and other events, for each group."""

import collections
from collections.abc import Iterator, Sequence

from nli4ct_jax.data import shape
from nli4ct_jax.registry import schema
from nli4ct_jax.registry.groups import Numbering


def event_lines(events: schema.Events, groups: Numbering) -> Iterator[str]:
    for number, group in groups.number(events.event_groups):
        yield from groups.opening(shape.EVENTS, number, group)
        if group.deaths_num_affected is not None:
            yield shape.event_line(shape.DEATHS, group.deaths_num_affected, group.deaths_num_at_risk)
        for table, listed, affected, at_risk in (
            (shape.SERIOUS, events.serious_events, group.serious_num_affected, group.serious_num_at_risk),
            (shape.OTHER, events.other_events, group.other_num_affected, group.other_num_at_risk),
        ):
            if affected is not None:
                yield shape.event_line(shape.TOTAL, affected, at_risk, table)
            yield from _table(table, listed, group, at_risk)
    if events.event_groups:
        yield shape.REPORTING
        if threshold := events.frequency_threshold.removesuffix("%"):
            yield f"Non-serious events are listed only above a frequency threshold of {threshold}% in some group."
        if events.time_frame:
            yield f"{shape.TIME_FRAME} {events.time_frame}"
        yield from schema.paragraphs(events.description)


def _table(table: str, events: Sequence[schema.Event], group: schema.Group, at_risk: int | None) -> Iterator[str]:
    uses = collections.Counter(event.term for event in events)
    for event in sorted(events, key=lambda event: event.organ_system.casefold()):
        # The same term under two organ systems is two events.
        term = event.term if uses[event.term] == 1 or not event.organ_system else f"{event.term} ({event.organ_system})"
        notes = f"; {event.notes}" if event.notes else ""
        for count in (each for each in event.stats if each.group_id == group.id):
            if count.num_affected is not None:
                size = at_risk if count.num_at_risk is None else count.num_at_risk
                yield shape.event_line(term, count.num_affected, size, table) + notes
            else:
                occurred = "" if count.num_events is None else f"{count.num_events} events, "
                yield f"{term}: {occurred}number of participants not reported, {table}{notes}"
