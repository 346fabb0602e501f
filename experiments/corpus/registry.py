"""The claims on registry records, and which rows their JSON paths name."""

import dataclasses
import json
import pathlib
from collections.abc import Iterator

from nli4ct_jax.core.finding import Status
from nli4ct_jax.core.trial import Line

FOLDER = pathlib.Path(__file__).with_name("claims")


@dataclasses.dataclass(frozen=True)
class Written:
    text: str
    label: Status
    paths: list[str]  # Of the deciding rows.
    fault: tuple[int, int] | None = None  # The characters that are false, or not backed.


def by_record(kind: str = "registry") -> Iterator[tuple[str, list[Written]]]:
    """`kind` is "registry" for the first claims, and "twins" for their opposites."""
    for path in sorted(FOLDER.glob(f"{kind}-*.jsonl")):
        for packet in map(json.loads, path.read_text().splitlines()):
            yield packet["trial"], [Written(**each | {"label": Status(each["label"])}) for each in packet["claims"]]


def is_at(line: Line, path: str) -> bool:
    """Whether a line tells of the place in the record that a JSON path names, or of a place in it or around it."""
    own = f"{line.id if '#' in path else line.id.partition('#')[0]}."
    return own.startswith(f"{path}.") or (path.startswith(own) and not own.endswith(".armGroups."))
