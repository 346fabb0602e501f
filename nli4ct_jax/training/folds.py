"""Sets training claims aside, on trials that the rest never mention."""

import random
from collections.abc import Sequence

from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.errors import UserError


def hold_out(claims: Sequence[Claim], size: int) -> tuple[list[Claim], list[Claim]]:
    """The claims to train on, and a fold of at most `size`. It does not depend on --seed, so that runs compare."""
    linked: dict[str, frozenset[str]] = {}
    for claim in claims:
        group = frozenset(claim.trial_ids).union(*(linked.get(trial, ()) for trial in claim.trial_ids))
        linked |= dict.fromkeys(group, group)
    groups: dict[str, list[str]] = {}
    for claim in claims:
        groups.setdefault(min(linked[claim.trial_ids[0]]), []).append(claim.id)
    held: set[str] = set()
    for name in random.Random(0).sample(sorted(groups), len(groups)):
        if len(held) + len(groups[name]) <= size:
            held.update(groups[name])
    kept, fold = ([claim for claim in claims if (claim.id in held) == is_held] for is_held in (False, True))
    if not kept or len({claim.label for claim in fold}) < 2:
        raise UserError(
            f"--holdout={size} sets {len(fold)} of {len(claims)} claims aside, since claims that share a trial stay "
            "together. Choose a size that gives a fold with both labels, and leaves claims to train on."
        )
    return kept, fold
