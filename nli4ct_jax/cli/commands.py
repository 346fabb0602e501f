"""The commands of researchers. Each reads and checks its files first, and loads JAX only if it needs a model."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from nli4ct_jax.cli import options
from nli4ct_jax.cli.system import local_path, open_system, page_writer, resumable, start_jax
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine.config import RunOptions, TrainConfig
from nli4ct_jax.reporting import score_tables, scores, terminal
from nli4ct_jax.sources.claims import read_claims
from nli4ct_jax.sources.pairs import read_pairs
from nli4ct_jax.sources.predictions import read_predictions
from nli4ct_jax.sources.release import SAMPLE, Release
lazy from nli4ct_jax.engine.inputs.layouts import Stage
lazy from nli4ct_jax.engine.store import export as exporting
lazy from nli4ct_jax.training import trainer

log = logging.getLogger(__name__)


def train(where: options.Train, config: TrainConfig, hosts: options.Hosts) -> None:
    """Train a run, or resume it, and print its dev scores."""
    if where.pairs:
        if where.data or config.mode != "prompt":
            raise UserError("--pairs trains a verdict alone, on its own tables. Leave out --data and --mode.")
        train_claims, dev_claims = read_pairs(where.pairs, where.pair_labels)
    else:
        release = _release(where.data or SAMPLE)
        train_claims, dev_claims = release.split("train"), release.split("dev")
    out = where.out or f"runs/{'pairs' if where.pairs else config.mode}"
    is_leader = start_jax(hosts, config.batch_size or len(train_claims), run_folder=out)
    trainer.train(config, train_claims, dev_claims, out)
    findings = open_system(options.Runs(run=(out,), precision=config.precision)).check(dev_claims)
    if is_leader:
        print(f"Dev scores of {out}\n")
        _print_scores(scores.of_findings(findings), as_json=False)
    if is_leader and not where.pairs:
        print(f"\nThe first dev claim\n\n{terminal.format_finding(findings[0])}")


def evaluate(
    runs: options.Runs, how: options.Reading, what: options.Evaluate, report: options.Report, hosts: options.Hosts
) -> None:
    """Predict a split of the data, and score it."""
    claims = _release(what.data).split(what.split)
    scores.check_labelled(claims, f"{what.split}.json")
    if what.gold_evidence and any(claim.evidence is None for claim in claims):
        raise UserError(f"--gold_evidence needs evidence labels, which {what.split}.json lacks. Leave the flag out.")
    write_page = page_writer(report)
    with resumable(hosts, what.data, what.split, runs) as journal:
        system = open_system(runs, RunOptions(gold_evidence=what.gold_evidence, journal=journal))
        is_leader = start_jax(hosts, rows_at_once=len(claims))
        findings = system.check(claims, how.max_evidence, how.read_all)
        if is_leader:
            _print_scores(scores.of_findings(findings), what.json)
            write_page(findings)


def score(what: options.Score) -> None:
    """Score a predictions file by the official measures."""
    claims = read_claims(local_path(what.gold))
    predictions = read_predictions(local_path(what.predictions))
    claims = Release(what.trials).with_trials(claims, what.gold) if what.trials else claims
    try:
        _print_scores(scores.report(claims, predictions), what.json)
    except UserError as error:
        raise UserError(f"{what.predictions} against {what.gold}: {error}") from error
    if extra := len(predictions) - len(claims):
        log.info("%d predictions are for claims that %s does not hold, and were not scored.", extra, what.gold)


def export(what: options.Export) -> None:
    """Write a run's encoder, adapters merged, as a Hugging Face folder, or pack the run."""
    if what.packed and what.stage:
        raise UserError("--packed writes every stage. Leave out --stage.")
    start_jax()
    if what.packed:
        exporting.pack(what.run, local_path(what.out))
        log.info("Wrote %s, which --run takes.", what.out)
        return
    classifies = exporting.export(what.run, Stage(what.stage) if what.stage else None, local_path(what.out))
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


def _print_scores(report: Mapping[str, Any], as_json: bool) -> None:
    print(json.dumps(report, indent=2) if as_json else score_tables.format_scores(report))
