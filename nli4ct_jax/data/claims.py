"""Reads claims from NLI4CT's JSON or from a table."""

import pathlib
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources.abc import Traversable
from typing import Any

from nli4ct_jax import files
from nli4ct_jax.data import tables
from nli4ct_jax.data.fields import Fields, normal_id
from nli4ct_jax.data.records import CONTRADICTION, ENTAILMENT, SECTIONS, Claim, Evidence, Rewrite, Trial
from nli4ct_jax.errors import UserError
from nli4ct_jax.inputs.sections import choose_section

# Real claims stay under 500 characters. The model's own limit, in tokens, is checked when a claim is laid out.
MAX_STATEMENT_CHARACTERS = 10_000
_COLUMNS = ("id", "Statement", "Primary_id")

Row = Mapping[str, Any]


def read_claims(path: Traversable) -> list[Claim]:
    return [claim for claim, _ in read_claim_rows(path)]


def read_claim_rows(path: Traversable) -> list[tuple[Claim, Row]]:
    """Each claim, with all its columns as they were written."""
    claims: dict[str, tuple[Claim, Row]] = {}
    for claim_id, fields, row in _records(path):
        if claim_id in claims:
            fields.refuse(f"the id {claim_id!r} is repeated. Give each claim its own id")
        claims[claim_id] = _parse(claim_id, fields), row
    if not claims:
        raise UserError(f"{path} holds no claims.")
    return list(claims.values())


def typed_claim(claim_id: str, statement: str, section: str | None, trials: Sequence[Trial]) -> Claim:
    """A claim from the command line or the API, checked as one in a file is."""
    fields = Fields({"claim": statement, "section": section}, f"Claim {claim_id}")
    statement, given = _statement(fields, "claim"), fields.optional_choice("section", SECTIONS)
    trial_ids = tuple(trial.id for trial in trials)
    return Claim(
        claim_id, statement, given or choose_section(statement, trials), trial_ids, section_was_chosen=not given
    )


def _records(path: Traversable) -> Iterator[tuple[str, Fields, Row]]:
    if not path.name.lower().endswith(".json"):
        for place, row in tables.read_rows(pathlib.Path(str(path)), _COLUMNS, header_words=("Statement",)):
            fields = Fields(row, f"{path}, {place}")
            yield fields.text("id"), fields, row
        return
    records = files.read_json(path)
    if not isinstance(records, dict):
        raise UserError(f'{path}: expected one JSON object of claims by id, as in {{"id": {{"Statement": ...}}}}.')
    for claim_id, record in records.items():
        yield claim_id, Fields(record, f"{path}, claim {claim_id}"), {"id": claim_id} | record


def _parse(claim_id: str, fields: Fields) -> Claim:
    statement, trial_ids = _statement(fields, "Statement"), _trial_ids(fields)
    evidence = _evidence(fields, len(trial_ids))
    section = fields.optional_choice("Section_id", SECTIONS) or fields.optional_choice("Section", SECTIONS)
    if section is None and evidence is not None:
        fields.refuse("Section_id is missing or empty, and evidence indices mean nothing without it. Add it")
    return Claim(
        id=claim_id,
        statement=statement,
        section=section or choose_section(statement),
        trial_ids=trial_ids,
        label=fields.optional_choice("Label", (ENTAILMENT, CONTRADICTION)),
        evidence=evidence,
        rewrite=_rewrite(fields),
        section_was_chosen=section is None,
    )


def _statement(fields: Fields, name: str) -> str:
    statement = fields.text(name)
    if len(statement) > MAX_STATEMENT_CHARACTERS:
        fields.refuse(f"the {name} is over the limit of {MAX_STATEMENT_CHARACTERS:,} characters. Split it")
    return statement


def _trial_ids(fields: Fields) -> tuple[str, ...]:
    kind = fields.optional_choice("Type", ("Single", "Comparison"))
    has_secondary = fields.get("Secondary_id") is not None
    if kind == "Single" and has_secondary:
        fields.refuse("the Type is Single, but there is a Secondary_id. Change one of them")
    names = ("Primary_id", "Secondary_id") if has_secondary or kind == "Comparison" else ("Primary_id",)
    return tuple(normal_id(fields.text(name)) for name in names)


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
