"""The commands. Each reads and checks its files first, and imports JAX only if and when it needs a model."""

import json
import logging
import pathlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from nli4ct_jax import files
from nli4ct_jax.cli import options
from nli4ct_jax.config import TrainConfig
from nli4ct_jax.data import predictions as predictions_file
from nli4ct_jax.data.claims import read_claims
from nli4ct_jax.data.pairs import read_pairs
from nli4ct_jax.data.records import Case, Claim, Prediction
from nli4ct_jax.data.release import SAMPLE, Release
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference import ensemble
from nli4ct_jax.reporting import scores, terminal

log = logging.getLogger(__name__)


def train(where: options.Train, config: TrainConfig, hosts: options.Hosts) -> None:
    """Train a run, or resume it, and print its dev scores."""
    if where.pairs:
        if where.data or config.mode != "prompt":
            raise UserError("--pairs trains a verdict alone, on its own tables. Leave out --data and --mode.")
        train_cases, dev_cases = read_pairs(where.pairs, where.pair_labels)
    else:
        release = _release(where.data or SAMPLE)
        train_cases, dev_cases = release.split("train"), release.split("dev")
    out = where.out or f"runs/{'pairs' if where.pairs else config.mode}"
    is_leader = _start_jax(hosts, rows_at_once=config.batch_size or len(train_cases))
    from nli4ct_jax.training import trainer

    trainer.train(config, train_cases, dev_cases, out)
    system = options.System(run=(out,), precision=config.precision)
    predictions = _predict(system, [1.0], dev_cases)
    if is_leader:
        print(f"Dev scores of {out}\n")
        _print_scores([case.claim for case in dev_cases], predictions, dev_cases, as_json=False)
        print(f"\nThe first dev claim\n\n{terminal.format_verdict(dev_cases[0], predictions[dev_cases[0].claim.id])}")


def predict(system: options.System, where: options.Predict, hosts: options.Hosts) -> None:
    """Write each claim's verdict and evidence."""
    weights = _weights(system)
    cases = Release(where.trials).cases(read_claims(_path(where.claims)), where.claims)
    if where.out:
        predictions_file.check_destination(_path(where.out))
    is_leader = _start_jax(hosts, rows_at_once=len(cases))
    text = predictions_file.format_predictions(_predict(system, weights, cases))
    if is_leader and where.out:
        files.write_whole(_path(where.out), text.encode())
        log.info("Wrote %d predictions to %s.", len(cases), where.out)
    elif is_leader:
        sys.stdout.write(text)


def evaluate(system: options.System, what: options.Evaluate, hosts: options.Hosts) -> None:
    """Predict a split of the data, and score it."""
    weights = _weights(system)
    cases = _release(what.data).split(what.split)
    if unlabelled := [case.claim.id for case in cases if case.claim.label is None]:
        raise UserError(f"Claim {unlabelled[0]} of {what.split}.json has no Label to score against. Use predict.")
    if what.gold_evidence and any(case.claim.evidence is None for case in cases):
        raise UserError(f"--gold_evidence needs evidence labels, which {what.split}.json lacks. Leave the flag out.")
    is_leader = _start_jax(hosts, rows_at_once=len(cases))
    predictions = _predict(system, weights, cases, what.gold_evidence)
    if is_leader:
        _print_scores([case.claim for case in cases], predictions, cases, what.json)


def score(what: options.Score) -> None:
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


def export(what: options.Export) -> None:
    """Write a run's encoder, adapters merged, as a Hugging Face folder."""
    _start_jax(options.Hosts(), rows_at_once=1)
    from nli4ct_jax.inputs.layouts import Stage
    from nli4ct_jax.training import export

    classifies = export.export(what.run, Stage(what.stage) if what.stage else None, _path(what.out))
    log.info("Wrote %s, which loads in %s.", what.out, "AutoModel" + "ForSequenceClassification" * classifies)


def defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """Defaults that depend on other flags."""
    if "pairs" in given:
        return {"mode": "prompt"}
    return {"model": "xsmall"} if given.get("data", SAMPLE) == SAMPLE else {}


def _path(name: str) -> pathlib.Path:
    return pathlib.Path(name).expanduser()


def _release(data: str) -> Release:
    if data == SAMPLE:
        log.info("Using the bundled sample, which is fictional and model-labelled. Pass --data=nli4ct for real data.")
    return Release(data)


def _start_jax(hosts: options.Hosts, rows_at_once: int) -> bool:
    """Returns whether this process is the one that writes logs and results."""
    given = [value is not None for value in (hosts.coordinator, hosts.processes, hosts.process_id)]
    if any(given) and not (all(given) and hosts.process_id in range(hosts.processes or 0)):
        raise UserError(
            "Give --coordinator, --processes and --process_id together, with an id from 0 to processes - 1."
        )
    from nli4ct_jax import runtime

    runtime.configure(rows_at_once)
    if not (hosts.distributed or hosts.coordinator):
        return True
    is_leader = runtime.join_hosts(hosts.coordinator, hosts.processes, hosts.process_id)
    if not is_leader:
        logging.getLogger("nli4ct_jax").setLevel(logging.ERROR)
    return is_leader


def _weights(system: options.System) -> list[float]:
    """Checks the flags that need no model."""
    try:
        weights = [float(weight) for weight in system.weights or ["1"] * len(system.run)]
    except ValueError as error:
        raise UserError(f"--weights must be numbers with commas between them ({error}).") from error
    ensemble.check_weights(weights, len(system.run))
    if system.max_evidence is not None and system.max_evidence < 1:
        raise UserError(f"--max_evidence={system.max_evidence} is out of range. Use a number 1 or more.")
    return weights


def _predict(
    system: options.System, weights: Sequence[float], cases: Sequence[Case], gold_evidence: bool = False
) -> dict[str, Prediction]:
    from nli4ct_jax.inference import runs

    members = [runs.Run(location, system.precision, gold_evidence) for location in system.run]
    return runs.predict(members, cases, weights, system.max_evidence)


def _print_scores(
    claims: Sequence[Claim], predictions: Mapping[str, Prediction], cases: Sequence[Case], as_json: bool
) -> None:
    report = scores.report(claims, predictions, {case.claim.id: list(map(len, case.lines)) for case in cases})
    print(json.dumps(report, indent=2) if as_json else terminal.format_scores(report))
