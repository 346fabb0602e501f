"""A section's blocks as trained models know them: which outcome and cohort, inclusion or exclusion.

Line features and windows are made from these, so a change here needs a new run format version. The headings that users
see are those of `Line`.
"""

import dataclasses
import functools
import re

from nli4ct_jax.sources import shape

_CRITERIA = re.compile(r"(?:\w+ ){0,2}(?:in|ex)clusion(?: criteria)?\b[^:]{0,30}:?", re.IGNORECASE)
_CAPITALS = re.compile(r"[A-Z][A-Z /]{3,40}:")


@dataclasses.dataclass(frozen=True)
class Position:
    """Where a line stands in its section."""

    headings: tuple[int, ...] = ()  # The earlier lines that are in force: a heading, and its title if it has one.
    block: int = 0  # The index of the line that opens this line's block.
    is_heading: bool = False
    cohort: int = 0  # 0 outside any cohort's block.
    excludes: bool = False
    outcome: tuple[int, ...] = ()  # Of the outcome that its block belongs to: the heading, title and time frame.

    @property
    def context(self) -> tuple[int, ...]:
        return self.outcome + self.headings


@functools.lru_cache(maxsize=4096)
def outline(lines: tuple[str, ...]) -> tuple[Position, ...]:
    positions = []
    current = Position()
    titled = False
    outcome: tuple[int, ...] = ()
    for index, line in enumerate(map(str.strip, lines)):
        cohort = shape.GROUP_HEADING.fullmatch(line)
        if cohort or line == shape.OUTCOME or _CRITERIA.fullmatch(line) or _CAPITALS.fullmatch(line):
            number, excludes = int(cohort[1]) if cohort else 0, "exclusion" in line.lower()
            if line in (shape.OUTCOME, shape.ENROLMENT) or line.startswith((shape.BASELINE, shape.FLOW)):
                outcome = ()
            current = Position(block=index, is_heading=True, cohort=number, excludes=excludes, outcome=outcome)
            positions.append(current)
            current = dataclasses.replace(current, headings=(index,), is_heading=False)
            # These two headings are followed by a bare title.
            titled = line == shape.OUTCOME or (number > 0 and line.lower().startswith("intervention"))
            continue
        positions.append(current)
        if titled or line.startswith(shape.TITLE):
            current = dataclasses.replace(current, headings=(*current.headings[:1], index))
            titled = False
        if lines[current.block].strip() == shape.OUTCOME and len(outcome) < 3:
            outcome = (*current.headings, index) if line.startswith(shape.TIME_FRAME) else current.headings
    return tuple(positions)


def headings_to_read(lines: tuple[str, ...]) -> list[tuple[int, ...]]:
    """For each line, those that the model must read with it. An outcome's name is among them if there are several."""
    several = sum(line.strip() == shape.OUTCOME for line in lines) > 1
    return [position.context if several else position.headings for position in outline(lines)]
