"""The commands of researchers. Each reads and checks its files first, and imports JAX only if it needs a model."""

import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from nli4ct_jax.cli import options
from nli4ct_jax.cli.system import System, local_path, start_jax
from nli4ct_jax.config import TrainConfig
from nli4ct_jax.data.claims import read_claims
from nli4ct_jax.data.pairs import read_pairs
from nli4ct_jax.data.predictions import read_predictions
from nli4ct_jax.data.records import Case, Claim, Prediction
from nli4ct_jax.data.release import SAMPLE, Release
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference.results import Result
from nli4ct_jax.reporting import page, scores, terminal, verdicts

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
    is_leader = start_jax(hosts, rows_at_once=config.batch_size or len(train_cases))
    from nli4ct_jax.training import trainer

    trainer.train(config, train_cases, dev_cases, out)
    predictions = System(options.System(run=(out,), precision=config.precision)).predict(dev_cases)
    if is_leader:
        print(f"Dev scores of {out}\n")
        _print_scores(_report([case.claim for case in dev_cases], predictions, dev_cases), as_json=False)
    if is_leader and not where.pairs:
        print(f"\nThe first dev claim\n\n{verdicts.format_result(_result(dev_cases[0], predictions, release))}")


def evaluate(chosen: options.System, what: options.Evaluate, report: options.Report, hosts: options.Hosts) -> None:
    """Predict a split of the data, and score it."""
    system, release = System(chosen), _release(what.data)
    cases = release.split(what.split)
    if unlabelled := [case.claim.id for case in cases if case.claim.label is None]:
        raise UserError(f"Claim {unlabelled[0]} of {what.split}.json has no Label to score against. Use predict.")
    if what.gold_evidence and any(case.claim.evidence is None for case in cases):
        raise UserError(f"--gold_evidence needs evidence labels, which {what.split}.json lacks. Leave the flag out.")
    write_page = page.writer(report.html and local_path(report.html))
    is_leader = start_jax(hosts, rows_at_once=len(cases))
    predictions = system.predict(cases, what.gold_evidence)
    if is_leader:
        _print_scores(_report([case.claim for case in cases], predictions, cases), what.json)
        write_page([_result(case, predictions, release) for case in cases])


def score(what: options.Score) -> None:
    """Score a predictions file by the official measures."""
    claims = read_claims(local_path(what.gold))
    predictions = read_predictions(local_path(what.predictions))
    cases = Release(what.trials).cases(claims, what.gold) if what.trials else []
    try:
        _print_scores(_report(claims, predictions, cases), what.json)
    except UserError as error:
        raise UserError(f"{what.predictions} against {what.gold}: {error}") from error
    if extra := len(predictions) - len(claims):
        log.info("%d predictions are for claims that %s does not hold, and were not scored.", extra, what.gold)


def export(what: options.Export) -> None:
    """Write a run's encoder, adapters merged, as a Hugging Face folder, or pack the run."""
    if what.packed and what.stage:
        raise UserError("--packed writes every stage. Leave out --stage.")
    start_jax(options.Hosts(), rows_at_once=1)
    from nli4ct_jax.inputs.layouts import Stage
    from nli4ct_jax.store import export

    if what.packed:
        export.pack(what.run, local_path(what.out))
        log.info("Wrote %s, which --run takes.", what.out)
        return
    classifies = export.export(what.run, Stage(what.stage) if what.stage else None, local_path(what.out))
    log.info("Wrote %s, which loads in %s.", what.out, "AutoModel" + "ForSequenceClassification" * classifies)


def defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """Defaults that depend on other flags."""
    if "pairs" in given:
        return {"mode": "prompt"}
    return {"model": "xsmall"} if given.get("data", SAMPLE) == SAMPLE else {}


def _release(data: str) -> Release:
    if data == SAMPLE:
        log.info("Using the bundled sample, which is fictional and model-labelled. Pass --data=nli4ct for real data.")
    return Release(data)


def _result(case: Case, predictions: Mapping[str, Prediction], release: Release) -> Result:
    trials = tuple(filter(None, map(release.find_trial, case.claim.trial_ids)))
    return Result(case.claim, trials, predictions[case.claim.id])


def _report(claims: Sequence[Claim], predictions: Mapping[str, Prediction], cases: Sequence[Case]) -> dict[str, Any]:
    return scores.report(claims, predictions, {case.claim.id: list(map(len, case.lines)) for case in cases})


def _print_scores(report: Mapping[str, Any], as_json: bool) -> None:
    print(json.dumps(report, indent=2) if as_json else terminal.format_scores(report))
