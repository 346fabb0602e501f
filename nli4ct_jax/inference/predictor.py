"""One trained model's probabilities for claims."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from nli4ct_jax.data.records import Case
from nli4ct_jax.devices.feed import Feed
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference import forward
from nli4ct_jax.inference.ensemble import Probabilities, Thresholds
from nli4ct_jax.inference.hidden_cache import HiddenCache
from nli4ct_jax.inputs.examples import Example
from nli4ct_jax.inputs.layouts import Layout
from nli4ct_jax.reporting import progress

# Claims are laid out this many at a time: enough to sort into full batches, and few enough to bound memory.
_CLAIMS_AT_ONCE = 2048

LineScores = Float[np.ndarray, " lines"] | None


def gold_scores(cases: Sequence[Case]) -> list[LineScores]:
    return [None if case.gold_lines is None else np.array(case.gold_lines, float) for case in cases]


@dataclasses.dataclass(frozen=True)
class Predictor:
    layout: Layout
    network: forward.Network
    thresholds: Thresholds
    cache: HiddenCache | None = None  # In training, where the same claims are scored again and again.

    def probabilities(
        self,
        cases: Sequence[Case],
        evidence: Sequence[LineScores] | None = None,
        between_batches: Callable[[], None] = lambda: None,
    ) -> list[Probabilities]:
        """`evidence` is an earlier stage's, for a model that has no evidence head of its own."""
        given = evidence or [None] * len(cases)
        found: list[Probabilities] = []
        with progress.bar(f"Predicting {self.layout.stage}", len(cases), "claims", leave=False) as bar:

            def advance(claims: float) -> None:
                bar.update(min(claims, len(cases) - bar.n))
                between_batches()

            for start in range(0, len(cases), _CLAIMS_AT_ONCE):
                part = slice(start, start + _CLAIMS_AT_ONCE)
                found += self._predict(cases[part], given[part], advance)
        return found

    def _predict(
        self, cases: Sequence[Case], given: Sequence[LineScores], advance: Callable[[float], None]
    ) -> list[Probabilities]:
        """One pass scores the lines. A second gives the verdicts that the first, for want of room, could not."""
        stage = self.layout.stage
        own = [np.zeros(len(case.places), np.float32) for case in cases] if stage.gives_evidence else []
        verdicts: list[float | None] = [None] * len(cases)
        first = [(i, each) for i in range(len(own)) for each in self.layout.evidence_examples(cases[i])]
        answered = {i for i, example in first if example.is_whole}
        unanswered = [i for i in range(len(cases)) if stage.gives_verdict and i not in answered]
        first_tokens = sum(example.size for _, example in first)
        first_share = first_tokens / (first_tokens + len(unanswered) * self.layout.window)

        def read(owned: Sequence[tuple[int, Example]], share: float, scores_lines: bool) -> None:
            examples = [example for _, example in owned]
            claims_per_token = share * len(cases) / max(sum(example.size for example in examples), 1)
            if self.cache:
                self.cache.fill(examples, self.layout.window, lambda: advance(0))
            feed = Feed(examples, self.network.config, self.cache.read if self.cache else None)
            for chosen, batch in self.network.run(forward.predict_step, feed, self.layout.window):
                if not all(np.isfinite(part).all() for part in batch if part is not None):
                    raise UserError("The model's probabilities are not finite: its weights are damaged or diverged.")
                for row, (i, example) in enumerate(owned[k] for k in chosen):
                    # The readers have seen no registry record, and mark whole tables of one.
                    head_alone = batch.with_readers is None or cases[i].is_of_records
                    evidence = batch.evidence if head_alone else batch.with_readers
                    if scores_lines and evidence is not None:
                        # A line that was read in several pieces is evidence if any of them is.
                        np.maximum.at(own[i], example.lines, evidence[row, : len(example.lines)])
                    if example.is_whole and batch.verdict is not None:
                        verdicts[i] = float(batch.verdict[row])
                advance(claims_per_token * sum(examples[k].size for k in chosen))

        read(first, first_share, scores_lines=True)
        lines: Sequence[LineScores] = own or given
        second = [(i, self.layout.verdict_example(cases[i], lines[i], self.thresholds.evidence)) for i in unanswered]
        read(second, 1 - first_share, scores_lines=False)
        return [Probabilities(verdict, own[i] if own else None) for i, verdict in enumerate(verdicts)]
