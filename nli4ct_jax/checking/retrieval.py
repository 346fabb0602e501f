"""Finds the few rows of a trial that bear on a part."""

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jaxtyping import Float

from nli4ct_jax.checking import ranker
from nli4ct_jax.checking.index import Index, Matches, Numbers
from nli4ct_jax.checking.rows import Row
from nli4ct_jax.core.trial import NO_SECTION, Topic, Trial
from nli4ct_jax.engine.sentence_encoder import SentenceEncoder

_MOST_ROWS, _SHORTLIST, _TRIALS_KEPT = 12, 128, 32
_SERIOUSNESS = re.compile(r"\b(?P<not>non-?|not )?serious", re.IGNORECASE)
_OTHER_TABLE = 2.0  # In logits.


@dataclasses.dataclass(frozen=True)
class Retrieved:
    rows: Mapping[Row, float]  # Best first, each with its probability given that some row bears on the part.
    silence: float  # The probability that none does.
    index: Index
    ranking: Sequence[Row] = ()  # All that may be read, best first.


class Retriever:
    def __init__(self, precision: str = "auto"):
        self.encoder, self._weights = SentenceEncoder(precision), ranker.load()
        self.index = functools.lru_cache(_TRIALS_KEPT)(functools.partial(Index, encoder=self.encoder))

    def retrieve(self, text: str, trial: Trial, section: str = NO_SECTION, preceding: str = "") -> Retrieved:
        """A `section` confines the search."""
        index = self.index(trial)
        allowed = np.flatnonzero([not section or row.lines[0].section in (section, NO_SECTION) for row in index.rows])
        if not allowed.size:
            return Retrieved({}, 1.0, index)
        logits = self._logits(index.matcher(text, preceding), allowed)
        # A term can be in both tables of events, and the part says which it means.
        if said := _SERIOUSNESS.search(text):
            other = Topic.SERIOUS_EVENT if said["not"] else Topic.OTHER_EVENT
            logits -= _OTHER_TABLE * np.array([index.rows[number].topic == other for number in allowed])
        total = np.logaddexp.reduce(logits)
        rows: dict[Row, float] = {}
        order = np.argsort(-logits, kind="stable")
        for place in order[:_MOST_ROWS]:
            row = index.rows[allowed[place]]
            if not any(_repeats(row, better) for better in rows):
                rows[row] = float(np.exp(logits[place] - total))
        return Retrieved(
            rows, float(np.exp(-np.logaddexp(0, total))), index, [index.rows[number] for number in allowed[order]]
        )

    def _logits(self, match: Callable[[Numbers], Matches], allowed: Numbers) -> Float[np.ndarray, " rows"]:
        """Encoding a row is slow, so at first only those are that rank best without it. Silence needs all of them."""

        def ranked(encoded: Numbers) -> Float[np.ndarray, " rows"]:
            return ranker.logits(self._weights, match(encoded))[allowed].astype(float)

        if len(allowed) > _SHORTLIST:
            logits = ranked(allowed[np.argsort(-ranked(allowed[:0]), kind="stable")[:_SHORTLIST]])
            if np.logaddexp.reduce(logits) > 0:
                return logits
        return ranked(allowed)


def _repeats(row: Row, better: Row) -> bool:
    """An outcome's results give all that its registration does, and an arm's description may stand under two titles."""
    if row.topic == Topic.REGISTERED_OUTCOME and better.topic == Topic.OUTCOME:
        return (row.cell.measure, row.cell.rank) == (better.cell.measure, better.cell.rank)
    return row.topic == Topic.ARM and row.name == better.name
