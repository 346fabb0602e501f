"""Writes the table of premises and parts that the reader is trained on, from the corpus's registry claims.

python -m experiments.reader_pairs --records records.zip --out pairs.jsonl
"""

import argparse
import json
import pathlib
import random
from collections.abc import Iterator

from experiments.corpus import registry
from nli4ct_jax.checking.owners import Sentence
from nli4ct_jax.checking.parts import Clause, clauses
from nli4ct_jax.checking.premise import premise
from nli4ct_jax.checking.retrieval import Retriever
from nli4ct_jax.core.finding import Status
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.engine import runtime
from nli4ct_jax.sources.release import Release

# Most premises are cut short, since for the same work more claims teach more than more rows beside the point do.
_ROOMS = (340, 340, 480, 760)
_PLAINLY_SILENT = 0.99


def pairs(claim: registry.Written, trial: Trial, retriever: Retriever, rng: random.Random) -> Iterator[dict[str, str]]:
    """One for each part, with what retrieval gives it. A claim whose deciding rows are not all read teaches nothing."""
    parts = clauses(claim.text)
    retrieved = [(Sentence(part.text, "", trial.other_names), retriever.retrieve(part.text, trial)) for part in parts]
    for room in (rng.choice(_ROOMS), _ROOMS[-1]):
        premises = [premise(*each, room) for each in retrieved]
        if claim.label == Status.NOT_MENTIONED or {row.path for each in premises for row in each.rows} >= set(
            claim.paths
        ):
            break
    else:
        return
    labels = [_label(claim, part) for part in parts]
    if labels.count("contradiction") > 1:
        return
    for part, each, label in zip(parts, premises, labels, strict=True):
        if each.silence < _PLAINLY_SILENT or rng.random() < 0.2:
            yield {"premise": each.text, "hypothesis": part.text, "label": label}


def _label(claim: registry.Written, part: Clause) -> str:
    if claim.label == Status.NOT_MENTIONED:
        return "neutral"
    if claim.fault and claim.fault[0] < part.end and part.start < claim.fault[1]:
        return "contradiction" if claim.label == Status.CONTRADICTED else "neutral"
    return "entailment"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", required=True, help="a folder or zip that holds the corpus's registry records")
    parser.add_argument("--out", required=True, type=pathlib.Path)
    given = parser.parse_args()
    runtime.configure(rows_at_once=1)
    release, retriever, rng = Release(given.records), Retriever(), random.Random(0)
    with given.out.open("w") as out:
        for trial_id, claims in registry.by_record():
            trial = release.required(trial_id, "the corpus")
            out.writelines(json.dumps(pair) + "\n" for claim in claims for pair in pairs(claim, trial, retriever, rng))


if __name__ == "__main__":
    main()
