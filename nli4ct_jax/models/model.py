"""The one model of every mode: an encoder, an evidence head and a verdict, each as its config asks."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx, traverse_util
from jaxtyping import Array, Float

from nli4ct_jax.models import line_readers
from nli4ct_jax.models.batch import Batch
from nli4ct_jax.models.block import Context, Hidden
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.encoder import Encoder, ForwardOptions
from nli4ct_jax.models.heads import Classifier, EvidenceHead, Mlp, gate_spans

# Parameters by their path in the model, such as "encoder.stacks.from_0.expand.weight". Checkpoints use the same names.
Params = dict[str, Array]


class Logits(NamedTuple):
    evidence: Float[Array, "rows slots"] | None
    verdict: Float[Array, " rows"] | None
    with_readers: Float[Array, "rows slots"] | None = None  # The evidence, averaged with the line readers'.
    neutral: Float[Array, " rows"] | None = None  # Against contradiction, given that the claim is not entailed.


class Model(nnx.Module):
    def __init__(self, config: ModelConfig, rngs: nnx.Rngs):
        self.config = config
        width, classifier = config.encoder.width, config.classifier
        first_token_only = config.evidence != "spans" and not config.encoder.reads_last_token
        self.encoder = Encoder(config.encoder, rngs, first_token_only, config.adapter)
        self.evidence = EvidenceHead(config, rngs) if config.evidence else None
        self.classifier = Classifier(width, classifier, rngs) if classifier else None
        # Beside a classifier, the gated head starts at zero and so leaves what the classifier knows intact.
        self.gated = Mlp(width, config.head_width, rngs, starts_at_zero=bool(classifier)) if config.gate else None
        self.readers = (
            line_readers.readers(config.readers, width, config.feature_count, rngs) if config.readers else None
        )

    def __call__(self, batch: Batch, options: ForwardOptions = ForwardOptions()) -> Logits:
        dropout = options.dropout
        hidden = self._encode(batch, options._replace(dropout=dropout.at(0)))
        evidence, neutral, verdicts = None, None, []
        if self.classifier:
            summary = hidden[:, 0]
            if self.config.encoder.reads_last_token:
                summary = jnp.take_along_axis(hidden, batch.token_count[:, None, None] - 1, axis=1)[:, 0]
            verdict, neutral = self.classifier(dropout.at(1)(summary), dropout.at(2))
            verdicts.append(verdict)
        if self.evidence:
            spans, evidence = self.evidence(hidden, batch.span_ids, batch.features, dropout.at(3))
            if self.gated:
                real = jnp.arange(spans.shape[1]) < batch.span_count[:, None]
                passed = gate_spans(spans, evidence, real, hard=self.config.gate == "hard")
                verdicts.append(self.gated(dropout.at(4)(passed), dropout.at(5)))
        return Logits(evidence, functools.reduce(jnp.add, verdicts) if verdicts else None, neutral=neutral)

    def predict(self, batch: Batch, options: ForwardOptions) -> Logits:
        """With the line readers' say. They stay out of training, where they know the labels and so hide all errors."""
        if self.readers is None:
            return self(batch, options)
        hidden = self.lower(batch, options) if batch.hidden is None else batch.hidden.astype(jnp.float32)
        logits, lines = self(batch._replace(hidden=hidden), options), line_readers.pool(hidden, batch)
        assert logits.evidence is not None
        return logits._replace(
            with_readers=(logits.evidence + jax.vmap(lambda each: each(lines))(self.readers).mean(0)) / 2
        )

    def lower(self, batch: Batch, options: ForwardOptions) -> Hidden:
        """The frozen layers' output, which a later batch can bring as its `hidden`."""
        return self.encoder.lower(*_inputs(batch), options)

    def _encode(self, batch: Batch, options: ForwardOptions) -> Hidden:
        token_ids, mask, segment_ids = _inputs(batch)
        if batch.hidden is None:
            return self.encoder(token_ids, mask, segment_ids, options)
        return self.encoder.upper(batch.hidden.astype(jnp.float32), Context(mask), options)


def _inputs(batch: Batch) -> tuple[Array, Array, Array]:
    """Token ids, their mask and their segments."""
    position = jnp.arange(batch.token_ids.shape[1])
    segment_ids = (position >= batch.second_segment[:, None]).astype(jnp.int32)
    return batch.token_ids, position < batch.token_count[:, None], segment_ids


def parameters(module: nnx.Module) -> Params:
    return traverse_util.flatten_dict(nnx.to_pure_dict(nnx.state(module)), sep=".")


def with_parameters(graph: nnx.GraphDef, params: Params) -> nnx.Module:
    return nnx.merge(graph, traverse_util.unflatten_dict(params, sep="."))


@functools.cache
def blueprint(config: ModelConfig) -> Model:
    """The model with shapes in place of arrays. Building it allocates nothing."""
    return nnx.eval_shape(lambda: Model(config, nnx.Rngs(0)))


def bind(config: ModelConfig, params: Params) -> Model:
    """The model that holds `params`. Jitted functions take plain parameters and call this while they are traced."""
    model = with_parameters(nnx.graphdef(blueprint(config)), params)
    assert isinstance(model, Model)
    return model


@functools.partial(jax.jit, static_argnames=("config", "names"))
def initial_values(config: ModelConfig, names: tuple[str, ...], seed: int) -> Params:
    """Random values for the named parameters; the compiler drops the work for all others."""
    params = parameters(Model(config, nnx.Rngs(jax.random.key(seed))))
    return {name: params[name] for name in names}
