"""Scores the checker on claims in a reviewer's wording, and prints only totals.

python -m experiments.reviewer --records records.zip [--claims FILE]
"""

import argparse
import json
import pathlib
from collections.abc import Iterable, Sequence
from typing import Any

from experiments.corpus.registry import is_at
from nli4ct_jax.checking.system import System
from nli4ct_jax.cli.system import start_jax
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.finding import Citation, Finding
from nli4ct_jax.sources.release import Release

SET_ASIDE = pathlib.Path(__file__).with_name("set_aside.jsonl")
_SHOWN = 5

type Labelled = dict[str, Any]


def measures(labelled: Sequence[Labelled], findings: Sequence[Finding]) -> dict[str, list[bool]]:
    """For each measure, whether each claim that it applies to meets it."""
    pairs = list(zip(labelled, findings, strict=True))
    placed = [(gold["paths"], found) for gold, found in pairs if gold.get("paths")]
    answers = [
        (gold, _answer(found)) for gold, found in pairs if gold.get("has_figure") and gold["label"] != "not_mentioned"
    ]
    # Of a false claim in two parts, or one whose fault is not in a figure, every figure may well match.
    judged = [(gold, answer) for gold, answer in answers if answer and (answer == "contradicted" or gold["parts"] == 1)]
    return {
        "the right finding": [found.status == gold["label"] for gold, found in pairs],
        "uncertain": [found.status == "uncertain" for _, found in pairs],
        "false claims called supported": [
            found.status == "supported" for gold, found in pairs if gold["label"] != "supported"
        ],
        "true claims called contradicted": [
            found.status == "contradicted" for gold, found in pairs if gold["label"] == "supported"
        ],
        "the deciding lines are among those read": [_reaches(found.read, paths) for paths, found in placed],
        f"the deciding lines are among the first {_SHOWN} shown": [
            _reaches(found.evidence[:_SHOWN], paths) for paths, found in placed
        ],
        "arithmetic answers, on a claim with a figure that the record speaks of": [
            bool(answer) for _, answer in answers
        ],
        "a conflict of figures is in a contradicted claim": [
            gold["label"] == answer for gold, answer in judged if answer == "contradicted"
        ],
        "a one-part claim whose figures all match is supported": [
            gold["label"] == answer for gold, answer in judged if answer == "supported"
        ],
    }


def _reaches(citations: Iterable[Citation], paths: Sequence[str]) -> bool:
    """Each of `paths` is one deciding place, or several of which any will do."""
    return all(any(is_at(each.line, path) for each in citations for path in choices.split(" | ")) for choices in paths)


def _answer(finding: Finding) -> str | None:
    said = [part.figures_agree for part in finding.parts if part.figures_agree is not None]
    return None if not said else "supported" if all(said) else "contradicted"


def table(results: dict[str, list[bool]]) -> str:
    rows = (
        f"| {name} | {sum(met)} of {len(met)} | {sum(met) / len(met):.1%} |" for name, met in results.items() if met
    )
    return "\n".join(["| measure | claims | share |", "| --- | ---: | ---: |", *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", required=True, help="a folder or zip that holds the claims' registry records")
    parser.add_argument(
        "--claims", type=pathlib.Path, default=SET_ASIDE, help="by default, those that nothing was tuned on"
    )
    parser.add_argument("--run", nargs="*", default=[], help="by default, the shipped checker")
    given = parser.parse_args()
    labelled, release = list(map(json.loads, given.claims.read_text().splitlines())), Release(given.records)
    claims = [
        Claim(str(n), each["claim"], (release.required(each["trial"], f"claim {n}"),))
        for n, each in enumerate(labelled, 1)
    ]
    start_jax(rows_at_once=len(claims))
    print(table(measures(labelled, System(given.run).check(claims))))


if __name__ == "__main__":
    main()
