"""Matches a Hugging Face checkpoint's tensors with the encoder's parameters, by a table of names."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from nli4ct_jax.errors import UserError, some_of

Shape = tuple[int, ...]

# Checkpoint module: ours. "{}" is a layer's number.
_MODULES = {
    "embeddings.LayerNorm": "embeddings.norm",
    "encoder.LayerNorm": "relative.norm",
    "encoder.conv.conv": "convolution.dense",
    "encoder.conv.LayerNorm": "convolution.norm",
    "encoder.layer.{}.attention.self.query": "query",
    "encoder.layer.{}.attention.self.query_proj": "query",
    "encoder.layer.{}.attention.self.key": "key",
    "encoder.layer.{}.attention.self.key_proj": "key",
    "encoder.layer.{}.attention.self.value": "value",
    "encoder.layer.{}.attention.self.value_proj": "value",
    "encoder.layer.{}.attention.self.pos_key_proj": "position_key",
    "encoder.layer.{}.attention.self.pos_query_proj": "position_query",
    "encoder.layer.{}.attention.output.dense": "output",
    "encoder.layer.{}.attention.output.LayerNorm": "attention_norm",
    "encoder.layer.{}.intermediate.dense": "expand",
    "encoder.layer.{}.output.dense": "contract",
    "encoder.layer.{}.output.LayerNorm": "mlp_norm",
}
_TABLES = {
    "embeddings.word_embeddings.weight": "embeddings.words",
    "embeddings.position_embeddings.weight": "embeddings.positions",
    "embeddings.token_type_embeddings.weight": "embeddings.segments",
    "encoder.rel_embeddings.weight": "relative.table",
}
_PREFIX = re.compile(r"^(bert|deberta)\.")
# Index buffers, and what Microsoft's DeBERTa-v3 files keep from pretraining. The encoder reads none of them.
_LEFTOVERS = re.compile(r"embeddings\.(position_ids|token_type_ids|position_embeddings\.weight|\w+\._weight)")

# A parameter's name within the encoder, or its name within a block together with the layer's number.
_Slot = tuple[str, int | None]


class Target(NamedTuple):
    """Where a tensor goes: a parameter, or one layer of a stacked parameter."""

    parameter: str
    index: tuple[int, ...]
    shape: Shape


def without_prefix(name: str) -> str:
    return _PREFIX.sub("", name)


def match(source: str, tensors: Mapping[str, Shape], parameters: Mapping[str, Shape]) -> dict[str, Target]:
    """The target of each encoder tensor. One that is missing, repeated, unknown or misshapen is an error."""
    targets = _targets(parameters)
    found: dict[_Slot, str] = {}
    cure = "The weights do not match config.json; download or save the model again."
    for name, shape in tensors.items():
        bare = without_prefix(name)
        if (slot := _slot(bare)) not in targets:
            if bare.startswith(("embeddings.", "encoder.")) and not _LEFTOVERS.fullmatch(bare):
                raise UserError(f"{source}: unknown encoder tensor {name}. {cure}")
            continue
        if slot in found:
            raise UserError(f"{source}: {found[slot]} and {name} are the same tensor twice. Remove one.")
        # A convolution's kernel is the weight of a dense layer over patches.
        flat = (shape[0], math.prod(shape[1:])) if len(shape) == 3 else shape
        if flat != targets[slot].shape:
            raise UserError(f"{source}: {name} has the shape {shape}, not {targets[slot].shape}. {cure}")
        found[slot] = name
    if missing := [slot for slot in targets if slot not in found]:
        described = (name if layer is None else f"{name} of layer {layer}" for name, layer in missing)
        raise UserError(f"{source} has no tensor for {some_of(described)}. {cure}")
    return {name: targets[slot] for slot, name in found.items()}


def _targets(parameters: Mapping[str, Shape]) -> dict[_Slot, Target]:
    targets: dict[_Slot, Target] = {}
    for name, shape in parameters.items():
        if stacked := re.fullmatch(r"stacks\.from_(\d+)\.(.+)", name):
            for index in range(shape[0]):
                targets[stacked[2], int(stacked[1]) + index] = Target(name, (index,), shape[1:])
        else:
            targets[name, None] = Target(name, (), shape)
    return targets


def _slot(name: str) -> _Slot:
    if name in _TABLES:
        return _TABLES[name], None
    module, _, kind = name.rpartition(".")
    layer = re.search(r"(?<=\.layer\.)\d+", module)
    ours = _MODULES.get(module.replace(layer[0], "{}", 1) if layer else module, "")
    if ours.endswith("norm"):
        kind = {"weight": "scale", "gamma": "scale", "beta": "bias"}.get(kind, kind)
    return f"{ours}.{kind}", int(layer[0]) if layer else None
