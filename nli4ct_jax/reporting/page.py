"""One self-contained HTML page of results. It has no script, and loads nothing."""

import collections
import dataclasses
import itertools
import logging
import pathlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nli4ct_jax import files
from nli4ct_jax.data.records import CONTRADICTION, ENTAILMENT, ROLES
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference.results import Result
from nli4ct_jax.inputs.outline import outline
from nli4ct_jax.reporting import scores, terminal, wording

_MARK = b'<meta name="generator" content="nli4ct_jax">'
# A section of more lines than the first is folded around so many of its likeliest, wherever that hides enough.
_UNFOLDED_LINES, _LIKELIEST, _SMALLEST_FOLD = 30, 20, 3

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class _Line:
    index: int
    text: str
    probability: float | None  # None where it was not scored.
    is_evidence: bool
    is_gold: bool
    is_heading: bool


def writer(path: pathlib.Path | str | None) -> Callable[[Sequence[Result]], None]:
    """Checks the destination now, before any work, and returns what writes the page. No path, no page."""
    if not path:
        return lambda results: None
    destination = pathlib.Path(path)
    if destination.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--html={path} names the page to write. Give a name that ends in .html.")
    files.check_destination("html", destination, "an earlier report", _is_report)

    def write(results: Sequence[Result]) -> None:
        files.write_whole(destination, render(results).encode(errors="backslashreplace"))
        log.info("Wrote %s.", path)

    return write


def render(results: Sequence[Result]) -> str:
    import jinja2  # Only this command pays for it.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nli4ct_jax", "reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        results=results,
        roles=ROLES,
        wording=wording,
        # Every claim's unread lines would make a page of many claims too large to open.
        runs=lambda result, trial: _runs(result, trial, keeps_unread=len(results) == 1),
        **_scores([result for result in results if result.claim.label and result.verdict]),
    )


def _is_report(path: pathlib.Path) -> bool:
    with path.open("rb") as file:
        return _MARK in file.read(1024)


def _scores(labelled: Sequence[Result]) -> dict[str, Any]:
    if not labelled:
        return {"tables": []}
    ids = {result.claim.id for result in labelled}
    # A rewrite whose original is not here counts as a claim of its own.
    claims = [
        dataclasses.replace(claim, rewrite=None) if claim.rewrite and claim.rewrite.original_id not in ids else claim
        for claim in (result.claim for result in labelled)
    ]
    report = scores.report(claims, {result.claim.id: result.prediction for result in labelled})
    counts = collections.Counter((result.claim.label, result.verdict) for result in labelled)
    labels = (ENTAILMENT, CONTRADICTION)
    confusion = [["", *(f"predicted {label}" for label in labels)]]
    confusion += [[f"labelled {gold}", *(str(counts[gold, said]) for said in labels)] for gold in labels]
    captions = ("Scores, in percent", "By section and type", "Confusion matrix")
    return {
        "tables": list(zip(captions, [*terminal.score_tables(report), confusion], strict=True)),
        "errors": sum(count for (gold, said), count in counts.items() if gold != said),
    }


def _runs(result: Result, trial: int, keeps_unread: bool) -> Iterator[tuple[bool, int, list[_Line]]]:
    """Runs of a trial's lines: whether they are in view, how many they are, and those that the page holds."""
    texts, found = result.trials[trial].sections[result.section], result.prediction
    positions = outline(texts)
    read = set(found.read[trial] if found.read else range(len(texts)))
    chosen, gold = (set(each[trial] if each else ()) for each in (found.evidence, result.claim.evidence))
    chances = found.evidence_probabilities[trial] if found.evidence_probabilities else None
    titles = {index for position in positions for index in position.headings}
    in_view = set(range(len(texts)))
    if len(texts) > _UNFOLDED_LINES:
        deciding = chosen.intersection(found.focus[trial]) - titles if found.focus else set()
        ranked = sorted(deciding or (chosen - titles) or (read - titles), key=lambda i: -chances[i] if chances else i)
        likeliest = ranked[: _LIKELIEST if chosen or not chances else _SMALLEST_FOLD]
        in_view = {near for index in likeliest for near in (*positions[index].context, index)}
    for is_shown, group in itertools.groupby(range(len(texts)), in_view.__contains__):
        indices = list(group)
        is_shown = is_shown or len(indices) < _SMALLEST_FOLD  # noqa: PLW2901
        lines = [
            _Line(i, texts[i], chances[i] if chances and i in read else None, i in chosen, i in gold, i in titles)
            for i in indices
            if is_shown or keeps_unread or i in read
        ]
        yield is_shown, len(indices), lines
