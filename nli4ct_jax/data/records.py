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
    """How a claim was made from another, in the 2024 contrast sets or by --rewrites."""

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
    section_was_chosen: bool = False  # By this program, and not by whoever wrote the claim.
    is_generated: bool = False

    @property
    def type(self) -> str:
        return "Comparison" if len(self.trial_ids) == 2 else "Single"


@dataclasses.dataclass(frozen=True)
class Trial:
    id: str
    sections: Mapping[str, tuple[str, ...]] = dataclasses.field(repr=False)
    is_text: bool = False  # From a text file, whose lines stand in every section.
    is_record: bool = False  # From the registry. Only then is the rest known.
    title: str = ""
    updated: str | None = None  # The date of its last update in the registry.
    fetched: str | None = None
    why_no_results: str | None = None

    def why_empty(self, section: str) -> str | None:
        """None where the section has something to read."""
        if any(line.strip() for line in self.sections[section]):
            return None
        is_result = section in ("Results", "Adverse Events")
        return (self.why_no_results if is_result else None) or f"the {section} section is empty"


@dataclasses.dataclass(frozen=True)
class Case:
    """A claim together with the lines of its section in each of its trials."""

    claim: Claim
    lines: tuple[tuple[str, ...], ...]
    is_of_records: bool = False  # Whether all its trials are registry records.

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
    is_uncertain: bool = False
    read: Evidence | None = None  # The lines that the model read, where it did not read all.
    focus: Evidence | None = None  # The lines that the verdict was drawn from, where the claim names rows of a record.
    reason: str | None = None  # Why there is no verdict.
