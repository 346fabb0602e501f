"""The commands of reviewers. Each reads and checks its files first, and loads JAX only if it needs a model."""

import json
import logging
import sys

from nli4ct_jax.checking import audit as auditing
from nli4ct_jax.cli import options
from nli4ct_jax.cli.system import local_path, open_system, page_writer, resumable, start_jax
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.outputs import Output
from nli4ct_jax.engine.config import RunOptions
from nli4ct_jax.reporting import page, spreadsheet, terminal, wording
from nli4ct_jax.reporting.result import AuditResult, Result
from nli4ct_jax.sources import predictions
from nli4ct_jax.sources.claims import read_claim_rows, typed_claim
from nli4ct_jax.sources.library import Library
from nli4ct_jax.sources.manuscript import read_manuscript
lazy from nli4ct_jax.web import server

log = logging.getLogger(__name__)


def check(
    where: options.OneTrial, what: options.Check, runs: options.Runs, how: options.Reading, report: options.Report
) -> None:
    """Check one claim against a trial, and show the evidence."""
    system, library = open_system(runs), _library(where)
    trials = tuple(library.named(name) for name in (where.trial, what.secondary_trial) if name)
    claim = typed_claim("1", what.claim, what.section, trials)
    write_page = page_writer(report)
    start_jax(rows_at_once=1 + how.read_all)
    [finding] = system.check([claim], how.max_evidence, how.read_all)
    print(json.dumps(Result(finding).to_dict(), indent=2) if where.json else terminal.format_finding(finding))
    write_page([finding])


def audit(where: options.OneTrial, what: options.Audit, runs: options.Runs) -> None:
    """Check each sentence of an abstract, and its outcomes, against a trial."""
    system, manuscript = open_system(runs), read_manuscript(local_path(what.text))
    report = Output("html", what.html, page.SUFFIXES) if what.html else None
    table = Output("out", what.out, spreadsheet.SUFFIXES) if what.out else None
    span = manuscript.span(what.whole)
    trial = _library(where).of_manuscript(manuscript, where.trial)
    start_jax()
    found = auditing.audit(system, manuscript, trial, span)
    if found.other_trials:
        log.warning("WARNING: %s", wording.mismatch(found))
    if span != manuscript.span(is_whole=True):
        log.info("Audited %s. --whole audits the rest too.", wording.extent(found))
    print(json.dumps(AuditResult(found).to_dict(), indent=2) if where.json else terminal.format_audit(found))
    if report:
        report.write(page.audit_page(found))
    if table:
        table.write(spreadsheet.format_table(spreadsheet.audit_table(found), table.suffix))


def serve(where: options.Serve, runs: options.Runs) -> None:
    """Serve a page on this machine that checks claims and audits abstracts."""
    system, library = open_system(runs, RunOptions(stays_loaded=True)), Library(where.trials, fetches=not where.trials)
    with server.listening(where.port) as socket:
        start_jax()
        system.prepare()
        server.serve(socket, system, library)


def show(where: options.OneTrial) -> None:
    """Print a trial's lines, section by section."""
    trial = _library(where).named(where.trial)
    if where.json and trial.updated:
        log.info("This form keeps a record's lines but not its cells. Check claims against the record itself.")
    as_nli4ct = {"Clinical Trial ID": trial.id, **trial.sections}
    print(json.dumps(as_nli4ct, indent=2) if where.json else terminal.format_trial(trial))


def predict(
    runs: options.Runs, how: options.Reading, where: options.Predict, report: options.Report, hosts: options.Hosts
) -> None:
    """Write the finding and the evidence of each claim in a file."""
    source = local_path(where.claims)
    if not (where.trials or where.fetch):
        raise UserError(
            "predict needs --trials, a folder or file of trials, or --fetch, to get them from the registry."
        )
    written, rows = zip(*read_claim_rows(source), strict=True)
    out = Output("out", where.out, (".json", *spreadsheet.SUFFIXES)) if where.out else None
    if out and out.path.exists() and out.path.samefile(source):
        raise UserError(f"--out={where.out} is the file of claims. Choose another name.")
    write_page = page_writer(report)
    claims = Library(where.trials, where.fetch, where.refresh).with_trials(written, where.claims)
    with resumable(hosts, source.resolve(), runs) as journal:
        system = open_system(runs, RunOptions(journal=journal))
        is_leader = start_jax(hosts, rows_at_once=len(claims))
        findings = system.check(claims, how.max_evidence, how.read_all)
        if not is_leader:
            return
        if count := sum(finding.prediction.verdict is None for finding in findings):
            log.warning("%d of %d claims have no verdict, since their section is empty.", count, len(findings))
        if out is None:
            sys.stdout.write(predictions.format_predictions(findings))
        elif out.suffix == ".json":
            out.write(predictions.format_predictions(findings))
        else:
            out.write(spreadsheet.format_table(spreadsheet.claims_table(rows, findings), out.suffix))
        write_page(findings)


def _library(where: options.OneTrial) -> Library:
    return Library(where.trials, fetches=not where.trials, refresh=where.refresh)
