"""What the model reads of one trial for one part: the best rows, and what arithmetic makes of them."""

import dataclasses
from collections.abc import Mapping, Sequence

from nli4ct_jax.checking import notes
from nli4ct_jax.checking.arithmetic import compare
from nli4ct_jax.checking.called_for import called_for
from nli4ct_jax.checking.comparison import Answer, Comparison
from nli4ct_jax.checking.figures import TIMELINE
from nli4ct_jax.checking.outcomes import promoted_rows
from nli4ct_jax.checking.owners import Sentence
from nli4ct_jax.checking.retrieval import Retrieved
from nli4ct_jax.checking.rows import Row, arm_name
from nli4ct_jax.core.trial import Line, Topic

# Rows are read, best first, until they hold this much of the probability or fill this many characters.
_ENOUGH, ROOM = 0.997, 760
_STRETCH = 1.9
_FEWEST_ROWS, _NOTED_ROWS, _MOST_ARMS = 3, 2, 4


@dataclasses.dataclass(frozen=True)
class Premise:
    text: str
    rows: Mapping[Row, float]  # Best first.
    lines: Mapping[Row, tuple[Line, ...]]  # Of each row those that are read, the arms that the part names first.
    comparisons: list[Comparison]
    derived: Mapping[Row, str]  # What was worked out from a row without a figure of the part's.
    silence: float
    promoted: Sequence[Row] = ()  # The outcomes that the part calls primary, and the record does not.


def premise(sentence: Sentence, retrieved: Retrieved, room: int = ROOM) -> Premise:
    ranked = dict(retrieved.rows)
    lines: dict[Row, tuple[Line, ...]] = {}
    wordings: dict[Row, str] = {}
    derived: dict[Row, str] = {}

    def read(row: Row) -> str:
        lines[row] = _lines(sentence, row)
        cells = [line.cell for line in row.lines if line.cell and line in lines[row]]
        if row.is_tabular and len(wordings) < _NOTED_ROWS and (said := notes.note(row, cells)):
            derived[row] = said
        return f"{row.wording(cells)} {derived.get(row, '')}".strip()

    for row in _with_companion(retrieved):
        if len(wordings) >= _FEWEST_ROWS and sum(ranked.get(each, 0) for each in wordings) >= _ENOUGH * sum(
            ranked.values()
        ):
            break
        wording = read(row)
        if not wordings or sum(map(len, wordings.values())) + len(wording) <= room:
            wordings[row] = wording
    # Rows that the part calls for are read whatever their rank, in room of their own.
    for row in called_for(sentence, list(wordings), retrieved.ranking):
        if row not in wordings and sum(map(len, wordings.values())) + len(wording := read(row)) <= room * _STRETCH:
            wordings[row] = wording
    deciding = list(wordings)[:1]
    if deciding:
        subject = deciding[0]
        named = sentence.named_arms(subject)
        if largest := notes.largest_rows(sentence.text, subject, retrieved.index.rows, named):
            wordings[largest[0]] = f"{read(largest[0])} {notes.ranking(largest)}."
            derived[largest[0]], ranked[largest[0]] = f"{notes.ranking(largest)}.", ranked[subject]
            deciding.append(largest[0])
    comparisons = compare(sentence, list(wordings), retrieved.ranking)
    promoted = promoted_rows(sentence.text, sentence.preceding, retrieved.index)
    for row in (*promoted, *(each.row for each in comparisons if each.row)):
        wordings[row] = wordings.get(row) or read(row)
    rows = {row: ranked.get(row, 0) for row in (*deciding, *wordings)}
    text = " ".join([*wordings.values(), *_workings(comparisons)])
    return Premise(text, rows, lines, comparisons, derived, retrieved.silence, promoted)


def _with_companion(retrieved: Retrieved) -> list[Row]:
    """An outcome's values and its analysis are read together, since either may be needed to make sense of the other."""
    rows, pair = list(retrieved.rows), {Topic.OUTCOME, Topic.ANALYSIS}
    if not rows or rows[0].topic not in pair:
        return rows
    others = (row for row in (*rows, *retrieved.index.rows) if {row.topic, rows[0].topic} == pair)
    companion = [row for row in others if row.cell.table == rows[0].cell.table][:1]
    return list(dict.fromkeys([*rows[:2], *companion, *rows[2:]]))


def _lines(sentence: Sentence, row: Row) -> tuple[Line, ...]:
    named = sentence.named_arms(row)

    def precedence(line: Line) -> tuple[bool, bool]:
        return not (line.cell and arm_name(line.cell) in named), not (line.cell and line.cell.is_total and not named)

    return tuple(sorted(row.lines, key=precedence)[: max(_MOST_ARMS, min(len(set(named)), 2 * _MOST_ARMS))])


def _workings(comparisons: list[Comparison]) -> list[str]:
    def figures(answer: Answer) -> str:
        told = (each for each in comparisons if each.figure.role not in TIMELINE)  # That would hide the rest.
        return ", ".join(each.figure.text for each in told if each.answer == answer)

    matched, absent = figures(Answer.MATCHES), figures(Answer.UNACCOUNTED)
    conflicts = "; ".join([str(each) for each in comparisons if each.answer == Answer.CONFLICTS][:2])
    said = (("Figures that match", matched), ("Figures that differ", conflicts), ("Figures not found", absent))
    return [f"{label}: {text[:200]}." for label, text in said if text]
