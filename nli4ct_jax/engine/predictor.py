"""One trained model's probabilities for claims."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from nli4ct_jax.core import progress
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine import forward
from nli4ct_jax.engine.devices.feed import Feed
from nli4ct_jax.engine.ensemble import Probabilities, Thresholds
from nli4ct_jax.engine.hidden_cache import HiddenCache
from nli4ct_jax.engine.inputs.examples import Example
from nli4ct_jax.engine.inputs.layouts import Layout

# Claims are laid out this many at a time: enough to sort into full batches, and few enough to bound memory.
_CLAIMS_AT_ONCE = 2048

LineScores = Float[np.ndarray, " lines"] | None


def gold_scores(claims: Sequence[Claim]) -> list[LineScores]:
    return [None if claim.gold_lines is None else np.array(claim.gold_lines, float) for claim in claims]


@dataclasses.dataclass(frozen=True)
class Predictor:
    layout: Layout
    network: forward.Network
    thresholds: Thresholds
    cache: HiddenCache | None = None  # In training, where the same claims are scored again and again.

    def probabilities(
        self,
        claims: Sequence[Claim],
        evidence: Sequence[LineScores] | None = None,
        between_batches: Callable[[], None] = lambda: None,
        counted_as: int | None = None,
    ) -> list[Probabilities]:
        """`evidence` is an earlier stage's, for a model that has no evidence head of its own."""
        given = evidence or [None] * len(claims)
        found: list[Probabilities] = []
        total = counted_as or len(claims)
        with progress.bar(f"Predicting {self.layout.stage}", total, "claims", leave=False) as bar:

            def advance(count: float) -> None:
                bar.update(min(count * total / len(claims), total - bar.n))
                between_batches()

            for start in range(0, len(claims), _CLAIMS_AT_ONCE):
                part = slice(start, start + _CLAIMS_AT_ONCE)
                found += self._predict(claims[part], given[part], advance)
        return found

    def _predict(
        self, claims: Sequence[Claim], given: Sequence[LineScores], advance: Callable[[float], None]
    ) -> list[Probabilities]:
        """One pass scores the lines. A second gives the verdicts that the first, for want of room, could not."""
        stage = self.layout.stage
        own = [np.zeros(len(claim.places), np.float32) for claim in claims] if stage.gives_evidence else []
        verdicts: list[float | None] = [None] * len(claims)
        neutrals = list(verdicts)
        first = [(i, each) for i in range(len(own)) for each in self.layout.evidence_examples(claims[i])]
        answered = {i for i, example in first if example.is_whole}
        unanswered = [i for i in range(len(claims)) if stage.gives_verdict and i not in answered]
        first_tokens = sum(example.size for _, example in first)
        first_share = first_tokens / (first_tokens + len(unanswered) * self.layout.window)

        def read(owned: Sequence[tuple[int, Example]], share: float, scores_lines: bool) -> None:
            examples = [example for _, example in owned]
            claims_per_token = share * len(claims) / max(sum(example.size for example in examples), 1)
            if self.cache:
                self.cache.fill(examples, self.layout.window, lambda: advance(0))
            feed = Feed(examples, self.network.config, self.cache.read if self.cache else None)
            for chosen, batch in self.network.run(forward.predict_step, feed, self.layout.window):
                if not all(np.isfinite(part).all() for part in batch if part is not None):
                    raise UserError("The model's probabilities are not finite: its weights are damaged or diverged.")
                for row, (i, example) in enumerate(owned[k] for k in chosen):
                    evidence = batch.evidence if batch.with_readers is None else batch.with_readers
                    if scores_lines and evidence is not None:
                        # A line that was read in several pieces is evidence if any of them is.
                        np.maximum.at(own[i], example.lines, evidence[row, : len(example.lines)])
                    if example.is_whole and batch.verdict is not None:
                        verdicts[i] = float(batch.verdict[row])
                        neutrals[i] = None if batch.neutral is None else float(batch.neutral[row])
                advance(claims_per_token * sum(examples[k].size for k in chosen))

        read(first, first_share, scores_lines=True)
        lines: Sequence[LineScores] = own or given
        second = [(i, self.layout.verdict_example(claims[i], lines[i], self.thresholds.evidence)) for i in unanswered]
        read(second, 1 - first_share, scores_lines=False)
        return [Probabilities(verdict, own[i] if own else None, neutrals[i]) for i, verdict in enumerate(verdicts)]
