"""The parameters that a stage starts from, and which of them the train step changes."""

from collections.abc import Sequence

import jax

from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.devices import sharding
from nli4ct_jax.engine.inputs.examples import Example
from nli4ct_jax.engine.store.weights import shapes, stored_names
from nli4ct_jax.models import model
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.model import Params
from nli4ct_jax.models.pretrained import Pretrained
from nli4ct_jax.training import line_readers, prior

_EMBEDDING_TABLE = "encoder.embeddings.words"


def trained_names(config: ModelConfig, settings: TrainConfig) -> list[str]:
    frozen = (prior.PREFIX, line_readers.PREFIX, *[_EMBEDDING_TABLE] * settings.freeze_embeddings)
    return [name for name in stored_names(config) if not name.startswith(frozen)]


def initial(config: ModelConfig, settings: TrainConfig, base: Pretrained, examples: Sequence[Example] = ()) -> Params:
    params = {name: sharding.place(value, settings.fsdp) for name, value in base.weights(config)}
    new = model.initial_values(config, tuple(name for name in shapes(config) if name not in params), settings.seed)
    if examples and any(name.startswith(prior.PREFIX) for name in new):
        new |= prior.fit(examples, settings.seed)
    return params | jax.tree.map(lambda value: sharding.place(value, settings.fsdp), new)
