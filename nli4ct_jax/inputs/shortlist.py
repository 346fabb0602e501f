"""Chooses the lines to read in a section that is too long to read whole.

The unit that is ranked is a row: one term or value, with its lines in every arm and table. So a comparison always has
both of its sides.
"""

import dataclasses
import functools
import logging
import re
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from nli4ct_jax.data import shape
from nli4ct_jax.inputs import words
from nli4ct_jax.inputs.examples import TOKENS_PER_SLOT
from nli4ct_jax.inputs.outline import outline

LONG_TOKENS = 3000  # No section of NLI4CT is longer.
# The best rows are read until one window is full. Only rows with this share of the best score may take more room.
_WINDOW_TOKENS, _MOST_TOKENS, _CLOSE = 400, 1500, 0.5
_VALUE = re.compile(r" \d+/[\d?]+|(?::| ) (?=NA\b|[-<>]?\.?\d)")
_UNSAID = {shape.TOTAL: "total adverse events serious overall any", shape.DEATHS: "death"}
_FILLERS = frozenset(words.words("a an and at by for had in of on than the to was were with patients participants"))
# Words of an arm's title say which arm a claim means, and little of which row.
_ARM_WORD_WEIGHT = 0.15
_MOST_ROWS = 200
_PREFIX = 5


@dataclasses.dataclass
class _Row:
    name: str
    outcome: tuple[int, ...]
    weight: float  # Values count for more than the prose around them.
    lines: list[tuple[int, ...]] = dataclasses.field(default_factory=list)  # Each, after those that it needs.
    share: float = 0.0  # The largest share of an arm that had the event.


def shortlist(statement: str, lines: tuple[str, ...], count_tokens: Callable[[str], int]) -> list[int] | None:
    """The indices of the lines to read, in order, or None for all of them."""
    if sum(map(len, lines)) <= LONG_TOKENS or not _is_long(lines, count_tokens):
        return None
    index, positions = _index(lines), outline(lines)
    asked = _terms(" ".join([statement, *(clinical for _, clinical in words.clinical_names(statement))]))
    arm_words = set(asked) & set(index.arms.vocabulary)
    own = [term for term in asked if term not in arm_words]

    def match(field: _Field) -> Float[np.ndarray, " texts"]:
        return field.scores(own) + _ARM_WORD_WEIGHT * field.scores(list(arm_words))

    scores = (match(index.names) + match(index.outcomes)) * [row.weight for row in index.rows]
    # Among rows that match alike, common events come first, which "the most common" needs.
    scores += [0.5 * row.share for row in index.rows]
    arm_scores = dict(zip(index.titles, index.arms.scores(asked), strict=True))
    chosen: set[int] = set()

    def tokens(indices: set[int]) -> int:
        return sum(max(TOKENS_PER_SLOT, count_tokens(lines[i])) for i in indices)

    for number in np.argsort(-scores, kind="stable")[:_MOST_ROWS]:
        groups = index.rows[number].lines
        is_close = scores[number] >= _CLOSE * scores.max() > 0
        room = _MOST_TOKENS if is_close else _WINDOW_TOKENS
        if tokens(whole := chosen.union(*groups)) <= room:
            chosen = whole
        elif not chosen:  # Too many arms for all to fit: those that the claim names come first.
            for group in sorted(
                groups, key=lambda group: -arm_scores.get(max(positions[group[-1]].headings, default=-1), 0)
            ):
                if not chosen or tokens(chosen.union(group)) <= room:
                    chosen.update(group)
    return sorted(chosen)


def _is_long(lines: Sequence[str], count_tokens: Callable[[str], int]) -> bool:
    total = 0
    return any((total := total + count_tokens(line)) > LONG_TOKENS for line in lines)


def _terms(text: str) -> list[str]:
    """Each word, and its beginning, through which "anaemic" meets "anaemia"."""
    kept = [word for word in words.words(text) if word not in _FILLERS]
    return list(dict.fromkeys(kept + [f"{word[:_PREFIX]}*" for word in kept if len(word) >= _PREFIX]))


class _Field:
    """BM25 over some texts. One that is repeated is indexed once, so that its words still count as rare."""

    def __init__(self, texts: Sequence[str]):
        import bm25s  # It starts JAX as it is imported, which must wait until JAX is configured.

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets its own to DEBUG.
        numbers: dict[str, int] = {}
        self._numbers = [numbers.setdefault(text, len(numbers)) for text in texts]
        documents = [_terms(text) for text in numbers]
        self.vocabulary = {term for document in documents for term in document}
        self._ranker = bm25s.BM25()
        if self.vocabulary:
            self._ranker.index(documents, show_progress=False)

    def scores(self, terms: Sequence[str]) -> Float[np.ndarray, " texts"]:
        known = sorted(self.vocabulary.intersection(terms))
        return self._ranker.get_scores(known)[self._numbers].astype(float) if known else np.zeros(len(self._numbers))


class _Index:
    def __init__(self, lines: tuple[str, ...]):
        self.rows = _rows(lines)
        self.names = _Field([_UNSAID.get(row.name, row.name) for row in self.rows])
        self.outcomes = _Field([" ".join(lines[i] for i in row.outcome[1:]) for row in self.rows])
        self.titles = [i for i, line in enumerate(lines) if line.lstrip().startswith(shape.TITLE)]
        self.arms = _Field([lines[i].strip().removeprefix(shape.TITLE) for i in self.titles])


_index = functools.lru_cache(maxsize=16)(_Index)


def _rows(lines: tuple[str, ...]) -> list[_Row]:
    rows: dict[tuple[object, ...], _Row] = {}
    unit: tuple[int, ...] = ()  # The lines that give the kind and the unit of the values that follow.
    for index, (line, position) in enumerate(zip(map(str.strip, lines), outline(lines), strict=True)):
        if line.startswith(shape.UNIT) or position.is_heading:
            unit = () if position.is_heading else (max(index - 1, 0), index)
        if not line or position.is_heading or line.startswith(shape.TITLE):
            continue
        is_preamble = lines[position.block].strip() == shape.OUTCOME
        outcome = position.headings if is_preamble else position.outcome
        name = _VALUE.split(line)[0].removeprefix(shape.UNIT) if position.cohort else line
        is_value = bool(unit) or (name != line and not position.outcome)
        weight = 1.0 if is_value or not (outcome or position.cohort) else 0.5 if is_preamble or name == line else 0.8
        key = (outcome[:1], name) if position.cohort else (index,)
        row = rows.setdefault(key, _Row(name, outcome, weight))
        row.lines.append((*position.context, *unit, index))
        if percent := re.search(r"/\d+ \((\d{1,3}\.\d+)%\)", line):
            row.share = max(row.share, float(percent[1]) / 100)
    return list(rows.values()) or [_Row("", (), 1.0, [(0,)])]
