"""Finds the headings of a section, which say what a line is about: which cohort, inclusion or exclusion."""

import dataclasses
import functools
import re

_COHORT = re.compile(r"(?:intervention|results|adverse events) (\d+):", re.IGNORECASE)
_CRITERIA = re.compile(r"(?:\w+ ){0,2}(?:in|ex)clusion(?: criteria)?\b[^:]{0,30}:?", re.IGNORECASE)
_CAPITALS = re.compile(r"[A-Z][A-Z /]{3,40}:")
_OUTCOME = "Outcome Measurement:"
_TITLE = "Arm/Group Title:"


@dataclasses.dataclass(frozen=True)
class Position:
    """Where a line stands in its section."""

    headings: tuple[int, ...] = ()  # The earlier lines that are in force: a heading, and its title if it has one.
    block: int = 0  # The index of the line that opens this line's block.
    is_heading: bool = False
    cohort: int = 0  # 0 outside any cohort's block.
    excludes: bool = False


@functools.lru_cache(maxsize=4096)
def outline(lines: tuple[str, ...]) -> tuple[Position, ...]:
    positions = []
    current = Position()
    titled = False
    for index, line in enumerate(map(str.strip, lines)):
        cohort = _COHORT.fullmatch(line)
        if cohort or line == _OUTCOME or _CRITERIA.fullmatch(line) or _CAPITALS.fullmatch(line):
            number = int(cohort[1]) if cohort else 0
            current = Position(block=index, is_heading=True, cohort=number, excludes="exclusion" in line.lower())
            positions.append(current)
            current = dataclasses.replace(current, headings=(index,), is_heading=False)
            # These two headings are followed by a bare title.
            titled = line == _OUTCOME or (number > 0 and line.lower().startswith("intervention"))
            continue
        positions.append(current)
        if titled or line.startswith(_TITLE):
            current = dataclasses.replace(current, headings=(*current.headings[:1], index))
            titled = False
    return tuple(positions)
