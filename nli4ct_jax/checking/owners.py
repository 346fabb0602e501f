"""Which of a row's arms a sentence gives each of its figures to, where it leaves no doubt of that."""

import dataclasses
import enum
import itertools
import re
from collections.abc import Sequence

from nli4ct_jax.checking import arms
from nli4ct_jax.checking.arms import Arms, Mention
from nli4ct_jax.checking.figures import Figure, Role, figures_in
from nli4ct_jax.checking.quantities import Quantity, is_like, quantities_of
from nli4ct_jax.checking.rows import Row, arm_name
from nli4ct_jax.core.trial import Topic

_IN_ORDER = re.compile(r"\d[^\d]{0,25}\bv(?:s|ersus)\b|respectively")
_LEADS_TO_ARM = re.compile(
    r"%?(?: (?!and\b|vs\b|versus\b|compared\b|than\b)[a-z]+| \([^)]*\)){0,4}"
    r" (?:with|in|to|on|for|among|given|receiving|received)(?: the)? "
)
_LINKS = r"(?: (?:with|in|on|for|the|those|patients|given|among|after|to))* $"
_COMPARATOR = re.compile(
    rf"\b(?:than|(?<!such )(?<!well )as|compared (?:with|to)|relative to|versus|vs\.?|(?:favou?red \S+ over)){_LINKS}",
    re.IGNORECASE,
)
_BASE_OF_MULTIPLE = re.compile(
    rf"\b(?:that|the (?:rate|risk|number|share|level)|from \S+(?: \w+)?)(?: of| seen)?{_LINKS}"
)
_SECOND_OF_TWO = re.compile(rf"\b(?:and|or){_LINKS}")
_MAYBE_SECOND = re.compile(r"\b(?:and|or|than|versus|vs|compared|over)\b[^,;()]{0,20}$")
_FIRST_OF_TWO = re.compile(r"(?: group| arm)? (?:vs|versus|(?:and|or) .*respectively)\b")
_NEXT_IN_LIST = re.compile(r"%?(?: [a-z]+)?(?: [(\[][^()\[\]]*[)\]])?(?:,? (?:and|vs\.?|versus)|,) ")
_OPENS_BRACKET = re.compile(r"(?: group| arm)? [(\[](?:[nN] ?= ?)?")
_AGAINST = re.compile(r"\b(?:vs|versus|compared|against)\b")
# Between a figure and a later arm, these begin to speak of something else.
_TURN = re.compile(r"\b(?:none|neither|nobody|whereas|while|but|than|compared|versus|vs|twice|times|half)\b")
_EVERY_ARM = re.compile(r"\b(?:in|of) (?:each|both|every|either)(?: \w+)? (?:arm|group|cohort)s?\b(?! was (?!\d))")
_SOME_ARM = re.compile(
    r"\b(?:arms?|groups?|cohorts?|parts?|phases?|dose|mg|vs|versus|compared|receiv\w+|given|assigned|treated|among|those)\b"
    r"|\b(?:patients|participants|people) (?:with|on|in|who)\b",
    re.IGNORECASE,
)
_OF_ALL = re.compile(r"%? of (?:all )?(?:the )?(?:\d+ )?(?:patients|participants|people|subjects)\b")
_REACH = 100  # Characters between a lone figure and the arm that it is given to.


class Extent(enum.Enum):
    ANY_ARM = enum.auto()
    EVERY_ARM = enum.auto()
    ALL_TOGETHER = enum.auto()


@dataclasses.dataclass(frozen=True)
class Sentence:
    """A part's text, with what decides the arms that its figures belong to."""

    text: str
    preceding: str = ""
    other_names: Sequence[Sequence[str]] = ()

    def mentions(self, row: Row) -> list[Mention]:
        return arms.mentions(self.text, arms_of(row), self.other_names) if len(arms_of(row)) > 1 else []

    def named_arms(self, row: Row) -> list[str]:
        return [arm for mention in self.mentions(row) for arm in mention.arms]

    def usual_order(self, row: Row) -> list[Arms]:
        """That of the sentences before this one that named all of the row's arms, if they agree on it."""
        before = re.split(r"\.\s+(?=[A-Z\d])", self.preceding)[-12:]
        found = (_distinct(arms.mentions(sentence, arms_of(row), self.other_names)) for sentence in before)
        orders = {tuple(order) for order in found if len(order) == len(arms_of(row))}
        order = orders.pop() if len(orders) == 1 else ()
        # Few papers list their control first, so a sentence that does is more likely to have been misread.
        return [] if order and arms.is_control(order[0][0]) else list(order)

    def sides(self, row: Row) -> tuple[list[str], list[str]]:
        """Of a multiple such as "twice as": the arms that are said to have it, and those that it is a multiple of."""
        subject: list[str] = []
        base: list[str] = []
        multiples = [each for each in figures_in(self.text) if each.role == Role.MULTIPLE]
        for mention in self.mentions(row) if len(multiples) == 1 else ():
            is_after = _BASE_OF_MULTIPLE.search(self.text, multiples[0].end, max(mention.start, multiples[0].end))
            is_base = is_after or _COMPARATOR.search(self.text, 0, mention.start)
            (base if is_base else subject).extend(mention.arms)
        return ([], []) if set(subject) & set(base) else (subject, base)


def extent(sentence: Sentence, figure: Figure, figures: Sequence[Figure], row: Row) -> Extent:
    """For a figure that is given to no arm."""
    text, is_lone = sentence.text, sum(each.role == figure.role for each in figures) == 1
    if not is_lone or len(arms_of(row)) < 2 or sentence.mentions(row):
        return Extent.ANY_ARM
    if _EVERY_ARM.search(text) and figure.role != Role.SIZE:
        return Extent.EVERY_ARM
    # An abstract gives its drug's results and events without naming the arm, but not its participants' traits.
    is_general = row.topic == Topic.BASELINE or (figure.bound and _OF_ALL.match(text, figure.end))
    return Extent.ALL_TOGETHER if is_general and not _SOME_ARM.search(text) else Extent.ANY_ARM


def arms_of(row: Row) -> list[str]:
    is_by_arm = row.is_tabular and row.topic != Topic.ANALYSIS
    return [arm_name(cell) for cell in row.cells if not cell.is_total] if is_by_arm else []


def owners(sentence: Sentence, figures: Sequence[Figure], row: Row) -> dict[Figure, Arms]:
    if len(arms_of(row)) < 2:
        return {}
    text, named = sentence.text, sentence.mentions(row)
    found: dict[Figure, Arms] = {}
    own = [each for each in quantities_of(row) if each.arm]
    free = [figure for figure in figures if not any(arm.start <= figure.start < arm.end for arm in named)]
    order = [] if named or not _IN_ORDER.search(text) else sentence.usual_order(row)
    sizes = sum(figure.role == Role.SIZE for figure in free)
    for role in (Role.VALUE, Role.PERCENT, Role.SIZE):
        values = [each for each in free if each.role == role and any(_may_be(each, quantity) for quantity in own)]
        # One figure is not the only named arm's where other figures show that the sentence speaks of more arms.
        if not (len(values) == 1 and len(_distinct(named)) == 1 and sizes > 1):
            given = _assign(text, values, named, order)
            found |= given | _by_elimination(text, values, given, arms_of(row))
    for before, figure in itertools.pairwise(free):
        is_its_own = figure.role in (Role.LIMIT, Role.SPREAD) and figure.start - before.end < _REACH // 2
        if is_its_own and before in found and not re.search(r"difference|;", text[before.end : figure.start]):
            found[figure] = found[before]
    return found


def _may_be(figure: Figure, quantity: Quantity) -> bool:
    """Where a row counts an arm's participants, its value is the arm's size."""
    return is_like(figure, quantity) or (
        figure.role == Role.SIZE and is_like(dataclasses.replace(figure, role=Role.VALUE), quantity)
    )


def _distinct(named: Sequence[Mention]) -> list[Arms]:
    return list(dict.fromkeys(mention.arms for mention in named))


def _assign(
    text: str, values: Sequence[Figure], named: Sequence[Mention], usual_order: Sequence[Arms]
) -> dict[Figure, Arms]:
    """The arm of each of `values`, which are all of one kind."""
    if len(_distinct(named)) == 1 and len(values) == 2:
        return _beside_one_arm(text, values[0], values[1], named)
    attached = _by_preposition(text, values, named)
    if len(attached) == len(values) == len(set(attached.values())) > 1:
        return attached
    if named and values and _COMPARATOR.search(text, 0, named[0].start) and named[0].end <= values[0].start:
        # What is compared with comes first in "compared with placebo", but its figure comes last, if at all.
        named = [*named[1:], named[0]] if len(_distinct(named)) > 1 else []
        named = named[:-1] if len(values) == 1 else named
        usual_order = ()
    if len(values) == 1:
        [value] = values
        named = [each for each in named if max(each.start - value.end, value.start - each.end) <= _REACH]
        if len(_distinct(named)) == 1 and _TURN.search(text, value.end, max(named[0].start, value.end)):
            return {}
    distinct = _distinct(named)
    for order in (distinct, [mention.arms for mention in named]) if named else (list(usual_order),):
        if len(order) == len(values) and not (len(distinct) < len(order) and "respectively" in text and named):
            return dict(zip(values, order, strict=True))
    listed = distinct or usual_order
    runs = _runs(text, values, len(listed)) if len(listed) > 1 else []
    is_announced = runs and all(mention.start < runs[0][0].start for mention in named)
    is_followed = runs and all(runs[-1][-1].end < each.start < text.rfind("respectively") for each in named)
    if is_announced or is_followed:
        return {value: arm for run in runs for value, arm in zip(run, listed, strict=True)}
    return _by_preposition(text, values, named)


def _beside_one_arm(text: str, first: Figure, second: Figure, named: Sequence[Mention]) -> dict[Figure, Arms]:
    """Two figures, where only one arm is known by its name. Its place in the wording says which is its own."""
    arm = named[0]
    is_pair = _NEXT_IN_LIST.fullmatch(text, first.end, second.start)
    if len({text[each.start : each.end].lower() for each in named}) > 1 or (len(named) > 1 and not is_pair):
        return {}  # One of the names may be another arm's.
    if is_pair and second.end <= arm.start:
        if _COMPARATOR.search(text, second.end, arm.start) or _SECOND_OF_TWO.search(text, second.end, arm.start):
            return {second: arm.arms}
        return {first: arm.arms} if _FIRST_OF_TWO.match(text, arm.end) else _by_preposition(text, [second], named)
    if first.end <= arm.start and _OPENS_BRACKET.fullmatch(text, arm.end, second.start):
        return _by_preposition(text, [first], named) or {second: arm.arms}
    if arm.end > first.start:
        return _by_preposition(text, [first, second], named)
    if _COMPARATOR.search(text, 0, arm.start):
        return {second: arm.arms} if is_pair and _AGAINST.search(is_pair[0]) else {}
    has_own = any(_LEADS_TO_ARM.fullmatch(text, each.end, arm.start) for each in figures_in(text))
    is_unsure = _MAYBE_SECOND.search(text, 0, arm.start) or re.search(r"\b(?:from|without)\b", text[arm.end :])
    return {} if has_own or is_unsure else {first: arm.arms}  # As in "with A it was 8.7 vs 7.9".


def _by_preposition(text: str, values: Sequence[Figure], named: Sequence[Mention]) -> dict[Figure, Arms]:
    """The last figure of a list is not of the first arm of the list that follows it."""

    def end(value: Figure) -> int:
        """Past the bracket of a share that stands alone in one, as in "31 (62%) given"."""
        return value.end + 2 * (text[value.start - 1 : value.start] == "(" and text.startswith("%)", value.end))

    return {
        value: mention.arms
        for value in values
        for mention in named
        if value.end <= mention.start
        and _LEADS_TO_ARM.fullmatch(text, end(value), mention.start)
        and not re.match(r"[^\d;]*(?:,| and| or) [^;]*respectively", text[mention.end :])
    }


def _by_elimination(
    text: str, values: Sequence[Figure], given: dict[Figure, Arms], every: Sequence[str]
) -> dict[Figure, Arms]:
    """Of two arms' figures that are set against each other, the one without a name is the other arm's."""
    if not (len(values) == len(every) == 2 and len(given) == 1):
        return {}
    [(owned, owner)] = given.items()
    other = values[values[0] == owned]
    is_against = _AGAINST.search(text, values[0].end, values[1].start)
    return {other: tuple(arm for arm in every if arm not in owner)} if is_against else {}


def _runs(text: str, values: Sequence[Figure], length: int) -> list[list[Figure]]:
    """The lists with one value for each arm, as in "32% vs 34%" and "7.9, 8.1, and 1.8"."""
    runs: list[list[Figure]] = []
    for value in values:
        if runs and _NEXT_IN_LIST.fullmatch(text, runs[-1][-1].end, value.start):
            runs[-1].append(value)
        else:
            runs.append([value])
    return [run for run in runs if len(run) == length]
