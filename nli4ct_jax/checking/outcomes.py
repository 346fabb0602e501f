"""Tells which of a trial's registered outcomes a sentence or a phrase names."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from nli4ct_jax.checking import words
from nli4ct_jax.checking.index import Index
from nli4ct_jax.checking.parts import clauses
from nli4ct_jax.checking.rows import Row
from nli4ct_jax.core.trial import Cell, Topic
from nli4ct_jax.engine.sentence_encoder import SentenceEncoder
from nli4ct_jax.sources import abbreviations

# Words with which registries frame any outcome's title.
_FRAMING_WORDS = """a an and any as assessed at baseline by change during experienced experiencing for from in least
measured mean median number of on one or participants patients per percent percentage proportion rate score subjects
the to total using version week month day year who with adjudicated incidence occurrence arm vs versus b c d"""
_FRAME = frozenset(words.words(_FRAMING_WORDS))
_QUALIFIER = re.compile(
    r"\s(?:as (?:assessed|measured|determined)|according to|assessed|based on|using|per|by)\s.*|\([^)]*\)",
    re.IGNORECASE,
)
# Of a title's telling words, the share that a sentence must have; and the cosine from which two phrases mean the same.
_NAMED, _SAME_MEANING = 0.75, 0.55
_STEM = 6
_COMPOSITE = re.compile(r"\bcomposite\b|\bor\b", re.IGNORECASE)
PRIMARY = (
    r"(?:co-?|dual |two )?(?:primary|main)(?: (?:efficacy|safety|study|composite|clinical))*"
    r" (?:end[ -]?points?|outcomes?(?: measures?)?)"
)
# What follows "the primary endpoint was" may be its value, or something that was done with it, and no name.
_PREDICATE = re.compile(
    r"\s*(?:[\d(]\S*(?: (?!month|week|day|year)|$)|(?:\w+ly|more|less|higher|lower|longer|shorter|greater|also)\b"
    r"|(?!defined )\w+(?:ed|able) (?:in|for|by|at|with|on|using|after|from|to)\b)"
)
_CALLED_PRIMARY = re.compile(
    rf"{PRIMARY}(?: of(?: [\w-]+){{1,3}}?)?(?:,? (?:was|were|is|are|included?)|:)"
    r" (?!not\b|met\b|reached\b|achieved\b|observed\b|similar\b)(?P<after>.+)"
    rf"|(?P<before>[^,;]+) (?:was|were) the {PRIMARY}"
    rf"|(?P<beside>(?:[\w-]+ ){{1,5}})\((?:the )?{PRIMARY}\)",
    re.IGNORECASE,
)


class OutcomeMatcher:
    def __init__(self, outcomes: Sequence[Cell], encoder: SentenceEncoder, defined: Mapping[str, str]):
        """`defined` are the text's abbreviations."""
        self._outcomes, self._encoder = outcomes, encoder
        self._defined = abbreviations.definitions(" ; ".join(each.measure for each in outcomes)) | dict(defined)
        self._terms = [
            self._telling(_QUALIFIER.sub(" ", each.measure)) or self._telling(each.measure) for each in outcomes
        ]
        self._vectors = encoder.vectors([self._spelled_out(each.measure) for each in outcomes])

    def named_in(self, sentence: str) -> set[Cell]:
        """Those whose titles' telling words are nearly all in the sentence."""
        said = self._telling(" ".join([sentence, *(name for _, name in words.clinical_names(sentence))]))
        pairs = zip(self._outcomes, self._terms, strict=True)
        return {outcome for outcome, terms in pairs if terms and len(terms & said) >= _NAMED * len(terms)}

    def meant_by(self, phrase: str) -> set[Cell]:
        """For a phrase that is an outcome's name. A primary one is preferred, so that doubt accuses nobody."""
        closeness = self._vectors @ self._encoder.vectors([self._spelled_out(phrase)])[0]
        named = self.named_in(phrase)
        if not named:
            near = np.flatnonzero((closeness >= _SAME_MEANING) & (closeness >= closeness.max() - 0.1))
            named = {self._outcomes[place] for place in near.tolist()}
        primary = {outcome for outcome in named if outcome.rank == "primary"}
        if not primary:
            # A composite's components are often secondary outcomes of their own.
            is_composite = bool(_COMPOSITE.search(phrase))
            best = max((closeness[self._outcomes.index(each)] for each in named), default=1)
            primary = {
                each
                for each, cosine in zip(self._outcomes, closeness, strict=True)
                if each.rank == "primary"
                and (cosine >= best or (is_composite and (cosine >= _SAME_MEANING or _COMPOSITE.search(each.measure))))
            }
        return primary or set(sorted(named, key=lambda outcome: closeness[self._outcomes.index(outcome)])[-1:])

    def _spelled_out(self, text: str) -> str:
        return re.sub(r"\b([A-Z][\w-]*?)s?\b", lambda word: self._defined.get(word[1], word[0]), text)

    def _telling(self, text: str) -> set[str]:
        plain = re.sub(r"(?i)\b(?:objective|overall) (?=response)", "", self._spelled_out(text))
        return {word[:_STEM] for word in words.words(plain) if word not in _FRAME and word[0].isalpha()}


def called_primary(sentence: str) -> list[str]:
    names = []
    for found in filter(None, (_CALLED_PRIMARY.search(clause.text) for clause in clauses(sentence))):
        name = re.split(
            r";|(?:,? and|,) (?:the )?(?:key |main )?secondary", found["after"] or found["before"] or found["beside"]
        )[0]
        is_list = re.search(r"(?:points|outcomes|measures)\b", found[0]) and not re.search("composite", name)
        names += re.split(r",? and (?![^(]*\))", name) if is_list else [name]
    return [name.strip(" .") for name in names if not _PREDICATE.match(name)]


def promoted_rows(text: str, preceding: str, index: Index) -> list[Row]:
    """The registered outcomes that a text calls primary, and the record does not. They are named, not just alike."""
    names = called_primary(text)
    rows = {row.cell: row for row in index.rows if names and row.topic == Topic.REGISTERED_OUTCOME and row.cells}
    if not rows:
        return []
    matcher = OutcomeMatcher(list(rows), index.encoder, abbreviations.definitions(f"{preceding} {text}"))
    meant = (cell for name in names for cell in matcher.meant_by(name) & matcher.named_in(name))
    return [rows[cell] for cell in dict.fromkeys(meant) if cell.rank != "primary"]
