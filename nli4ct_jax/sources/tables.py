"""Reads the rows of a table: CSV, a workbook, JSON Lines or Parquet."""

import csv
import glob
import io
import itertools
import pathlib
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

lazy import datasets  # Takes over a second, which other formats need not pay.
lazy import python_calamine

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.sources.fields import canonical

# A row, after the words that tell a user where to find it.
Rows = Iterator[tuple[str, Any]]

_DELIMITED, _WORKBOOKS = (".csv", ".tsv", ".txt"), (".xlsx", ".xls", ".ods")
PLAIN_SUFFIXES = (*_DELIMITED, *_WORKBOOKS, ".jsonl")


def read_rows(path: pathlib.Path, columns: Sequence[str], header_words: Sequence[str]) -> Rows:
    """`columns` are those to ask for where there is no header, which is the first row with one of `header_words`."""
    suffix, words = path.suffix.lower(), set(map(canonical, header_words))
    if suffix in (".jsonl", ".parquet"):
        return _json_lines(path) if suffix == ".jsonl" else _parquet_rows(path)
    if suffix not in PLAIN_SUFFIXES:
        raise UserError(
            f"{path}: claims are read from .json, {', '.join(PLAIN_SUFFIXES)} and .parquet files. Save it as one."
        )
    rows = _sheet(path, words) if suffix in _WORKBOOKS else _delimited(path, words)
    if rows is None:
        raise UserError(f"{path} has no header row that names all the columns it needs: {', '.join(columns)}.")
    return _named(path, rows)


def _is_header(cells: Sequence[str], words: set[str]) -> bool:
    """Titles may precede it."""
    return sum(bool(cell.strip()) for cell in cells) > 1 and not words.isdisjoint(map(canonical, cells))


def _delimited(path: pathlib.Path, words: set[str]) -> Iterator[tuple[str, list[str]]] | None:
    """From the header on. Every cell stays text: a typed reader would turn the id 007 into 7."""
    lines = list(io.StringIO(files.read_text(path), newline=""))

    def rows(skipped: int, delimiter: str) -> Iterator[tuple[str, list[str]]]:
        reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            yield from ((f"line {skipped + reader.line_num}", cells) for cells in reader)
        except csv.Error as error:
            raise UserError(f"{path}, line {skipped + reader.line_num}: broken CSV ({error}).") from error

    for (number, line), delimiter in itertools.product(enumerate(lines), ",;\t"):
        if _is_header(
            next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)), words
        ):
            return rows(number, delimiter)
    return None


def _sheet(path: pathlib.Path, words: set[str]) -> Iterator[tuple[str, list[str]]] | None:
    """From the header on, in the one sheet that has it."""
    try:
        book = python_calamine.load_workbook(io.BytesIO(files.read_bytes(path)))
        opened = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        sheets = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in opened}
    except python_calamine.CalamineError as error:
        raise UserError(f"{path} is not a readable workbook ({error}). Save it again, without a password.") from error
    tables = {}
    for name, sheet in sheets.items():
        rows = [(f"row {number}", list(map(_as_shown, cells))) for number, cells in enumerate(sheet, start=1)]
        if table := list(itertools.dropwhile(lambda row: not _is_header(row[1], words), rows)):
            tables[name] = iter(table)
    if len(tables) > 1:
        raise UserError(f"{path} has claims on the sheets {', '.join(tables)}. Keep them on one sheet.")
    return next(iter(tables.values()), None)


def _as_shown(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _named(path: pathlib.Path, rows: Iterator[tuple[str, list[str]]]) -> Rows:
    place, header = next(rows)
    named = [column for column, name in enumerate(header) if name.strip()]
    if len({header[column] for column in named}) < len(named):
        raise UserError(f"{path}, {place}: two columns have the same name. Rename one.")
    for place, cells in rows:
        if path.suffix.lower() in _DELIMITED and "".join(cells[len(header) :]).strip():
            raise UserError(f"{path}, {place}: broken CSV (more cells than columns; put quotes around such text).")
        if "".join(cells).strip():
            # A column without a name is kept, so that a reviewer's table comes back whole.
            row = enumerate(zip(header, itertools.chain(cells, itertools.repeat("")), strict=False))
            yield (
                place,
                {name if name.strip() else f"Column {i + 1}": cell for i, (name, cell) in row if name.strip() or cell},
            )


def _json_lines(path: pathlib.Path) -> Rows:
    for number, line in enumerate(files.read_text(path).split("\n"), start=1):
        if line.strip():
            yield f"line {number}", files.parse_json(line, path, first_line=number)


def _parquet_rows(path: pathlib.Path) -> Rows:
    files.read_bytes(path)  # A missing file is reported as missing, not as a pattern that matches nothing.
    # The library's own cache would keep a copy of the user's claims.
    with tempfile.TemporaryDirectory() as cache:
        try:
            table = datasets.Dataset.from_parquet(glob.escape(str(path)), cache_dir=cache, keep_in_memory=True)
        except (ValueError, datasets.exceptions.DatasetsError) as error:
            raise UserError(f"{path} is not a readable Parquet table ({error.__cause__ or error}).") from error
    for number, row in enumerate(table.to_list(), start=1):
        yield f"row {number}", row
