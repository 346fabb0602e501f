"""Writes the shipped list of ordinary words, from the training split and the vocabulary of `large`.

python -m experiments.ordinary_words --data nli4ct
"""

import argparse
import collections
import pathlib
import re
from collections.abc import Sequence

from nli4ct_jax.checking import mentions
from nli4ct_jax.checking.words import words
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.models.pretrained import Pretrained
from nli4ct_jax.sources.release import Release
from nli4ct_jax.training.generation.material import gather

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


def ordinary_words(train: Sequence[Claim]) -> list[str]:
    vocabulary = Pretrained("large").tokenizer.backend.get_vocab()
    common = {
        word for piece, rank in vocabulary.items() if rank < _COMMON_PIECES and piece[0] == "▁" for word in words(piece)
    }
    in_claims = collections.Counter(word for claim in train for word in set(words(claim.text)))
    distinct = {(claim.section, lines) for claim in train for lines in claim.texts}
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
    train = Release(parser.parse_args().data).split("train")
    pathlib.Path(str(mentions.ORDINARY_WORDS)).write_text("\n".join(ordinary_words(train)) + "\n")


if __name__ == "__main__":
    main()
