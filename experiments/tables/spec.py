"""A table's file: its rows, seeds and measures."""

import pathlib
import tomllib
from typing import Literal

import pydantic

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError

Split = Literal["dev", "test"]


class Row(pydantic.BaseModel, extra="forbid"):
    title: str
    flags: pathlib.Path  # From the table's own folder.
    members: list[str] = []  # The rows that this one ensembles, in which case `flags` are for `evaluate`.
    published: dict[Split, list[float]] = {}  # In percent, for the first of the table's measures.


class Table(pydantic.BaseModel, extra="forbid"):
    title: str
    note: str = ""
    split: Split
    seeds: list[int]
    evaluate: list[str] = []  # More flags for `evaluate`.
    measures: list[str]  # Such as "verdict.f1".
    rows: dict[str, Row]


def read_table(path: pathlib.Path) -> Table:
    try:
        with files.reading(path):
            table = Table.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except (tomllib.TOMLDecodeError, pydantic.ValidationError) as error:
        raise UserError(f"{path}: {error}") from error
    for name, row in table.rows.items():
        row.flags = path.parent / row.flags
        if unknown := set(row.members) - table.rows.keys():
            raise UserError(f"{path}: the row {name} ensembles {', '.join(unknown)}, which is not a row. Add it.")
    return table
