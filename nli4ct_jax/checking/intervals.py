"""Ties an estimate to its interval: where one of them matches the record, the other must match the same cell."""

import itertools
import math
import re
from collections.abc import Sequence

from nli4ct_jax.checking.comparison import Answer, Comparison, is_telling
from nli4ct_jax.checking.figures import Figure, Role, number_of
from nli4ct_jax.checking.quantities import is_ratio
from nli4ct_jax.core.trial import Topic

_OWN_INTERVAL = re.compile(r"[^\d;()]{0,30}[,;(\[] ?(?:\d\d(?:\.\d+)?% ?[^\d]{2,35})?")


def conflict(figures: Sequence[Figure], found: Sequence[Comparison | None], place: int, text: str) -> Comparison | None:
    """For the figure at `place`, which has matched nothing. `found` is what each of the figures has matched."""
    figure = figures[place]
    if figure.role == Role.LIMIT:
        return _after_its_estimate(figure, found[place - 1], text) if place else None
    return _before_its_interval(figure, found[place + 1 : place + 3], text)


def _before_its_interval(figure: Figure, following: Sequence[Comparison | None], text: str) -> Comparison | None:
    """Two limits that match name the one estimate that the figure before them must be."""
    limits = [each for each in following if each and each.figure.role == Role.LIMIT and each.answer == Answer.MATCHES]
    if len(limits) < 2 or figure.bound or figure.role not in (Role.VALUE, Role.PERCENT, Role.RATIO):
        return None
    low, high = limits
    if not (low.row and low.row is high.row and _OWN_INTERVAL.fullmatch(text, figure.end, low.figure.start)):
        return None
    for cell in low.row.cells if any(is_telling(each.figure) for each in limits) else ():
        own = sorted(abs(number[0]) for number in map(number_of, cell.interval) if number)
        said = sorted((each.figure for each in limits), key=lambda limit: abs(limit.value))
        if len(own) == 2 and all(abs(abs(a.value) - b) <= a.slack + 1e-9 for a, b in zip(said, own, strict=True)):
            return Comparison(figure, Answer.CONFLICTS, low.row, f"{cell.statistic} {cell.value}".strip(), is_sure=True)
    return None


def _after_its_estimate(limit: Figure, estimate: Comparison | None, text: str) -> Comparison | None:
    """An analysis whose estimate matches has the interval that follows it, if that is at the same level."""
    if not (estimate and estimate.answer == Answer.MATCHES and estimate.row and estimate.row.topic == Topic.ANALYSIS):
        return None
    cell, between = estimate.row.cell, text[estimate.figure.end : limit.start]
    if estimate.figure.role == Role.PERCENT and is_ratio(cell):
        return None  # A ratio is given as a reduction, and so are its limits.
    level = re.match(r"\d\d%", cell.dispersion)
    if not (level and level[0] in between and all(cell.interval) and is_telling(estimate.figure)):
        return None
    return Comparison(limit, Answer.CONFLICTS, estimate.row, " to ".join(cell.interval), is_sure=True)


def with_signs(found: Sequence[Comparison]) -> list[Comparison]:
    """An analysis may subtract either arm from the other, but its interval holds zero or not whichever it does."""
    checked = list(found)
    for place, (low, high) in enumerate(itertools.pairwise(found)):
        is_pair = all(each.figure.role == Role.LIMIT and each.answer == Answer.MATCHES for each in (low, high))
        if is_pair and low.row and low.row is high.row and low.row.topic == Topic.ANALYSIS:
            own = [number[0] for number in map(number_of, low.row.cell.interval) if number]
            is_ordered = low.figure.value < high.figure.value
            if len(own) == 2 and is_ordered and math.prod(own) * low.figure.value * high.figure.value < 0:
                nearer = place + (abs(high.figure.value) < abs(low.figure.value))
                record = " to ".join(low.row.cell.interval)
                checked[nearer] = Comparison(found[nearer].figure, Answer.CONFLICTS, low.row, record, is_sure=True)
    return checked
