"""Scores `audit` on labelled abstracts, as printed and with errors planted in them one at a time.

python -m experiments.abstracts --records records.zip [--abstracts FILE]

Each line of the file has `trial`, `text`, `sentences` (each a `start` and a `label`) and `planted` (`old` and `new`).
"""

import argparse
import json
import pathlib
from collections.abc import Iterator
from typing import Any

from experiments.reviewer.__main__ import table
from nli4ct_jax.checking.system import System
from nli4ct_jax.cli.system import start_jax
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.sources.manuscript import Manuscript
from nli4ct_jax.sources.release import Release

PLANTED = "planted"
SET_ASIDE = pathlib.Path(__file__).with_name("set_aside.jsonl")


def labelled_claims(abstract: dict[str, Any], trial: Trial) -> Iterator[tuple[str, Claim]]:
    """The sentence at each labelled place, and the one that each planted error falls in."""

    def sentence_at(text: str, place: int) -> Claim:
        claims = Manuscript(text).claims(trial, (0, len(text)))
        return next(claim for claim in claims if claim.span[1] > place)

    text = abstract["text"]
    yield from (
        (each["label"], sentence_at(text, each["start"])) for each in abstract["sentences"] if each["label"] != "skip"
    )
    for edit in abstract["planted"]:
        edited = text.replace(edit["old"], edit["new"], 1)
        place = next(at for at, (old, new) in enumerate(zip(text, edited, strict=False)) if old != new)
        yield PLANTED, sentence_at(edited, place)


def measures(labels: list[str], statuses: list[str]) -> dict[str, list[bool]]:
    def called(status: str, *among: str) -> list[bool]:
        return [said == status for label, said in zip(labels, statuses, strict=True) if label in among]

    return {
        "planted errors called contradicted": called("contradicted", PLANTED),
        "planted errors called supported": called("supported", PLANTED),
        "sentences as printed wrongly called contradicted": called(
            "contradicted", "supported", "partly_supported", "not_mentioned"
        ),
        "wholly true sentences called supported": called("supported", "supported"),
        "sentences backed in part or not at all called supported": called(
            "supported", "partly_supported", "not_mentioned"
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--abstracts", type=pathlib.Path, default=SET_ASIDE, help="by default, those that nothing was tuned on"
    )
    parser.add_argument("--records", required=True, help="a folder or zip that holds their trials' registry records")
    given = parser.parse_args()
    release, abstracts = Release(given.records), map(json.loads, given.abstracts.read_text("utf-8").splitlines())
    pairs = [
        pair for each in abstracts for pair in labelled_claims(each, release.required(each["trial"], "the abstracts"))
    ]
    start_jax(rows_at_once=len(pairs))
    findings = System().check([claim for _, claim in pairs])
    print(table(measures([label for label, _ in pairs], [finding.status for finding in findings])))


if __name__ == "__main__":
    main()
