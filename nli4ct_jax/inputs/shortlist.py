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
_WHOLE_TABLE = re.compile(r"(?<!at )\b(?:most|least|commonest|every|only|kinds|types)\b", re.IGNORECASE)
_UNSAID = {shape.TOTAL.rstrip(":"): "adverse events", shape.DEATHS.rstrip(":"): "death"}
_FILLERS = frozenset(
    words.words("a an and at by for had in of on than the to was were with patients participants number reported")
)
# Words of an arm's title say which arm a claim means, and little of which row.
_ARM_WORD_WEIGHT = 0.15
_MOST_ROWS = 200
# A row is taken as named from this score on, which one word that few rows have is enough for.
_NAMED = 0.8
_PREFIX = 5


@dataclasses.dataclass
class _Row:
    name: str
    outcome: tuple[int, ...]
    weight: float  # Values count for more than the prose around them.
    is_value: bool = False
    lines: list[tuple[int, ...]] = dataclasses.field(default_factory=list)  # Each, after those that it needs.
    share: float = 0.0  # The largest share of an arm that had the event.


def shortlist(statement: str, lines: tuple[str, ...], count_tokens: Callable[[str], int]) -> list[int] | None:
    """The indices of the lines to read, in order, or None for all of them."""
    if sum(map(len, lines)) <= LONG_TOKENS or not _is_long(lines, count_tokens):
        return None
    match = _Match(statement, lines)
    rooms = [(row, _MOST_TOKENS if match.is_close(score) else _WINDOW_TOKENS) for score, row in match.rows]
    return match.take(rooms, count_tokens)


def focus(statement: str, lines: tuple[str, ...], count_tokens: Callable[[str], int], room: int) -> list[int] | None:
    """The rows that a claim names, and no others: rows beside the point sway the verdict. None if it names none."""
    match = _Match(statement, lines)
    if not match.named or _WHOLE_TABLE.search(statement):
        return None
    values = [row for score, row in match.rows if row.is_value and match.is_close(score)]
    # An outcome's definition, size and analyses follow its values, as far as there is room.
    beside = [row for _, row in match.rows if row.outcome[:1] == match.named.outcome[:1] != () and not row.is_value]
    return match.take([(row, room) for row in values + beside], count_tokens)


def quoted_lines(statement: str, lines: tuple[str, ...]) -> list[int]:
    """The values of the row that a claim names, in the two arms that it names best. Empty if it names no row."""
    match = _Match(statement, lines)
    return [group[-1] for arm in match.by_arm(match.named)[:2] for group in arm] if match.named else []


class _Match:
    """How well a claim matches a section's rows and arms."""

    def __init__(self, statement: str, lines: tuple[str, ...]):
        index, self._lines, self._wording = _index(lines), lines, words.spaced(statement)
        self._asked = _terms(" ".join([statement, *(clinical for _, clinical in words.clinical_names(statement))]))
        arm_words = [term for term in self._asked if term in index.arm_words]
        own = [term for term in self._asked if term not in index.arm_words]
        matches = (
            each.scores(own) + _ARM_WORD_WEIGHT * each.scores(arm_words) + each.quoted(self._wording)
            for each in (index.names, index.outcomes)
        )
        # Among rows that match alike, common events come first, which "the most common" needs.
        scores = np.add(*matches) * [row.weight for row in index.rows] + [0.5 * row.share for row in index.rows]
        self.rows = [(scores[i], index.rows[i]) for i in np.argsort(-scores, kind="stable")[:_MOST_ROWS]]
        values = (row for score, row in self.rows if row.is_value and score >= _NAMED and self.is_close(score))
        self.named = next(values, None)

    def is_close(self, score: float) -> bool:
        return score >= _CLOSE * self.rows[0][0] > 0

    def take(self, rooms: Sequence[tuple[_Row, int]], count_tokens: Callable[[str], int]) -> list[int]:
        """The lines of each row in turn, if all that is taken then fits the room that the row has."""
        chosen: set[int] = set()

        def tokens(indices: set[int]) -> int:
            return sum(max(TOKENS_PER_SLOT, count_tokens(self._lines[i])) for i in indices)

        for row, room in rooms:
            if tokens(whole := chosen.union(*row.lines)) <= room:
                chosen = whole
            elif not chosen:  # Too many arms for all to fit: those that the claim names come first.
                for group in (group for arm in self.by_arm(row) for group in arm):
                    if not chosen or tokens(chosen.union(group)) <= room:
                        chosen.update(group)
        return sorted(chosen)

    def by_arm(self, row: _Row) -> list[list[tuple[int, ...]]]:
        """The row's lines for each arm. An arm comes the sooner, the more of its title the claim has."""
        arms: dict[str, list[tuple[int, ...]]] = {}
        for group in row.lines:
            arms.setdefault(next((self._lines[i] for i in group if shape.TITLE in self._lines[i]), ""), []).append(
                group
            )

        def named(line: str) -> tuple[bool, float, int]:
            title = line.replace(shape.TITLE, "")
            shared = len(set(_terms(title)).intersection(self._asked))
            return words.spaced(title) in self._wording, shared / max(len(_terms(title)), 1), shared

        return [arms[title] for title in sorted(arms, key=named, reverse=True)]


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
        self._phrases = [words.spaced(text.partition("\n")[0]) for text in numbers]
        documents = [_terms(text) for text in numbers]
        self.vocabulary = {term for document in documents for term in document}
        self._ranker = bm25s.BM25()
        if self.vocabulary:
            self._ranker.index(documents, show_progress=False)

    def scores(self, terms: Sequence[str]) -> Float[np.ndarray, " texts"]:
        known = sorted(self.vocabulary.intersection(terms))
        return self._ranker.get_scores(known)[self._numbers].astype(float) if known else np.zeros(len(self._numbers))

    def quoted(self, wording: str) -> Float[np.ndarray, " texts"]:
        """A bonus where `wording` holds a text's first line word for word, which grows with that line's length."""
        return np.log2([len(phrase.split()) * (phrase in wording) + 1 for phrase in self._phrases])[self._numbers]


class _Index:
    def __init__(self, lines: tuple[str, ...]):
        self.rows = _rows(lines)
        self.names = _Field([_UNSAID.get(row.name, row.name) for row in self.rows])
        self.outcomes = _Field(["\n".join(lines[i] for i in row.outcome[1:]) for row in self.rows])
        titles = {line.replace(shape.TITLE, "") for line in lines if line.lstrip().startswith(shape.TITLE)}
        self.arm_words = {term for title in titles for term in _terms(title)}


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
        name = _VALUE.split(line)[0] if position.cohort else line
        name = name.partition("  ")[2] if line.startswith(shape.UNIT) else name  # The unit is every row's.
        is_value = bool(unit) or (name != line and not position.outcome)
        weight = 1.0 if is_value or not (outcome or position.cohort) else 0.5 if is_preamble or name == line else 0.8
        weight = 0.3 if lines[position.block] == shape.REPORTING else weight
        key = (outcome[:1], name) if position.cohort else (index,)
        row = rows.setdefault(key, _Row(name, outcome, weight, is_value))
        row.lines.append((*position.context, *unit, index))
        if percent := re.search(r"/\d+ \((\d{1,3}\.\d+)%\)", line):
            row.share = max(row.share, float(percent[1]) / 100)
    return list(rows.values()) or [_Row("", (), 1.0, lines=[(0,)])]
