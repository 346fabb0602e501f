"""A stage's parameters: which of them the run folder holds, and which its base checkpoint."""

from collections.abc import Callable, Collection

import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from etils import epath

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine.devices import sharding
from nli4ct_jax.engine.inputs.layouts import Stage
from nli4ct_jax.engine.store.checkpoints import Checkpoints, DamagedError
from nli4ct_jax.engine.store.run_folder import RunFolder, RunManifest
from nli4ct_jax.models import model
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.layers import ADAPTER_PARAMETERS
from nli4ct_jax.models.model import Params
from nli4ct_jax.models.pretrained import Pretrained


def shapes(config: ModelConfig) -> Params:
    return model.parameters(model.blueprint(config))


def stored_names(config: ModelConfig) -> list[str]:
    """What a run folder holds. An adapter run leaves the rest to its base checkpoint."""
    names = shapes(config)
    return [
        name for name in names if not config.adapter or config.is_new_head(name) or name.endswith(ADAPTER_PARAMETERS)
    ]


def is_matrix(name: str) -> bool:
    """Whether it is one of the encoder's large parameters, which are held in the products' type when frozen."""
    return name == "encoder.embeddings.words" or (name.startswith("encoder.stacks.") and name.endswith(".weight"))


def fixed_type(name: str, dtype: str) -> np.dtype:
    """The type in which a parameter that is not trained is held, so that no step casts it."""
    return jnp.dtype(dtype if is_matrix(name) else "float32")


def fixed(params: Params, dtype: str) -> Params:
    """Each in its `fixed_type`. It empties `params` as it goes, so that the model is never held twice."""
    return {name: params.pop(name).astype(fixed_type(name, dtype)) for name in list(params)}


def pick(params: Params, names: Collection[str]) -> Params:
    return {name: params[name] for name in names}


def borrowed(manifest: RunManifest, stage: Stage, base: Callable[[], Pretrained], fsdp: bool = False) -> Params:
    """The parameters that the run folder does not hold."""
    config = manifest.models[stage]
    if not config.adapter:
        return {}
    opened = base()
    check_base(manifest, stage, opened)
    held = stored_names(config)
    return {name: sharding.place(value, fsdp) for name, value in opened.weights(config) if name not in held}


def check_base(manifest: RunManifest, stage: Stage, base: Pretrained) -> None:
    if (digest := manifest.base_digests.get(stage)) and base.tensors.digest != digest:
        raise UserError(
            f"The weights of {base.name} are not those that the run's adapters were trained on, whose digest is "
            f'{digest}. Set "model" in run.json to a folder that holds those.'
        )


def stored(folder: RunFolder, config: ModelConfig, stage: Stage) -> Params:
    """What the folder holds of the stage's best checkpoint."""
    like, checkpoints = pick(shapes(config), stored_names(config)), Checkpoints(folder.best(stage))
    packed = folder.packed(stage)
    return _unpacked(packed, like) if packed.exists() else checkpoints.restore(checkpoints.steps()[-1], like)


def best(folder: RunFolder, manifest: RunManifest, stage: Stage, base: Callable[[], Pretrained]) -> Params:
    """All parameters of the stage's best checkpoint."""
    return stored(folder, manifest.models[stage], stage) | borrowed(manifest, stage, base)


def _unpacked(path: epath.Path, like: Params) -> Params:
    try:
        arrays = safetensors.numpy.load(files.read_bytes(path))
    except safetensors.SafetensorError as error:
        raise DamagedError(path, error) from error
    if {name: value.shape for name, value in arrays.items()} != {name: value.shape for name, value in like.items()}:
        raise DamagedError(path, "its shapes are not those of run.json")
    return {name: sharding.place(value.astype(np.float32)) for name, value in arrays.items()}
