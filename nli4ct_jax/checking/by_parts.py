"""Checks claims part by part: retrieve, compare figures, read, and combine."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from nli4ct_jax.checking import combine
from nli4ct_jax.checking.combine import Reading
from nli4ct_jax.checking.comparison import Answer
from nli4ct_jax.checking.figures import without_enrolment_dates
from nli4ct_jax.checking.mentions import names_absent_drug
from nli4ct_jax.checking.owners import Sentence
from nli4ct_jax.checking.parts import Clause, clauses
from nli4ct_jax.checking.premise import ROOM, Premise, premise
from nli4ct_jax.checking.retrieval import Retriever
from nli4ct_jax.core import progress
from nli4ct_jax.core.claim import CONTRADICTION, ENTAILMENT, ROLES, Claim
from nli4ct_jax.core.finding import Citation, Finding, Part, Prediction, Status
from nli4ct_jax.core.trial import NO_SECTION, Trial
from nli4ct_jax.engine.ensemble import Probabilities
from nli4ct_jax.engine.runs import Ensemble

# A row decides a part if it has this share of the best row's probability.
_DECIDING_SHARE, _MOST_DECIDING_ROWS = 0.03, 4
_DECIMALS = 6


@dataclasses.dataclass(frozen=True)
class _Question:
    """A part, with what was retrieved for it from each trial that it speaks of."""

    text: str
    premises: dict[int, Premise]

    @property
    def silence(self) -> float:
        return min(each.silence for each in self.premises.values())

    def pair(self, name: str) -> Claim:
        """As a general NLI pair."""
        labelled = (
            f"{ROLES[trial]} trial: " * (len(self.premises) > 1) + each.text for trial, each in self.premises.items()
        )
        return Claim(
            name, without_enrolment_dates(self.text), (Trial.of_texts(name, NO_SECTION, [" ".join(labelled)]),)
        )


def check_parts(
    claims: Sequence[Claim], retriever: Retriever, reader: Ensemble, max_evidence: int | None
) -> list[Finding]:
    questions: list[list[_Question]] = [[] for _ in claims]
    with progress.bar("Finding the lines", len(claims), "claims", leave=False) as bar:
        # Claims on one trial go together, so that it is indexed once.
        for number in sorted(range(len(claims)), key=lambda number: claims[number].trial_ids):
            questions[number] = [_question(part, claims[number], retriever) for part in clauses(claims[number].text)]
            bar.update()
    pairs = [
        each.pair(claim.id)
        for claim, own in zip(claims, questions, strict=True)
        for each in own
        if each.silence < combine.SILENT
    ]
    found = iter(reader.probabilities(pairs, counted_as=len(claims)).probabilities if pairs else ())
    return [
        _finding(claim, own, [_reading(each, found) for each in own], max_evidence)
        for claim, own in zip(claims, questions, strict=True)
    ]


def _question(part: Clause, claim: Claim, retriever: Retriever) -> _Question:
    text, preceding = part.text, f"{claim.preceding} {claim.text[: part.start]}"
    named = [
        number
        for number, role in enumerate(ROLES[: len(claim.trials)])
        if re.search(rf"\b{role} (?:trial|study)", text, re.IGNORECASE)
    ]
    is_of_both = re.search(r"\b(?:only|both|neither|either|unlike)\b", text, re.IGNORECASE)
    chosen = named if named and not is_of_both else range(len(claim.trials))
    premises = {}
    for number in chosen:
        trial = claim.trials[number]
        retrieved = retriever.retrieve(text, trial, claim.section, preceding)
        premises[number] = premise(Sentence(text, preceding, trial.other_names), retrieved, ROOM // len(chosen))
    return _Question(text, premises)


def _reading(question: _Question, found: Iterator[Probabilities]) -> Reading:
    if question.silence >= combine.SILENT:
        return Reading(0, 0, 1)
    own = next(found)
    entailment = float(own.entailment or 0)
    # A model without a neutral class leaves it to retrieval to say whether the trial is silent.
    neutral = question.silence if own.neutral is None else float(own.neutral)
    return Reading(entailment, (1 - entailment) * (1 - neutral), (1 - entailment) * neutral)


def _finding(
    claim: Claim, questions: Sequence[_Question], readings: Sequence[Reading], max_evidence: int | None
) -> Finding:
    parts = [_part(*pair, claim.trials, max_evidence) for pair in zip(questions, readings, strict=True)]
    status = combine.claim_status([part.status for part in parts])
    conflicting = [part for part in parts if part.status == Status.CONTRADICTED]
    evidence = _distinct([*_in_turn(conflicting), *_in_turn(parts)])[:max_evidence]
    read = _distinct(
        Citation(trial, line, round(probability, _DECIMALS))
        for question in questions
        for trial, each in question.premises.items()
        for row, probability in each.rows.items()
        for line in each.lines[row]
    )
    best = (*evidence, *read)
    section = claim.section or (best[0].line.section if best else NO_SECTION)
    # Where arithmetic overrules the model, the probability follows the finding.
    probability = min(reading.entailment for reading in readings)
    probability = max(probability, 0.5) if status == Status.SUPPORTED else min(probability, 0.5)
    chances = [[0.0] * len(trial.section(section)) for trial in claim.trials]
    indices: list[list[int]] = [[] for _ in claim.trials]
    for each in (each for each in reversed(best) if each.line.section in (section, NO_SECTION)):
        chances[each.trial][each.line.index] = each.probability or 0
        indices[each.trial] += [each.line.index] * (each in evidence)
    prediction = Prediction(
        verdict=ENTAILMENT if status == Status.SUPPORTED else CONTRADICTION,
        entailment_probability=round(probability, _DECIMALS),
        evidence=tuple(tuple(sorted(set(each))) for each in indices),
        evidence_probabilities=tuple(map(tuple, chances)),
    )
    return Finding(claim, status, prediction, section, tuple(parts), evidence, read)


def _part(question: _Question, reading: Reading, trials: Sequence[Trial], max_evidence: int | None) -> Part:
    status = combine.part_status(question.text, reading, question.premises.values())
    if status == Status.SUPPORTED and names_absent_drug(question.text, trials):
        status = Status.UNCERTAIN  # The record may know it by a code, or be of another trial.
    if status == Status.NOT_MENTIONED and question.silence > 0.5:
        return Part(question.text, status)
    evidence, workings = [], []
    for trial, each in question.premises.items():
        by_answer = sorted(each.comparisons, key=lambda comparison: comparison.answer != Answer.CONFLICTS)
        floor = _DECIDING_SHARE * max(each.rows.values(), default=0)
        likely = [row for row, probability in each.rows.items() if probability >= floor][:_MOST_DECIDING_ROWS]
        rows = list(
            dict.fromkeys([*each.promoted, *(comparison.row for comparison in by_answer if comparison.row), *likely])
        )
        # Two arms of each row come before the further arms of any.
        for arms in (slice(2), slice(2, None)):
            evidence += [
                Citation(trial, line, round(each.rows[row], _DECIMALS))
                for row in rows
                for line in each.lines[row][arms]
            ]
        said = [str(comparison) for comparison in by_answer if comparison.answer != Answer.OPEN or comparison.row]
        said = said or [each.derived[row].rstrip(".") for row in likely[:2] if row in each.derived]
        workings += [f"{ROLES[trial].lower()} trial: " * (len(question.premises) > 1) + working for working in said]
    return Part(
        question.text,
        status,
        _distinct(evidence)[:max_evidence],
        "; ".join(workings) or None,
        combine.figures_agree(question.premises.values()),
    )


def _in_turn(parts: Sequence[Part]) -> Iterator[Citation]:
    """Each part's first two lines, then each one's next two."""
    for pairs in itertools.zip_longest(
        *(itertools.batched(part.evidence, 2, strict=False) for part in parts), fillvalue=()
    ):
        yield from itertools.chain.from_iterable(pairs)


def _distinct(citations: Iterable[Citation]) -> tuple[Citation, ...]:
    first: dict[tuple[int, str], Citation] = {}
    for each in citations:
        first.setdefault((each.trial, each.line.id), each)
    return tuple(first.values())
