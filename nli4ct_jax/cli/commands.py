"""The commands. Each reads and checks its files first, and imports JAX only if and when it needs a model."""

import dataclasses
import json
import logging
import pathlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from nli4ct_jax import files
from nli4ct_jax.cli.flags import flag
from nli4ct_jax.config import Precision, TrainConfig
from nli4ct_jax.data import predictions as predictions_file
from nli4ct_jax.data.claims import read_claims
from nli4ct_jax.data.records import Case, Claim, Prediction
from nli4ct_jax.data.release import SAMPLE, Release
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference import ensemble
from nli4ct_jax.reporting import scores, terminal

_DATA_HELP = "An NLI4CT zip or folder, nli4ct to download the 2023 release, or sample for the bundled fictional one."
_JSON_HELP = "Print the scores as JSON, in fractions."

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class TrainFlags:
    data: str = flag(_DATA_HELP, SAMPLE)
    out: str | None = flag("The run folder. By default, runs/<mode>.", None)


@dataclasses.dataclass(frozen=True)
class SystemFlags:
    run: tuple[str, ...] = flag("A run folder, or several with commas, which are ensembled.")
    weights: tuple[str, ...] | None = flag("The weight of each run. By default they count equally.", None)
    max_evidence: int | None = flag("Keep at most this many evidence lines for a claim.", None)
    precision: Precision = flag("The type of matrix products: auto is bfloat16 on accelerators only.", "auto")


@dataclasses.dataclass(frozen=True)
class PredictFlags:
    claims: str = flag("NLI4CT's JSON, or a table (JSON Lines, CSV, Parquet) with the same columns and an id.")
    trials: str = flag("A folder or zip of trials, or nli4ct or sample for theirs.")
    out: str | None = flag("The JSON file to write. By default, standard output.", None)


@dataclasses.dataclass(frozen=True)
class EvaluateFlags:
    data: str = flag(_DATA_HELP, SAMPLE)
    split: Literal["train", "dev", "test"] = flag("The claims to score.", "dev")
    json: bool = flag(_JSON_HELP, False)


@dataclasses.dataclass(frozen=True)
class ScoreFlags:
    predictions: str = flag("A predictions file, from this or any other system.")
    gold: str = flag("The labelled claims, in any format that predict reads.")
    trials: str | None = flag("The trials, to check evidence indices against and for the every-line baseline.", None)
    json: bool = flag(_JSON_HELP, False)


def train(where: TrainFlags, config: TrainConfig) -> None:
    """Train a run, or resume it, and print its dev scores."""
    release = _release(where.data)
    train_cases, dev_cases = release.split("train"), release.split("dev")
    out = where.out or f"runs/{config.mode}"
    _start_jax()
    from nli4ct_jax.training import trainer

    trainer.train(config, train_cases, dev_cases, out)
    predictions = _predict(SystemFlags(run=(out,), precision=config.precision), dev_cases)
    print(f"Dev scores of {out}\n")
    _print_scores([case.claim for case in dev_cases], predictions, dev_cases, as_json=False)
    print(f"\nThe first dev claim\n\n{terminal.format_verdict(dev_cases[0], predictions[dev_cases[0].claim.id])}")


def predict(system: SystemFlags, where: PredictFlags) -> None:
    """Write each claim's verdict and evidence."""
    cases = Release(where.trials).cases(read_claims(_path(where.claims)), where.claims)
    if where.out:
        predictions_file.check_destination(_path(where.out))
    text = predictions_file.format_predictions(_predict(system, cases))
    if where.out:
        files.write_whole(_path(where.out), text.encode())
        log.info("Wrote %d predictions to %s.", len(cases), where.out)
    else:
        sys.stdout.write(text)


def evaluate(system: SystemFlags, what: EvaluateFlags) -> None:
    """Predict a split of the data, and score it."""
    cases = _release(what.data).split(what.split)
    if unlabelled := [case.claim.id for case in cases if case.claim.label is None]:
        raise UserError(f"Claim {unlabelled[0]} of {what.split}.json has no Label to score against. Use predict.")
    _print_scores([case.claim for case in cases], _predict(system, cases), cases, what.json)


def score(what: ScoreFlags) -> None:
    """Score a predictions file by the official measures."""
    claims = read_claims(_path(what.gold))
    predictions = predictions_file.read_predictions(_path(what.predictions))
    cases = Release(what.trials).cases(claims, what.gold) if what.trials else []
    try:
        _print_scores(claims, predictions, cases, what.json)
    except UserError as error:
        raise UserError(f"{what.predictions} against {what.gold}: {error}") from error
    if extra := len(predictions) - len(claims):
        log.info("%d predictions are for claims that %s does not hold, and were not scored.", extra, what.gold)


def defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """Defaults that depend on other flags."""
    return {"model": "xsmall"} if given.get("data", SAMPLE) == SAMPLE else {}


def _path(name: str) -> pathlib.Path:
    return pathlib.Path(name).expanduser()


def _release(data: str) -> Release:
    if data == SAMPLE:
        log.info("Using the bundled sample, which is fictional and model-labelled. Pass --data=nli4ct for real data.")
    return Release(data)


def _start_jax() -> None:
    from nli4ct_jax import runtime

    runtime.configure()


def _predict(system: SystemFlags, cases: Sequence[Case]) -> dict[str, Prediction]:
    try:
        weights = [float(weight) for weight in system.weights or ["1"] * len(system.run)]
    except ValueError as error:
        raise UserError(f"--weights must be numbers with commas between them ({error}).") from error
    ensemble.check_weights(weights, len(system.run))
    if system.max_evidence is not None and system.max_evidence < 1:
        raise UserError(f"--max_evidence={system.max_evidence} is out of range. Use a number 1 or more.")
    _start_jax()
    from nli4ct_jax.inference import runs

    members = [runs.Run(location, system.precision) for location in system.run]
    return runs.predict(members, cases, weights, system.max_evidence)


def _print_scores(
    claims: Sequence[Claim], predictions: Mapping[str, Prediction], cases: Sequence[Case], as_json: bool
) -> None:
    report = scores.report(claims, predictions, {case.claim.id: list(map(len, case.lines)) for case in cases})
    print(json.dumps(report, indent=2) if as_json else terminal.format_scores(report))
