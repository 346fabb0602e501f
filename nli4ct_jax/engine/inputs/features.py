"""What can be said of a line without a model: its word overlap with the claim, and its place.

The evidence head reads these beside the encoder's view of the line. They are computed over the whole section, so
they also tell a window what lies outside it. Trained heads depend on their order and meaning: a change here needs a
new run format version.
"""

import collections
import functools
import math
import re

import numpy as np
from jaxtyping import Float

from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.trial import NLI4CT_SECTIONS
from nli4ct_jax.engine.inputs.blocks import outline

FEATURE_COUNT = 48

_WORD = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?")
_STEM_LETTERS = 5
_COMMON_WORDS = """a an and any are as at be been but by can for from had has have if in is it its may must no not of
on or than that the their there they this to was were which who will with patient participant primary secondary trial
study eligible"""
_COMMON = frozenset(word[:_STEM_LETTERS] for word in _COMMON_WORDS.split())
_COHORT_MENTION = re.compile(r"\b(?:cohort|arm|group)s? ?(\d)(?: and (\d))?\b", re.IGNORECASE)
# Words with which a claim speaks of a whole section, whose lines are then all evidence.
_CUES = tuple(
    re.compile(rf"\b(?:{words})\b", re.IGNORECASE)
    for words in (
        "no|not|none|neither|never|without",
        "all|every|any|only|both|either",
        "most|least|common|frequent|majority",
        "more|less|fewer|higher|lower|than|same|different",
        "total|overall|adverse|aes?",
        "excluded?|ineligible|cannot|unable",
        "eligible|can|may|able",
        "must|required?|needs?",
    )
)


def word_overlap(claim: Claim) -> Float[np.ndarray, " lines"]:
    """How much of the claim's wording each line holds, with words that are rare in its section counting most."""
    return np.concatenate([_overlap(_stems(claim.text), lines)[0] for lines in claim.texts])


def line_features(claim: Claim) -> Float[np.ndarray, "lines features"]:
    best = word_overlap(claim).max()
    return np.concatenate([_trial_features(claim, trial, best) for trial in range(len(claim.texts))])


def _trial_features(claim: Claim, trial: int, best_of_claim: float) -> Float[np.ndarray, "lines features"]:
    text, lines = claim.text, claim.texts[trial]
    claim_words = _stems(text)
    overlap, line_share, numbers = _overlap(claim_words, lines)
    relative = overlap / (overlap.max() or 1)
    index = np.arange(len(lines))
    positions = outline(lines)
    block = np.array([position.block for position in positions])
    best_in_block = np.zeros(len(lines))
    np.maximum.at(best_in_block, block, relative)
    cohort = np.array([position.cohort for position in positions])
    named_cohorts = [int(number) for found in _COHORT_MENTION.findall(text) for number in found if number]
    found_words = frozenset().union(*(claim_words & _stems(line) for line in lines))
    columns = [
        # The line's match with the claim.
        overlap,
        relative,
        overlap / (best_of_claim or 1),
        overlap > 0,
        line_share,
        numbers > 0,
        # The matches around it.
        np.r_[0, relative[:-1]],
        np.r_[relative[1:], 0],
        np.maximum.accumulate(relative),
        np.maximum.accumulate(relative[::-1])[::-1],
        best_in_block[block],
        overlap.max(),
        line_share.max(),
        (overlap > 0).mean(),
        len(found_words) / max(len(claim_words), 1),
        # Its place.
        index / len(lines),
        np.log1p(index) / 4,
        np.log1p(index - block) / 4,
        index == 0,
        math.log(len(lines)) / 4,
        trial,
        cohort == 1,
        cohort > 1,
        cohort.max() > 1,
        np.isin(cohort, named_cohorts),
        [position.excludes for position in positions],
        # Its kind.
        [position.is_heading for position in positions],
        [line.rstrip().endswith(":") for line in lines],
        [line.lstrip().startswith("Total") for line in lines],
        [math.log1p(len(line.strip())) / 5 for line in lines],
        # The claim.
        len(claim.texts) == 2,
        ("primary", "secondary")[trial] in text.lower(),
        bool(named_cohorts),
        "%" in text,
        any(word[0].isdigit() for word in claim_words),
        math.log1p(len(claim_words)) / 3,
        *(cue.search(text) is not None for cue in _CUES),
        *(claim.section == section for section in NLI4CT_SECTIONS),
    ]
    features = np.empty((len(lines), FEATURE_COUNT), np.float32)
    for target, column in zip(features.T, columns, strict=True):
        target[:] = column
    return features


def _overlap(claim_words: frozenset[str], lines: tuple[str, ...]) -> Float[np.ndarray, "3 lines"]:
    """For each line: the claim's weighted share that it holds, its own share that the claim holds, shared numbers."""
    words = [_stems(line) for line in lines]
    shared = [claim_words & line for line in words]
    lines_with = collections.Counter(word for line in shared for word in line)
    scale = math.sqrt(max(len(claim_words), 1))
    rows = [
        (
            math.fsum(lines_with[word] ** -0.5 for word in both) / scale,
            sum(not word[0].isdigit() for word in both) / max(sum(not word[0].isdigit() for word in line), 1),
            sum(word[0].isdigit() for word in both),
        )
        for both, line in zip(shared, words, strict=True)
    ]
    return np.array(rows).T


@functools.lru_cache(maxsize=65536)
def _stems(text: str) -> frozenset[str]:
    """Numbers whole, and words cut short so that "diarrhoea" meets "diarrhea" and a plural its singular."""
    words = _WORD.findall(text.casefold())
    return frozenset(word if word[0].isdigit() else word[:_STEM_LETTERS] for word in words) - _COMMON
