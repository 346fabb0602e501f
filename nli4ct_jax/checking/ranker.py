"""A small network that ranks a trial's rows for a part. `python -m experiments.ranker` trains it."""

import importlib.resources
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from jaxtyping import Float

from nli4ct_jax.checking.index import Matches

WEIGHTS = importlib.resources.files("nli4ct_jax") / "shipped" / "ranker.safetensors"


def load() -> dict[str, np.ndarray]:
    return {name: value.astype(np.float32) for name, value in safetensors.numpy.load(WEIGHTS.read_bytes()).items()}


def logits(params: Mapping[str, Any], matches: Matches) -> Float[Any, "*parts rows"]:
    """Against 0, which is the logit of "no row bears on it". It runs on NumPy's arrays and on JAX's alike."""
    part = matches.part @ params["part"] + matches.words @ params["words"]
    rows = params["topics"][matches.topics] + matches.names @ params["names"]
    affinity = (rows * part[..., None, :]).sum(-1, keepdims=True)
    hidden = (
        matches.features @ params["features"] + params["topic_bias"][matches.topics] + affinity * params["affinity"]
    )
    return (hidden * (hidden > 0)) @ params["output"] + affinity[..., 0] + (part @ params["silence"])[..., None]
