"""Splits a claim into the clauses that it asserts one by one."""

import dataclasses
import re

_AUXILIARY = r"is|are|was|were|has|have|had|do|does|did|can|could|would|may|might|must|should|will"
_PAST = (
    r"took|gave|ran|fell|rose|grew|led|left|met|cut|made|got|went|withdrew|underwent|became|saw"
    r"|(?!followed by|compared with|compared to|based on|defined as)[a-z]{2,}[^e\W]ed"
)
# After these, a word that ends in -ed is an adjective.
_NOT_AFTER = "".join(rf"(?<!\b{word} )" for word in "a an the this of in with for to on as than previously".split())  # noqa: SIM905
_VERB = re.compile(rf"(?<![-\w])(?:(?P<auxiliary>{_AUXILIARY})|{_NOT_AFTER}(?<!^)(?:{_PAST}))(?![-\w])")
_OPENING_VERB = re.compile(rf"(?:(?:also|then|\w+ly) )?(?:(?P<auxiliary>{_AUXILIARY})|{_PAST})(?![-\w])")
_JOINT = re.compile(r"; (?:and |but |however, )?|,? (?:and|but|whereas|while|although|though|yet) ")
_SUBORDINATE = re.compile(r"\b(?:who|whose|whom|which|that|if|when|whether|unless|between|both|because)\b")
_SETTING = re.compile(r"(?:In|With|Among|On|For) [^,]{1,60}, ")
_PLACE = re.compile(
    r"\b(?:with|on|than|among|versus|vs|group|arm|cohort|trial|respectively)\b|^(?:in|for) ", re.IGNORECASE
)
_MORE = r"\b(?:was|were|is|are) (?:also )?(?:more|less|fewer|[a-z]{2,}er)\b(?: [a-z]+)?"
_COMPARATIVE = re.compile(rf"{_MORE}\.?$")
_COMPARISON = re.compile(rf"{_MORE}(?P<arms> (?:with|on|in|among) [^(,\d]*[^(,\d ])")
_SHORTEST = 3


@dataclasses.dataclass(frozen=True)
class Clause:
    text: str  # With what it takes from the clauses before it.
    start: int  # Of its own words in the claim.
    end: int


def clauses(claim: str) -> list[Clause]:
    """A clause is split off only where it can stand alone. Lists and doubtful joints stay whole."""
    plain = _without_brackets(claim)
    found: list[Clause] = []
    start, subject = 0, ""
    joints = list(_JOINT.finditer(plain))
    for number, joint in enumerate(joints):
        left, right = subject + plain[start : joint.start()], plain[joint.end() :]
        reach = next((later.start() for later in joints[number + 1 :] if later[0] != " and "), len(plain))
        verb, opening = _VERB.search(left), _OPENING_VERB.match(right)
        if not verb or len(right.split()) < _SHORTEST or not _can_split(left, joint[0], plain[joint.end() : reach]):
            continue
        if opening and (_SUBORDINATE.search(left) or (verb["auxiliary"] and not opening["auxiliary"])):
            continue  # As in "if they had asthma but were well", and "were screened and treated".
        found.append(Clause(subject + claim[start : joint.start()], start, joint.start()))
        subject = (subject + claim[start:])[: verb.start()] if opening else ""
        start = joint.end()
    first, *later = [*found, Clause(subject + claim[start:], start, len(claim))]
    return [first, *(dataclasses.replace(each, text=_in_context(each.text, first.text)) for each in later)]


def _in_context(clause: str, first: str) -> str:
    """With the first clause's arm, trial or comparison, where it names none of its own."""
    if _PLACE.search(clause):
        return clause
    if setting := _SETTING.match(first):
        return setting[0] + clause
    comparison = _COMPARISON.search(first)
    return clause.rstrip(".") + comparison["arms"] if comparison and _COMPARATIVE.search(clause) else clause


def _can_split(left: str, joint: str, right: str) -> bool:
    verb = _OPENING_VERB.match(right) or _VERB.search(right)
    if not verb or re.match(r"(?:so|neither|nor|not|as|it|they)\b", right):
        return False
    if re.match(r"(?:fewer|more|less)\b", right) and not _PLACE.search(right):  # Alone, it would not say in which arm.
        return False
    # After a relative pronoun the first verb is not the clause's own.
    if _SUBORDINATE.search(right, 0, verb.start()):
        return joint != " and " and bool(_VERB.search(right, verb.end()))
    if joint != " and ":
        return True
    is_short = len(right[: verb.start()].split()) <= 5 and not re.search(r",|\band\b", right[: verb.start()])
    return is_short and not _SUBORDINATE.search(left) and "respectively" not in right


def _without_brackets(text: str) -> str:
    """Of the same length, with what is in brackets blanked out."""
    depth, kept = 0, []
    for character in text:
        depth += character in "(["
        kept.append("_" if depth else character)
        depth = max(0, depth - (character in ")]"))
    return "".join(kept)
