"""A generated premise, together with what its lines say: a value for each row and arm."""

import dataclasses
import random
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nli4ct_jax.sources import shape
from nli4ct_jax.training.generation.material import Material

Places = frozenset[tuple[int, int]]  # As in `Claim.places`.

TRIALS = ("the primary trial", "the secondary trial")
_PLAIN_WORDS = frozenset(["group", "cohort", "phase", "patients", "participants", "treatment", "followed", "alone"])


class Statement(NamedTuple):
    text: str
    evidence: Places | None  # None where it takes the whole premise to tell.


class Pair(NamedTuple):
    true: Statement
    false: Statement

    @classmethod
    def of(cls, texts: Iterable[str], evidence: Places | None) -> "Pair":
        """The true text and then the false one, with the same evidence."""
        return cls(*(Statement(text, evidence) for text in texts))


@dataclasses.dataclass(frozen=True)
class Arm:
    trial: int
    number: int
    size: int
    title: str | None
    where: str  # How claims name it, such as "in cohort 2" or "on placebo".


class Cell(NamedTuple):
    value: float
    evidence: Places  # Its line and the headings over it.


@dataclasses.dataclass
class Row:
    """Counts of people if it has `verbs`, such as "had nausea", and otherwise values of its noun in its unit."""

    noun: str | None
    verbs: Sequence[str] = ()
    unit: str = ""
    is_event: bool = False  # One term of a table of events, and not a total.
    cells: dict[Arm, Cell] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Grid:
    lines: list[list[str]]  # For each trial.
    rows: list[Row] = dataclasses.field(default_factory=list)
    unlisted: list[Row] = dataclasses.field(default_factory=list)  # Rows that the lines never mention.
    pairs: list[Pair] = dataclasses.field(default_factory=list)  # Claims about lines that are in no row.

    def write(self, trial: int, *lines: str) -> Places:
        first = len(self.lines[trial])
        self.lines[trial] += lines
        return frozenset((trial, first + offset) for offset in range(len(lines)))

    def open_group(self, block: str, arm: Arm) -> Places:
        title = [f"{shape.TITLE} {arm.title}"] if arm.title else []
        return self.write(arm.trial, shape.group_heading(block, arm.number), *title)


def draw_arms(rng: random.Random, material: Material, trial: int, trials: int, titled: bool, most: int) -> list[Arm]:
    """One trial's arms, with titles from a real trial and, beyond its own, from others."""
    count = rng.choices(range(1, most + 1), [2, 7, 2, 1][:most])[0]
    own = rng.choice([titles for titles in material.titles if len(titles) >= min(count, 2)] or material.titles)
    borrowed = [rng.choice(rng.choice(material.titles)) for _ in range(count)]
    titles = list({title.lower(): title for title in own + borrowed}.values())[:count]
    rng.shuffle(titles)
    by_title = titled and rng.random() < (0.85 if trials == 1 else 0.3)
    of_trial = f" of {TRIALS[trial]}" if trials == 2 or rng.random() < (0.15 if by_title else 0.7) else ""
    scale, group = 10 ** rng.uniform(0.9, 2.8), rng.choice(["cohort", "cohort", "cohort", "arm", "group"])
    form = rng.choice(
        ["in the {} arm", "in the {} group"] * 2 + ["on {}", "on {}", "with {}", "under {}"] * (not of_trial)
    )
    arms = []
    for number, title in enumerate(titles, start=1):
        where = f"in {group} {number}{of_trial}"
        if by_title:
            where = form.format(_short_name(rng, title, titles)) + of_trial
        elif len(titles) == 1:
            where = f"in {TRIALS[trial]}" if of_trial else rng.choice(["in the trial", "in this study"])
        arms.append(Arm(trial, number, round(scale * rng.uniform(0.85, 1.2)), title if titled else None, where))
    return arms


def _short_name(rng: random.Random, title: str, titles: Sequence[str]) -> str:
    """The title, or a word of it that no other title has, as in "placebo" for "Placebo + Docetaxel"."""
    others = " ".join(other for other in titles if other != title).lower()
    if title.lower() in others:
        return f"{title} alone"
    own = [word for word in re.findall("[a-z]{5,}", title.lower()) if word not in others and word not in _PLAIN_WORDS]
    return own[0] if own and rng.random() < 0.4 else title


def in_sentence(rng: random.Random, name: str) -> str:
    """Mostly without the capitals of a heading, though with those of an abbreviation."""
    return re.sub(r"\b[A-Z][a-z]+", lambda word: word[0].lower(), name) if rng.random() < 0.7 else name
