"""Each family of Hugging Face checkpoints: how its config becomes ours, and what it calls its weights."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from nli4ct_jax.core.errors import UserError
from nli4ct_jax.models.config import EncoderConfig, RelativeConfig
from nli4ct_jax.models.layers import ACTIVATIONS

# config.json, with the library's defaults filled in.
Settings = dict[str, Any]
# Our name of a module or table, and theirs. "{}" is a layer's number, and "#n" the nth third of a fused module.
Names = Mapping[str, str]


@dataclasses.dataclass(frozen=True)
class Family:
    prefix: str  # What the encoder's names start with in a checkpoint that also has a head.
    config: Callable[[Settings], EncoderConfig]
    names: Names
    # A sequence classifier's hidden layer, if it has one, and its output layer.
    classifier: tuple[str | None, str]
    classifier_activation: str | None = "tanh"
    activation_setting: str | None = None  # The key of config.json that sets it, where one does.
    transposed: bool = False  # Whether matrices are stored as (inputs, outputs).


def family(source: str, model_type: object) -> Family:
    if model_type not in list(_FAMILIES):
        raise UserError(
            f"{source}: the architecture {model_type!r} is not supported. "
            f"Use a model whose model_type is one of: {', '.join(_FAMILIES)}."
        )
    return _FAMILIES[str(model_type)]


def check_settings(source: str, settings: Settings) -> None:
    """Refuses the rare options that the encoder does not have, which would otherwise be ignored."""
    activations = ("hidden_act", "conv_act", "pooler_hidden_act", "activation_function")
    off = ("is_decoder", "scale_embedding", "scale_attn_by_inverse_layer_idx", "add_cross_attention")
    supported: dict[str, list[Any]] = {
        **{name: list(ACTIVATIONS) for name in activations},
        **{name: [False] for name in off},
        **{name: [1] for name in ("conv_groups", "num_hidden_groups", "inner_group_num", "scale_attn_weights")},
        "position_embedding_type": ["absolute"],
    }
    if settings["model_type"] == "deberta-v2":
        width = settings["hidden_size"]
        supported |= {"embedding_size": [width], "attention_head_size": [width // settings["num_attention_heads"]]}
    for name, values in supported.items():
        if settings.get(name) not in [None, *values]:
            raise UserError(f"{source}: {name}={settings[name]!r} is not supported. Use a model with one of {values}.")


def _bert(settings: Settings, **changes: Any) -> EncoderConfig:
    config = EncoderConfig(
        vocab_size=settings["vocab_size"],
        width=settings["hidden_size"],
        depth=settings["num_hidden_layers"],
        heads=settings["num_attention_heads"],
        mlp_width=settings["intermediate_size"],
        activation=settings["hidden_act"],
        norm_epsilon=settings["layer_norm_eps"],
        max_positions=settings["max_position_embeddings"],
        segments=settings["type_vocab_size"],
    )
    return dataclasses.replace(config, **changes)


def _roberta(settings: Settings) -> EncoderConfig:
    first = settings["pad_token_id"] + 1
    return _bert(settings, first_position=first, max_positions=settings["max_position_embeddings"] - first)


def _electra(settings: Settings) -> EncoderConfig:
    narrow = settings["embedding_size"] != settings["hidden_size"]
    return _bert(settings, embedding_width=settings["embedding_size"] if narrow else 0)


def _albert(settings: Settings) -> EncoderConfig:
    return _bert(settings, embedding_width=settings["embedding_size"], shares_layers=True)


def _ernie(settings: Settings) -> EncoderConfig:
    return _bert(settings, tasks=settings["task_type_vocab_size"] if settings["use_task_id"] else 0)


def _deberta(settings: Settings) -> EncoderConfig:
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
    return _bert(
        settings,
        max_positions=positions if settings["position_biased_input"] else 0,
        relative=relative if settings["relative_attention"] else None,
        conv_size=settings.get("conv_kernel_size", 0),
        conv_activation=settings.get("conv_act", "tanh"),
    )


def _gpt2(settings: Settings) -> EncoderConfig:
    return EncoderConfig(
        vocab_size=settings["vocab_size"],
        width=settings["n_embd"],
        depth=settings["n_layer"],
        heads=settings["n_head"],
        mlp_width=settings["n_inner"] or 4 * settings["n_embd"],
        activation=settings["activation_function"],
        norm_epsilon=settings["layer_norm_epsilon"],
        max_positions=settings["n_positions"],
        segments=0,
        causal=True,
        norm_first=True,
    )


def _bart(settings: Settings) -> EncoderConfig:
    def half(name: str, **others: Any) -> EncoderConfig:
        return EncoderConfig(
            width=settings["d_model"],
            depth=settings[f"{name}_layers"],
            heads=settings[f"{name}_attention_heads"],
            mlp_width=settings[f"{name}_ffn_dim"],
            activation=settings["activation_function"],
            norm_epsilon=1e-5,
            max_positions=settings["max_position_embeddings"],
            segments=0,
            first_position=2,
            **others,
        )

    decoder, start = half("decoder", vocab_size=0, causal=True), settings["decoder_start_token_id"]
    return half("encoder", vocab_size=settings["vocab_size"], decoder=decoder, decoder_start=start)


def _within(ours: str, theirs: str, names: Names) -> Names:
    return {ours + name: theirs + other for name, other in names.items()}


def _attention(ours: str, query: str, key: str, value: str, output: str, norm: str) -> Names:
    return _within(f"{ours}.", "", {"query": query, "key": key, "value": value, "output": output, "norm": norm})


def _bert_names(suffix: str = "") -> Names:
    query, key, value = (f"attention.self.{name}{suffix}" for name in ("query", "key", "value"))
    layer = {
        **_attention("attention", query, key, value, "attention.output.dense", "attention.output.LayerNorm"),
        "attention.position_key": "attention.self.pos_key_proj",
        "attention.position_query": "attention.self.pos_query_proj",
        "expand": "intermediate.dense",
        "contract": "output.dense",
        "norm": "output.LayerNorm",
    }
    embeddings = {
        "words": "word_embeddings",
        "positions": "position_embeddings",
        "segments": "token_type_embeddings",
        "tasks": "task_type_embeddings",
        "norm": "LayerNorm",
    }
    return {
        **_within("embeddings.", "embeddings.", embeddings),
        **_within("layer.", "encoder.layer.{}.", layer),
        "embeddings.projection": "embeddings_project",
        "relative.table": "encoder.rel_embeddings",
        "relative.norm": "encoder.LayerNorm",
        "convolution.dense": "encoder.conv.conv",
        "convolution.norm": "encoder.conv.LayerNorm",
    }


def _albert_names() -> Names:
    attention = {"query": "query", "key": "key", "value": "value", "output": "dense", "norm": "LayerNorm"}
    layer = {"expand": "ffn", "contract": "ffn_output", "norm": "full_layer_layer_norm"}
    group = "encoder.albert_layer_groups.0.albert_layers.0."
    return {
        **_bert_names(),
        **_within("layer.attention.", f"{group}attention.", attention),
        **_within("layer.", group, layer),
        "embeddings.projection": "encoder.embedding_hidden_mapping_in",
    }


def _gpt2_names() -> Names:
    layer = {
        **_attention("attention", "attn.c_attn#0", "attn.c_attn#1", "attn.c_attn#2", "attn.c_proj", "ln_1"),
        "expand": "mlp.c_fc",
        "contract": "mlp.c_proj",
        "norm": "ln_2",
    }
    return {
        "embeddings.words": "wte",
        "embeddings.positions": "wpe",
        "norm": "ln_f",
        **_within("layer.", "h.{}.", layer),
    }


def _bart_names() -> Names:
    def attention(ours: str, name: str) -> Names:
        query, key, value, output = (f"{name}.{part}_proj" for part in ("q", "k", "v", "out"))
        return _attention(ours, query, key, value, output, f"{name}_layer_norm")

    layer = {
        **attention("attention", "self_attn"),
        **attention("cross", "encoder_attn"),
        "expand": "fc1",
        "contract": "fc2",
        "norm": "final_layer_norm",
    }
    half = {
        "embeddings.positions": "embed_positions",
        "embeddings.norm": "layernorm_embedding",
        **_within("layer.", "layers.{}.", layer),
    }
    return {"embeddings.words": "shared", **_within("", "encoder.", half), **_within("decoder.", "decoder.", half)}


_ROBERTA_HEAD = ("classifier.dense", "classifier.out_proj")
_FAMILIES = {
    "bert": Family("bert.", _bert, _bert_names(), ("bert.pooler.dense", "classifier")),
    "deberta-v2": Family(
        "deberta.",
        _deberta,
        _bert_names("_proj"),
        ("pooler.dense", "classifier"),
        activation_setting="pooler_hidden_act",
    ),
    "roberta": Family("roberta.", _roberta, _bert_names(), _ROBERTA_HEAD),
    "xlm-roberta": Family("roberta.", _roberta, _bert_names(), _ROBERTA_HEAD),
    "electra": Family("electra.", _electra, _bert_names(), _ROBERTA_HEAD, "gelu"),
    "albert": Family("albert.", _albert, _albert_names(), ("albert.pooler", "classifier")),
    "ernie": Family("ernie.", _ernie, _bert_names(), ("ernie.pooler.dense", "classifier")),
    "bart": Family("model.", _bart, _bart_names(), ("classification_head.dense", "classification_head.out_proj")),
    "gpt2": Family("transformer.", _gpt2, _gpt2_names(), (None, "score"), None, transposed=True),
}
