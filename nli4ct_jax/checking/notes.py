"""What a reader works out from rows without being given a figure: order, significance and the largest row."""

import re
from collections.abc import Sequence

from nli4ct_jax.checking.quantities import is_significant, level
from nli4ct_jax.checking.rows import Row, arm_name
from nli4ct_jax.core.trial import Cell, Topic

_RANKS = re.compile(
    r"\b(?:most (?:common|frequent|often)|commonest|than (?:any|all|every) other"
    r"|(?:leading|main|chief) (?:reason|cause))",
    re.IGNORECASE,
)
_RANKED = (Topic.SERIOUS_EVENT, Topic.OTHER_EVENT, Topic.WITHDRAWAL)
_MOST_RANKED = 3


def note(row: Row, cells: Sequence[Cell]) -> str:
    """Of the row's `cells` that are read."""
    if row.topic == Topic.ANALYSIS:
        return _significance(row.cell)
    levels = {arm_name(cell): value for cell in cells if not cell.is_total and (value := level(cell)) is not None}
    if len(levels) < 2:
        return ""
    lowest, *_, highest = sorted(levels, key=levels.__getitem__)
    if levels[lowest] == levels[highest]:
        return "The arms are equal."
    if row.cell.is_count and row.cell.denominator:
        return f"{'More' if len(levels) == 2 else 'Most'} common in {highest}."
    if levels[highest] <= 0:
        return f"The fall is {'larger' if len(levels) == 2 else 'largest'} in {lowest}."
    return f"{'Higher' if len(levels) == 2 else 'Highest'} in {highest}."


def largest_rows(text: str, subject: Row, rows: Sequence[Row], arms: Sequence[str]) -> list[Row]:
    """Where a part ranks the rows of the subject's table, the first of them: in the named `arms`, or else in all."""
    if subject.topic not in _RANKED or not _RANKS.search(text):
        return []

    def size(row: Row) -> int:
        return sum(
            int(cell.value) for cell in row.cells if cell.value.isdecimal() and (not arms or arm_name(cell) in arms)
        )

    return sorted(
        (row for row in rows if row.is_tabular and row.cell.table == subject.cell.table), key=size, reverse=True
    )[:_MOST_RANKED]


def ranking(largest: Sequence[Row]) -> str:
    first, *others = (row.name for row in largest)
    return f"The most common is {first}" + f", ahead of {' and '.join(others)}" * bool(others)


def _significance(cell: Cell) -> str:
    verdict = is_significant(cell)
    if verdict is None or not cell.tests_superiority:
        return ""
    # A significant difference may be for the worse, and an analysis does not say in which arm's favour it is.
    met = (" for this primary endpoint" if verdict else ", so this primary endpoint was not met") * (
        cell.rank == "primary"
    )
    return f"This is {'not ' * (not verdict)}statistically significant{met}."
