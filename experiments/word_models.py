"""Writes the two word models that the package ships: the chooser of sections and the list of ordinary words.

    python -m experiments.word_models --data nli4ct

Both are made from the training split alone. Dev is only scored.
"""

import argparse
import collections
import json
import pathlib
import re
from collections.abc import Sequence

import numpy as np
import scipy.optimize
import scipy.sparse
import scipy.special

from nli4ct_jax.data.records import SECTIONS, Case
from nli4ct_jax.data.release import Release
from nli4ct_jax.generation.generate import generate
from nli4ct_jax.generation.material import gather
from nli4ct_jax.inputs import mentions, sections
from nli4ct_jax.inputs.words import words
from nli4ct_jax.models.pretrained import Pretrained

# Generated claims add a reviewer's wording, such as arms named by title. They repeat themselves, and so count less.
_GENERATED_PAIRS, _GENERATED_WEIGHT, _PENALTY = 2000, 0.15, 1.0
# The vocabulary of `large` is in order of frequency.
_COMMON_PIECES = 30_000
# Drugs and conditions that are common words, or are too rare in the trials' tables to be found there.
_CLINICAL = re.compile(
    r".{3}(?:mab|nib|lib|taxel|platin|bine|cin|zole|fen|strant|stane|mide|cillin|statin|arin|itis|emia|noma|pathy)$"
    r"|^(?:aspirin|insulin|morphine|steroid|stroke|asthma|diabete|bleeding|dementia|suicide|obesity|paralysis|ulcer)$"
    r"|^(?:rash|cough|itching|nausea|insomnia|anxiety|dizziness|migraine|fever|headache|blindness|deafness|seizure)$"
    r"|^(?:malaria|tuberculosis|influenza|measle|polio|cholera|autism|epilepsy|schizophrenia|alzheimer|parkinson|hiv)$"
    r"|^(?:acne|eczema|allergy|addiction|infertility|miscarriage|coma|concussion|cataract|gout|hernia|trauma|covid)$"
    r"|^(?:antibiotic|caffeine|cannabis|cocaine|heroin|nicotine|opioid|testosterone|vaccine|viagra|melatonin|lithium)$"
)


def section_weights(real: Sequence[Case], generated: Sequence[Case]) -> dict[str, list[float]]:
    """Logistic regression."""
    claims = [case.claim for case in (*real, *generated)]
    found = [sections.cues(claim.statement) for claim in claims]
    counts = collections.Counter(cue for cues in found for cue in cues)
    columns = {cue: column for column, cue in enumerate(sorted(cue for cue, count in counts.items() if count > 2))}
    places = np.array([(row, columns[cue]) for row, cues in enumerate(found) for cue in cues if cue in columns]).T
    x = scipy.sparse.csr_array((np.ones(places.shape[1]), tuple(places)), (len(claims), len(columns)))
    y = np.array([[claim.section == section for section in SECTIONS] for claim in claims])
    weight = np.r_[np.ones(len(real)), np.full(len(generated), _GENERATED_WEIGHT)][:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = scipy.special.log_softmax(x @ flat.reshape(-1, len(SECTIONS)), axis=1)
        gradient = (x.T @ (weight * (np.exp(logs) - y))).ravel()
        return _PENALTY * flat @ flat / 2 - (weight * y * logs).sum(), gradient + _PENALTY * flat

    fitted = scipy.optimize.minimize(loss, np.zeros(len(columns) * len(SECTIONS)), jac=True, method="L-BFGS-B").x
    rows = fitted.reshape(-1, len(SECTIONS)).round(2) + 0.0
    return {cue: row.tolist() for cue, row in zip(columns, rows, strict=True) if np.abs(row).max() > 0.02}


def ordinary_words(train: Sequence[Case]) -> list[str]:
    vocabulary = Pretrained("large").tokenizer.backend.get_vocab()
    common = {
        word for piece, rank in vocabulary.items() if rank < _COMMON_PIECES and piece[0] == "▁" for word in words(piece)
    }
    in_claims = collections.Counter(word for case in train for word in set(words(case.claim.statement)))
    distinct = {(case.claim.section, lines) for case in train for lines in case.lines}
    in_sections = collections.Counter(word for _, lines in distinct for word in set(words(" ".join(lines))))
    terms = gather(sorted(distinct)).terms
    in_terms = collections.Counter(word for trial in terms for word in set(words(" ".join(trial))))
    last_in_terms = {words(term)[-1] for trial in terms for term in trial}
    events = {word for word in last_in_terms if in_terms[word] > 0.3 * in_sections[word] and not word.endswith("ed")}
    events |= {words(term)[0] for trial in terms for term in trial if len(words(term)) == 1} - {"other", "total"}
    clinical = {word for word in common | in_claims.keys() | in_sections.keys() if _CLINICAL.search(word)}
    usual = common | {word for word, count in (in_claims + in_sections).items() if count >= 12}
    return sorted(word for word in usual - events - clinical if word.isalpha() and word.isascii() and len(word) > 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="nli4ct")
    release = Release(parser.parse_args().data)
    train, dev = release.split("train"), release.split("dev")
    weights = section_weights(train, generate(train, dev, _GENERATED_PAIRS, seed=0))
    pathlib.Path(str(sections.WEIGHTS)).write_text(json.dumps(weights, separators=(",", ":")) + "\n")
    pathlib.Path(str(mentions.ORDINARY_WORDS)).write_text("\n".join(ordinary_words(train)) + "\n")
    trials = [list(filter(None, map(release.find_trial, case.claim.trial_ids))) for case in dev]
    chosen = map(sections.choose_section, (case.claim.statement for case in dev), trials, strict=True)
    right = sum(section == case.claim.section for section, case in zip(chosen, dev, strict=True))
    print(f"The section is right for {right} of {len(dev)} dev claims.")


if __name__ == "__main__":
    main()
