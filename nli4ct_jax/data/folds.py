"""Sets training claims aside, on trials that the rest never mention."""

import random
from collections.abc import Sequence

from nli4ct_jax.data.records import Case
from nli4ct_jax.errors import UserError


def hold_out(cases: Sequence[Case], size: int) -> tuple[list[Case], list[Case]]:
    """The claims to train on, and a fold of at most `size`. It does not depend on --seed, so that runs compare."""
    linked: dict[str, frozenset[str]] = {}
    for case in cases:
        group = frozenset(case.claim.trial_ids).union(*(linked.get(trial, ()) for trial in case.claim.trial_ids))
        linked |= dict.fromkeys(group, group)
    claims: dict[str, list[str]] = {}
    for case in cases:
        claims.setdefault(min(linked[case.claim.trial_ids[0]]), []).append(case.claim.id)
    held: set[str] = set()
    for name in random.Random(0).sample(sorted(claims), len(claims)):
        if len(held) + len(claims[name]) <= size:
            held.update(claims[name])
    kept, fold = ([case for case in cases if (case.claim.id in held) == is_held] for is_held in (False, True))
    if not kept or len({case.claim.label for case in fold}) < 2:
        raise UserError(
            f"--holdout={size} sets {len(fold)} of {len(cases)} claims aside, since claims that share a trial stay "
            "together. Choose a size that gives a fold with both labels, and leaves claims to train on."
        )
    return kept, fold
