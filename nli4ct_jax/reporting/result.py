"""Findings under the names of the Python API and of `--json`."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from nli4ct_jax.checking.audit import Audit
from nli4ct_jax.core.claim import ROLES, Claim
from nli4ct_jax.core.finding import Citation, Finding, Prediction, Status
from nli4ct_jax.core.trial import Topic, Trial

PLAIN_TEXT = "Text"  # Stands for the section of a text file's line.


@dataclasses.dataclass(frozen=True)
class EvidenceLine:
    trial: str  # Its id.
    role: str  # "primary" or "secondary".
    section: str
    index: int  # In the section, from 0.
    text: str
    probability: float | None
    headings: tuple[str, ...]  # The outcome, time frame and arm that it stands under.
    is_heading: bool  # Whether it only says what other lines are about.


@dataclasses.dataclass(frozen=True)
class ResultPart:
    text: str
    finding: Status
    evidence: tuple[EvidenceLine, ...]
    calculation: str | None


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    _found: Finding

    @property
    def finding(self) -> Status:
        """A string: supported, contradicted, partly_supported, not_mentioned or uncertain."""
        return self._found.status

    @property
    def verdict(self) -> str | None:
        """Entailment or Contradiction, which includes "not supported". None, with a `reason`, for an empty section."""
        return self._found.prediction.verdict

    @property
    def entailment_probability(self) -> float | None:
        return self._found.prediction.entailment_probability

    @property
    def uncertain(self) -> bool:
        return self.finding == Status.UNCERTAIN

    @property
    def reason(self) -> str | None:
        """Why there is no verdict, or why the record may be silent."""
        silent = [trial for trial in self.trials if trial.why_no_results and self.finding == Status.NOT_MENTIONED]
        return (
            self._found.prediction.reason or "; ".join(f"{each.id}: {each.why_no_results}" for each in silent) or None
        )

    @property
    def section(self) -> str:
        return self._found.section or PLAIN_TEXT

    @property
    def section_was_chosen(self) -> bool:
        return not self._found.claim.section

    @property
    def prediction(self) -> Prediction:
        """Its entry in a predictions file, with a probability for every line of `section`."""
        return self._found.prediction

    @property
    def trials(self) -> tuple[Trial, ...]:
        return self._found.claim.trials

    @property
    def lines_read(self) -> int:
        return len(self._found.read)

    @property
    def lines_total(self) -> int:
        return self._found.line_count

    @property
    def not_in_record(self) -> tuple[str, ...]:
        return self._found.unmentioned

    @functools.cached_property
    def evidence(self) -> tuple[EvidenceLine, ...]:
        """Best first, or in the section's order where it was read whole."""
        return _lines(self._found.claim, self._found.evidence)

    @functools.cached_property
    def parts(self) -> tuple[ResultPart, ...]:
        claim = self._found.claim
        return tuple(
            ResultPart(each.text, each.status, _lines(claim, each.evidence), each.calculation)
            for each in self._found.parts
        )

    def to_dict(self) -> dict[str, Any]:
        """What `check --json` prints."""
        names = (
            *("finding", "verdict", "entailment_probability", "uncertain", *["reason"] * bool(self.reason), "section"),
            *("section_was_chosen", "parts", "evidence", "not_in_record", "lines_read", "lines_total"),
        )
        trials = [
            {name: getattr(trial, name) for name in ("id", "updated", "fetched", "missing")} for trial in self.trials
        ]
        return _plain({name: getattr(self, name) for name in names} | {"trials": trials})

    def __repr__(self) -> str:
        return f"Result(finding={self.finding.value!r}, verdict={self.verdict!r}, section={self.section!r})"


@dataclasses.dataclass(frozen=True)
class Sentence:
    start: int  # In the text's characters.
    end: int
    text: str
    finding: Status
    parts: tuple[ResultPart, ...]


@dataclasses.dataclass(frozen=True)
class ReportedOutcome:
    title: str
    rank: str  # In the record: "primary", "secondary", "other" or "unregistered".
    reported: bool
    called_primary: bool
    sentences: tuple[int, ...]  # The indices of those that report it.


@dataclasses.dataclass(frozen=True, repr=False)
class AuditResult:
    _audit: Audit

    @functools.cached_property
    def sentences(self) -> tuple[Sentence, ...]:
        text = self._audit.text
        return tuple(
            Sentence(*each.claim.span, text[slice(*each.claim.span)], each.status, Result(each).parts)
            for each in self._audit.findings
        )

    @functools.cached_property
    def outcomes(self) -> tuple[ReportedOutcome, ...]:
        return tuple(
            ReportedOutcome(each.title, each.rank, bool(each.sentences), each.is_called_primary, each.sentences)
            for each in self._audit.outcomes
        )

    @property
    def trial(self) -> str:
        """Its id."""
        return self._audit.trial.id

    @property
    def span(self) -> tuple[int, int]:
        """The start and end of what was audited."""
        return self._audit.span

    def to_dict(self) -> dict[str, Any]:
        """What `audit --json` prints."""
        return _plain({"sentences": self.sentences, "outcomes": self.outcomes, "span": self.span, "trial": self.trial})

    def __repr__(self) -> str:
        return f"AuditResult({len(self.sentences)} sentences, {len(self.outcomes)} outcomes)"


@dataclasses.dataclass(frozen=True)
class Scores:
    """In fractions. A measure is None where the labels or the predictions do not allow it."""

    claims: int
    verdict_f1: float | None
    accuracy: float | None
    auc: float | None
    calibration_error: float | None
    evidence_f1: float | None
    report: Mapping[str, Any] = dataclasses.field(repr=False)  # All that `score --json` prints.

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> Scores:
        verdict = (report.get("verdict", {}).get(name) for name in ("f1", "accuracy", "auc", "ece"))
        return cls(report["claims"], *verdict, report.get("evidence", {}).get("f1"), report)  # type: ignore[call-arg]


def _lines(claim: Claim, citations: tuple[Citation, ...]) -> tuple[EvidenceLine, ...]:
    return tuple(
        EvidenceLine(
            trial=claim.trials[each.trial].id,
            role=ROLES[each.trial].lower(),
            section=each.line.section or PLAIN_TEXT,
            index=each.line.index,
            text=each.line.text,
            probability=each.probability,
            headings=tuple(heading.text.strip() for heading in each.line.headings),
            is_heading=each.line.topic == Topic.HEADING,
        )
        for each in citations
    )


def _plain(value: Any) -> Any:
    """In JSON's own types."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return (
        list(map(_plain, value))
        if isinstance(value, tuple | list)
        else value.value
        if isinstance(value, Status)
        else value
    )
