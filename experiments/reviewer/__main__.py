"""Checks claims with known answers against a folder of registry records, with no section given.

python -m experiments.reviewer --records FOLDER [--run RUN] [--claims 120] [--seed 0] [--misses]
"""

import argparse
import pathlib
import re
from collections.abc import Sequence

import nli4ct_jax
from experiments.reviewer.claims import Deciding, Known, draw
from nli4ct_jax import runtime
from nli4ct_jax.data.records import ENTAILMENT

Outcome = tuple[Known, nli4ct_jax.Result]


def is_among(deciding: Deciding, evidence: Sequence[nli4ct_jax.EvidenceLine]) -> bool:
    def holds(text: str, parts: Sequence[str]) -> bool:
        return all(_letters(part) in _letters(text) for part in parts)

    return any(
        holds(line.text, deciding.text) and holds(" ".join(line.headings), deciding.headings) for line in evidence
    )


def _letters(text: str) -> str:
    return re.sub(r"[^a-z0-9/,.]", "", text.lower())


def _is_right(known: Known, result: nli4ct_jax.Result) -> bool:
    return result.verdict is not None and (result.verdict == ENTAILMENT) == known.is_true


def _is_found(known: Known, result: nli4ct_jax.Result) -> bool:
    return all(is_among(each, result.evidence) for each in known.deciding)


def _row(name: str, outcomes: Sequence[Outcome]) -> str:
    shares = (
        [_is_right(*each) for each in outcomes],
        [result.verdict == ENTAILMENT for known, result in outcomes if not known.is_true],
        [_is_found(known, result) for known, result in outcomes if known.deciding],
    )
    cells = (f"{sum(each)}/{len(each)} ({sum(each) / len(each):.0%})" if each else "" for each in shares)
    return f"| {name} | {' | '.join(cells)} |"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", required=True, type=pathlib.Path)
    parser.add_argument("--run")
    parser.add_argument("--claims", type=int, default=120)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--misses", action="store_true", help="Also print each claim that went wrong.")
    flags = parser.parse_args(arguments)
    runtime.configure()
    claims = draw(flags.records, flags.claims, flags.seed)
    trials = {name: nli4ct_jax.load_trial(name, trials=flags.records) for name in {known.trial for known in claims}}
    checker = nli4ct_jax.Checker(flags.run, precision=flags.precision)
    results = checker.check_many([known.statement for known in claims], [trials[known.trial] for known in claims])
    outcomes = list(zip(claims, results, strict=True))
    print("| claims | verdict right | false claims called supported | deciding lines among the evidence |")
    print("| --- | ---: | ---: | ---: |", _row("all", outcomes), sep="\n")
    for name in [
        *sorted({known.kind for known in claims}),
        *sorted({trait for known in claims for trait in known.traits}),
    ]:
        print(_row(name, [(known, result) for known, result in outcomes if name in (known.kind, *known.traits)]))
    counts = sorted(len(result.evidence) for result in results)
    print(f"\n{len(trials)} trials. The median claim has {counts[len(counts) // 2]} evidence lines, headings included.")
    for known, result in outcomes if flags.misses else ():
        if not (_is_right(known, result) and _is_found(known, result)):
            print(known.trial, known.is_true, known.statement, result, f"found: {_is_found(known, result)}")


if __name__ == "__main__":
    main()
