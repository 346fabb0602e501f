"""Finds which arms a sentence names."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from nli4ct_jax.checking.figures import figures_in
from nli4ct_jax.checking.mentions import is_drug
from nli4ct_jax.checking.words import fold

_TOKEN = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?|[^\w\s]")
_GENERIC = frozenset("arm group cohort patient participant subject treatment the of in to with and or a".split())  # noqa: SIM905
_JOINERS = frozenset(["plus", "+", "-", "/", "mg"])
_DOSE = re.compile(r"\b(high|higher|highest|top|low|lower|lowest)[- ](?:[\w-]+ ){0,2}dose\b", re.IGNORECASE)
_DOSES = re.compile(r"(?:-?(?:,|,? and|,? or) [\d.]+){0,6}[ -]*mg")
_LABEL = re.compile(
    r"\b(?P<label>(?:[A-Z][a-z]{0,3}[+/-]?){1,6}[A-Z][a-z]{0,3})\b(?P<arm>(?: and \S+)? (?:groups?|arms?|patients)\b)?"
)
_AS_ARM = re.compile(r"\b(?:with|to|received|receiving|given|than|versus|vs\.?) $")
_COMBINATION = re.compile(
    r"\b(?:with|the|to|on|received) (?:(?P<both>combination)(?! of| with)|(?P<one>monotherapy))\b"
)
_SHORTEST_PREFIX = 4
_CONTROL = frozenset(["placebo", "control", "sham"])

# One arm, or several that a name fits alike, such as a drug's doses or its periods.
type Arms = tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Mention:
    arms: Arms
    start: int
    end: int


def mentions(sentence: str, arms: Sequence[str], other_names: Sequence[Sequence[str]] = ()) -> list[Mention]:
    """Each run of words from the arms' titles that fits one arm better than any other."""
    usual = {fold(name): fold(names[0]) for names in other_names for name in names if " " not in name + names[0]}

    def spelled(token: str) -> str:
        return token if token == "A" else usual.get(fold(token), fold(token))  # An arm's letter, and no article.

    titles = {
        arm: {spelled(token) for token in _TOKEN.findall(arm) if token.isalnum() or "." in token[1:]} - _GENERIC
        for arm in arms
    }
    controls = list(filter(is_control, arms))
    known = set().union(*titles.values(), ["control", "standard"] * (len(controls) == 1))

    def title_word(token: str) -> str:
        """A title may cut a word short, as "Exen" does."""
        word = spelled(token)
        cut = (word[:length] for length in range(len(word) - 3, _SHORTEST_PREFIX - 1, -1) if word.isalpha())
        return word if word in known else next((each for each in cut if each in known), word)

    runs: list[list[re.Match[str]]] = [[]]
    for token in _TOKEN.finditer(sentence):
        if title_word(token[0]) in known and (token[0] != "A" or token.start()):
            runs[-1].append(token)
        elif token[0] not in _JOINERS and runs[-1]:
            runs.append([])
    found = [*_by_dose(sentence, arms), *_by_combination(sentence, titles)]
    for run in filter(None, runs):
        said = {title_word(token[0]) for token in run}
        is_alone = bool(re.match(r"[ -](?:alone|only|monotherapy)\b", sentence[run[-1].end() :]))
        if all(word[0].isdigit() for word in said) and not _DOSES.match(sentence, run[-1].end()):
            continue
        if said <= {"control", "standard"} and not _names_an_arm(sentence, run[0].start(), run[-1].end()):
            continue  # As in "disease control" and "standard deviation".
        if re.match(r"-(?:controlled|corrected|adjusted|subtracted)\b", sentence[run[-1].end() :]):
            continue
        joined = re.search(r"(\w+)(?:[-/+]| \+ | plus )$", sentence[: run[0].start()])
        if joined and is_drug(joined[1]):
            continue  # With a drug that no title has, it is of an arm that the record names otherwise.
        most = max(len(said & title) for title in titles.values())
        best = controls if not most else [arm for arm, title in titles.items() if len(said & title) == most]
        # "Docetaxel" is the arm that has nothing else, unless all arms have it and it is only their background.
        drugs = {title_word(token[0]) for token in run if is_drug(token[0])}
        is_telling = drugs and len(best) < len(arms)
        if len(best) > 1 and (is_alone or is_telling):
            bare = [arm for arm in best if titles[arm] - {"alone", "only", "monotherapy"} <= said | _CONTROL]
            # The run's other words may be in some titles by chance.
            best = bare or [arm for arm, title in titles.items() if arm in best or (drugs and drugs <= title)]
        if len(best) == 1 or (is_telling and 0 < len(best) < len(arms)):
            found.append(Mention(tuple(best), run[0].start(), run[-1].end()))
    return sorted(found, key=lambda mention: mention.start) or _by_initials(sentence, titles)


def _names_an_arm(sentence: str, start: int, end: int) -> bool:
    is_followed = re.match(r"[ -](?:group|arm|care|of care|treatment|therapy|patients)", sentence[end:])
    is_plural = sentence[:end].endswith("s")
    return bool(is_followed or is_plural or (_AS_ARM.search(sentence, 0, start) and sentence[start:end] == "control"))


def is_control(arm: str) -> bool:
    return not _CONTROL.isdisjoint(map(fold, _TOKEN.findall(arm)))


def _by_initials(sentence: str, titles: Mapping[str, set[str]]) -> list[Mention]:
    """Two arms under short labels, such as "CE+V" and "CE+P", each told by the first piece that the other lacks."""
    found = [each for each in _LABEL.finditer(sentence) if _AS_ARM.search(sentence, 0, each.start()) or each["arm"]]
    pieces = {each["label"]: re.findall("[A-Z][a-z]*", each["label"]) for each in found}
    if len(pieces) != 2 or len(titles) != 2:
        return []
    own = {
        arm: [word for word in title - set.intersection(*titles.values()) if len(word) > 2]
        for arm, title in titles.items()
    }
    telling = next((pair for pair in zip(*pieces.values(), strict=False) if pair[0] != pair[1]), ())
    fits = [[arm for arm in own if any(word.startswith(piece.lower()) for word in own[arm])] for piece in telling]
    if sorted(fits) != sorted([arm] for arm in titles):
        return []
    arm_of = {label: arm for label, [arm] in zip(pieces, fits, strict=True)}
    return [Mention((arm_of[each["label"]],), *each.span("label")) for each in found]


def _by_combination(sentence: str, titles: Mapping[str, set[str]]) -> Iterator[Mention]:
    """Of two arms, "the combination" is the one that adds to the other's drugs, or that alone has a plus."""
    drugs = {arm: {word for word in title if len(word) > 3} - _CONTROL for arm, title in titles.items()}
    for first, second in itertools.permutations(drugs) if len(drugs) == 2 else ():
        has_plus = [bool(re.search(r"\+|\bplus\b", arm, re.IGNORECASE)) for arm in (first, second)]
        if (drugs[second] and drugs[second] < drugs[first]) or has_plus == [True, False]:
            for found in _COMBINATION.finditer(sentence):
                yield Mention((first if found["both"] else second,), *found.span("both" if found["both"] else "one"))
            return


def _by_dose(sentence: str, arms: Sequence[str]) -> Iterator[Mention]:
    """As "the higher dose" names an arm."""
    doses = {arm: [each.value for each in figures_in(arm) if each.unit in ("mg", "ug")] for arm in arms}
    dosed = sorted((arm for arm in arms if doses[arm] and "placebo" not in arm.lower()), key=doses.__getitem__)
    if len(dosed) > 1 and len({tuple(doses[arm]) for arm in dosed}) == len(dosed):
        for found in _DOSE.finditer(sentence):
            yield Mention((dosed[0 if found[1].lower().startswith("low") else -1],), *found.span())
