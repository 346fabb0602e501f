"""A reviewer's table of claims, given back with the results in columns of their own."""

import csv
import io
import json
import pathlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

from nli4ct_jax.data.fields import canonical
from nli4ct_jax.inference.results import Result
from nli4ct_jax.reporting import wording

COLUMNS = (
    *("Verdict", "Entailment_probability", "Reading", "Not_in_record"),
    *("Checked_section", "Lines_read", "Evidence", "Record_date"),
)
_MOST_LINES, _LONGEST_QUOTE = 25, 1000  # Which keeps a cell under the 32,767 characters that spreadsheets allow.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f]*[-+=@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)?")


def format_table(rows: Sequence[Mapping[str, Any]], results: Sequence[Result]) -> str:
    """With a byte-order mark, without which spreadsheets do not read it as UTF-8."""
    own = list(dict.fromkeys(name for row in rows for name in row))
    taken, added = set(map(canonical, own)), []
    for column in COLUMNS:
        added.append(next(name for n in range(len(own) + 1) if canonical(name := "New_" * n + column) not in taken))
    text = io.StringIO()
    # Every cell is quoted, so that a semicolon in one starts no new cell where that is the usual separator.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(map(_cell, own + added))
    for row, result in zip(rows, results, strict=True):
        writer.writerow(map(_cell, [*map(row.get, own), *_found(result)]))
    return "\ufeff" + text.getvalue()


def is_earlier_table(path: pathlib.Path) -> bool:
    """Whether its header is as `format_table` writes one. A table that a reviewer has added a column to is not."""
    with path.open("rb") as file:
        header = file.readline(1 << 20).decode(errors="replace")
    return bool(re.search(",".join(f'"(New_)*{name}"' for name in COLUMNS) + "\r\n", header))


def _found(result: Result) -> list[object]:
    groups, more = wording.evidence_groups(result, _MOST_LINES)
    quotes = []
    for role, headings, lines in groups:
        place = " / ".join([f"{role} trial"] * (len(result.trials) > 1) + headings)[: _LONGEST_QUOTE // 4]
        quotes += [f'{place}{": " * bool(place)}"{_shortened(line.text.strip())}"' for line in lines]
    return [
        *(result.verdict, result.entailment_probability, wording.verdict(result), ", ".join(result.not_in_record)),
        *(wording.section(result), f"{result.lines_read} of {result.lines_total}"),
        "\n".join(quotes + [wording.more_lines(more)] * bool(more)),
        "; ".join(trial.updated or "unknown" for trial in result.trials)
        if any(t.updated for t in result.trials)
        else "",
    ]


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[: _LONGEST_QUOTE - 4]} ..."


def _cell(value: object) -> str:
    """An apostrophe in front makes a spreadsheet take a would-be formula as text."""
    text = "" if value is None else json.dumps(value, default=str) if isinstance(value, list | dict) else str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
