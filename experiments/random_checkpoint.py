"""Checkpoints with random weights, laid out as transformers saves real ones."""

import os
from typing import Any

import numpy as np
import safetensors.numpy

from nli4ct_jax.engine.store import weights
from nli4ct_jax.models import families, weight_names
from nli4ct_jax.models.config import ClassifierConfig, ModelConfig

NLI_LABELS = {0: "contradiction", 1: "entailment", 2: "neutral"}


def write(folder: os.PathLike[str], config: Any, tokenizer: Any, spread: float) -> str:
    """An NLI classifier, from a config and a tokenizer of transformers. It needs no PyTorch."""
    family = families.family(config.model_type, config.model_type)
    head = ClassifierConfig(family.classifier_activation)
    ours = ModelConfig(family.config(config.to_dict()), 32, evidence=None, feature_count=0, gate=None, classifier=head)
    rng, params = np.random.default_rng(0), {}
    for key, like in weights.shapes(ours).items():
        shape = (len(NLI_LABELS), *like.shape[1:]) if key.startswith("classifier.output") else like.shape
        params[key] = rng.normal(key.endswith(".scale"), spread, shape).astype(np.float32)
    config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    safetensors.numpy.save_file(weight_names.to_checkpoint(family, ours, params), f"{folder}/model.safetensors")
    return str(folder)
