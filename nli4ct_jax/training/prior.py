"""Fits the evidence head's prior, which reads only a line's features, before the encoder is trained.

An update of the main loop holds the lines of about four claims, which are too few and too alike for it. Here each step
draws lines from all claims.
"""

from collections.abc import Sequence

import jax
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float, Int

from nli4ct_jax.engine.inputs.examples import ABSENT, Example
from nli4ct_jax.models import model
from nli4ct_jax.models.heads import LinePrior
from nli4ct_jax.models.model import Params

PREFIX = "evidence.prior."
_STEPS, _LINES_PER_STEP, _LEARNING_RATE = 500, 256, 3e-2
# Without noise it tells the training claims apart by their exact features, and learns them by heart.
_NOISE = 0.1


def fit(examples: Sequence[Example], seed: int) -> Params:
    labels = np.concatenate([example.evidence for example in examples])
    features = np.concatenate([example.features for example in examples])
    return {PREFIX + name: value for name, value in model.parameters(fitted(features, labels, seed)).items()}


def fitted(features: Float[np.ndarray, "lines features"], labels: Int[np.ndarray, " lines"], seed: int) -> LinePrior:
    chosen = np.random.default_rng(seed).choice(np.flatnonzero(labels != ABSENT), (_STEPS, _LINES_PER_STEP))
    return _optimize(features[chosen], labels[chosen], jax.random.key(seed))


@jax.jit
def _optimize(
    features: Float[Array, "steps lines features"], labels: Int[Array, "steps lines"], key: Array
) -> LinePrior:
    optimizer = optax.adamw(optax.linear_schedule(_LEARNING_RATE, 0, _STEPS), weight_decay=0.01)
    keys = jax.random.split(key, _STEPS + 1)

    def step(state: tuple[LinePrior, optax.OptState], batch: tuple[Array, ...]) -> tuple[tuple, None]:
        (prior, moments), (x, y, key) = state, batch
        x += _NOISE * jax.random.normal(key, x.shape)
        grads = jax.grad(lambda prior: optax.sigmoid_binary_cross_entropy(prior(x), y).mean())(prior)
        updates, moments = optimizer.update(grads, moments, prior)
        return (optax.apply_updates(prior, updates), moments), None

    start = LinePrior(features.shape[-1], nnx.Rngs(keys[0]))
    return jax.lax.scan(step, (start, optimizer.init(start)), (features, labels, keys[1:]))[0][0]
