"""Trains the ranker of rows on the corpus's registry claims, and writes it into the package.

python -m experiments.ranker --records records.zip
"""

import argparse
import pathlib
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import safetensors.numpy

from experiments.corpus import registry
from nli4ct_jax.checking import ranker
from nli4ct_jax.checking.index import Index, Matches
from nli4ct_jax.core.trial import Topic
from nli4ct_jax.engine import runtime
from nli4ct_jax.engine.sentence_encoder import SentenceEncoder
from nli4ct_jax.sources.release import Release

_CANDIDATES, _EMBEDDING, _HIDDEN = 160, 48, 96
_EPOCHS, _BATCH, _LEARNING_RATE, _WEIGHT_DECAY, _DROPOUT = 10, 32, 1e-2, 0.05, 0.2


class Example(NamedTuple):
    matches: Matches
    gold: np.ndarray  # Whether each candidate decides the claim. None does where the record is silent.
    real: np.ndarray


def examples(index: Index, claims: Sequence[registry.Written], rng: np.random.Generator) -> list[Example]:
    """Each with the deciding rows, the rows that match best in any way, and some others."""
    made = []
    for claim in claims:
        matches = index.matcher(claim.text)(np.arange(len(index.rows)))
        gold = np.array([row.path in claim.paths and claim.label != "not_mentioned" for row in index.rows])
        is_common = np.bincount(matches.topics)[matches.topics] > 12
        places = (-matches.features[:, :13] + 1e-4 * rng.random((len(gold), 1))).argsort(0).argsort(0).min(1)
        chosen = np.resize(np.argsort(np.where(gold, -1, places * is_common), kind="stable"), _CANDIDATES)
        rows = (matches.features[chosen], matches.topics[chosen], matches.names[chosen].astype(np.float16))
        real = np.arange(_CANDIDATES) < len(gold)
        made.append(Example(Matches(matches.part, matches.words, *rows), gold[chosen] & real, real))
    return made


def fit(data: Sequence[Example]) -> dict[str, np.ndarray]:
    rng, first = np.random.default_rng(0), data[0].matches
    shapes = {
        "part": (len(first.part), _EMBEDDING),
        "words": (len(first.words), _EMBEDDING),
        "names": (len(first.part), _EMBEDDING),
        "topics": (len(Topic), _EMBEDDING),
        "silence": (_EMBEDDING,),
        "features": (first.features.shape[1], _HIDDEN),
        "topic_bias": (len(Topic), _HIDDEN),
        "affinity": (_HIDDEN,),
        "output": (_HIDDEN,),
    }
    params = {
        name: rng.normal(0, 0.01 if name == "words" else 0.1, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    steps = _EPOCHS * len(data) // _BATCH
    # The tables that read the part's wording could learn the claims by heart, and so move slowly and decay fast.
    rates = {name: 0.3 if name in ("part", "words", "names") else 1.0 for name in params}
    optimizer = optax.adamw(optax.linear_schedule(_LEARNING_RATE, 0, steps), weight_decay=_WEIGHT_DECAY)

    @jax.jit
    def step(params: dict, state: optax.OptState, batch: Example, key: jax.Array) -> tuple[dict, optax.OptState]:
        updates, state = optimizer.update(jax.grad(_loss)(params, batch, key), state, params)
        return jax.tree.map(lambda x, update, rate: x + rate * update, params, updates, rates), state

    state = optimizer.init(params)
    order = np.concatenate([rng.permutation(len(data)) for _ in range(_EPOCHS)])[: steps * _BATCH]
    for number, chosen in enumerate(order.reshape(steps, _BATCH)):
        batch = jax.tree.map(lambda *each: np.stack(each), *(data[i] for i in chosen))
        params, state = jax.block_until_ready(step(params, state, batch, jax.random.key(number)))
    return {name: np.asarray(value, np.float16) for name, value in params.items()}


def _loss(params: dict, batch: Example, key: jax.Array) -> jax.Array:
    """A softmax over the rows and silence, in which the deciding rows share the probability evenly."""

    def dropped(x: jax.Array) -> jax.Array:
        return x * jax.random.bernoulli(key, 1 - _DROPOUT, x.shape) / (1 - _DROPOUT)

    logits = ranker.logits(
        params, batch.matches._replace(part=dropped(batch.matches.part), words=dropped(batch.matches.words))
    )
    total = jnp.logaddexp(0, jax.nn.logsumexp(jnp.where(batch.real, logits, -1e9), 1))
    return (total - logits.sum(1, where=batch.gold) / batch.gold.sum(1).clip(1)).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", required=True, help="a folder or zip that holds the corpus's registry records")
    release = Release(parser.parse_args().records)
    runtime.configure(rows_at_once=1)
    encoder, rng, data = SentenceEncoder(), np.random.default_rng(0), []
    for trial_id, claims in registry.by_record():
        data += examples(Index(release.required(trial_id, "the corpus"), encoder), claims, rng)
    pathlib.Path(str(ranker.WEIGHTS)).write_bytes(safetensors.numpy.save(fit(data)))
    print(f"Trained on {len(data):,} claims.")


if __name__ == "__main__":
    main()
