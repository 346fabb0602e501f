"""Self-contained HTML pages: of claims, and of an audit. They have no script, and load nothing."""

import collections
import dataclasses
import functools
import importlib.metadata
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

lazy import jinja2

from nli4ct_jax.checking.audit import Audit, Remark
from nli4ct_jax.core.claim import CONTRADICTION, ENTAILMENT, ROLES, Claim
from nli4ct_jax.core.finding import Finding, Status
from nli4ct_jax.core.trial import Topic
from nli4ct_jax.reporting import score_tables, scores, wording

SUFFIXES = (".html", ".htm")
# A section of more lines than the first is folded around so many of its likeliest, wherever that hides enough.
_UNFOLDED_LINES, _LIKELIEST, _SMALLEST_FOLD = 30, 20, 3


@dataclasses.dataclass(frozen=True)
class _Line:
    index: int
    text: str
    probability: float | None  # None where it was not scored.
    is_evidence: bool
    is_gold: bool
    is_heading: bool


@functools.cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nli4ct_jax.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(wording=wording, version=importlib.metadata.version("nli4ct_jax"))
    return environment


def claims_page(findings: Sequence[Finding]) -> str:
    return (
        templates()
        .get_template("claims.html")
        .render(
            findings=findings,
            roles=ROLES,
            # Every claim's unread lines would make a page of many claims too large to open.
            runs=functools.partial(_runs, keeps_unread=len(findings) == 1),
            **_scores([finding for finding in findings if finding.claim.label and finding.prediction.verdict]),
        )
    )


def audit_page(audit: Audit, remarks: Mapping[str, Remark] | None = None) -> str:
    """`remarks` are by the sentence's number."""
    remarks = remarks or {}
    ranked = audit.worst_first()
    conflicts = [
        each
        for each in ranked
        if each.status == Status.CONTRADICTED and not remarks.get(each.claim.id, Remark()).dismissed
    ]
    between = gaps(audit.text, audit.span, [finding.claim for finding in audit.findings])
    return (
        templates()
        .get_template("audit.html")
        .render(
            audit=audit,
            remarks=remarks,
            conflicts=conflicts,
            others=[each for each in ranked if all(each is not conflict for conflict in conflicts)],
            pieces=itertools.zip_longest(between, audit.findings),
        )
    )


def gaps(text: str, span: tuple[int, int], sentences: Sequence[Claim]) -> list[str]:
    """What stands before, between and after the sentences."""
    edges = [span[0], *(edge for sentence in sentences for edge in sentence.span), span[1]]
    return [text[start:end] for start, end in itertools.batched(edges, 2, strict=True)]


def _scores(labelled: Sequence[Finding]) -> dict[str, Any]:
    if not labelled:
        return {"tables": []}
    ids = {finding.claim.id for finding in labelled}
    # A rewrite whose original is not here counts as a claim of its own.
    claims = [
        dataclasses.replace(claim, rewrite=None) if claim.rewrite and claim.rewrite.original_id not in ids else claim
        for claim in (finding.claim for finding in labelled)
    ]
    report = scores.report(claims, {finding.claim.id: finding.prediction for finding in labelled})
    counts = collections.Counter((finding.claim.label, finding.prediction.verdict) for finding in labelled)
    labels = (ENTAILMENT, CONTRADICTION)
    confusion = [["", *(f"predicted {label}" for label in labels)]]
    confusion += [[f"labelled {gold}", *(str(counts[gold, said]) for said in labels)] for gold in labels]
    captions = ("Scores, in percent", "By section and type", "Confusion matrix")
    return {
        "tables": list(zip(captions, [*score_tables.score_tables(report), confusion], strict=True)),
        "errors": sum(count for (gold, said), count in counts.items() if gold != said),
    }


def _runs(finding: Finding, trial: int, keeps_unread: bool) -> Iterator[tuple[bool, int, list[_Line]]]:
    """Runs of a section's lines: whether they are in view, how many they are, and those that the page holds."""
    lines = finding.claim.trials[trial].section(finding.section)
    own = [
        each
        for each in finding.read
        if each.trial == trial and each.line in lines[each.line.index : each.line.index + 1]
    ]
    read = {each.line.index: each.probability for each in own}
    chosen, gold = (set(each[trial] if each else ()) for each in (finding.prediction.evidence, finding.claim.evidence))
    titles = {line.index for line in lines if line.topic == Topic.HEADING}
    in_view = set(range(len(lines)))
    if len(lines) > _UNFOLDED_LINES:
        ranked = sorted((chosen - titles) or (read.keys() - titles), key=lambda index: (-(read.get(index) or 0), index))
        likeliest = ranked[: _LIKELIEST if chosen or not any(read.values()) else _SMALLEST_FOLD]
        in_view = {near.index for index in likeliest for near in (*lines[index].headings, lines[index])}
    for is_in_view, group in itertools.groupby(range(len(lines)), in_view.__contains__):
        indices = list(group)
        is_shown = is_in_view or len(indices) < _SMALLEST_FOLD
        held = [i for i in indices if is_shown or keeps_unread or i in read]
        yield (
            is_shown,
            len(indices),
            [_Line(i, lines[i].text, read.get(i), i in chosen, i in gold, i in titles) for i in held],
        )
