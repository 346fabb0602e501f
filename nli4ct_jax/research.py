"""The Python API for researchers: train, predict, evaluate and score, as the commands of those names do."""

import dataclasses
import json
import os
import pathlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nli4ct_jax.api import Path, leaving_host_alone, open_system, path_of
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.finding import Finding, Prediction
from nli4ct_jax.engine.config import Precision, RunOptions, TrainConfig
from nli4ct_jax.reporting import scores
from nli4ct_jax.reporting.result import Result, Scores
from nli4ct_jax.sources.claims import claims_of, read_claim_rows
from nli4ct_jax.sources.library import Library
from nli4ct_jax.sources.predictions import read_predictions
from nli4ct_jax.sources.release import Release
lazy from nli4ct_jax.engine import runtime
lazy from nli4ct_jax.training import trainer

# A file of claims, a list of dicts, a pandas DataFrame or a `datasets.Dataset`, with the columns of docs/formats.md.
type Claims = Path | Iterable[Mapping[str, Any]]


@dataclasses.dataclass(frozen=True)
class TrainResult:
    run: pathlib.Path | str  # The run folder, which `Checker`, `predict` and `evaluate` take.
    config: TrainConfig
    dev: Scores


def train(
    data: Path,
    out: Path,
    config: TrainConfig | None = None,
    *,
    claims: Claims | None = None,
    dev_claims: Claims | None = None,
    **settings: Any,
) -> TrainResult:
    """Trains a run in the folder `out`, or resumes it. `settings` are fields of `TrainConfig`, and override `config`.

    `data` is what --data takes. It holds the trials, and the train and dev claims unless those are given here.
    """
    if unknown := settings.keys() - {field.name for field in dataclasses.fields(TrainConfig)}:
        raise UserError(f"Unknown setting {min(unknown)!r}. The settings are the flags of `nli4ct train --help`.")
    if isinstance(settings.get("model"), os.PathLike):
        settings["model"] = os.fspath(settings["model"])
    config, folder = dataclasses.replace(config or TrainConfig(), **settings), path_of(out, "out")
    release = Release(path_of(data, "data"))
    learned, dev = _labelled(release, claims, "train"), _labelled(release, dev_claims, "dev")
    with leaving_host_alone():
        runtime.configure(config.batch_size or len(learned))
        trainer.train(config, learned, dev, folder)
    findings = _check(dev, folder, None, config.precision)
    return TrainResult(
        folder if "://" in folder else pathlib.Path(folder), config, Scores.of(scores.of_findings(findings))
    )


def predict(
    claims: Claims,
    trials: Path | None = None,
    run: Path | Sequence[Path] | None = None,
    *,
    fetch: bool = False,
    weights: Sequence[float] | None = None,
    precision: Precision = "auto",
    max_evidence: int | None = None,
) -> dict[str, Result]:
    """A result for each claim, by its id. Without a `run`, from the shipped checker."""
    if not (trials or fetch):
        raise UserError("predict needs `trials`, a folder or file of trials, or fetch=True.")
    library = Library(path_of(trials, "trials") if trials else None, fetch)
    joined = library.with_trials(_read(claims, has_own_columns=True), "the claims")
    return {each.claim.id: Result(each) for each in _check(joined, run, weights, precision, max_evidence)}


def evaluate(
    data: Path,
    run: Path | Sequence[Path] | None = None,
    *,
    split: str = "dev",
    claims: Claims | None = None,
    weights: Sequence[float] | None = None,
    precision: Precision = "auto",
    max_evidence: int | None = None,
) -> Scores:
    """Predicts a split of `data`, or other labelled `claims` on its trials, and scores them."""
    labelled = _labelled(Release(path_of(data, "data")), claims, split)
    scores.check_labelled(labelled, "the claims")
    return Scores.of(scores.of_findings(_check(labelled, run, weights, precision, max_evidence)))


def score(predictions: Path | Mapping[str, Result], gold: Claims) -> Scores:
    """Scores what `predict` returned, or a predictions file from any system, against labelled claims."""
    found: Mapping[str, Prediction]
    if isinstance(predictions, Mapping) and all(isinstance(each, Result) for each in predictions.values()):
        found = {claim_id: result.prediction for claim_id, result in predictions.items()}
    else:
        found = read_predictions(pathlib.Path(path_of(predictions, "predictions")).expanduser())
    return Scores.of(scores.report(_read(gold), found))


def _check(
    claims: Sequence[Claim],
    run: Path | Sequence[Path] | None,
    weights: Sequence[float] | None,
    precision: Precision,
    max_evidence: int | None = None,
) -> list[Finding]:
    system = open_system(run, weights, RunOptions(precision))
    with leaving_host_alone():
        runtime.configure(len(claims))
        return system.check(claims, max_evidence)


def _labelled(release: Release, claims: Claims | None, split: str) -> list[Claim]:
    return release.split(split) if claims is None else release.with_trials(_read(claims), f"the {split} claims")


def _read(claims: Any, has_own_columns: bool = False) -> list[Claim]:
    if isinstance(claims, str | os.PathLike):
        return [claim for claim, _ in read_claim_rows(pathlib.Path(claims).expanduser(), has_own_columns)]
    if hasattr(claims, "to_json") and hasattr(claims, "columns"):  # A DataFrame, whose NaN and arrays this makes plain.
        claims = json.loads(claims.to_json(orient="records"))
    if isinstance(claims, Mapping) or not isinstance(claims, Iterable):
        raise UserError(f"Claims are a file, a list of dicts, a DataFrame or a Dataset, not {type(claims).__name__}.")
    return claims_of(
        [(f"row {number}", row) for number, row in enumerate(claims, start=1)], "the table", has_own_columns
    )
