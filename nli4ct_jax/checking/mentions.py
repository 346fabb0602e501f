"""Finds a claim's drugs and events that its trials never mention."""

import functools
import importlib.resources
import re
from collections.abc import Sequence

from nli4ct_jax.checking.words import clinical_names, fold, words, written_words
from nli4ct_jax.core.trial import Trial

# Common English, less the names of drugs and events. `python -m experiments.ordinary_words` writes it.
ORDINARY_WORDS = importlib.resources.files("nli4ct_jax") / "shipped" / "ordinary_words.txt"
_ENDING = re.compile("(?<=....)(?:ing|ed|ive|ion|ia|ic|al|e)$")
_NO_DRUG = re.compile(r"(?:ous|al|ly|ed|ing|ion|therapy|grams?|lets?|ules?)$")
# The stems of international nonproprietary names.
_DRUG_STEM = re.compile(
    r"(?:mab|nib|ciclib|parib|lisib|zomib|platin|taxel|rubicin|tecan|tabine|trexed|limus|trozole|lutamide|statin|sartan"
    r"|pril|olol|dipine|gliflozin|gliptin|tide|formin|xaban|grel|vir|cillin|mycin|floxacin|azole|afil|xetine|cept)$"
)
_NEGATED = re.compile(r"\b(?:not|no|never|neither|nobody|none|without)\b", re.IGNORECASE)


def names_absent_drug(text: str, trials: Sequence[Trial]) -> bool:
    """Whether it affirms something of a drug that the trials never mention."""
    has_drug = any(_DRUG_STEM.search(word.lower()) for word in unmentioned(text, trials))
    return has_drug and not _NEGATED.search(text)


def is_drug(word: str) -> bool:
    """Whether it may name one, or placebo."""
    word = word.lower()
    is_name = re.fullmatch(r"[a-z][a-z\d]{3,}", word) and not (_is_ordinary(fold(word)) or _NO_DRUG.search(word))
    return word == "placebo" or bool(is_name)


def unmentioned(text: str, trials: Sequence[Trial]) -> tuple[str, ...]:
    """The claim's words, as written, that are not ordinary and are in no section of any of the trials."""
    vocabularies = [
        _vocabulary(lines) for trial in trials for lines in (*trial.sections.values(), (trial.title, trial.id))
    ]

    def is_mentioned(word: str) -> bool:
        return any(_ENDING.sub("", word) in vocabulary for vocabulary in vocabularies)

    absent = []
    for plain, clinical in clinical_names(text):
        if not all(map(is_mentioned, words(plain))) and not all(map(is_mentioned, words(clinical))):
            absent += [plain] * (not all(map(_is_ordinary, words(f"{plain} {clinical}"))))
    named = {word for plain, _ in clinical_names(text) for word in words(plain)}
    for word in written_words(text):
        if word.isalpha() and fold(word) not in named and not _is_ordinary(fold(word)):
            absent += [word] * (not is_mentioned(fold(word)))
    return tuple(sorted({name.casefold(): name for name in reversed(absent)}.values(), key=text.index))


@functools.lru_cache(maxsize=256)
def _vocabulary(lines: tuple[str, ...]) -> frozenset[str]:
    return frozenset(_ENDING.sub("", word) for word in set(words("\n".join(lines))))


def _is_ordinary(word: str) -> bool:
    """Or made from an ordinary word, as "rarer" is. Words of one or two letters are."""
    stem = re.sub("(?<=...)(?:er|est|ly|ed|ness|able)$", "", word)
    return len(word) < 3 or not _ordinary().isdisjoint((word, stem, f"{stem}e" if stem != word else word))


@functools.cache
def _ordinary() -> frozenset[str]:
    return frozenset(ORDINARY_WORDS.read_text("utf-8").split())
