"""Reads claims from NLI4CT's JSON or from a table."""

import pathlib
from collections.abc import Iterator
from importlib.resources.abc import Traversable

from nli4ct_jax import files
from nli4ct_jax.data import tables
from nli4ct_jax.data.fields import Fields
from nli4ct_jax.data.records import CONTRADICTION, ENTAILMENT, SECTIONS, Claim, Evidence, Rewrite
from nli4ct_jax.errors import UserError

# Real claims stay under 500 characters. The model's own limit, in tokens, is checked when a claim is laid out.
MAX_STATEMENT_CHARACTERS = 10_000
_COLUMNS = ("id", "Statement", "Section_id", "Primary_id")


def read_claims(path: Traversable) -> list[Claim]:
    claims: dict[str, Claim] = {}
    for claim_id, fields in _records(path):
        if claim_id in claims:
            fields.refuse(f"the id {claim_id!r} is repeated. Give each claim its own id")
        claims[claim_id] = _parse(claim_id, fields)
    if not claims:
        raise UserError(f"{path} holds no claims.")
    return list(claims.values())


def _records(path: Traversable) -> Iterator[tuple[str, Fields]]:
    if not path.name.lower().endswith(".json"):
        for place, row in tables.read_rows(pathlib.Path(str(path)), _COLUMNS, header_words=("Statement",)):
            fields = Fields(row, f"{path}, {place}")
            yield fields.text("id"), fields
        return
    records = files.read_json(path)
    if not isinstance(records, dict):
        raise UserError(f'{path}: expected one JSON object of claims by id, as in {{"id": {{"Statement": ...}}}}.')
    for claim_id, record in records.items():
        yield claim_id, Fields(record, f"{path}, claim {claim_id}")


def _parse(claim_id: str, fields: Fields) -> Claim:
    statement = fields.text("Statement")
    if len(statement) > MAX_STATEMENT_CHARACTERS:
        fields.refuse(f"the Statement is over the limit of {MAX_STATEMENT_CHARACTERS:,} characters. Split it")
    trial_ids = _trial_ids(fields)
    return Claim(
        id=claim_id,
        statement=statement,
        section=fields.choice("Section_id", SECTIONS),
        trial_ids=trial_ids,
        label=fields.optional_choice("Label", (ENTAILMENT, CONTRADICTION)),
        evidence=_evidence(fields, len(trial_ids)),
        rewrite=_rewrite(fields),
    )


def _trial_ids(fields: Fields) -> tuple[str, ...]:
    kind = fields.optional_choice("Type", ("Single", "Comparison"))
    has_secondary = fields.get("Secondary_id") is not None
    if kind == "Single" and has_secondary:
        fields.refuse("the Type is Single, but there is a Secondary_id. Change one of them")
    names = ("Primary_id", "Secondary_id") if has_secondary or kind == "Comparison" else ("Primary_id",)
    return tuple(fields.text(name).upper() for name in names)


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
