"""The predictions file: one JSON object that both official 2023 scorers accept."""

import json
import pathlib
from collections.abc import Iterable
from typing import Any

from nli4ct_jax.core import files
from nli4ct_jax.core.claim import CONTRADICTION, ENTAILMENT, ROLES
from nli4ct_jax.core.errors import UserError, map_checked
from nli4ct_jax.core.finding import Finding, Prediction
from nli4ct_jax.sources import tables
from nli4ct_jax.sources.fields import Fields


def format_predictions(findings: Iterable[Finding]) -> str:
    """JSON with one claim to a line."""
    return "{\n" + ",\n".join(f"{json.dumps(each.claim.id)}: {json.dumps(_entry(each))}" for each in findings) + "\n}\n"


def read_predictions(path: pathlib.Path) -> dict[str, Prediction]:
    if path.suffix.lower() in tables.PLAIN_SUFFIXES:
        raise UserError(
            f"{path} is a table, which has no line numbers and no verdict where the checker is uncertain. "
            "Score the file that predict writes with --out=FILE.json."
        )
    entries = files.read_json(path)
    if not isinstance(entries, dict):
        raise UserError(
            f'{path}: expected one JSON object of predictions by id, as in {{"id": {{"Prediction": ...}}}}.'
        )
    parsed = map_checked(lambda claim_id: _parse(Fields(entries[claim_id], f"{path}, claim {claim_id}")), entries)
    return dict(zip(entries, parsed, strict=True))


def _entry(finding: Finding) -> dict[str, Any]:
    prediction = finding.prediction
    entry: dict[str, Any] = {
        "Prediction": prediction.verdict,
        "Entailment_probability": prediction.entailment_probability,
    }
    for trial, indices in enumerate(prediction.evidence or ()):
        entry[f"{ROLES[trial]}_evidence_index"] = indices
        if prediction.evidence_probabilities:
            entry[f"{ROLES[trial]}_evidence_probability"] = prediction.evidence_probabilities[trial]
    unusual = {
        "Reason": prediction.reason,
        "Chosen_section": not finding.claim.section and finding.section,
        "Lines_read": len(finding.read) < finding.line_count and len(finding.read),
    }
    return entry | {name: value for name, value in unusual.items() if value}


def _parse(fields: Fields) -> Prediction:
    verdict = fields.optional_choice("Prediction", (ENTAILMENT, CONTRADICTION))
    evidence = fields.evidence()
    if verdict is None and evidence is None:
        if fields.get("Reason"):
            return Prediction(reason=fields.text("Reason"))
        fields.refuse("there is neither a Prediction nor a Primary_evidence_index. Pass a file of predictions")
    probability = fields.get("Entailment_probability")
    if probability is not None and not _is_probability(probability):
        fields.refuse(f"Entailment_probability must be a number from 0 to 1, not {probability!r:.60}")
    per_trial = (_line_probabilities(fields, f"{role}_evidence_probability") for role in ROLES[: len(evidence or ())])
    lines = tuple(per_trial)
    return Prediction(verdict, probability, evidence, lines if lines and all(lines) else None)


def _line_probabilities(fields: Fields, name: str) -> tuple[float, ...]:
    values = fields.get(name) or []
    if not isinstance(values, list) or not all(map(_is_probability, values)):
        fields.refuse(f"{name} must list one number from 0 to 1 for each line")
    return tuple(values)


def _is_probability(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1
