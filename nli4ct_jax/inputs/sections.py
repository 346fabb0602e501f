"""Chooses the section that a claim is about, with a linear model of its words and a look at its trials.

`python -m experiments.word_models` fits the weights.
"""

import dataclasses
import functools
import importlib.resources
import itertools
import json
import math
import re
from collections.abc import Sequence

from nli4ct_jax.data import shape
from nli4ct_jax.data.records import SECTIONS, Claim, Trial
from nli4ct_jax.inputs.words import spaced, words

WEIGHTS = importlib.resources.files("nli4ct_jax") / "shipped" / "sections.json"
# Added to a section's logit where the claim quotes one of its events or outcomes.
_QUOTED = {"Adverse Events": 2.0, "Results": 3.0}


def cues(statement: str) -> set[str]:
    """Words, pairs of words, beginnings and endings. Through "-itis" and "-mab" it places words that it never saw."""
    found = ["0" if word[0].isdigit() else word for word in words(statement.replace("%", " percent "))]
    parts = (part for word in found if len(word) > 5 for part in (f"{word[:5]}-", f"-{word[-3:]}"))
    return {"", *found, *map(" ".join, itertools.pairwise(found)), *parts}


def choose_section(statement: str, trials: Sequence[Trial] = ()) -> str:
    bonus = dict.fromkeys(SECTIONS, 0.0)
    for trial in trials:
        arms, quotable = _names(trial.sections["Adverse Events"], trial.sections["Results"])
        for title in arms:  # "Part B: HER2+ Breast Cancer" would pass for a criterion.
            statement = re.sub(re.escape(title), "arm", statement, flags=re.IGNORECASE)
        text = spaced(statement)
        bonus |= {
            section: _QUOTED[section] for section, names in quotable.items() if any(name in text for name in names)
        }
    known = [_weights()[cue] for cue in cues(statement) if cue in _weights()]
    totals = [math.fsum(column) for column in zip(bonus.values(), *known, strict=True)]
    return SECTIONS[totals.index(max(totals))]


def with_section(claim: Claim, trials: Sequence[Trial]) -> Claim:
    """A claim that came without a section, chosen for again now that its trials are known."""
    return (
        dataclasses.replace(claim, section=choose_section(claim.statement, trials))
        if claim.section_was_chosen
        else claim
    )


@functools.lru_cache(maxsize=256)
def _names(events: tuple[str, ...], results: tuple[str, ...]) -> tuple[list[str], dict[str, set[str]]]:
    """The longer titles of arms, longest first; and the names of events and of outcomes."""
    titles = {line.strip().removeprefix(shape.TITLE).strip() for line in events + results if shape.TITLE in line}
    terms = {found[1] for line in events if (found := re.match(r"([^/:]{3,80}?)[ *]+\d+/\d", line))}
    outcomes = {title for heading, title in itertools.pairwise(results) if heading.strip() == shape.OUTCOME}
    quotable = {"Adverse Events": terms, "Results": outcomes | {re.sub(r"\(.*?\)", "", title) for title in outcomes}}
    arms = sorted((title for title in titles if len(title.split()) > 2), key=lambda title: (-len(title), title))
    return arms, {section: set(map(spaced, names)) for section, names in quotable.items()}


@functools.cache
def _weights() -> dict[str, list[float]]:
    return json.loads(WEIGHTS.read_bytes())
