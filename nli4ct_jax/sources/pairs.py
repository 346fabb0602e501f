"""General NLI pairs, such as MNLI, ANLI and MedNLI, to train on before the task."""

import glob
import logging
import pathlib
import random
from collections.abc import Iterator, Sequence
from typing import Any

lazy import datasets  # Takes over a second, which text files need not pay.

from nli4ct_jax.core.claim import CONTRADICTION, ENTAILMENT, Claim
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.trial import NO_SECTION, Trial
from nli4ct_jax.sources import tables
from nli4ct_jax.sources.fields import Fields

# A neutral hypothesis is not supported, which is what this task's Contradiction also covers.
# Each label gives a verdict, and whether a false claim is neutral.
_VERDICTS = {
    "entailment": (ENTAILMENT, None),
    "neutral": (CONTRADICTION, True),
    "contradiction": (CONTRADICTION, False),
    "not_entailment": (CONTRADICTION, None),
}
_UNLABELLED = ("-", "-1")
_DEV_SHARE, _MOST_DEV_PREMISES = 0.05, 500

log = logging.getLogger(__name__)


def read_pairs(locations: Sequence[str], label_names: Sequence[str] | None) -> tuple[list[Claim], list[Claim]]:
    """Training and dev claims. Dev holds the pairs of a fixed sample of the premises."""
    premises: dict[str, int] = {}
    claims: list[Claim] = []
    skipped = 0
    for location in locations:
        for fields, names in _rows(location):
            label = _first(fields, "gold_label", "label")
            if label in _UNLABELLED:
                skipped += 1
                continue
            premise, hypothesis = _first(fields, "sentence1", "premise"), _first(fields, "sentence2", "hypothesis")
            source = str(premises.setdefault(premise, len(premises)))
            verdict, is_neutral = _verdict(fields, label, names or label_names)
            name = f"{len(claims) + 1} ({hypothesis[:30]!r})"
            trial = Trial.of_texts(source, NO_SECTION, [premise])
            claims.append(Claim(name, hypothesis, (trial,), label=verdict, is_neutral=is_neutral))
    if len(premises) < 2:
        raise UserError(f"{', '.join(locations)}: too few labelled pairs. Give at least two premises.")
    if skipped:
        log.info("%d pairs are marked as having no label, and are left out.", skipped)
    count = min(max(1, round(_DEV_SHARE * len(premises))), _MOST_DEV_PREMISES)
    held = {(str(number),) for number in random.Random(0).sample(range(len(premises)), count)}
    return [c for c in claims if c.trial_ids not in held], [c for c in claims if c.trial_ids in held]


def _first(fields: Fields, older: str, usual: str) -> str:
    """SNLI, MNLI and MedNLI were first released with the older column names."""
    return fields.text(older if fields.get(older) is not None else usual)


def _verdict(fields: Fields, label: str, names: Sequence[str] | None) -> tuple[str, bool | None]:
    if label.isdecimal():
        if not names or int(label) >= len(names):
            fields.refuse(f"the label {label} has no name. Pass the names in order, as in --pair_labels=entailment,...")
        label = names[int(label)]
    if label.lower() not in _VERDICTS:
        fields.refuse(f"unknown label {label!r:.60}. Use one of: {', '.join(_VERDICTS)}")
    return _VERDICTS[label.lower()]


def _rows(location: str) -> Iterator[tuple[Fields, Sequence[str] | None]]:
    """Each row, with the label names that its table carries."""
    path = pathlib.Path(location).expanduser()
    if path.suffix.lower() in tables.PLAIN_SUFFIXES:
        rows = tables.read_rows(path, ("label", "premise", "hypothesis"), header_words=("label", "gold_label"))
        yield from ((Fields(row, f"{location}, {place}"), None) for place, row in rows)
        return
    table = _load(location, path)
    names = getattr(table.features.get("label"), "names", None)
    yield from ((Fields(row, f"{location}, row {number}"), names) for number, row in enumerate(table, start=1))


def _load(location: str, path: pathlib.Path) -> Any:
    name, _, split = (location, "", "") if path.exists() else location.partition(":")
    try:
        if path.is_file():
            return datasets.load_dataset(path.suffix[1:].lower(), data_files=glob.escape(str(path)), split="train")
        if (path / "state.json").exists():
            return datasets.load_from_disk(str(path))
        if path.suffix and not path.exists() and not split:
            raise FileNotFoundError("no such file")
        return datasets.load_dataset(name, split=split or "train")
    except Exception as error:  # The library passes on the errors of every reader and client that it uses.
        reason = str(error.__cause__ or error).partition("\n")[0]
        raise UserError(
            f"Cannot read pairs from {location} ({reason}). Pass a table, a folder or NAME:SPLIT."
        ) from error
