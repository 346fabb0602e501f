"""A stage's parameters as prediction wants them: adapters merged, and matrices in the type of the products."""

import contextlib
import dataclasses
import functools
import hashlib
import pathlib
from collections.abc import Mapping

import jax
import numpy as np

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine.devices import sharding
from nli4ct_jax.engine.inputs.layouts import Stage
from nli4ct_jax.engine.store import weights
from nli4ct_jax.engine.store.base import open_base
from nli4ct_jax.engine.store.run_folder import RunFolder, RunManifest
from nli4ct_jax.models import weight_names
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.layers import ADAPTER_PARAMETERS
from nli4ct_jax.models.model import Params


def load(folder: RunFolder, manifest: RunManifest, stage: Stage, dtype: str) -> tuple[ModelConfig, Params]:
    """What a packed run takes from its base is converted once, and from then on mapped from the cache."""
    config = manifest.models[stage]
    own = weights.stored(folder, config, stage)
    if not config.adapter:
        return config, weights.fixed(own, dtype)
    adapters = {name: np.asarray(own.pop(name)) for name in list(own) if name.endswith(ADAPTER_PARAMETERS)}
    merged = dataclasses.replace(config, adapter=dataclasses.replace(config.adapter, rank=0))
    wanted = {
        name: jax.ShapeDtypeStruct(like.shape, weights.fixed_type(name, dtype))
        for name, like in weights.shapes(merged).items()
        if name not in own
    }
    path = functools.partial(_path, manifest.base_digests[stage], adapters)
    is_packed = folder.packed(stage).exists()
    found = {name: _mapped(path(name, like), like) for name, like in wanted.items() if is_packed}
    if not is_packed or any(value is None for value in found.values()):
        base = open_base(manifest.config.model, stage, manifest.base_revision)
        weights.check_base(manifest, stage, base)
        for name, value in base.weights(merged):
            if name in wanted and found.get(name) is None:
                found[name] = converted = weight_names.merged(name, value, adapters).astype(wanted[name].dtype)
                if is_packed:
                    _keep(path(name, wanted[name]), converted)
    return merged, own | {name: sharding.place(found.pop(name)) for name in wanted}


def _path(base: str, adapters: Mapping[str, np.ndarray], name: str, like: jax.ShapeDtypeStruct) -> pathlib.Path:
    """It holds all that the content depends on, so runs share what their adapters leave alone."""
    digest = hashlib.sha256(ascii((base, name, like.shape, like.dtype.name)).encode())
    for suffix in ADAPTER_PARAMETERS:
        digest.update(adapters.get(name.removesuffix(".weight") + suffix, np.zeros(0)).tobytes())
    return files.cache_folder() / "weights" / digest.hexdigest()[:32]


def _mapped(path: pathlib.Path, like: jax.ShapeDtypeStruct) -> np.ndarray | None:
    is_whole = path.exists() and path.stat().st_size == like.size * like.dtype.itemsize
    return np.asarray(np.memmap(path, like.dtype, "r", shape=like.shape)) if is_whole else None


def _keep(path: pathlib.Path, value: np.ndarray) -> None:
    with contextlib.suppress(UserError):  # Without a cache, the next start is only slower.
        files.write_whole(path, value.view(np.uint8).data)
