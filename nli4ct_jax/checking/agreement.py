"""Whether one figure agrees with one of a row's numbers."""

import dataclasses
import re

from nli4ct_jax.checking import units
from nli4ct_jax.checking.figures import Figure, Role
from nli4ct_jax.checking.quantities import Quantity
from nli4ct_jax.checking.rows import Row
from nli4ct_jax.core.trial import Topic

# Which of the numbers that a row states a figure may be, beside those of its own role.
_KIN = {
    Role.VALUE: (Role.SIZE, Role.LIMIT, Role.SPREAD, Role.RATIO),
    Role.PERCENT: (Role.LIMIT, Role.SPREAD),
    Role.SIZE: (Role.VALUE,),
    Role.LIMIT: (Role.VALUE,),
    Role.RATIO: (Role.VALUE,),
}
# Words under which a plain figure may be the end of a range, or a spread.
_SPEAKS_OF_RANGE = re.compile(
    r"\b(?:from|between|rang\w+|limit|bound|interval|CI|upper|lower|at (?:least|most)|up to|m(?:ax|in)imum|\w+est"
    r"|deviation|error|varia\w+|SD|CV)\b|\d[%\w]*(?: to | ?[-\u2010-\u2015] ?)\d|\(\d"
)
# A month is four weeks to many who write of doses.
_TIME_SLACK = 0.09
_RISE = re.compile(r"(?:\+|\b(?:rose|risen|increased|grew|grown) by )$")
_FALL = re.compile(r"reduc|decreas|declin|loss|fall|drop|improv|shrink", re.IGNORECASE)


def fits(figure: Figure, quantity: Quantity, loosely: bool = False) -> bool:
    factor = units.factor(quantity.unit, figure.unit)
    if factor is None:
        return False
    value, slack = quantity.value * factor, quantity.slack * factor * (abs(quantity.value) >= 20 * quantity.slack)
    if factor != 1 and figure.unit in units.TIMES:
        slack = _TIME_SLACK * abs(value) * (not quantity.is_stated)
    if figure.role == Role.P_VALUE and quantity.bound:
        return _fits_bound(figure, quantity, loosely)
    if figure.bound in ("<", ">") and not (quantity.is_stated or quantity.sides):
        figure = dataclasses.replace(figure, bound="")  # A bound that the record sets is quoted, not met.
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


def has_wrong_sign(figure: Figure, quantity: Quantity, row: Row, text: str) -> bool:
    """An arm's own change has a direction, unless the record's title gives its size as a fall."""
    if not quantity.arm or quantity.role != figure.role or _FALL.search(f"{row.context} {row.name} {row.cell.unit}"):
        return False
    is_rise = _RISE.search(text, 0, figure.start)
    return bool(figure.value < 0 < quantity.value or (is_rise and quantity.value < 0 < figure.value))


def is_kin(figure: Figure, quantity: Quantity, row: Row, text: str) -> bool:
    if quantity.role in (Role.LIMIT, Role.SPREAD) and not _SPEAKS_OF_RANGE.search(text):
        return False
    if figure.role == Role.PERCENT and row.topic == Topic.ANALYSIS and quantity.role in (Role.VALUE, Role.RATIO):
        return quantity.is_stated  # An analysis gives no unit.
    if (figure.role, quantity.role) == (Role.VALUE, Role.PERCENT):
        return not figure.unit and not (row.cells and row.cell.is_count)
    return quantity.role in _KIN.get(figure.role, ())
