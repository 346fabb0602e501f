"""metrics.jsonl: a row for each update, and one for each dev score."""

import json
from typing import Any

from etils import epath

from nli4ct_jax.core import files
from nli4ct_jax.engine.devices import hosts

Row = dict[str, Any]


class MetricsLog:
    def __init__(self, path: epath.Path):
        self._path = path
        # The last entry is empty, or a row that a killed process left unfinished.
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        self.rows: list[Row] = [files.parse_json(line, path, number) for number, line in enumerate(lines, start=1)]

    def rewind(self, stage: str, step: int) -> None:
        """Forgets the stage's rows after `step`, which a resumed run is about to write again."""
        self.rows = [row for row in self.rows if row["stage"] != stage or row["step"] <= step]
        hosts.wait_for_all("before rewinding the metrics")
        self.write()

    def write(self) -> None:
        if hosts.is_leader():
            files.write_whole(self._path, "".join(json.dumps(row) + "\n" for row in self.rows).encode())

    def append(self, row: Row) -> None:
        """A bucket's files cannot grow, so there a row waits for the next `write`."""
        self.rows.append(row)
        if hosts.is_leader() and files.is_local(self._path):
            with files.writing(self._path), self._path.open("a") as file:
                file.write(json.dumps(row) + "\n")

    def has_dev_score(self, stage: str, step: int) -> bool:
        return any("dev" in row and (row["stage"], row["step"]) == (stage, step) for row in self.rows)

    def tokens_per_second(self, stage: str) -> float:
        """Real tokens, over the time of the updates alone."""
        rows = [row for row in self.rows if row["stage"] == stage and "tokens" in row]
        return sum(row["tokens"] for row in rows) / max(sum(row["seconds"] for row in rows), 1e-9)
