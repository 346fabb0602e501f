"""A claim, with the trials that it is about."""

import dataclasses
import functools

from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.trial import NO_SECTION, Trial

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
    text: str
    trials: tuple[Trial, ...]
    section: str = NO_SECTION
    label: str | None = None
    evidence: Evidence | None = None
    is_neutral: bool | None = None  # Of a false claim, where known: whether the trial is only silent on it.
    rewrite: Rewrite | None = None
    is_generated: bool = False
    span: tuple[int, int] = (0, 0)  # Where it starts and ends in a longer text.
    preceding: str = ""  # What comes before it there, which may define abbreviations and the order of arms.

    @property
    def trial_ids(self) -> tuple[str, ...]:
        return tuple(trial.id for trial in self.trials)

    @property
    def type(self) -> str:
        return "Comparison" if len(self.trials) == 2 else "Single"

    @functools.cached_property
    def texts(self) -> tuple[tuple[str, ...], ...]:
        """The text of its section's lines, in each trial."""
        return tuple(tuple(line.text for line in trial.section(self.section)) for trial in self.trials)

    @property
    def places(self) -> list[tuple[int, int]]:
        """The (trial, index) of every line. Models number lines by their place in this list."""
        return [(trial, index) for trial, texts in enumerate(self.texts) for index in range(len(texts))]

    @property
    def gold_lines(self) -> list[bool] | None:
        """Whether each of `places` is evidence."""
        if self.evidence is None:
            return None
        chosen = [set(indices) for indices in self.evidence]
        return [index in chosen[trial] for trial, index in self.places]


def check_evidence_range(evidence: Evidence | None, line_counts: list[int], place: str) -> None:
    for role, indices, count in zip(ROLES, evidence or (), line_counts, strict=False):
        if indices and max(indices) >= count:
            raise UserError(
                f"{place}: {role}_evidence_index {max(indices)} is out of range. "
                f"The section has {count} lines, so use 0 to {count - 1}."
            )
