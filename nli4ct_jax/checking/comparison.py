"""What arithmetic finds of one figure, and when that alone contradicts a part."""

import dataclasses
import enum
import re
from collections.abc import Sequence

from nli4ct_jax.checking import units
from nli4ct_jax.checking.figures import Figure, Role
from nli4ct_jax.checking.rows import Row

_FEW = 4


class Answer(enum.Enum):
    MATCHES = enum.auto()
    CONFLICTS = enum.auto()
    OPEN = enum.auto()  # It is to be set against a criterion or counted from prose, which is the model's to do.
    UNACCOUNTED = enum.auto()


@dataclasses.dataclass(frozen=True)
class Comparison:
    figure: Figure
    answer: Answer
    row: Row | None = None
    record: str = ""  # The record's side of the working.
    arm: str = ""  # That the part gives the figure to.
    is_swapped: bool = False  # Whether it is another arm's figure in the same row.
    is_sure: bool = False  # Whether the row is beyond doubt the one that is meant.

    def __str__(self) -> str:
        bound = {"~": "about ", "<": "under ", ">": "over "}.get(self.figure.bound, "")
        said = units.shown(self.figure.text, self.figure.unit)
        return f"claim {bound}{said}{f' for {self.arm}' * bool(self.arm)}, record {self.record or 'has no such figure'}"


def is_telling(figure: Figure) -> bool:
    """Whether it has enough digits that a match is unlikely to be chance."""
    return not figure.bound and len(re.sub(r"\D", "", figure.text).lstrip("0")) > 1


def is_slip(comparisons: Sequence[Comparison]) -> bool:
    """Whether the figures alone show a conflict in the very row that is meant.

    They do if two stand under each other's arms, or if one figure or one arm is wrong while the rest match the same
    row. Where more are wrong, they are as likely to be of another population or time point.
    """
    for row in {each.row for each in comparisons if each.answer == Answer.CONFLICTS}:
        own = [each for each in comparisons if each.row is row]
        wrong = [each for each in own if each.answer == Answer.CONFLICTS]
        right = [each for each in own if each.answer == Answer.MATCHES and is_telling(each.figure)]
        first = wrong[0]
        # A digit alone, among many figures, is as likely to be of a row that was not read.
        has_arm = first.arm and (is_telling(first.figure) or len(comparisons) <= _FEW)
        is_placed = has_arm or first.figure.role in (Role.RATIO, Role.LIMIT, Role.P_VALUE)
        is_one = len(wrong) == 1 and is_placed and len(right) > (not first.arm)
        is_one_arm = has_arm and len({(each.arm, each.figure.role) for each in wrong}) == len(wrong) <= len(right)
        is_one_arm = is_one_arm and all(each.arm == first.arm for each in wrong)
        if is_one or is_one_arm or any(each.is_sure for each in wrong) or sum(each.is_swapped for each in wrong) > 1:
            return True
    return False
