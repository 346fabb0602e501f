"""From what arithmetic and the model say of each part to one finding."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from nli4ct_jax.checking.comparison import Answer, is_slip
from nli4ct_jax.checking.premise import Premise
from nli4ct_jax.core.finding import Status
from nli4ct_jax.core.trial import Topic

# How sure retrieval may be that no row bears on a part: so sure that the model is not asked, or that it is doubted.
SILENT, _DOUBTFUL = 0.998, 0.7
# A false "supported" is the worst error, and a false "contradicted", which accuses an author, the next.
_SUPPORTED, _CONTRADICTED, _CONTRADICTED_ALONE, _NOT_MENTIONED = 0.75, 0.6, 0.7, 0.5
# The model is less sure of a long part, right or wrong, and must be surer of one for which retrieval doubts its rows.
_LONG_WORDS, _SUPPORTED_IF_LONG, _MOST_DISSENT, _DESPITE_DOUBT = 20, 0.5, 0.4, 0.95


class Reading(NamedTuple):
    """The model's probabilities for a part."""

    entailment: float
    contradiction: float
    neutral: float


def figures_agree(premises: Iterable[Premise]) -> bool | None:
    """What arithmetic says of a part: None where it has no figure, or some are neither matched nor in conflict."""
    answers = {comparison.answer for each in premises for comparison in each.comparisons}
    return False if Answer.CONFLICTS in answers else True if answers == {Answer.MATCHES} else None


def part_status(text: str, reading: Reading, premises: Collection[Premise]) -> Status:
    """Arithmetic says whether figures agree, and the model whether they are figures of the same thing."""
    answers = [comparison.answer for each in premises for comparison in each.comparisons]
    silence = min(each.silence for each in premises)
    if silence < _DOUBTFUL and any(each.promoted or is_slip(each.comparisons) for each in premises):
        return Status.CONTRADICTED
    if reading.neutral >= _NOT_MENTIONED:
        is_backed = answers.count(Answer.MATCHES) > 1 and silence < _DOUBTFUL
        return Status.PARTLY_SUPPORTED if is_backed else Status.NOT_MENTIONED
    is_tested = "significant" in text and any(row.topic == Topic.ANALYSIS for each in premises for row in each.derived)
    if silence >= _DOUBTFUL and max(reading.entailment, reading.contradiction * is_tested) < _DESPITE_DOUBT:
        return Status.UNCERTAIN  # The model has decided on rows that may well be beside the point.
    # The model alone must be surer, and surest where the rows hold none of the part's figures.
    alone = _DESPITE_DOUBT if set(answers) == {Answer.UNACCOUNTED} else _CONTRADICTED_ALONE
    if reading.contradiction >= (_CONTRADICTED if Answer.CONFLICTS in answers else alone):
        return Status.CONTRADICTED
    is_long = len(text.split()) >= _LONG_WORDS and reading.contradiction < _MOST_DISSENT
    needed = _SUPPORTED_IF_LONG if is_long else _SUPPORTED
    if reading.entailment < needed or Answer.CONFLICTS in answers:
        return Status.UNCERTAIN
    return Status.PARTLY_SUPPORTED if Answer.UNACCOUNTED in answers else Status.SUPPORTED


def claim_status(parts: Sequence[Status]) -> Status:
    found = set(parts)
    if len(found) == 1:
        return parts[0]
    return next((each for each in (Status.CONTRADICTED, Status.UNCERTAIN) if each in found), Status.PARTLY_SUPPORTED)
