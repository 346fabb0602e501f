"""Turns a Hugging Face config into the encoder's config, for each family that the encoder can be."""

from collections.abc import Callable
from typing import Any

from nli4ct_jax.errors import UserError
from nli4ct_jax.models.config import EncoderConfig, RelativeConfig
from nli4ct_jax.models.layers import ACTIVATIONS

Settings = dict[str, Any]


def check_supported(source: str, model_type: object) -> None:
    if model_type not in list(_FAMILIES):
        raise UserError(
            f"{source}: the architecture {model_type!r} is not supported. "
            f"Use a model whose model_type is one of: {', '.join(_FAMILIES)}."
        )


def encoder_config(source: str, settings: Settings) -> EncoderConfig:
    """`settings` is config.json with the library's defaults filled in."""
    width = settings["hidden_size"]
    supported = {
        "hidden_act": list(ACTIVATIONS),
        "conv_act": list(ACTIVATIONS),
        "pooler_hidden_act": list(ACTIVATIONS),
        "position_embedding_type": ["absolute"],
        "is_decoder": [False],
        "conv_groups": [1],
        "embedding_size": [width],
        "attention_head_size": [width // settings["num_attention_heads"]],
    }
    for name, values in supported.items():
        if settings.get(name) not in [None, *values]:
            raise UserError(f"{source}: {name}={settings[name]!r} is not supported. Use a model with one of {values}.")
    return EncoderConfig(
        vocab_size=settings["vocab_size"],
        width=width,
        depth=settings["num_hidden_layers"],
        heads=settings["num_attention_heads"],
        mlp_width=settings["intermediate_size"],
        activation=settings["hidden_act"],
        norm_epsilon=settings["layer_norm_eps"],
        segments=settings["type_vocab_size"],
        **_FAMILIES[settings["model_type"]](settings),
    )


def _bert(settings: Settings) -> Settings:
    return {"max_positions": settings["max_position_embeddings"]}


def _deberta(settings: Settings) -> Settings:
    positions = settings["max_position_embeddings"]
    terms = settings["pos_att_type"] or []
    relative = RelativeConfig(
        max_distance=settings["max_relative_positions"] if settings["max_relative_positions"] > 0 else positions,
        buckets=max(settings.get("position_buckets", 0), 0),
        content_to_position="c2p" in terms,
        position_to_content="p2c" in terms,
        shares_projections=settings.get("share_att_key", False),
        normalised="layer_norm" in settings.get("norm_rel_ebd", "").lower(),
    )
    return {
        "max_positions": positions if settings["position_biased_input"] else 0,
        "relative": relative if settings["relative_attention"] else None,
        "conv_size": settings.get("conv_kernel_size", 0),
        "conv_activation": settings.get("conv_act", "tanh"),
    }


_FAMILIES: dict[str, Callable[[Settings], Settings]] = {"bert": _bert, "deberta-v2": _deberta}
