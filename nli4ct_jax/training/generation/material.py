"""What generated premises are made of: the terms, titles, outcomes, criteria and doses of real trials."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence

from nli4ct_jax.engine.inputs.blocks import outline
from nli4ct_jax.sources import shape

_EVENT = re.compile(r"([A-Za-z][A-Za-z ,'-]{3,40}?)[ *\d\[\]]* \d+/\d+ \(")
_VALUE = re.compile(rf"{shape.UNIT} (.{{2,40}}?)  +(?:([^:]{{2,40}}): )?(-?\d+(?:\.\d+)?)")
_ROW = re.compile(r"([^:]{2,40}): -?\d")
_DOSE = re.compile(
    r"\b([A-Za-z]{3,}(?:mab|nib|taxel|platin|bine|cin|zole|ant|fen|mide|lib|rib|mus)),? (?:at )?(\d+) ?mg"
)
_MAX_TITLE, _MAX_LINE = 48, 130


@dataclasses.dataclass(frozen=True)
class Outcome:
    title: str
    time_frame: str
    measure: str  # Such as "Median (95% Confidence Interval)".
    unit: str
    typical: str  # One of its real values, as written.
    rows: tuple[str, ...]  # The names of its rows; none where there is one value for each arm.


@dataclasses.dataclass
class Material:
    """Each list of lists has one entry for each trial."""

    terms: list[list[str]] = dataclasses.field(default_factory=list)
    titles: list[list[str]] = dataclasses.field(default_factory=list)
    outcomes: list[Outcome] = dataclasses.field(default_factory=list)
    criteria: list[tuple[list[str], list[str]]] = dataclasses.field(default_factory=list)  # Inclusion, exclusion.
    doses: list[tuple[str, int]] = dataclasses.field(default_factory=list)  # A drug and milligrams.


def gather(sections: Iterable[tuple[str, Sequence[str]]]) -> Material:
    """`sections` are names and lines."""
    material = Material()
    for section, written in sections:
        lines = [line.strip() for line in written]
        if section == "Adverse Events":
            terms = _distinct(found[1].strip() for line in lines if (found := _EVENT.match(line)))
            material.terms += [terms] * (len(terms) >= 3)
        elif section == "Eligibility":
            lists = _criteria(lines)
            material.criteria += [lists] * (min(map(len, lists)) >= 2)
        else:
            titles = _distinct(title for title in _titles(lines) if 3 <= len(title) <= _MAX_TITLE)
            material.titles += [titles] * bool(titles)
            material.outcomes += _outcome(lines)
            material.doses += [(drug, int(dose)) for line in lines for drug, dose in _DOSE.findall(line) if int(dose)]
    material.doses = list({drug.lower(): (drug.capitalize(), dose) for drug, dose in material.doses}.values())
    return material


def _distinct(names: Iterable[str]) -> list[str]:
    return list({name.lower(): name for name in names}.values())


def _titles(lines: Sequence[str]) -> Iterator[str]:
    for before, line in zip(["", *lines], lines, strict=False):
        if line.startswith(shape.TITLE) or before.startswith(shape.INTERVENTION):
            yield line.removeprefix(shape.TITLE).strip()


def _outcome(lines: Sequence[str]) -> list[Outcome]:
    frame = next(
        (line.removeprefix(shape.TIME_FRAME).strip() for line in lines if line.startswith(shape.TIME_FRAME)), ""
    )
    for index, line in enumerate(lines):
        if (found := _VALUE.match(line)) and index > 2 and len(lines[1]) <= _MAX_LINE:
            rows = [found[2]] if found[2] else []
            for later in lines[index + 1 :] if rows else ():
                if not (row := _ROW.match(later)):
                    break
                rows.append(row[1])
            short_frame = frame if 0 < len(frame) <= _MAX_LINE / 2 else "Up to the end of the study"
            return [
                Outcome(lines[1].rstrip("."), short_frame, lines[index - 1], found[1], found[3], tuple(_distinct(rows)))
            ]
    return []


def _criteria(lines: Sequence[str]) -> tuple[list[str], list[str]]:
    """Short lines under a heading of inclusion or exclusion. None is about age or sex, which are generated."""
    lists: tuple[list[str], list[str]] = ([], [])
    for line, position in zip(lines, outline(tuple(lines)), strict=True):
        listed = position.headings and "clusion" in lines[position.block].lower()
        personal = re.search(r"\b(age[ds]?|years?|(fe)?males?|(wo)?m[ae]n|older)\b", line, re.IGNORECASE)
        if listed and not personal and 12 <= len(line) <= _MAX_LINE and not line.endswith(":"):
            lists[position.excludes].append(line)
    return lists
