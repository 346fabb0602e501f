"""What was found of a claim."""

import dataclasses
import enum

from nli4ct_jax.core.claim import Claim, Evidence
from nli4ct_jax.core.trial import Line


class Status(enum.StrEnum):
    """In the order in which a reviewer wants to see them."""

    CONTRADICTED = enum.auto()
    UNCERTAIN = enum.auto()
    PARTLY_SUPPORTED = enum.auto()
    NOT_MENTIONED = enum.auto()
    SUPPORTED = enum.auto()


@dataclasses.dataclass(frozen=True)
class Prediction:
    """A claim's entry in NLI4CT's submission format. Other systems' files may hold any of the parts."""

    verdict: str | None = None
    entailment_probability: float | None = None
    evidence: Evidence | None = None
    evidence_probabilities: tuple[tuple[float, ...], ...] | None = None
    reason: str | None = None  # Why there is no verdict.


@dataclasses.dataclass(frozen=True, slots=True)
class Citation:
    trial: int  # Its place among the claim's trials.
    line: Line
    probability: float | None  # That the line is evidence. None from a model that gives only verdicts.


@dataclasses.dataclass(frozen=True)
class Part:
    """One of the things that a claim asserts."""

    text: str
    status: Status
    evidence: tuple[Citation, ...] = ()
    calculation: str | None = None
    figures_agree: bool | None = None  # With the trial's. None where it has none, or arithmetic abstains.


@dataclasses.dataclass(frozen=True)
class Finding:
    claim: Claim
    status: Status
    prediction: Prediction  # Its indices count the lines of `section`.
    section: str  # The claim's own, or else that of the best deciding line.
    parts: tuple[Part, ...] = ()
    evidence: tuple[Citation, ...] = ()  # The deciding lines.
    read: tuple[Citation, ...] = ()
    unmentioned: tuple[str, ...] = ()  # The claim's drugs and events that appear nowhere in its trials.

    @property
    def line_count(self) -> int:
        """Of the lines that could have been read: the given section's, or else all."""
        section = self.claim.section
        return sum(len(trial.section(section) if section else trial.lines) for trial in self.claim.trials)
