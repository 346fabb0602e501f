"""A claim with its trials, and what was found of it, in the form in which a reviewer reads it."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from nli4ct_jax.data.records import ROLES, Case, Claim, Prediction, Trial
from nli4ct_jax.inputs.mentions import unmentioned
from nli4ct_jax.inputs.outline import outline
from nli4ct_jax.inputs.shortlist import quoted_lines


class Question(NamedTuple):
    claim: Claim
    trials: tuple[Trial, ...]

    @property
    def case(self) -> Case:
        lines = tuple(trial.sections[self.claim.section] for trial in self.trials)
        return Case(self.claim, lines, all(trial.is_record for trial in self.trials))

    @property
    def obstacle(self) -> str | None:
        """Why there can be no verdict."""
        reasons = ((trial.id, trial.why_empty(self.claim.section)) for trial in self.trials)
        return "; ".join(f"{name}: {reason}" for name, reason in reasons if reason) or None


@dataclasses.dataclass(frozen=True)
class EvidenceLine:
    trial: str  # Its id.
    role: str  # "primary" or "secondary".
    index: int  # In the section, from 0.
    text: str
    probability: float
    headings: tuple[str, ...]  # The outcome, time frame and arm that it stands under.
    is_heading: bool  # Whether it only says what other lines are about.


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    """`claim` and `trials` are what was checked, and `prediction` has a probability for every line."""

    claim: Claim
    trials: tuple[Trial, ...]
    prediction: Prediction

    @property
    def verdict(self) -> str | None:
        """Entailment or Contradiction, which includes "not supported". None, with a `reason`, for an empty section."""
        return self.prediction.verdict

    @property
    def entailment_probability(self) -> float | None:
        return self.prediction.entailment_probability

    @property
    def uncertain(self) -> bool:
        return self.prediction.is_uncertain

    @property
    def reason(self) -> str | None:
        return self.prediction.reason

    @property
    def section(self) -> str:
        return self.claim.section

    @property
    def lines_total(self) -> int:
        return sum(len(trial.sections[self.section]) for trial in self.trials)

    @property
    def lines_read(self) -> int:
        if self.verdict is None:
            return 0
        return self.lines_total if self.prediction.read is None else sum(map(len, self.prediction.read))

    @functools.cached_property
    def not_in_record(self) -> tuple[str, ...]:
        """The claim's drugs and events that appear nowhere in its trials."""
        return unmentioned(self.claim.statement, self.trials) if self.verdict else ()

    @functools.cached_property
    def evidence(self) -> tuple[EvidenceLine, ...]:
        """In the order of the trials and their lines."""
        found = []
        probabilities = self.prediction.evidence_probabilities or ()
        for trial, role, indices, chances in zip(
            self.trials, ROLES, self.prediction.evidence or (), probabilities, strict=False
        ):
            lines = trial.sections[self.section]
            positions = outline(lines)
            titles = _heading_lines(lines)
            for index in indices:
                headings = tuple(lines[above].strip() for above in positions[index].context)
                is_heading = index in titles
                found.append(
                    EvidenceLine(trial.id, role.lower(), index, lines[index], chances[index], headings, is_heading)
                )
        return tuple(found)

    def to_dict(self) -> dict[str, Any]:
        """What `check --json` prints."""
        return {
            "verdict": self.verdict,
            "entailment_probability": self.entailment_probability,
            "uncertain": self.uncertain,
            **({"reason": self.reason} if self.reason else {}),
            "section": self.section,
            "section_was_chosen": self.claim.section_was_chosen,
            "evidence": [dataclasses.asdict(line) | {"headings": list(line.headings)} for line in self.evidence],
            "not_in_record": list(self.not_in_record),
            "lines_read": self.lines_read,
            "lines_total": self.lines_total,
            "trials": [{"id": trial.id, "updated": trial.updated, "fetched": trial.fetched} for trial in self.trials],
        }

    def __repr__(self) -> str:
        found = f"entailment_probability={self.entailment_probability}" if self.verdict else f"reason={self.reason!r}"
        return f"Result(verdict={self.verdict!r}, {found}, section={self.section!r})"


def answer(questions: Sequence[Question], predict: Callable[[list[Case]], Mapping[str, Prediction]]) -> list[Result]:
    """`predict` is not called, and so no model need be loaded, where no claim can have a verdict."""
    obstacles = [question.obstacle for question in questions]
    cases = [question.case for question, obstacle in zip(questions, obstacles, strict=True) if not obstacle]
    predictions = predict(cases) if cases else {}
    return [
        Result(
            claim,
            trials,
            Prediction(reason=obstacle) if obstacle else _with_quoted(predictions[claim.id], claim, trials),
        )
        for (claim, trials), obstacle in zip(questions, obstacles, strict=True)
    ]


def _with_quoted(found: Prediction, claim: Claim, trials: Sequence[Trial]) -> Prediction:
    """In a record, the values that a claim names are evidence whatever their probability.

    The model often misses one of them among many arms and outcomes, and a reviewer must see both sides. Where that
    still leaves only headings, the likeliest other line is added.
    """
    if not (found.evidence and found.evidence_probabilities and all(trial.is_record for trial in trials)):
        return found
    if unmentioned(claim.statement, trials):
        return found
    evidence = []
    for number, (trial, chances) in enumerate(zip(trials, found.evidence_probabilities, strict=True)):
        lines = trial.sections[claim.section]
        read = set(found.read[number] if found.read else range(len(lines)))
        chosen = {*found.evidence[number], *read.intersection(quoted_lines(claim.statement, lines))}
        body = sorted(read - _heading_lines(lines), key=lambda index: (-chances[index], index))
        evidence.append(tuple(sorted(chosen.union(body[:1] if chosen.isdisjoint(body) else ()))))
    return dataclasses.replace(found, evidence=tuple(evidence))


def _heading_lines(lines: tuple[str, ...]) -> set[int]:
    """Those that only say what other lines are about."""
    return {i for index, each in enumerate(outline(lines)) for i in (*each.context, *[index] * each.is_heading)}
