"""Matches the encoder's parameters with a Hugging Face checkpoint's tensors, by its family's table of names."""

import collections
import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from nli4ct_jax.core.errors import UserError, some_of
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.families import Family
from nli4ct_jax.models.layers import ADAPTER_PARAMETERS, ADAPTER_SCALE

Shape = tuple[int, ...]

# Index and mask buffers, tied copies, and what Microsoft's DeBERTa-v3 files keep from pretraining.
_LEFTOVERS = re.compile(
    r"embeddings\.(position_ids|token_type_ids|position_embeddings\.weight|\w+\._weight)"
    r"|h\.\d+\.attn\.(masked_)?bias|(en|de)coder\.(version|embed_tokens\.weight)"
)
_OLD_NORMS = {"gamma": "weight", "beta": "bias"}


class Source(NamedTuple):
    """Where a checkpoint keeps a parameter, or one layer of a stacked parameter."""

    tensor: str
    third: int | None = None  # Which of the query, key and value, where they are one tensor.
    transposed: bool = False

    def extract(self, stored: np.ndarray) -> np.ndarray:
        stored = stored.T if self.transposed else stored
        # A convolution's kernel is the weight of a dense layer over patches.
        stored = stored.reshape(len(stored), -1) if stored.ndim == 3 else stored
        return stored if self.third is None else np.array_split(stored, 3)[self.third]


def sources(family: Family, parameters: Mapping[str, Shape]) -> dict[str, list[Source]]:
    """For each parameter but the adapters, one source, or one for each layer. Tensors are named without the prefix."""
    found = {}
    for name, shape in parameters.items():
        if name.endswith(ADAPTER_PARAMETERS):
            continue
        stack = re.search(r"stacks\.from_(\d+)", name)
        layers = range(int(stack[1]), int(stack[1]) + shape[0]) if stack else range(1)
        ours = name.replace(stack[0], "layer") if stack else name
        module, _, kind = (ours, "", "table") if ours in family.names else ours.rpartition(".")
        theirs, _, third = family.names[module].partition("#")
        tensor = f"{theirs}.{'bias' if kind == 'bias' else 'weight'}"
        layout = (int(third) if third else None, family.transposed and kind == "weight")
        found[name] = [Source(tensor.format(layer), *layout) for layer in layers]
    return found


def classifier_names(family: Family) -> dict[str, str]:
    """Our name of each parameter of the family's sequence classifier, and theirs."""
    hidden, output = family.classifier
    if hidden is None:
        return {"classifier.output.weight": f"{output}.weight"}
    modules = {"classifier.hidden": hidden, "classifier.output": output}
    return {f"{ours}.{kind}": f"{theirs}.{kind}" for ours, theirs in modules.items() for kind in ("weight", "bias")}


def plain_names(origin: str, family: Family, tensors: Iterable[str]) -> dict[str, str]:
    """The stored name of each tensor, by its name without the prefix and in today's spelling."""
    names: dict[str, str] = {}
    for stored in tensors:
        module, _, kind = stored.removeprefix(family.prefix).rpartition(".")
        plain = f"{module}.{_OLD_NORMS.get(kind, kind)}"
        if plain in names:
            raise UserError(f"{origin}: {names[plain]} and {stored} are the same tensor twice. Remove one.")
        names[plain] = stored
    # Of tied tensors, a file may keep any one.
    for copy in ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight"):
        if copy in names:
            names.setdefault("shared.weight", names[copy])
    return names


def match(
    origin: str, family: Family, tensors: Mapping[str, Shape], parameters: Mapping[str, Shape]
) -> dict[str, list[Source]]:
    """`sources` under the stored names. An encoder tensor that is missing, unknown or misshapen is an error."""
    names, wanted = plain_names(origin, family, tensors), sources(family, parameters)
    needed = dict.fromkeys(source.tensor for layers in wanted.values() for source in layers)
    cure = "The weights do not match config.json; download or save the model again."
    if missing := [name for name in needed if name not in names]:
        raise UserError(f"{origin} has no tensor {some_of(missing)}. {cure}")
    roots = {name.partition(".")[0] for name in needed}
    for name, stored in names.items():
        if name.partition(".")[0] in roots and name not in needed and not _LEFTOVERS.fullmatch(name):
            raise UserError(f"{origin}: unknown encoder tensor {stored}. {cure}")
    matched = {name: [each._replace(tensor=names[each.tensor]) for each in layers] for name, layers in wanted.items()}
    for name, layers in matched.items():
        shape = parameters[name][1:] if "stacks." in name else parameters[name]
        for source in layers:
            stored_shape = tensors[source.tensor]
            if not math.prod(stored_shape) or source.extract(np.broadcast_to(0, stored_shape)).shape != shape:
                raise UserError(f"{origin}: {source.tensor} has the wrong shape, {stored_shape}. {cure}")
    return matched


def merged(name: str, value: np.ndarray, adapters: Mapping[str, np.ndarray]) -> np.ndarray:
    """A parameter with its adapter added, if it has one."""
    module = name.removesuffix(".weight")
    if f"{module}.up" not in adapters:
        return value
    return value + ADAPTER_SCALE * adapters[f"{module}.up"] @ adapters[f"{module}.down"]


def to_checkpoint(family: Family, config: ModelConfig, params: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The encoder, with its adapters merged, and its classifier, as a sequence classifier's checkpoint holds them."""
    encoder = {name.removeprefix("encoder."): value for name, value in params.items() if name.startswith("encoder.")}
    thirds: dict[str, dict[int, np.ndarray]] = collections.defaultdict(dict)
    transposed = set()
    for name, layers in sources(family, {name: value.shape for name, value in encoder.items()}).items():
        value = merged(name, encoder[name], encoder)
        if name == "convolution.dense.weight":
            value = value.reshape(len(value), -1, config.encoder.conv_size)
        for source, layer in zip(layers, value if "stacks." in name else [value], strict=True):
            thirds[source.tensor][source.third or 0] = layer
            transposed |= {source.tensor} if source.transposed else set()
    tensors = {}
    for tensor, parts in thirds.items():
        whole = np.concatenate([parts[third] for third in sorted(parts)]) if len(parts) > 1 else parts[0]
        tensors[family.prefix + tensor] = np.ascontiguousarray(whole.T if tensor in transposed else whole)
    return tensors | {theirs: params[ours] for ours, theirs in classifier_names(family).items() if ours in params}
