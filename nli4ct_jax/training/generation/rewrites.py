"""Rewrites of training claims that keep their labels and evidence."""

import dataclasses
import random
import re
from collections.abc import Sequence

from nli4ct_jax.core.claim import Claim, Rewrite
from nli4ct_jax.training.generation.quantities import NUMBER_WORDS

# True of no trial in particular, so that adding one changes no label.
_ASIDES = (
    "A placebo is an inactive substance that is made to look like a treatment.",
    "A cohort is a group of people who are followed over time.",
    "Chemotherapy is the use of drugs to destroy cells that divide quickly.",
    "An adverse event is any unwanted medical occurrence in a person who takes part in a study.",
    "A biopsy is the removal of a small piece of tissue so that it can be examined.",
    "Metastasis is the spread of a cancer from where it began to another part of the body.",
    "The median is the value that divides an ordered set of numbers into two halves.",
    "Anaemia is a condition in which the blood carries too little haemoglobin.",
    "Radiotherapy is a treatment that uses beams of high energy to damage tumour cells.",
    "A monoclonal antibody is a protein that is made in a laboratory to bind to one target.",
    "Informed consent is a person's voluntary agreement, given after the risks have been explained.",
    "The liver is a large organ in the upper abdomen that breaks down many drugs.",
    "A neutrophil is a kind of white blood cell that defends the body against bacteria.",
    "Randomisation is the assignment of people to groups by chance.",
    "A hormone is a chemical messenger that a gland releases into the blood.",
    "Magnetic resonance imaging is a way to picture soft tissue without ionising radiation.",
    "A dose is the amount of a medicine that is taken at one time.",
    "A lymph node is a small structure, shaped like a bean, that filters lymph.",
    "Remission is a period in which the signs of a disease lessen or disappear.",
    "A milligram is a unit of mass equal to one thousandth of a gram.",
    "An infusion is the slow delivery of a fluid into a vein.",
    "A gene is a stretch of DNA that holds the instructions for a protein.",
    "Hypertension is blood pressure that stays above the normal range.",
    "A questionnaire is a set of written questions that is used to collect information.",
)


def rewrite(claims: Sequence[Claim], share: float, seed: int) -> list[Claim]:
    """Copies of a share of the claims. Those on the same section of the same trials are rewritten alike, or not."""
    copies = []
    for claim in claims:
        rng = random.Random(ascii((seed, claim.section, claim.trial_ids)))
        if rng.random() < share:
            statement = _reworded(rng, claim.text.strip())
            origin = Rewrite(claim.id, preserves_label=True)
            copies.append(dataclasses.replace(claim, id=f"{claim.id}-rewritten", text=statement, rewrite=origin))
    return copies


def _reworded(rng: random.Random, text: str) -> str:
    if rng.random() < 0.6:
        text = re.sub(r"(?<=\d) ?%", " percent", text)
        counted = r"(?<![\d.,/-])\b(\d|1[012])(?= (?:patient|participant|case|year|month|week|day|more|time))"
        text = re.sub(counted, lambda digits: NUMBER_WORDS[int(digits[1])], text)
    if rng.random() < 0.75:
        text = f"{text.rstrip('. ')}. {rng.choice(_ASIDES)}"
    return text.lower() if rng.random() < 0.5 else text[:1].upper() + text[1:]
