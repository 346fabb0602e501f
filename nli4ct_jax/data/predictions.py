"""The predictions file: one JSON object that both official 2023 scorers accept."""

import json
import pathlib
import tempfile
from collections.abc import Mapping
from typing import Any

from nli4ct_jax import files
from nli4ct_jax.data.fields import Fields
from nli4ct_jax.data.records import CONTRADICTION, ENTAILMENT, ROLES, Prediction
from nli4ct_jax.errors import UserError


def format_predictions(predictions: Mapping[str, Prediction]) -> str:
    """JSON with one claim to a line."""
    lines = (f"{json.dumps(claim_id)}: {json.dumps(_record(each))}" for claim_id, each in predictions.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_predictions(path: pathlib.Path) -> dict[str, Prediction]:
    records = files.read_json(path)
    if not isinstance(records, dict):
        raise UserError(
            f'{path}: expected one JSON object of predictions by id, as in {{"id": {{"Prediction": ...}}}}.'
        )
    return {claim_id: _parse(Fields(record, f"{path}, claim {claim_id}")) for claim_id, record in records.items()}


def check_destination(path: pathlib.Path) -> None:
    """Refuses, before any work, a path that cannot be written or that holds anything but earlier predictions."""
    if path.suffix.lower() != ".json":
        raise UserError(f"--out={path}: predictions are JSON, so give a name that ends in .json.")
    if path.exists() and path.stat().st_size:
        try:
            earlier = all(each.verdict for each in read_predictions(path).values())
        except UserError:
            earlier = False
        if not earlier:
            raise UserError(f"--out={path} exists and is not a predictions file. Choose another name.")
    with files.writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()


def _record(prediction: Prediction) -> dict[str, Any]:
    record: dict[str, Any] = {
        "Prediction": prediction.verdict,
        "Entailment_probability": prediction.entailment_probability,
    }
    for trial, indices in enumerate(prediction.evidence or ()):
        record[f"{ROLES[trial]}_evidence_index"] = indices
        if prediction.evidence_probabilities:
            record[f"{ROLES[trial]}_evidence_probability"] = prediction.evidence_probabilities[trial]
    return record


def _parse(fields: Fields) -> Prediction:
    verdict = fields.optional_choice("Prediction", (ENTAILMENT, CONTRADICTION))
    evidence = fields.evidence()
    if verdict is None and evidence is None:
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
