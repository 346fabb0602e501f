"""The evidence head and the verdict heads. They are small, and always compute in float32."""

import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from nli4ct_jax.models.config import ClassifierConfig, ModelConfig
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.layers import ACTIVATIONS, Dense
from nli4ct_jax.models.products import product

# The last layer of a new head starts small, so that its first answers are near one half.
_OUTPUT_SCALE = 0.1
_PRIOR_WIDTH = 128


def _masked_softmax(logits: Float[Array, "... n"], mask: Bool[Array, "... n"]) -> Float[Array, "... n"]:
    """Zero everywhere, with a finite gradient, where nothing passes the mask."""
    return jax.nn.softmax(jnp.where(mask, logits, -1e30)) * mask


@functools.partial(jax.jit, static_argnames="slots")
def pool_spans(
    hidden: Float[Array, "rows length width"],
    scores: Float[Array, "rows length"],
    span_ids: Int[Array, "rows length"],
    slots: int,
) -> Float[Array, "rows slots width"]:
    """Each span's tokens, weighted by the softmax of their scores. A span without tokens gives zeros."""
    members = span_ids[:, None, :] == jnp.arange(slots)[:, None]
    return product("rsl,rlw->rsw", _masked_softmax(scores[:, None, :], members), hidden, "float32")


@functools.partial(jax.jit, static_argnames="hard")
def gate_spans(
    spans: Float[Array, "rows slots width"],
    logits: Float[Array, "rows slots"],
    real: Bool[Array, "rows slots"],
    hard: bool,
) -> Float[Array, "rows width"]:
    """The spans, weighted by their evidence logits.

    The soft gate normalises their probabilities. The hard gate is a softmax over the lines above one half, or takes
    the best real line where there is none.
    """
    if hard:
        best = jnp.max(logits, axis=-1, where=real, initial=-jnp.inf, keepdims=True)
        weights = _masked_softmax(logits, real & ((logits > 0) | (logits == best)))
    else:
        weights = _masked_softmax(jax.nn.log_sigmoid(logits), real)
    return product("rs,rsw->rw", weights, spans, "float32")


class Mlp(nnx.Module):
    """Dense, tanh, dense, to one number."""

    def __init__(self, inputs: int, width: int, rngs: nnx.Rngs, starts_at_zero: bool = False):
        self.hidden = Dense(inputs, width, rngs)
        self.output = Dense(width, 1, rngs, 0.0 if starts_at_zero else _OUTPUT_SCALE)

    def __call__(self, x: Float[Array, "rows ... inputs"], dropout: Dropout) -> Float[Array, "rows ..."]:
        return self.output(dropout(jnp.tanh(self.hidden(x))))[..., 0]


class Classifier(nnx.Module):
    """A Hugging Face sequence classifier, read as the logit of entailment and that of neutral against contradiction."""

    def __init__(self, width: int, config: ClassifierConfig, rngs: nnx.Rngs):
        self.activation = config.activation
        self.hidden = Dense(width, width, rngs) if config.activation else None
        self.output = Dense(width, config.classes, rngs, _OUTPUT_SCALE, biased=bool(config.activation))

    def __call__(
        self, x: Float[Array, "rows width"], dropout: Dropout
    ) -> tuple[Float[Array, " rows"], Float[Array, " rows"] | None]:
        if self.hidden and self.activation:
            x = dropout(ACTIVATIONS[self.activation](self.hidden(x)))
        entailment, contradiction, *neutral = self.output(x).T
        if not neutral:
            return entailment - contradiction, None
        return entailment - jnp.logaddexp(contradiction, neutral[0]), neutral[0] - contradiction


class LinePrior(nnx.Module):
    """A line's evidence logit from its features alone. It is fitted first, and the encoder learns what it misses."""

    def __init__(self, features: int, rngs: nnx.Rngs):
        self.hidden = Dense(features, _PRIOR_WIDTH, rngs, scale=2.0)
        self.output = Dense(_PRIOR_WIDTH, 1, rngs, _OUTPUT_SCALE)

    def __call__(self, features: Float[Array, "... features"]) -> Float[Array, "..."]:
        return self.output(jax.nn.relu(self.hidden(features)))[..., 0]


class EvidenceHead(nnx.Module):
    def __init__(self, config: ModelConfig, rngs: nnx.Rngs):
        width, narrow, features = config.encoder.width, config.head_width, config.feature_count
        self.token_score = Mlp(width, narrow, rngs) if config.evidence == "spans" else None
        self.prior = LinePrior(features, rngs) if features else None
        self.mlp = Mlp(width, narrow, rngs)

    def __call__(
        self,
        hidden: Float[Array, "rows length width"],
        span_ids: Int[Array, "rows length"],
        features: Float[Array, "rows slots features"],
        dropout: Dropout,
    ) -> tuple[Float[Array, "rows slots width"], Float[Array, "rows slots"]]:
        """Each span's vector and evidence logit. Without span pooling, the first token stands for the only span."""
        if self.token_score:
            spans = pool_spans(hidden, self.token_score(hidden, Dropout()), span_ids, features.shape[1])
        else:
            spans, features = hidden[:, :1], features[:, :1]
        logits = self.mlp(dropout.at(0)(spans), dropout.at(1))
        return spans, logits + self.prior(features) if self.prior else logits
