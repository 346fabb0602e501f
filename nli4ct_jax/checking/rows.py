"""The rows of a trial, which are what is retrieved and read: a table's row in all its arms, or a piece of prose."""

import dataclasses
import functools
import textwrap
from collections.abc import Iterator, Sequence

from nli4ct_jax.core.trial import INTERVENTION, Cell, Line, Topic, Trial
from nli4ct_jax.sources import shape
from nli4ct_jax.sources.sentences import sentence_spans

# In characters: a piece of prose, a title, and an arm's name.
_PIECE, _TITLE, _ARM = 320, 160, 70
_LABELS = {
    Topic.INCLUSION: "Inclusion criterion",
    Topic.EXCLUSION: "Exclusion criterion",
    Topic.CRITERION: "Eligibility",
    Topic.SERIOUS_EVENT: "Serious adverse event",
    Topic.OTHER_EVENT: "Non-serious adverse event",
    Topic.BASELINE: "At baseline",
    Topic.FLOW: "Participant flow",
    Topic.WITHDRAWAL: "Participant flow",
    Topic.REPORTING: "Reporting of adverse events",
}


@dataclasses.dataclass(frozen=True, eq=False)
class Row:
    lines: tuple[Line, ...]  # One for each arm, or the line that the prose is from.
    name: str  # What sets it apart from the rows beside it.
    context: str = ""  # What it shares with them: an outcome's title, an arm's name, a parent criterion.

    @property
    def topic(self) -> Topic:
        return self.lines[0].topic

    @property
    def path(self) -> str:
        return self.cell.row if self.is_tabular else self.lines[0].id

    @functools.cached_property
    def cells(self) -> tuple[Cell, ...]:
        return tuple(line.cell for line in self.lines if line.cell)

    @property
    def cell(self) -> Cell:
        """The first, which stands for all in what they share."""
        return self.cells[0]

    @property
    def is_tabular(self) -> bool:
        return _is_tabular(self.lines[0])

    def wording(self, cells: Sequence[Cell] | None = None) -> str:
        """As the model reads it: one sentence that needs no heading. `cells` are the arms to give, by default all."""
        if not self.is_tabular:
            return ": ".join(filter(None, (_LABELS.get(self.topic), self.context, self.name.rstrip(".")))) + "."
        cell = self.cell
        label = _LABELS.get(self.topic) or (cell.rank and f"{cell.rank.capitalize()} outcome")
        title = ", ".join(filter(None, (label, self.context, self.name)))
        if self.topic == Topic.ANALYSIS:
            return f"Analysis of {shortened(cell.measure, _TITLE)}: {shortened(self.lines[0].text, _PIECE)}."
        details = [] if cell.is_count else [cell.statistic.lower() * (cell.statistic != "Number"), cell.unit]
        details += [shortened(cell.time_frame, 80)] * (self.topic == Topic.OUTCOME)
        values = "; ".join(_value(each) for each in cells or self.cells)
        return f"{title}{shape.bracketed(', '.join(filter(None, details)))}: {values}."


def rows_of(trial: Trial) -> list[Row]:
    """Prose that a record repeats, such as an arm's description, is one row."""
    tables: dict[str, list[Line]] = {}
    titles = {heading.id for line in trial.section(INTERVENTION) for heading in line.headings}
    prose: dict[tuple[str, str], Row] = {}
    for line in trial.lines:
        if line.cell and _is_tabular(line):
            tables.setdefault(line.cell.row, []).append(line)
        elif line.topic != Topic.HEADING or (line.section == INTERVENTION and _is_bare_title(line, titles)):
            context = _context(line)
            for piece in _pieces(line.text.replace(shape.DESCRIPTION, "").strip()):
                prose.setdefault((context, piece), Row((line,), piece, context))
    return [*prose.values(), *map(_table_row, tables.values())]


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else textwrap.shorten(text[: 2 * width], width, placeholder=" ...")


def arm_name(cell: Cell) -> str:
    """A long one loses its middle, since arms' titles often differ only at their ends."""
    name = "in total" if cell.is_total else " and ".join(cell.arms)
    return name if len(name) <= _ARM else f"{shortened(name, _ARM // 2 + 4)} {name[-_ARM // 2 :].partition(' ')[2]}"


def _is_bare_title(line: Line, in_use: set[str]) -> bool:
    """An arm's title that has no line under it, and so would be in no row."""
    return line.id not in in_use and not line.text.rstrip().endswith(":")


def _is_tabular(line: Line) -> bool:
    return line.cell is not None and (bool(line.cell.arms) or line.topic in (Topic.ANALYSIS, Topic.OUTCOME))


def _table_row(lines: list[Line]) -> Row:
    cell = lines[0].cell
    assert cell
    measure, category = shortened(cell.measure, _TITLE), shortened(cell.category, _TITLE)
    if lines[0].topic in (Topic.FLOW, Topic.WITHDRAWAL):
        return Row(tuple(lines), measure, category)
    is_categorised = bool(category) or lines[0].topic in (Topic.OUTCOME, Topic.ANALYSIS)
    return Row(tuple(lines), category, measure) if is_categorised else Row(tuple(lines), measure)


def _context(line: Line) -> str:
    """The headings that say something, which "Results 1:" and "Exclusion Criteria:" beside a row's label do not."""
    if line.topic in (Topic.INCLUSION, Topic.EXCLUSION, Topic.CRITERION):
        titles = [each.text for each in line.headings if each.topic != Topic.HEADING][-1:]
    elif line.topic == Topic.OUTCOME_DETAIL:
        titles = [each.cell.measure if each.cell else each.text for each in line.headings[:2]][-1:]
    else:
        titles = [each.text for each in line.headings if not each.text.rstrip().endswith(":")]
        titles = [title for title in titles if not title.strip().startswith(shape.TIME_FRAME)][-1:]
    return shortened(titles[0].replace(shape.TITLE, "").strip(" :"), _TITLE) if titles else ""


def _pieces(text: str) -> Iterator[str]:
    """Whole sentences, as many as fit a piece."""
    if len(text) <= _PIECE:
        yield from [text] * bool(text)
        return
    piece = ""
    for start, end in sentence_spans(text):
        for sentence in textwrap.wrap(text[start:end], 2 * _PIECE):
            if piece and len(piece) + len(sentence) > _PIECE:
                yield piece
                piece = ""
            piece = f"{piece} {sentence}".strip()
    yield piece


def _value(cell: Cell) -> str:
    if cell.is_count and cell.denominator and cell.value.isdecimal():
        return f"{arm_name(cell)} {cell.value} of {cell.denominator} ({int(cell.value) / cell.denominator:.1%})"
    kind = cell.dispersion.lower().replace("confidence interval", "CI").replace("standard deviation", "SD")
    spread = " to ".join(limit or "NA" for limit in cell.interval) if any(cell.interval) else cell.spread
    value = "not available or not reached" if cell.value in ("", "NA") else cell.value
    return f"{arm_name(cell)} = {value}{shape.bracketed(spread and f'{kind} {spread}'.strip())}"
