"""Compares a part's figures with the rows that were retrieved for it. It answers or abstains, and shows its work."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from nli4ct_jax.checking import direction, intervals, protocol
from nli4ct_jax.checking.agreement import fits, has_wrong_sign, is_kin
from nli4ct_jax.checking.arms import Arms
from nli4ct_jax.checking.comparison import Answer, Comparison, is_telling
from nli4ct_jax.checking.figures import Figure, Role, figures_in
from nli4ct_jax.checking.meaning import is_of_something_else, is_quoted, quantities_meant, rows_for, sets_arms_against
from nli4ct_jax.checking.owners import Sentence, owners
from nli4ct_jax.checking.quantities import TOTAL, Quantity, is_like, quantities_of
from nli4ct_jax.checking.rows import Row
from nli4ct_jax.core.trial import ELIGIBILITY


def compare(sentence: Sentence, rows: Sequence[Row], all_rows: Sequence[Row] = ()) -> list[Comparison]:
    """One for each figure that asserts something. `rows` are best first, and the first is what the part is about.

    Doses and the design are looked for in `all_rows` of the trial, if those are given.
    """
    figures = [each for each in figures_in(sentence.text) if each.role != Role.LABEL and not is_quoted(each, rows)]
    owned = {row: owners(sentence, figures, row) for row in rows}

    def candidates(figure: Figure) -> Iterator[_Candidate]:
        is_an_arms = figure.role == Role.PERCENT and any(figure in each for each in owned.values())
        for row in rows_for(figure, sentence.text, rows, is_an_arms):
            owner = owned[row].get(figure, ())
            for each in quantities_meant(sentence, figure, figures, row, owner):
                if not each.is_pooled or (is_telling(figure) and row is rows[0]):
                    yield _Candidate(each, row, owner)

    offered = {figure: list(candidates(figure)) for figure in figures}
    found = [
        protocol.compare(figure, sentence.text, all_rows or rows) or _match(figure, offered[figure], sentence.text)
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
        elif is_of_something_else(figure, sentence.text):
            comparisons.append(Comparison(figure, Answer.OPEN))
        else:
            free = [rival for rival in offered[figure] if _is_free(figure, rival, taken)]
            comparisons.append(_mismatch(figure, free, subjects, is_criterion, sentence.text))
    comparisons = intervals.with_signs(comparisons)
    return [*comparisons, *direction.reversals(sentence.text, comparisons)]


class _Candidate(NamedTuple):
    quantity: Quantity
    row: Row
    owner: Arms  # What the part gives the figure to.


def _match(figure: Figure, candidates: Sequence[_Candidate], text: str) -> Comparison | None:
    own = (each for each in candidates if each.quantity.role == figure.role)
    # Only a figure that is given exactly may stand in another role, as a percentage does in "fell by 1.2 points".
    kin = (each for each in candidates if not figure.bound and is_kin(figure, each.quantity, each.row, text))
    for quantity, row, _ in itertools.chain(own, kin):
        is_title = not (quantity.is_stated or quantity.arm or quantity.is_contrast or quantity.is_pooled)
        # A bare number is not the length of a time frame, nor the dose in an arm's name.
        is_other = is_title and row.is_tabular and ((quantity.unit and not figure.unit) or _is_fraction(figure))
        if not is_other and fits(figure, quantity) and not has_wrong_sign(figure, quantity, row, text):
            return Comparison(figure, Answer.MATCHES, row, _working(quantity, row))
    return None


def _is_fraction(figure: Figure) -> bool:
    return figure.role == Role.PERCENT and not figure.text.endswith("%")


def _is_free(figure: Figure, rival: _Candidate, taken: Collection[tuple[Row | None, str]]) -> bool:
    """What another figure of the part has matched is not what this one is wrong about, unless the two are swapped."""
    quantity, row, owner = rival
    return (row, _working(quantity, row)) not in taken or _is_swapped(figure, row, owner)


def _is_swapped(figure: Figure, row: Row, owner: Arms) -> bool:
    others = (each for each in quantities_of(row) if each.is_stated and each.arm not in ("", *owner, TOTAL))
    return bool(owner) and not figure.bound and any(is_like(figure, each) and fits(figure, each) for each in others)


def _mismatch(
    figure: Figure, candidates: Sequence[_Candidate], subjects: Sequence[Row], is_criterion: bool, text: str
) -> Comparison:
    """The figure is set against the best row that has its kind of number, in a table that the part is about."""
    tables = {row.cell.table if row.cells else row for row in subjects}
    rivals = [
        each
        for each in candidates
        if (each.quantity.is_stated or figure.role == Role.MULTIPLE)
        and is_like(figure, each.quantity)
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
    _, row, owner = min(rivals, key=lambda each: each.quantity.is_contrast != sets_arms_against(figure, text))
    stated = [each.quantity for each in rivals if each.row is row]
    is_swapped = _is_swapped(figure, row, owner)
    is_near = any(fits(figure, each, loosely=True) and not has_wrong_sign(figure, each, row, text) for each in stated)
    nearest = min(stated, key=lambda each: abs(abs(each.value) - abs(figure.value)))
    answer = Answer.OPEN if is_near else Answer.CONFLICTS
    arm = f"{owner[0]} or a like arm" if len(owner) > 1 else "".join(owner)
    return Comparison(figure, answer, row, _working(nearest, row), arm, is_swapped)


def _working(quantity: Quantity, row: Row) -> str:
    is_named = quantity.arm and len(row.cells) > 1
    return quantity.working + (f" {TOTAL}" if quantity.arm == TOTAL else f" for {quantity.arm}" if is_named else "")
