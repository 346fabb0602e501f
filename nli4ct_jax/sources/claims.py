"""Reads claims from NLI4CT's JSON, from a table, or as they are typed."""

import difflib
import logging
import pathlib
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources.abc import Traversable
from typing import Any

from nli4ct_jax.core import files
from nli4ct_jax.core.claim import CONTRADICTION, ENTAILMENT, Claim, Evidence, Rewrite
from nli4ct_jax.core.errors import UserError, map_checked
from nli4ct_jax.core.trial import NO_SECTION, SECTIONS, Trial
from nli4ct_jax.sources import tables
from nli4ct_jax.sources.fields import Fields, canonical, normal_id

# Real claims stay under 500 characters. The model's own limit, in tokens, is checked when a claim is laid out.
MAX_CLAIM_CHARACTERS = 10_000
# The official name of a column, and what people call it. The first that a table has is used.
_NAMES = {
    "Statement": ("Statement", "Claim", "Claim text", "Sentence"),
    "Primary_id": ("Primary_id", "Primary trial", "NCT number", "NCT id", "Trial id", "NCT", "Trial"),
    "Secondary_id": ("Secondary_id", "Secondary trial", "Secondary NCT number", "Second trial"),
}
_NEEDED = [f"{name} (or {', '.join(_NAMES[name][1:])})" for name in ("Statement", "Primary_id")]
# Under these names a reviewer may keep other things. A column that holds any other value is the reviewer's own.
_CHOICES = {"Type": ("Single", "Comparison"), "Section": SECTIONS, "Label": (ENTAILMENT, CONTRADICTION)}
_COMPARES = re.compile(
    r"\bsecondary (?:clinical )?(?:trial|study)\b(?! (?:end ?point|outcome|objective|aim))", re.IGNORECASE
)

log = logging.getLogger(__name__)

Row = Mapping[str, Any]


def read_claims(path: Traversable) -> list[Claim]:
    """Their trials have only ids."""
    return [claim for claim, _ in read_claim_rows(path, has_own_columns=False)]


def read_claim_rows(path: Traversable, has_own_columns: bool = True) -> list[tuple[Claim, Row]]:
    """Each claim, with all its columns as they were written."""
    if not path.name.lower().endswith(".json"):
        rows = list(tables.read_rows(pathlib.Path(str(path)), _NEEDED, _NAMES["Statement"]))
    elif isinstance(by_id := files.read_json(path), dict):
        rows = [(f"claim {key}", {"id": key} | row if isinstance(row, dict) else row) for key, row in by_id.items()]
    else:
        raise UserError(f'{path}: expected one JSON object of claims by id, as in {{"id": {{"Statement": ...}}}}.')
    return list(zip(claims_of(rows, str(path), has_own_columns), (row for _, row in rows), strict=True))


def claims_of(rows: Sequence[tuple[str, Any]], source: str, has_own_columns: bool = False) -> list[Claim]:
    """From rows, each after its place in `source`. Without an id, a claim gets its number."""
    table = map_checked(lambda row: Fields(row[1], f"{source}, {row[0]}"), rows)
    if not table:
        raise UserError(f"{source} holds no claims.")
    columns = {
        name: next((each for each in names if any(row.has(each) for row in table)), name)
        for name, names in _NAMES.items()
    }
    if not any(row.has(columns["Primary_id"]) for row in table):
        raise UserError(f"{source} names no trials. They go in a column called {_NEEDED[1]}.")
    own = {name for name, choices in _CHOICES.items() if has_own_columns and not _all_among(table, name, choices)}
    ids, seen = [str(row.get("id")) for row in table if row.get("id") is not None], set()
    has_ids = len(set(ids)) == len(table) if has_own_columns else bool(ids)
    for name in sorted(own) + ["id"] * (bool(ids) and not has_ids):
        log.info("The column %s in %s is taken as one of your own, and is not used.", name, source)

    def parse(numbered: tuple[int, Fields]) -> Claim:
        number, fields = numbered
        claim_id = fields.text("id") if has_ids else str(number)
        if claim_id in seen:
            fields.refuse(f"the id {claim_id!r} is repeated. Give each claim its own id")
        seen.add(claim_id)
        return _parse(claim_id, fields, columns, own)

    return map_checked(parse, enumerate(table, start=1))


def typed_claim(claim_id: str, text: object, section: str | None, trials: Sequence[Trial]) -> Claim:
    """A claim from the command line or the API, checked as one in a file is."""
    fields = Fields({"claim": text, "section": section}, f"Claim {claim_id}")
    if not isinstance(text, str):
        fields.refuse(f"a claim must be text, not {type(text).__name__}")
    claim = Claim(
        claim_id, _text(fields, "claim"), tuple(trials), fields.optional_choice("section", SECTIONS) or NO_SECTION
    )
    _check_comparison(claim.text, len(trials), fields)
    return claim


def _all_among(table: Iterable[Fields], name: str, choices: Sequence[str]) -> bool:
    """A near miss counts, so that a slip of typing is reported and does not turn the whole column off."""
    known = list(map(canonical, choices))
    return all(
        difflib.get_close_matches(value, known, cutoff=0.85)
        for value in {canonical(str(row.get(name) or choices[0])) for row in table}
    )


def _parse(claim_id: str, fields: Fields, columns: Mapping[str, str], own: set[str]) -> Claim:
    kind, section, label = (None if name in own else fields.optional_choice(name, _CHOICES[name]) for name in _CHOICES)
    text, names = _text(fields, columns["Statement"]), [columns["Primary_id"], columns["Secondary_id"]]
    has_secondary = fields.get(names[1]) is not None
    if kind == "Single" and has_secondary:
        fields.refuse(f"the Type is Single, but there is a {names[1]}. Change one of them")
    trials = tuple(Trial(normal_id(fields.text(name))) for name in names[: 1 + (has_secondary or kind == "Comparison")])
    if kind is None:
        _check_comparison(text, len(trials), fields)
    evidence, section = _evidence(fields, len(trials)), fields.optional_choice("Section_id", SECTIONS) or section
    if section is None and evidence is not None:
        fields.refuse("Section_id is missing or empty, and evidence indices mean nothing without it. Add it")
    return Claim(claim_id, text, trials, section or NO_SECTION, label, evidence, rewrite=_rewrite(fields))


def _text(fields: Fields, name: str) -> str:
    text = fields.text(name)
    if len(text) > MAX_CLAIM_CHARACTERS:
        fields.refuse(f"the {name} is over the limit of {MAX_CLAIM_CHARACTERS:,} characters. Split it")
    return text


def _check_comparison(text: str, trials: int, fields: Fields) -> None:
    if trials < 2 and _COMPARES.search(text):
        fields.refuse("it speaks of a secondary trial, and only one trial is given. Give the other, or reword it")


def _evidence(fields: Fields, trials: int) -> Evidence | None:
    evidence = fields.evidence()
    if evidence is None:
        return None
    if len(evidence) < trials:
        fields.refuse("Secondary_evidence_index is missing. Add it, as [] if no line is evidence")
    if any(evidence[trials:]):
        fields.refuse("there is a Secondary_evidence_index but no Secondary_id. Add the trial or remove the list")
    return evidence[:trials]


def _rewrite(fields: Fields) -> Rewrite | None:
    match fields.get("Causal_type"):
        case None:
            return None
        case ["Preserving" | "Altering" as kind, str(original_id)]:
            return Rewrite(original_id, preserves_label=kind == "Preserving")
    fields.refuse('Causal_type must be ["Preserving" or "Altering", the id of the original claim]')
