"""Finds a comparative that the record's figures beside it belie, as in "shorter with A (18.9 vs 10.2 months)"."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from nli4ct_jax.checking.comparison import Answer, Comparison
from nli4ct_jax.checking.figures import Role

_OFTEN = r"(?:common|frequent|often)(?:ly)?"
# The bracket opens with the figures, so that they are of what is compared, and the first is the first arm's.
_COMPARATIVE = re.compile(
    rf"\b(?:(?P<up>longer|later|higher|more {_OFTEN})|(?P<down>shorter|earlier|lower|less {_OFTEN}))"
    r" (?:with|in|among|on) [^(),;]{1,80} \((?:me(?:di)?an,? )?(?=\d)"
)
_TURNS = re.compile(r"\b(?:not|no|neither|nor|compared|versus|vs|than)\b")


def reversals(text: str, comparisons: Sequence[Comparison]) -> Iterator[Comparison]:
    for found in _COMPARATIVE.finditer(text):
        values = [
            each
            for each in comparisons
            if each.figure.start >= found.end() and each.figure.role in (Role.VALUE, Role.PERCENT)
        ]
        # Counts say nothing of arms of different sizes, so shares are taken where there are any.
        shares = [
            each
            for each in values
            if each.figure.role == Role.PERCENT and ")" not in text[found.end() : each.figure.start]
        ]
        pair = (shares or values)[:2]
        if len(pair) < 2 or _TURNS.search(text, 0, found.start()):
            continue
        first, second = pair
        is_paired = re.search(r"\bv(?:s|ersus)?\b", text[first.figure.end : second.figure.start])
        is_count = not shares and first.row and first.row.cells and first.row.cell.is_count
        if (
            not is_paired
            or is_count
            or first.row is not second.row
            or {first.answer, second.answer} != {Answer.MATCHES}
        ):
            continue
        rise = first.figure.value - second.figure.value
        if rise < 0 if found["up"] else rise > 0:
            word = dataclasses.replace(first.figure, text=found["up"] or found["down"], unit="")
            yield Comparison(word, Answer.CONFLICTS, first.row, f"{first.record} and {second.record}", is_sure=True)
