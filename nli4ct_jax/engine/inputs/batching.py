"""Sorts examples into a few shapes, and pads them into arrays."""

import dataclasses
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np
from jaxtyping import Int

from nli4ct_jax.engine.inputs.examples import ABSENT, TOKENS_PER_SLOT, Example
from nli4ct_jax.models.batch import Batch

# Row lengths come from one ladder, so that other data meets the same compiled programs in the cache.
_LADDER = (*range(16, 64, 4), *range(64, 128, 16), *range(128, 512, 32), *range(512, 8192, 64))
# Training compiles a row length only if it saves this share of an epoch's tokens, and at least this many.
_SHAPE_SHARE, _SHAPE_TOKENS = 0.01, 4000


def collate(examples: Sequence[Example | None], length: int, feature_count: int) -> Batch:
    """None gives a filler row."""
    rows, slots = len(examples), length // TOKENS_PER_SLOT
    batch = Batch(
        token_ids=np.zeros((rows, length), np.int32),
        span_ids=np.full((rows, length), ABSENT, np.int32),
        token_count=np.zeros(rows, np.int32),
        second_segment=np.zeros(rows, np.int32),
        span_count=np.zeros(rows, np.int32),
        features=np.zeros((rows, slots, feature_count), np.float32),
        evidence=np.full((rows, slots), ABSENT, np.int32),
        verdict=np.full(rows, ABSENT, np.int32),
        neutral=np.full(rows, ABSENT, np.int32),
    )
    for row, example in enumerate(examples):
        if example is None:
            continue
        tokens, spans = len(example.token_ids), len(example.lines)
        batch.token_ids[row, :tokens] = example.token_ids
        batch.span_ids[row, :tokens] = example.span_ids
        batch.token_count[row] = tokens
        batch.second_segment[row] = example.second_segment
        batch.span_count[row] = spans
        batch.features[row, :spans] = example.features
        batch.evidence[row, :spans] = example.evidence
        batch.verdict[row] = example.verdict
        batch.neutral[row] = example.neutral
    return batch


def row_lengths(sizes: Sequence[int], limit: int, shape_cost: float) -> Int[np.ndarray, " examples"]:
    """The row length of each example.

    Each distinct length is compiled, which takes as long as `shape_cost` tokens do. A length that saves less padding
    than that is merged into the next.
    """
    rungs = np.array([*(rung for rung in _LADDER if rung < limit), limit])
    lengths = rungs[np.searchsorted(rungs, sizes)]
    while True:
        used, counts = np.unique(lengths, return_counts=True)
        padding = counts[:-1] * np.diff(used)
        if not padding.size or padding.min() >= shape_cost:
            return lengths
        cheapest = padding.argmin()
        lengths[lengths == used[cheapest]] = used[cheapest + 1]


def training_lengths(sizes: Sequence[int], limit: int, epochs: float = 1) -> Int[np.ndarray, " examples"]:
    """A run of less than one epoch has less padding to save, and so gets fewer shapes."""
    return row_lengths(sizes, limit, max(_SHAPE_SHARE * sum(sizes), _SHAPE_TOKENS / min(epochs, 1)))


def in_pairs(examples: Iterable[tuple[Hashable, Example]]) -> list[Example]:
    """In twos: a true and a false claim with the same key, and then all other examples by their length."""
    waiting: dict[tuple[Hashable, int], list[Example]] = {}
    paired = []
    for key, example in examples:
        if example.verdict != ABSENT and (partners := waiting.get((key, 1 - example.verdict))):
            paired += [partners.pop(), example]
        else:
            waiting.setdefault((key, example.verdict), []).append(example)
    return paired + sorted((example for left in waiting.values() for example in left), key=lambda each: each.size)


@dataclasses.dataclass(frozen=True)
class Schedule:
    """Which examples each update holds: a function of the seed and the step, and not of the devices."""

    lengths: Int[np.ndarray, " examples"]
    batch_size: int
    seed: int
    together: int = 1  # Each run of so many examples stays side by side.

    @property
    def steps_per_epoch(self) -> int:
        return -(-len(self.lengths) // self.batch_size)

    def updates(self, first_step: int = 0) -> Iterator[Int[np.ndarray, " examples"]]:
        """Endless updates, each of examples of about one length. An epoch holds every example once."""
        epoch, skip = divmod(first_step, self.steps_per_epoch)
        count = len(self.lengths)
        lengths = np.maximum.reduceat(self.lengths, np.arange(0, count, self.together))
        lengths[count // self.together :] = 0  # A run that is short of examples goes last, where it shifts no other.
        while True:
            rng = np.random.default_rng([self.seed, epoch])
            shuffled = rng.permutation(len(lengths))
            runs = shuffled[np.argsort(-lengths[shuffled], kind="stable")]
            by_length = (runs[:, None] * self.together + np.arange(self.together)).ravel()[:count]
            for number in rng.permutation(self.steps_per_epoch)[skip:]:
                yield by_length[number * self.batch_size : (number + 1) * self.batch_size]
            epoch, skip = epoch + 1, 0
