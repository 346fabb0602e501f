"""Tries arithmetic alone on the corpus's registry claims, each with its deciding rows. It needs no model.

python -m experiments.figures --records records.zip [--show]
"""

import argparse
import collections
import itertools
from collections.abc import Iterator

from experiments.corpus import registry
from experiments.reviewer.__main__ import table
from nli4ct_jax.checking.arithmetic import compare
from nli4ct_jax.checking.comparison import Answer, Comparison, is_slip
from nli4ct_jax.checking.owners import Sentence
from nli4ct_jax.checking.parts import clauses
from nli4ct_jax.checking.rows import rows_of
from nli4ct_jax.core.finding import Status
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.sources.release import Release


def compared(trial: Trial, claims: list[registry.Written]) -> Iterator[tuple[bool, str, list[Comparison]]]:
    """Whether each part is true, its text and its comparisons, for those with a figure and a table's row."""
    every = rows_of(trial)
    for claim in claims:
        rows = [row for path in claim.paths for row in every if row.path == path]
        for part in clauses(claim.text) if any(row.is_tabular for row in rows) else ():
            has_fault = claim.fault and claim.fault[0] < part.end and part.start < claim.fault[1]
            is_true = claim.label == Status.SUPPORTED
            found = compare(Sentence(part.text, claim.text[: part.start], trial.other_names), rows)
            if found and (is_true or (claim.label == Status.CONTRADICTED and has_fault)):
                yield is_true, part.text, found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", required=True, help="a folder or zip that holds the corpus's registry records")
    parser.add_argument("--show", action="store_true", help="list the true parts that conflict, and false that match")
    given = parser.parse_args()
    release, results = Release(given.records), collections.defaultdict(list)
    for trial_id, claims in itertools.chain(registry.by_record(), registry.by_record("twins")):
        for is_true, text, found in compared(release.required(trial_id, "the corpus"), claims):
            answers, kind = {each.answer for each in found}, "true parts" if is_true else "false parts"
            matches, conflicts = answers == {Answer.MATCHES}, Answer.CONFLICTS in answers
            results[f"{kind} whose figures all match"].append(matches)
            results[f"{kind} with a conflict"].append(conflicts)
            results[f"{kind} that arithmetic alone contradicts"].append(is_slip(found))
            if given.show and (conflicts if is_true else matches):
                print(trial_id, is_true, text, *found, sep="\t")
    print(table(dict(sorted(results.items()))))


if __name__ == "__main__":
    main()
