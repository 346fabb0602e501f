"""Findings as a table, in CSV or as a workbook."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

lazy import xlsxwriter

from nli4ct_jax.checking.audit import Audit, Remark
from nli4ct_jax.core.finding import Finding
from nli4ct_jax.reporting import wording
from nli4ct_jax.reporting.result import Result
from nli4ct_jax.sources.fields import canonical

SUFFIXES = (".csv", ".xlsx")
COLUMNS = (
    *("Verdict", "Entailment_probability", "Reading", "Not_in_record"),
    *("Checked_section", "Lines_read", "Evidence", "Record_date", "Finding", "Parts", "Calculation"),
)
_MOST_LINES, _LONGEST_QUOTE = 25, 1000  # Which keeps a cell under the 32,767 characters that spreadsheets allow.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f]*[-+=@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)?")

Table = list[list[Any]]  # With its header.


def claims_table(rows: Sequence[Mapping[str, Any]], findings: Sequence[Finding]) -> Table:
    """A reviewer's own table, with the findings in columns of their own."""
    own = list(dict.fromkeys(name for row in rows for name in row))
    taken = set(map(canonical, own))
    added = [
        next(name for n in range(len(own) + 1) if canonical(name := "New_" * n + each) not in taken) for each in COLUMNS
    ]
    return [own + added, *([*map(row.get, own), *_found(finding)] for row, finding in zip(rows, findings, strict=True))]


def audit_table(audit: Audit, remarks: Mapping[str, Remark] | None = None) -> Table:
    """A row for each sentence, conflicts first, and then one for each outcome."""
    table: Table = [["Item", "Text", "Finding", "Parts", "Calculation", "Evidence", "Note", "Trial", "Record_date"]]
    trial = [audit.trial.id, audit.trial.updated]
    for each in audit.worst_first():
        remark = (remarks or {}).get(each.claim.id, Remark())
        note = " ".join(filter(None, ("Dismissed." * remark.dismissed, remark.note)))
        table.append([f"Sentence {each.claim.id}", each.claim.text, *_parts(each), _quotes(each), note, *trial])
    for outcome in audit.outcomes:
        table.append(
            [f"{outcome.rank.capitalize()} outcome", outcome.title, wording.outcome_status(outcome), *[""] * 4, *trial]
        )
    return table


def format_table(table: Table, suffix: str) -> bytes:
    cells = [
        [json.dumps(each, default=str) if isinstance(each, list | dict) else each for each in row] for row in table
    ]
    return _workbook(cells) if suffix == ".xlsx" else _csv(cells)


def _csv(table: Table) -> bytes:
    """With a byte-order mark, without which spreadsheets do not read it as UTF-8."""
    text = io.StringIO()
    # Every cell is quoted, so that a semicolon in one starts no new cell where that is the usual separator.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in table)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _workbook(table: Table) -> bytes:
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet, style = book.add_worksheet("Findings"), book.add_format({"text_wrap": True, "valign": "top"})
        for column, cells in enumerate(zip(*table, strict=True)):
            sheet.set_column(column, column, min(60, 2 + max(len(str(cell)) for cell in cells)), style)
            for row, cell in enumerate(cells):
                if type(cell) in (int, float):
                    sheet.write_number(row, column, cell)
                elif cell not in (None, ""):
                    sheet.write_string(row, column, str(cell))  # Never a formula or a link.
        sheet.set_row(0, None, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table) - 1, len(table[0]) - 1)
    return content.getvalue()


def _found(finding: Finding) -> list[object]:
    result = Result(finding)
    dates = [trial.updated for trial in result.trials]
    return [
        None if result.uncertain else result.verdict,  # No cell says more than the checker knows.
        *(result.entailment_probability, wording.reading(finding), ", ".join(result.not_in_record), result.section),
        *(f"{result.lines_read} of {result.lines_total}", _quotes(finding)),
        "; ".join(date or "unknown" for date in dates) * any(dates),
        *_parts(finding),
    ]


def _parts(finding: Finding) -> list[str]:
    """The finding, its parts and their calculations."""
    parts = "\n".join(f"{wording.status(part.status)}: {part.text}" for part in finding.parts)
    return [
        finding.status,
        parts * (len(finding.parts) > 1),
        "\n".join(filter(None, (part.calculation for part in finding.parts))),
    ]


def _quotes(finding: Finding) -> str:
    groups, more = wording.evidence_groups(finding, finding.evidence, _MOST_LINES)
    quotes = []
    for path, citations in groups:
        place = " / ".join(path)[: _LONGEST_QUOTE // 4].rstrip(": ")
        quotes += [f'{place}{": " * bool(place)}"{_shortened(each.line.text.strip())}"' for each in citations]
    return "\n".join(quotes + [wording.more_lines(more)] * bool(more))


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[: _LONGEST_QUOTE - 4]} ..."


def _cell(value: object) -> str:
    """An apostrophe in front makes a spreadsheet take a would-be formula as text."""
    text = "" if value is None else str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
