"""Reads the rows of a claims table: CSV, JSON Lines or Parquet."""

import csv
import glob
import io
import pathlib
import tempfile
from collections.abc import Iterator
from typing import Any

from nli4ct_jax import files
from nli4ct_jax.data.fields import canonical
from nli4ct_jax.errors import UserError

# A row, after the words that tell a user where to find it.
Rows = Iterator[tuple[str, Any]]

_REQUIRED_COLUMNS = ("id", "Statement", "Section_id", "Primary_id")


def read_rows(path: pathlib.Path) -> Rows:
    readers = {".csv": _csv_rows, ".tsv": _csv_rows, ".jsonl": _json_lines, ".parquet": _parquet_rows}
    if path.suffix.lower() not in readers:
        raise UserError(f"{path}: claims are read from .json, {', '.join(readers)} files. Save it as one of them.")
    with files.reading(path):
        yield from readers[path.suffix.lower()](path)


def _csv_rows(path: pathlib.Path) -> Rows:
    """Every cell stays text: a typed reader would turn the id 007 into 7, and the claim NA into nothing."""
    text = path.read_bytes().decode("utf-8-sig")
    delimiter, header_line, header = _find_header(path, text)
    named = [column for column, name in enumerate(header) if name.strip()]
    if len({header[column] for column in named}) < len(named):
        raise UserError(f"{path}, line {header_line}: two columns have the same name. Rename one.")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if reader.line_num <= header_line or not "".join(cells).strip():
                continue
            if "".join(cells[named[-1] + 1 :]).strip():
                raise csv.Error(f"more cells than columns; put quotes around text that holds {delimiter!r}")
            yield f"line {reader.line_num}", {header[i]: cells[i] for i in named if i < len(cells)}
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: broken CSV ({error}).") from error


def _find_header(path: pathlib.Path, text: str) -> tuple[str, int, list[str]]:
    """The delimiter, number and cells of the first line that names a Statement column; titles may precede it."""
    for number, line in enumerate(io.StringIO(text, newline=""), start=1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))
            if len(cells) > 1 and "statement" in map(canonical, cells):
                return delimiter, number, cells
    raise UserError(f"{path} has no header row. Name the columns {', '.join(_REQUIRED_COLUMNS)}.")


def _json_lines(path: pathlib.Path) -> Rows:
    for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), start=1):
        if line.strip():
            yield f"line {number}", files.parse_json(line, path, first_line=number)


def _parquet_rows(path: pathlib.Path) -> Rows:
    import datasets  # Takes over a second, which other formats need not pay.

    path.stat()  # A missing file is reported as missing, not as a pattern that matches nothing.
    # The library's own cache would keep a copy of the user's claims.
    with tempfile.TemporaryDirectory() as cache:
        try:
            table = datasets.Dataset.from_parquet(glob.escape(str(path)), cache_dir=cache, keep_in_memory=True)
        except (ValueError, datasets.exceptions.DatasetsError) as error:
            raise UserError(f"{path} is not a readable Parquet table ({error.__cause__ or error}).") from error
    for number, row in enumerate(table.to_list(), start=1):
        yield f"row {number}", row
