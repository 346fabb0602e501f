"""Rows that a part's figures and design words call for, beside those that rank best for it as a whole.

A sentence of an abstract says many things, and the best rows may all bear on one of them.
"""

import re
from collections.abc import Iterator, Sequence

from nli4ct_jax.checking import units
from nli4ct_jax.checking.arithmetic import compare
from nli4ct_jax.checking.comparison import Answer, is_telling
from nli4ct_jax.checking.figures import TIMELINE, Figure, Role
from nli4ct_jax.checking.owners import Sentence
from nli4ct_jax.checking.protocol import DOSED
from nli4ct_jax.checking.quantities import quantities_of
from nli4ct_jax.checking.rows import Row
from nli4ct_jax.core.trial import Topic

_DESIGN_WORDS = {
    Topic.MASKING: re.compile(r"open[- ]label|(?:single|double|triple)[- ](?:blind|mask)|unblinded", re.IGNORECASE),
    Topic.PHASE: re.compile(r"\bphase[- ](?:[1-4]|I)", re.IGNORECASE),
}
_SEARCHED_ROWS, _BEST_ROWS = 80, 12
_RESULTS = (Topic.OUTCOME, Topic.ANALYSIS)


def called_for(sentence: Sentence, read: Sequence[Row], ranking: Sequence[Row]) -> Iterator[Row]:
    """`read` are the rows that are read already, and `ranking` all of them, best first."""
    for topic, said in _DESIGN_WORDS.items():
        yield from [row for row in ranking if row.topic == topic and row.cells and said.search(sentence.text)][:1]
    left = [
        each.figure
        for each in compare(sentence, read)
        if each.answer != Answer.MATCHES and each.figure.role not in TIMELINE
    ]
    if not (left and read):
        return
    others = [row for row in ranking[:_SEARCHED_ROWS] if row not in read]
    yield from _results(read[0], left, ranking, read)
    tables = {row.cell.table for row in read if row.cells}
    telling = list(filter(is_telling, left))
    for row in others:
        is_kin = row.cells and row.topic in _RESULTS and row.cell.table in tables
        found = [figure for figure in telling if _matches([figure], row)]
        # One figure is enough in a table that is read already, and so is an exact p value in one of the best rows.
        is_own_p = row in ranking[:_BEST_ROWS] and any(figure.role == Role.P_VALUE for figure in found)
        if len(found) > 1 or (found and is_kin) or is_own_p:
            telling = [figure for figure in telling if figure not in found]
            yield row
    for figure in left:
        if figure.unit == "mg":
            yield from [row for row in ranking if row.topic in DOSED and _matches([figure], row, "mg")][:1]
        elif figure.unit == units.PEOPLE:
            yield from [row for row in ranking if row.topic == Topic.ENROLMENT and _matches([figure], row)][:1]


def _results(best: Row, figures: Sequence[Figure], ranking: Sequence[Row], read: Sequence[Row]) -> Iterator[Row]:
    """Where the best row is of an outcome, that outcome's values, and its analysis if a figure is of that kind."""
    if best.topic not in (Topic.REGISTERED_OUTCOME, Topic.OUTCOME, Topic.ANALYSIS):
        return
    is_analysed = any(figure.role in (Role.RATIO, Role.P_VALUE) for figure in figures)
    for topic in (Topic.OUTCOME, Topic.ANALYSIS)[: 1 + is_analysed]:
        own = [row for row in ranking if row.topic == topic and row.cell.measure == best.cell.measure]
        yield from own[:1] * all(row not in read for row in own)


def _matches(figures: Sequence[Figure], row: Row, unit: str = "") -> int:
    """How many of the figures the row states, or with a `unit` gives in that unit."""
    values = [abs(each.value) for each in quantities_of(row) if (each.unit == unit if unit else each.is_stated)]
    return sum(any(abs(value - abs(figure.value)) <= figure.slack for value in values) for figure in figures)
