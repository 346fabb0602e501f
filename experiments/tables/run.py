"""Trains and scores a table's rows and seeds. Run again, it skips finished runs and resumes broken ones.

Any flag that is not listed here goes to every `train`, as in --model=xsmall --max_steps=40.
"""

import argparse
import json
import pathlib
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from experiments.tables import report
from experiments.tables.spec import Table, read_table
from nli4ct_jax.cli import flags
from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.sources.release import Release


def nli4ct(*arguments: str) -> str | None:
    """A command's output, or None if it failed. Each has a process of its own, which gives its memory back."""
    done = subprocess.run([sys.executable, "-m", "nli4ct_jax.main", *arguments], stdout=subprocess.PIPE, check=False)
    return None if done.returncode else done.stdout.decode()


class Runner:
    def __init__(self, table: Table, data: str, out: pathlib.Path, changes: Sequence[str]):
        self.table, self._data, self._out, self._changes = table, data, out, changes

    def stored(self, name: str, seed: int) -> dict[str, Any] | None:
        """The scores of a finished run, unless its flags have changed since."""
        path = self._result(name, seed)
        result = files.read_json(path) if path.exists() else {}
        return result["scores"] if result.get("recipe") == self._recipe(name, seed) else None

    def run(self, name: str, seed: int) -> bool:
        if self.stored(name, seed):
            return True
        print(f"\n== {self.table.rows[name].title}, seed {seed}", file=sys.stderr)
        members = self.table.rows[name].members
        if members:
            is_trained = all(self.run(member, seed) for member in members)
        else:
            is_trained = nli4ct("train", *self._training(name, seed), f"--out={self._folder(name, seed)}") is not None
        runs = ",".join(str(self._folder(member, seed)) for member in members or [name])
        scores = nli4ct("evaluate", f"--run={runs}", *self._evaluation(name)) if is_trained else None
        if scores:
            path = self._result(name, seed)
            path.parent.mkdir(parents=True, exist_ok=True)
            result = {"recipe": self._recipe(name, seed), "scores": json.loads(scores)}
            files.write_whole(path, json.dumps(result, indent=2).encode())
        return bool(scores)

    def _recipe(self, name: str, seed: int) -> list[list[str]]:
        members = self.table.rows[name].members or [name]
        return [*(self._training(member, seed) for member in members), self._evaluation(name)]

    def _training(self, name: str, seed: int) -> list[str]:
        own = f"--flagfile={self.table.rows[name].flags}"
        return flags.expand([own, *self._changes, f"--data={self._data}", f"--seed={seed}"])

    def _evaluation(self, name: str) -> list[str]:
        row = self.table.rows[name]
        own = flags.expand([f"--flagfile={row.flags}"]) if row.members else []
        return [*own, *self.table.evaluate, f"--data={self._data}", f"--split={self.table.split}", "--json"]

    def _folder(self, name: str, seed: int) -> pathlib.Path:
        return self._out / name / f"seed-{seed}"

    def _result(self, name: str, seed: int) -> pathlib.Path:
        return self._out / name / f"seed-{seed}.{self.table.split}.json"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m experiments.tables", description=__doc__, allow_abbrev=False)
    parser.add_argument("table", type=pathlib.Path, help="a .toml file, such as experiments/tables/sebis_2.toml")
    parser.add_argument("--data", default="nli4ct")
    parser.add_argument("--out", type=pathlib.Path, help="by default, runs/<table>")
    parser.add_argument("--rows", help="the rows to run, with commas; by default all, and none if empty")
    parser.add_argument("--seeds", type=lambda text: [int(seed) for seed in text.split(",")], help="with commas")
    parser.add_argument("--split", choices=["dev", "test"], help="by default, the one that the paper reports")
    try:
        return _run(*parser.parse_known_args(arguments))
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1


def _run(given: argparse.Namespace, changes: list[str]) -> int:
    table = read_table(given.table)
    table.seeds, table.split = given.seeds or table.seeds, given.split or table.split
    names = list(table.rows) if given.rows is None else list(filter(None, given.rows.split(",")))
    if unknown := [name for name in names if name not in table.rows]:
        raise UserError(f"{given.table} has no row {unknown[0]}. Use some of: {', '.join(table.rows)}.")
    if names and not all(claim.label for claim in Release(given.data).split(table.split)):
        raise UserError(f"{given.data} has no labels for the {table.split} split. Use --split=dev.")
    out = given.out or pathlib.Path("runs") / given.table.stem
    runner = Runner(table, given.data, out, changes)
    failed = {name for name in names for seed in table.seeds if not runner.run(name, seed)}
    results = {name: list(filter(None, (runner.stored(name, seed) for seed in table.seeds))) for name in table.rows}
    text = report.markdown(table, results, failed, changes)
    with files.writing(out):
        out.mkdir(parents=True, exist_ok=True)
    files.write_whole(out / "table.md", text.encode())
    files.write_whole(out / "table.png", report.plot(table, results, changes))
    print(text)
    return int(bool(failed))
