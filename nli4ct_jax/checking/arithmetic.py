"""Compares a part's figures with the rows that were retrieved for it. It answers or abstains, and shows its work."""

import dataclasses
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from nli4ct_jax.checking import arms, direction, intervals, protocol, units
from nli4ct_jax.checking.comparison import Answer, Comparison, is_telling
from nli4ct_jax.checking.figures import Figure, Role, figures_in
from nli4ct_jax.checking.quantities import TOTAL, Quantity, quantities_of
from nli4ct_jax.checking.rows import Row, arm_name
from nli4ct_jax.core.trial import ELIGIBILITY, Topic

# A figure that sets one arm against another has such words before it, or after it.
_CONTRAST_BEFORE = re.compile(r"(?:differen\w+[^\d]{0,40}|\b(?:by|reduction of|increase of|gain of)(?: [a-z]+){0,3} )$")
_CONTRAST_AFTER = re.compile(
    r"%?(?: [\w/-]+){0,2} (?:more|less|fewer|[a-z]+er than|higher|lower|longer|shorter|sooner|reduction)\b"
)
_IN_ORDER = re.compile(r"\d[^\d]{0,25}\bv(?:s|ersus)\b|respectively")
_CUT_OFF = re.compile(r"%?(?: \w+| years of age)? or (?:older|younger|higher|greater|lower|above|below)\b")
_NEGATION = re.compile(r"\b(?:not|no|never|without|free|alive|surviv\w+|remain\w*)\b|\bnon-")
# Which of the numbers that a row states a figure may be, beside those of its own role.
_KIN = {
    Role.VALUE: (Role.SIZE, Role.LIMIT, Role.SPREAD, Role.RATIO),
    Role.PERCENT: (Role.LIMIT, Role.SPREAD),
    Role.SIZE: (Role.VALUE,),
    Role.LIMIT: (Role.VALUE,),
    Role.RATIO: (Role.VALUE,),
}
# A month is four weeks to many who write of doses.
_TIME_SLACK = 0.09


@dataclasses.dataclass(frozen=True)
class Sentence:
    """A part's text, with what decides the arms that its figures belong to."""

    text: str
    preceding: str = ""
    other_names: Sequence[Sequence[str]] = ()

    def named_arms(self, row: Row) -> list[arms.Mention]:
        return arms.mentions(self.text, _arms(row), self.other_names) if len(_arms(row)) > 1 else []

    def usual_order(self, row: Row) -> list[str]:
        """That of the sentences before this one that named all of the row's arms, if they agree on it."""
        before = re.split(r"\.\s+(?=[A-Z\d])", self.preceding)[-12:]
        found = (arms.mentions(sentence, _arms(row), self.other_names) for sentence in before)
        orders = {order for each in found if len(order := tuple(dict.fromkeys(m.arm for m in each))) == len(_arms(row))}
        order = orders.pop() if len(orders) == 1 else ()
        # Few papers list their control first, so a sentence that does is more likely to have been misread.
        return [] if order and arms.is_control(order[0]) else list(order)


def compare(sentence: Sentence, rows: Sequence[Row], all_rows: Sequence[Row] = ()) -> list[Comparison]:
    """One for each figure that asserts something. `rows` are best first, and the first is what the part is about.

    Doses and the design are looked for in `all_rows` of the trial, if those are given.
    """
    figures = [figure for figure in figures_in(sentence.text) if figure.role != Role.LABEL]
    owners = {row: _owners(sentence, figures, row) for row in rows}

    def candidates(figure: Figure) -> Iterator[_Candidate]:
        is_contrast = _is_contrast(figure, sentence.text)
        sex = re.match(r"(?: \(.{1,8}\))?(?: were)? (wo|fe)?m(?:en|ale)", sentence.text[figure.end :])
        for row in (row for row in rows if not sex or row.name != ("Male" if sex[1] else "Female")):
            owner = "" if is_contrast and figure.role == Role.MULTIPLE else owners[row].get(figure, "")
            for each in quantities_of(row):
                is_meant = is_contrast or not each.is_contrast or (each.is_stated and each.role == Role.VALUE)
                if (
                    is_meant
                    and (not each.is_complement or _NEGATION.search(sentence.text))
                    and (not each.is_pooled or (is_telling(figure) and row is rows[0]))
                    and (not owner or each.arm in ("", owner))
                ):
                    yield _Candidate(each, row, owner)

    offered = {figure: list(candidates(figure)) for figure in figures}
    found = [
        protocol.compare(figure, sentence.text, all_rows or rows) or _match(figure, offered[figure])
        for figure in figures
    ]
    found = [each or intervals.conflict(figures, found, place, sentence.text) for place, each in enumerate(found)]
    subjects = [*rows[:1], *(each.row for each in found if each and each.row)]
    is_criterion = any(row.lines[0].section == ELIGIBILITY for row in rows[:2])
    taken = {(each.row, each.record) for each in found if each and not each.figure.bound}
    comparisons: list[Comparison] = []
    for figure, each in zip(figures, found, strict=True):
        if each:
            comparisons.append(each)
        elif figure.role == Role.LIMIT and comparisons and comparisons[-1].answer == Answer.UNACCOUNTED:
            comparisons.append(Comparison(figure, Answer.UNACCOUNTED))  # As its estimate is.
        elif _CUT_OFF.match(sentence.text, figure.end):
            comparisons.append(Comparison(figure, Answer.OPEN))
        else:
            free = [rival for rival in offered[figure] if _is_free(figure, rival, taken)]
            comparisons.append(_mismatch(figure, free, subjects, is_criterion, _is_contrast(figure, sentence.text)))
    return [*comparisons, *direction.reversals(sentence.text, comparisons)]


class _Candidate(NamedTuple):
    quantity: Quantity
    row: Row
    owner: str  # The row's arm that the part gives the figure to.


def _is_contrast(figure: Figure, text: str) -> bool:
    before, after = text[: figure.start][-60:], text[figure.end :]
    return figure.role in (Role.RATIO, Role.MULTIPLE) or bool(
        _CONTRAST_BEFORE.search(before) or _CONTRAST_AFTER.match(after)
    )


def _arms(row: Row) -> list[str]:
    is_by_arm = row.is_tabular and row.topic != Topic.ANALYSIS
    return [arm_name(cell) for cell in row.cells if not cell.is_total] if is_by_arm else []


def _owners(sentence: Sentence, figures: Sequence[Figure], row: Row) -> dict[Figure, str]:
    if len(_arms(row)) < 2:
        return {}
    named = sentence.named_arms(row)
    owners: dict[Figure, str] = {}
    own = [each for each in quantities_of(row) if each.arm]
    free = [figure for figure in figures if not any(arm.start <= figure.start < arm.end for arm in named)]
    by_role = [
        [each for each in free if each.role == role and any(_is_like(each, quantity) for quantity in own)]
        for role in (Role.VALUE, Role.PERCENT, Role.SIZE)
    ]
    order = [] if named or not _IN_ORDER.search(sentence.text) else sentence.usual_order(row)
    sizes = sum(figure.role == Role.SIZE for figure in free)
    for values in by_role:
        # One figure is not the only named arm's where other figures show that the sentence speaks of more arms.
        is_lone = len(values) == 1 and len({each.arm for each in named}) == 1 and sizes > 1
        owners |= {} if is_lone else arms.assign(sentence.text, values, named, order)
    return owners


def _is_like(figure: Figure, quantity: Quantity) -> bool:
    """Whether they are of one kind, so that they must agree if they are of the same thing."""
    if figure.role != quantity.role or units.factor(quantity.unit, figure.unit) is None:
        return False
    if figure.role == Role.VALUE and not figure.unit:
        return quantity.unit not in units.PLACES and (quantity.unit != units.PEOPLE or "." not in figure.text)
    return figure.role != Role.VALUE or bool(quantity.unit)


def _fits(figure: Figure, quantity: Quantity, loosely: bool = False) -> bool:
    factor = units.factor(quantity.unit, figure.unit)
    if factor is None:
        return False
    value, slack = quantity.value * factor, quantity.slack * factor * (abs(quantity.value) >= 20 * quantity.slack)
    if factor != 1 and figure.unit in units.TIMES:
        slack = _TIME_SLACK * abs(value) * (not quantity.is_stated)
    if figure.role == Role.P_VALUE and quantity.bound:
        return _fits_bound(figure, quantity, loosely)
    if figure.bound in ("<", ">") and not quantity.is_stated:  # A bound that the record sets is quoted, not met.
        figure = dataclasses.replace(figure, bound="")
    # A fall of 3 is a change of -3, and an analysis may subtract either arm from the other.
    signs = (1, -1) if value < 0 or (figure.value < 0 and quantity.role != Role.PERCENT) else (1,)
    return any(
        not figure.rejects(sign * value, slack) if loosely else figure.accepts(sign * value, slack) for sign in signs
    )


def _fits_bound(figure: Figure, quantity: Quantity, loosely: bool) -> bool:
    """Where the record gives only a bound, a tighter one on the same side is neither backed nor in conflict."""
    side = 1 if quantity.bound == "<" else -1
    margin = side * (quantity.value - figure.value)  # Positive where the figure lies within the record's bound.
    if figure.bound == quantity.bound:
        return loosely or margin <= 0
    return (loosely and margin > 0) if figure.bound in ("<", ">") else margin >= 0


def _match(figure: Figure, candidates: Sequence[_Candidate]) -> Comparison | None:
    own = (each for each in candidates if each.quantity.role == figure.role)
    # Only a figure that is given exactly may stand in another role, as a percentage does in "fell by 1.2 points".
    kin = (each for each in candidates if not figure.bound and _is_kin(figure, each))
    for quantity, row, _ in itertools.chain(own, kin):
        is_title = not (quantity.is_stated or quantity.arm or quantity.is_contrast or quantity.is_pooled)
        # A bare number is not the length of a time frame, nor the dose in an arm's name.
        is_other = is_title and row.is_tabular and quantity.unit and not figure.unit
        if not is_other and _fits(figure, quantity):
            return Comparison(figure, Answer.MATCHES, row, _working(quantity, row))
    return None


def _is_kin(figure: Figure, candidate: _Candidate) -> bool:
    quantity, row, _ = candidate
    if (figure.role, quantity.role) == (Role.VALUE, Role.PERCENT):
        return not figure.unit and not (row.cells and row.cell.is_count)
    return quantity.role in _KIN.get(figure.role, ())


def _is_free(figure: Figure, rival: _Candidate, taken: Collection[tuple[Row | None, str]]) -> bool:
    """What another figure of the part has matched is not what this one is wrong about, unless the two are swapped."""
    quantity, row, owner = rival
    return (row, _working(quantity, row)) not in taken or _is_swapped(figure, row, owner)


def _is_swapped(figure: Figure, row: Row, owner: str) -> bool:
    others = (each for each in quantities_of(row) if each.is_stated and each.arm not in ("", owner, TOTAL))
    return bool(owner) and not figure.bound and any(_is_like(figure, each) and _fits(figure, each) for each in others)


def _mismatch(
    figure: Figure, candidates: Sequence[_Candidate], subjects: Sequence[Row], is_criterion: bool, is_contrast: bool
) -> Comparison:
    """The figure is set against the best row that has its kind of number, in a table that the part is about."""
    tables = {row.cell.table if row.cells else row for row in subjects}
    rivals = [
        each
        for each in candidates
        if (each.quantity.is_stated or figure.role == Role.MULTIPLE)
        and _is_like(figure, each.quantity)
        and (each.row.cell.table if each.row.cells else each.row) in tables
    ]
    if not rivals:
        is_open = (
            (is_criterion and figure.unit != "mg")
            or figure.role == Role.MULTIPLE
            or figure.text[0].isalpha()
            or bool(figure.bound)
        )
        return Comparison(figure, Answer.OPEN if is_open else Answer.UNACCOUNTED)
    # An arm's own value is what a figure most likely is, unless it says that it is a difference.
    _, row, owner = min(rivals, key=lambda each: each.quantity.is_contrast != is_contrast)
    stated = [each.quantity for each in rivals if each.row is row]
    is_swapped = _is_swapped(figure, row, owner)
    is_near = any(_fits(figure, each, loosely=True) for each in stated)
    nearest = min(stated, key=lambda each: abs(abs(each.value) - abs(figure.value)))
    return Comparison(
        figure, Answer.OPEN if is_near else Answer.CONFLICTS, row, _working(nearest, row), owner, is_swapped
    )


def _working(quantity: Quantity, row: Row) -> str:
    is_named = quantity.arm and len(row.cells) > 1
    return quantity.working + (f" {TOTAL}" if quantity.arm == TOTAL else f" for {quantity.arm}" if is_named else "")
