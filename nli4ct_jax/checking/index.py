"""A trial's rows, made ready to be matched with a part by words, by meaning and by figures.

The ranker's weights depend on the order and the meaning of these features: after a change, train it again.
"""

import collections
import math
import re
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from nli4ct_jax.checking import units, words
from nli4ct_jax.checking.figures import Figure, Role, figures_in
from nli4ct_jax.checking.quantities import level, stated_quantities
from nli4ct_jax.checking.rows import Row, rows_of
from nli4ct_jax.core.trial import Topic, Trial
from nli4ct_jax.engine.sentence_encoder import SentenceEncoder, unit_length
from nli4ct_jax.sources import abbreviations

WORD_BUCKETS = 2048
_PREFIX, _LONGEST_PHRASE, _FEW_WORDS = 5, 4, 14
_FILLERS = frozenset(words.words("a an and at by for had in of on or than the to was were with patients participants"))
_TOPICS = {topic: number for number, topic in enumerate(Topic)}
_KINDS = (Role.PERCENT, Role.RATIO, Role.P_VALUE, Role.LIMIT, Role.SIZE, Role.VALUE)

Numbers = Int[np.ndarray, " rows"]


class Matches(NamedTuple):
    """What the ranker is given of one part and some rows."""

    part: Float[np.ndarray, "*parts width"]
    words: Float[np.ndarray, "*parts buckets"]
    features: Float[np.ndarray, "*parts rows features"]
    topics: Int[np.ndarray, "*parts rows"]
    names: Float[np.ndarray, "*parts rows width"]


class Index:
    def __init__(self, trial: Trial, encoder: SentenceEncoder):
        self.rows = rows = rows_of(trial)
        self.encoder, self._other_names = encoder, trial.other_names
        names, contexts = [row.name for row in rows], [row.context for row in rows]
        self._abbreviations = abbreviations.definitions(" ; ".join(dict.fromkeys(names + contexts)))
        arms = [" ; ".join(dict.fromkeys(arm for cell in row.cells for arm in cell.arms)) for row in rows]
        details = [f"{row.cell.time_frame} {row.cell.unit} {row.cell.statistic}" if row.cells else "" for row in rows]
        self._fields = [_Field(texts) for texts in (names, contexts, arms, details)]
        self._arm_terms = self._fields[2].columns.keys()
        self._is_known_by_context = np.array([row.topic in (Topic.OUTCOME, Topic.ANALYSIS) for row in rows], bool)
        self._topics = np.array([_TOPICS[row.topic] for row in rows], int)
        tables: dict[object, int] = {}
        is_joined = (Topic.OUTCOME, Topic.ANALYSIS, Topic.BASELINE)
        self._tables = np.array(
            [tables.setdefault(row.cell.table if row.topic in is_joined else row, len(tables)) for row in rows], int
        )
        stated = [(number, each) for number, row in enumerate(rows) for each in stated_quantities(row)]
        self._owners = np.array([number for number, _ in stated], int)
        self._values, self._slacks = np.abs([(each.value, each.slack) for _, each in stated]).reshape(-1, 2).T
        self._roles = np.array([each.role.value for _, each in stated], int)
        self._is_time = np.array([each.unit in units.TIMES for _, each in stated], bool)
        self._places = np.array(_places(rows), np.float32)

    def matcher(self, text: str, preceding: str = "") -> Callable[[Numbers], Matches]:
        """`preceding` may define abbreviations.

        The function takes the rows to match by meaning too, which is slow the first time. The others' vectors are zero.
        """
        known = self._abbreviations | abbreviations.definitions(preceding)
        spelled = re.sub(
            r"\b([A-Z][\w-]*?)s?\b", lambda word: f"{word[0]} ({known[word[1]]})" if word[1] in known else word[0], text
        )
        also = [clinical for _, clinical in words.clinical_names(spelled)]
        also += [
            " ".join(names)
            for names in self._other_names
            if any(words.spaced(name) in words.spaced(text) for name in names)
        ]
        terms = _terms(" ; ".join([spelled, *also])) | _shortenings(text, "!", "?")
        tokens = self.encoder.tokens(spelled)
        whole, sums = unit_length(tokens.mean(0)), np.cumsum(tokens, 0)
        phrases = unit_length(np.concatenate([tokens, *(sums[n:] - sums[:-n] for n in range(2, _LONGEST_PHRASE + 1))]))
        own = terms - self._arm_terms
        overlaps = [field.overlap(asked) for field in self._fields[:2] for asked in (terms, own)]
        overlaps += [field.overlap(terms) for field in self._fields[2:]]
        by_words = [*(score for score, _ in overlaps), overlaps[1][0] + overlaps[3][0]]
        by_figures = self._figure_scores(figures := figures_in(text))
        kinds = [
            self._per_row(self._roles == role.value) * any(each.role == role for each in figures) for role in _KINDS
        ]
        kinds.append(
            self._per_row(self._is_time) * any(each.unit in units.TIMES and each.role == Role.VALUE for each in figures)
        )
        bag = _bag(text)

        def match(encoded: Numbers) -> Matches:
            both = self._vectors(encoded)
            scores = [*by_words, *(both @ whole), *(both @ phrases.T).max(-1), *by_figures]
            columns = [*scores, *(score - score.max() for score in scores), *(share for _, share in overlaps), *kinds]
            features = np.concatenate([np.stack(columns, 1, dtype=np.float32), self._places], 1)
            either = np.where(self._is_known_by_context[:, None], both[1], both[0])
            return Matches(whole, bag, features, self._topics, either)

        return match

    def _vectors(self, encoded: Numbers) -> Float[np.ndarray, "2 rows width"]:
        """Of the rows' names, and of their contexts."""
        rows, width = [self.rows[number] for number in encoded], self.encoder.width
        vectors = np.zeros((2, len(self.rows), width), np.float32)
        found = self.encoder.vectors([row.name for row in rows] + [row.context for row in rows])
        vectors[:, encoded] = found.reshape(2, len(rows), width)
        return vectors

    def _per_row(self, values: np.ndarray) -> Float[np.ndarray, " rows"]:
        return np.minimum(np.bincount(self._owners, values, len(self.rows)), 1)

    def _figure_scores(self, figures: Sequence[Figure]) -> list[Float[np.ndarray, " rows"]]:
        """Several of a part's figures in one row, or in one table, are strong evidence of it. Rare ones count most."""
        in_row, in_table = np.zeros(len(self.rows)), np.zeros(len(self.rows))
        for figure in (each for each in figures if each.role != Role.PHASE and each.bound in ("", "~")):
            room = np.maximum(self._slacks, figure.slack) + 0.05 * abs(figure.value) * bool(figure.bound)
            is_alike = (self._roles == Role.PERCENT.value) == (figure.role == Role.PERCENT)
            hits = self._per_row(is_alike & (np.abs(self._values - abs(figure.value)) <= room))
            weight = 1 / math.sqrt(1 + hits.sum())
            in_row += weight * hits
            in_table += weight * (np.bincount(self._tables, hits) > 0)[self._tables]
        return [in_row, in_table]


class _Field:
    """Some texts' terms, weighted by how few of the distinct texts have them."""

    def __init__(self, texts: Sequence[str]):
        numbers: dict[str, int] = {}
        self._numbers = np.array([numbers.setdefault(text, len(numbers)) for text in texts], int)
        self.columns: dict[str, int] = {}
        held = [
            (row, self.columns.setdefault(term, len(self.columns)))
            for text, row in numbers.items()
            for term in sorted(_terms(text) | _shortenings(text, "?", "!"))
        ]
        self._texts, self._held = np.array(held, int).reshape(-1, 2).T
        self._rarity = np.log1p(max(len(numbers), 50) / np.bincount(self._held))
        self._totals = self._weight(np.array([not term.endswith(("!", "?")) for term in self.columns], float))

    def overlap(self, terms: set[str]) -> tuple[Float[np.ndarray, " texts"], Float[np.ndarray, " texts"]]:
        """How much each text shares with the terms, and what share of the text that is."""
        asked = np.zeros(len(self.columns))
        asked[[self.columns[term] for term in terms if term in self.columns]] = 1
        shared = self._weight(asked)
        return np.log1p(shared / 5), np.minimum(shared / self._totals.clip(1), 1)

    def _weight(self, asked: Float[np.ndarray, " terms"]) -> Float[np.ndarray, " texts"]:
        return np.bincount(self._texts, (asked * self._rarity)[self._held], len(self._numbers))[self._numbers]


def _terms(text: str) -> set[str]:
    """Each word, and its beginning, through which "anaemic" meets "anaemia"."""
    kept = set(words.words(text)) - _FILLERS
    return kept | {f"{word[:_PREFIX]}*" for word in kept if word[0].isalpha()}


def _shortenings(text: str, written: str, possible: str) -> set[str]:
    """The abbreviations in a text, and those that its runs of words may have, as "Overall Survival" has OS.

    The two kinds get marks, which are the other way round in a part and in a row: so one's initials meet only what the
    other has written short.
    """
    letters = "".join(word[0] for word in words.words(text) if word not in _FILLERS)
    lengths = range(2 if len(letters) < _FEW_WORDS else 3, 6)
    runs = {letters[at : at + n] + possible for n in lengths for at in range(min(len(letters), 40) - n + 1)}
    return runs | {short.lower() + written for short in re.findall(r"\b([A-Z]{2,5})s?\b", text)}


def _bag(text: str) -> Float[np.ndarray, " buckets"]:
    bag = np.zeros(WORD_BUCKETS, np.float32)
    bag[[zlib.crc32(word[:6].encode()) % WORD_BUCKETS for word in words.words(text) if word[0].isalpha()]] = 1
    return bag


def _places(rows: Sequence[Row]) -> list[list[float]]:
    """What can be said of each row whatever the claim: claims are mostly of the first and the largest."""
    seen: collections.Counter[object] = collections.Counter()
    shares = [
        max((level(cell) or 0 for cell in row.cells if cell.is_count and cell.denominator), default=0) for row in rows
    ]
    largest: dict[Topic, float] = {}
    for row, share in zip(rows, shares, strict=True):
        largest[row.topic] = max(largest.get(row.topic, 1e-9), share)
    places = []
    for row, share in zip(rows, shares, strict=True):
        keys = (row.topic, (row.topic, row.cell.table if row.cells else row.context))
        rank = row.cell.rank if row.cells else ""
        order = (1 / (1 + seen[key]) for key in keys)
        sizes = (math.log1p(len(row.name)) / 4, math.log1p(len(row.context)) / 4, math.log1p(len(row.cells)))
        places.append(
            [*order, *sizes, rank == "primary", rank == "secondary", min(share, 100) / 100, share / largest[row.topic]]
        )
        seen.update(keys)
    return places
