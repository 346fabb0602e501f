"""The commands of reviewers. Each reads and checks its files first, and imports JAX only if it needs a model."""

import json
import logging
import pathlib
import sys

from nli4ct_jax import files
from nli4ct_jax.cli import options
from nli4ct_jax.cli.system import System, local_path, start_jax
from nli4ct_jax.data import predictions
from nli4ct_jax.data.claims import read_claim_rows, typed_claim
from nli4ct_jax.data.records import Case, Claim, Prediction
from nli4ct_jax.data.release import check_evidence_range
from nli4ct_jax.data.sources import Sources
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference.results import Question, Result, answer
from nli4ct_jax.inputs.sections import with_section
from nli4ct_jax.reporting import page, spreadsheet, verdicts

log = logging.getLogger(__name__)


def check(where: options.OneTrial, what: options.Check, chosen: options.System, report: options.Report) -> None:
    """Check one claim against a trial, and show the evidence."""
    system, sources = System(chosen), _sources(where)
    trials = tuple(sources.named(name) for name in (where.trial, what.secondary_trial) if name)
    claim = typed_claim("1", what.claim, what.section, trials)
    write_page = page.writer(report.html and local_path(report.html))

    def predict(cases: list[Case]) -> dict[str, Prediction]:
        start_jax(options.Hosts(), rows_at_once=1 + chosen.read_all)
        return system.predict(cases)

    [result] = answer([Question(claim, trials)], predict)
    print(json.dumps(result.to_dict(), indent=2) if where.json else verdicts.format_result(result))
    write_page([result])


def show(where: options.OneTrial) -> None:
    """Print a trial's four sections as the model reads them."""
    trial = _sources(where).named(where.trial)
    as_nli4ct = {"Clinical Trial ID": trial.id, **trial.sections}
    print(json.dumps(as_nli4ct, indent=2) if where.json else verdicts.format_trial(trial))


def predict(chosen: options.System, where: options.Predict, report: options.Report, hosts: options.Hosts) -> None:
    """Write the verdict and the evidence of each claim in a file."""
    system, source, out = System(chosen), local_path(where.claims), local_path(where.out) if where.out else None
    if not (where.trials or where.fetch):
        raise UserError(
            "predict needs --trials, a folder or file of trials, or --fetch, to get them from the registry."
        )
    claims, rows = zip(*read_claim_rows(source), strict=True)
    is_table = bool(out) and _check_destination(pathlib.Path(str(out)), source)
    write_page = page.writer(report.html and local_path(report.html))
    questions = _questions(claims, Sources(where.trials, where.fetch, where.refresh), where.claims)
    is_leader = start_jax(hosts, rows_at_once=len(claims))
    results = answer(questions, system.predict)
    if not is_leader:
        return
    _log_exceptions(results)
    if is_table:
        text = spreadsheet.format_table(rows, results)
    else:
        text = predictions.format_predictions((result.claim, result.prediction) for result in results)
    if out:
        files.write_whole(out, text.encode(errors="backslashreplace"))
        log.info("Wrote %d predictions to %s.", len(results), where.out)
    else:
        sys.stdout.write(text)
    write_page(results)


def _sources(where: options.OneTrial) -> Sources:
    return Sources(where.trials, fetch=not where.trials, refresh=where.refresh)


def _check_destination(out: pathlib.Path, source: pathlib.Path) -> bool:
    """Returns whether `out` is to be a table."""
    if out.suffix.lower() not in (".json", ".csv"):
        raise UserError(f"--out={out}: predictions are JSON or a table, so give a name that ends in .json or .csv.")
    if out.exists() and out.samefile(source):
        raise UserError(f"--out={out} exists and is not a predictions file, but the claims. Choose another name.")
    is_table = out.suffix.lower() == ".csv"
    is_earlier = spreadsheet.is_earlier_table if is_table else predictions.holds_predictions
    files.check_destination("out", out, "a predictions file", is_earlier)
    return is_table


def _questions(claims: tuple[Claim, ...], sources: Sources, source: str) -> list[Question]:
    places = [f"{source}, claim {claim.id}" for claim in claims]
    for claim, place in zip(claims, places, strict=True):  # A mistake in the last row is found before any is fetched.
        for trial_id in claim.trial_ids:
            sources.check(trial_id, place)
    questions = []
    for claim, place in zip(claims, places, strict=True):
        trials = tuple(sources.by_id(trial_id, place) for trial_id in claim.trial_ids)
        questions.append(Question(with_section(claim, trials), trials))
        check_evidence_range(claim.evidence, list(map(len, questions[-1].case.lines)), place)
    return questions


def _log_exceptions(results: list[Result]) -> None:
    if count := sum(result.verdict is None for result in results):
        log.warning("%d of %d claims have no verdict, since their section is empty.", count, len(results))
    if count := sum(result.prediction.read is not None for result in results):
        log.info("For %d claims on long sections, only the lines that match best were read. See --read_all.", count)
