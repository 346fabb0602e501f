"""Generated pairs of training claims. The nth pair depends only on the trials, the seed and n."""

import random
from collections.abc import Sequence

from nli4ct_jax.core.claim import CONTRADICTION, ENTAILMENT, Claim
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.training.generation import criteria, events, outcomes, quantities
from nli4ct_jax.training.generation.grid import Grid, Statement
from nli4ct_jax.training.generation.material import Material, gather

# Each section's maker of premises, and its share of the pairs.
_SECTIONS = {
    "Adverse Events": (events.event_grid, 0.49),
    "Results": (outcomes.outcome_grid, 0.33),
    "Eligibility": (criteria.criteria_grid, 0.13),
    "Intervention": (criteria.dose_grid, 0.05),
}
# The shares of premises that have a registry record's shape, and that are long enough to hide the deciding line.
_RECORDS, _LONG = 0.55, 0.15


def generate(train: Sequence[Claim], reserved: Sequence[Claim], pairs: int, seed: int) -> list[Claim]:
    """From the sections of `train` whose trials no claim of `reserved` mentions."""
    barred = {trial for claim in reserved for trial in claim.trial_ids}
    sections = {
        (trial, claim.section): lines
        for claim in train
        for trial, lines in zip(claim.trial_ids, claim.texts, strict=True)
        if trial not in barred
    }
    material = gather((section, lines) for (_, section), lines in sorted(sections.items()))
    if not (material.terms and material.titles and material.outcomes and material.criteria and material.doses[2:]):
        raise UserError(
            "--generated_pairs draws on the events, outcomes, criteria and doses of trials that only the training "
            "claims mention, and this data has too few. Use --generated_pairs=0."
        )
    return [claim for number in range(pairs) for claim in _pair(material, f"generated-{seed}-{number}")]


def _pair(material: Material, name: str) -> list[Claim]:
    rng = random.Random(name)
    [section] = rng.choices(list(_SECTIONS), [share for _, share in _SECTIONS.values()])
    grid = _SECTIONS[section][0](rng, material, rng.random() < _RECORDS, rng.random() < _LONG)
    while (pair := quantities.draw_pair(rng, grid)) is None:
        pass
    stop = rng.choice([".", ".", ""])
    return [_claim(name, section, grid, *each, stop) for each in zip(pair, (ENTAILMENT, CONTRADICTION), strict=True)]


def _claim(name: str, section: str, grid: Grid, statement: Statement, label: str, stop: str) -> Claim:
    evidence = tuple(
        tuple(i for i in range(len(lines)) if statement.evidence is None or (trial, i) in statement.evidence)
        for trial, lines in enumerate(grid.lines)
    )
    text = statement.text[0].upper() + statement.text[1:] + stop
    trials = tuple(Trial.of_texts(f"{name}-{trial}", section, lines) for trial, lines in enumerate(grid.lines))
    return Claim(f"{name}-{label}", text, trials, section, label, evidence, is_generated=True)
