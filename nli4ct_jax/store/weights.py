"""A stage's parameters: which of them the run folder holds, and which its base checkpoint."""

from collections.abc import Callable, Collection

import numpy as np
import safetensors.numpy
from etils import epath

from nli4ct_jax import files
from nli4ct_jax.devices import sharding
from nli4ct_jax.errors import UserError
from nli4ct_jax.inputs.layouts import Stage
from nli4ct_jax.models import model
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.layers import ADAPTER_PARAMETERS
from nli4ct_jax.models.model import Params
from nli4ct_jax.models.pretrained import Pretrained
from nli4ct_jax.store.checkpoints import Checkpoints, DamagedError
from nli4ct_jax.store.run_folder import RunFolder, RunRecord


def shapes(config: ModelConfig) -> Params:
    return model.parameters(model.blueprint(config))


def stored_names(config: ModelConfig) -> list[str]:
    """What a run folder holds. An adapter run leaves the rest to its base checkpoint."""
    names = shapes(config)
    return [
        name for name in names if not config.adapter or config.is_new_head(name) or name.endswith(ADAPTER_PARAMETERS)
    ]


def pick(params: Params, names: Collection[str]) -> Params:
    return {name: params[name] for name in names}


def borrowed(record: RunRecord, stage: Stage, base: Callable[[], Pretrained], fsdp: bool = False) -> Params:
    """The parameters that the run folder does not hold."""
    config = record.models[stage]
    if not config.adapter:
        return {}
    opened = base()
    check_base(record, stage, opened)
    stored = stored_names(config)
    return {name: sharding.place(value, fsdp) for name, value in opened.weights(config) if name not in stored}


def check_base(record: RunRecord, stage: Stage, base: Pretrained) -> None:
    if (digest := record.base_digests.get(stage)) and base.tensors.digest != digest:
        raise UserError(
            f"The weights of {base.name} are not those that the run's adapters were trained on, whose digest is "
            f'{digest}. Set "model" in run.json to a folder that holds those.'
        )


def best(folder: RunFolder, record: RunRecord, stage: Stage, base: Callable[[], Pretrained]) -> Params:
    """All parameters of the stage's best checkpoint."""
    config, checkpoints = record.models[stage], Checkpoints(folder.best(stage))
    like = pick(shapes(config), stored_names(config))
    packed = folder.packed(stage)
    own = _unpacked(packed, like) if packed.exists() else checkpoints.restore(checkpoints.steps()[-1], like)
    return own | borrowed(record, stage, base)


def _unpacked(path: epath.Path, like: Params) -> Params:
    try:
        arrays = safetensors.numpy.load(files.read_bytes(path))
    except safetensors.SafetensorError as error:
        raise DamagedError(path, error) from error
    if {name: value.shape for name, value in arrays.items()} != {name: value.shape for name, value in like.items()}:
        raise DamagedError(path, "its shapes are not those of run.json")
    return {name: sharding.place(value.astype(np.float32)) for name, value in arrays.items()}
