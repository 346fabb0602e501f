"""Reads the rows of a table: CSV, JSON Lines or Parquet."""

import csv
import functools
import glob
import io
import itertools
import pathlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nli4ct_jax import files
from nli4ct_jax.data.fields import canonical
from nli4ct_jax.errors import UserError

# A row, after the words that tell a user where to find it.
Rows = Iterator[tuple[str, Any]]

TEXT_SUFFIXES = (".csv", ".tsv", ".jsonl")


def read_rows(path: pathlib.Path, columns: Sequence[str], header_words: Sequence[str]) -> Rows:
    """`columns` are those to ask for where there is no header, which is the first row with one of `header_words`."""
    csv_rows = functools.partial(_csv_rows, columns=columns, header_words=header_words)
    readers: dict[str, Callable[[pathlib.Path], Rows]] = {
        ".csv": csv_rows,
        ".tsv": csv_rows,
        ".jsonl": _json_lines,
        ".parquet": _parquet_rows,
    }
    if path.suffix.lower() not in readers:
        raise UserError(f"{path}: claims are read from .json, {', '.join(readers)} files. Save it as one of them.")
    with files.reading(path):
        yield from readers[path.suffix.lower()](path)


def _csv_rows(path: pathlib.Path, columns: Sequence[str], header_words: Sequence[str]) -> Rows:
    """Every cell stays text: a typed reader would turn the id 007 into 7, and the claim NA into nothing."""
    text = files.read_bytes(path).decode("utf-8-sig")
    found = _find_header(text, set(map(canonical, header_words)))
    if found is None:
        raise UserError(f"{path} has no header row. Name the columns {', '.join(columns)}.")
    delimiter, header_line, header = found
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
            # A column without a name is kept, so that a reviewer's table comes back whole.
            row = zip(header[: named[-1] + 1], itertools.chain(cells, itertools.repeat("")), strict=False)
            kept = {
                name if name.strip() else f"Column {i + 1}": cell
                for i, (name, cell) in enumerate(row)
                if name.strip() or cell
            }
            yield f"line {reader.line_num}", kept
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: broken CSV ({error}).") from error


def _find_header(text: str, words: set[str]) -> tuple[str, int, list[str]] | None:
    """The delimiter, number and cells of the header; titles may precede it."""
    for number, line in enumerate(io.StringIO(text, newline=""), start=1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))
            if len(cells) > 1 and not words.isdisjoint(map(canonical, cells)):
                return delimiter, number, cells
    return None


def _json_lines(path: pathlib.Path) -> Rows:
    for number, line in enumerate(files.read_bytes(path).decode("utf-8-sig").split("\n"), start=1):
        if line.strip():
            yield f"line {number}", files.parse_json(line, path, first_line=number)


def _parquet_rows(path: pathlib.Path) -> Rows:
    import datasets  # Takes over a second, which other formats need not pay.

    files.read_bytes(path)  # A missing file is reported as missing, not as a pattern that matches nothing.
    # The library's own cache would keep a copy of the user's claims.
    with tempfile.TemporaryDirectory() as cache:
        try:
            table = datasets.Dataset.from_parquet(glob.escape(str(path)), cache_dir=cache, keep_in_memory=True)
        except (ValueError, datasets.exceptions.DatasetsError) as error:
            raise UserError(f"{path} is not a readable Parquet table ({error.__cause__ or error}).") from error
    for number, row in enumerate(table.to_list(), start=1):
        yield f"row {number}", row
