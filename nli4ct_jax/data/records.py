"""The records that flow through the program."""

import dataclasses
from collections.abc import Mapping

SECTIONS = ("Intervention", "Eligibility", "Results", "Adverse Events")
NO_SECTION = ""  # Of a general NLI pair, whose one line is its premise.
ROLES = ("Primary", "Secondary")
ENTAILMENT, CONTRADICTION = "Entailment", "Contradiction"

# For each of a claim's one or two trials, the indices of some lines of the claim's section.
Evidence = tuple[tuple[int, ...], ...]


@dataclasses.dataclass(frozen=True)
class Rewrite:
    """How a claim of the 2024 contrast sets was made from another."""

    original_id: str
    preserves_label: bool


@dataclasses.dataclass(frozen=True)
class Claim:
    id: str
    statement: str
    section: str
    trial_ids: tuple[str, ...]
    label: str | None = None
    evidence: Evidence | None = None
    rewrite: Rewrite | None = None

    @property
    def type(self) -> str:
        return "Comparison" if len(self.trial_ids) == 2 else "Single"


@dataclasses.dataclass(frozen=True)
class Trial:
    id: str
    sections: Mapping[str, tuple[str, ...]]


@dataclasses.dataclass(frozen=True)
class Case:
    """A claim together with the lines of its section in each of its trials."""

    claim: Claim
    lines: tuple[tuple[str, ...], ...]

    @property
    def places(self) -> list[tuple[int, int]]:
        """The (trial, index) of every line. Models number lines by their place in this list."""
        return [(trial, index) for trial, lines in enumerate(self.lines) for index in range(len(lines))]

    @property
    def gold_lines(self) -> list[bool] | None:
        """Whether each of `places` is evidence."""
        if self.claim.evidence is None:
            return None
        chosen = [set(indices) for indices in self.claim.evidence]
        return [index in chosen[trial] for trial, index in self.places]


@dataclasses.dataclass(frozen=True)
class Prediction:
    """What a system says of one claim. Other systems' files may hold any of the parts."""

    verdict: str | None = None
    entailment_probability: float | None = None
    evidence: Evidence | None = None
    evidence_probabilities: tuple[tuple[float, ...], ...] | None = None
