"""The predictions file: one JSON object that both official 2023 scorers accept."""

import json
import pathlib
from collections.abc import Iterable
from typing import Any

from nli4ct_jax import files
from nli4ct_jax.data.fields import Fields
from nli4ct_jax.data.records import CONTRADICTION, ENTAILMENT, ROLES, Claim, Prediction
from nli4ct_jax.errors import UserError


def format_predictions(predictions: Iterable[tuple[Claim, Prediction]]) -> str:
    """JSON with one claim to a line."""
    lines = (f"{json.dumps(claim.id)}: {json.dumps(_record(claim, each))}" for claim, each in predictions)
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_predictions(path: pathlib.Path) -> dict[str, Prediction]:
    records = files.read_json(path)
    if not isinstance(records, dict):
        raise UserError(
            f'{path}: expected one JSON object of predictions by id, as in {{"id": {{"Prediction": ...}}}}.'
        )
    return {claim_id: _parse(Fields(record, f"{path}, claim {claim_id}")) for claim_id, record in records.items()}


def holds_predictions(path: pathlib.Path) -> bool:
    try:
        return all(each.verdict or each.reason for each in read_predictions(path).values())
    except UserError:
        return False


def _record(claim: Claim, prediction: Prediction) -> dict[str, Any]:
    record: dict[str, Any] = {
        "Prediction": prediction.verdict,
        "Entailment_probability": prediction.entailment_probability,
    }
    for trial, indices in enumerate(prediction.evidence or ()):
        record[f"{ROLES[trial]}_evidence_index"] = indices
        if prediction.evidence_probabilities:
            record[f"{ROLES[trial]}_evidence_probability"] = prediction.evidence_probabilities[trial]
    unusual = {
        "Reason": prediction.reason,
        "Chosen_section": claim.section_was_chosen and claim.section,
        "Lines_read": prediction.read and sum(map(len, prediction.read)),
    }
    return record | {name: value for name, value in unusual.items() if value}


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
