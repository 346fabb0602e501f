"""Checks every sentence of a text against its trial, and which registered outcomes the text reports."""

import dataclasses
import re
from collections.abc import Sequence

from nli4ct_jax.checking.system import System
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.finding import Finding, Status
from nli4ct_jax.core.trial import Cell, Topic, Trial
from nli4ct_jax.sources import abbreviations
from nli4ct_jax.sources.manuscript import Manuscript
lazy from nli4ct_jax.checking.outcomes import PRIMARY, OutcomeMatcher, called_primary

UNREGISTERED = "unregistered"


@dataclasses.dataclass(frozen=True)
class Outcome:
    title: str
    rank: str  # In the record: "primary", "secondary", "other", or UNREGISTERED.
    sentences: tuple[int, ...]  # The places, among the audit's findings, of those that report it.
    is_called_primary: bool
    time_frame: str = ""

    @property
    def is_promoted(self) -> bool:
        """Whether the text calls it primary, and the record does not."""
        return self.is_called_primary and self.rank != "primary"


@dataclasses.dataclass(frozen=True)
class Remark:
    """What a reviewer made of a finding."""

    note: str = ""
    dismissed: bool = False


@dataclasses.dataclass(frozen=True)
class Audit:
    text: str
    span: tuple[int, int]  # What was audited of it.
    trial: Trial
    findings: tuple[Finding, ...]
    outcomes: tuple[Outcome, ...]

    @property
    def other_trials(self) -> list[str]:
        """The trials that the text names, if it does not name this one."""
        named = Manuscript(self.text).trial_ids()
        return named * (self.trial.id.startswith("NCT") and self.trial.id not in named)

    def worst_first(self) -> list[Finding]:
        return sorted(self.findings, key=lambda finding: list(Status).index(finding.status))


def audit(system: System, manuscript: Manuscript, trial: Trial, span: tuple[int, int]) -> Audit:
    claims = manuscript.claims(trial, span)
    return Audit(manuscript.text, span, trial, tuple(system.check(claims)), outcome_table(system, claims, trial))


def outcome_table(system: System, claims: Sequence[Claim], trial: Trial) -> tuple[Outcome, ...]:
    """Every registered primary and secondary outcome, and any other that the text calls primary."""
    registered = [line.cell for line in trial.lines if line.topic == Topic.REGISTERED_OUTCOME and line.cell]
    if not registered:
        return ()
    matcher = OutcomeMatcher(
        registered, system.retriever.encoder, abbreviations.definitions(" ".join(each.text for each in claims))
    )
    reported = [matcher.named_in(claim.text) for claim in claims]
    called: set[Cell] = set()
    unregistered = []
    for number, claim in enumerate(claims):
        for name in called_primary(claim.text):
            named = matcher.meant_by(name)
            called |= named
            unregistered += [Outcome(name, UNREGISTERED, (number,), is_called_primary=True)] * (not named)
        if re.search(PRIMARY, claim.text, re.IGNORECASE):  # As in "a primary outcome event occurred in".
            reported[number] |= called
    table = [
        Outcome(
            cell.measure,
            cell.rank,
            tuple(n for n, named in enumerate(reported) if cell in named),
            cell in called,
            cell.time_frame,
        )
        for cell in registered
    ]
    return (*(outcome for outcome in table if outcome.rank != "other" or outcome.is_promoted), *unregistered)
