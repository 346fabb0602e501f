"""Tiny random checkpoints of every family, laid out as transformers saves real ones."""

import collections
import json
import re
import string

import tokenizers
import transformers
lazy import torch

from experiments import random_checkpoint
from experiments.random_checkpoint import NLI_LABELS
from nli4ct_jax.sources.release import Release

VOCAB_SIZE = 900

_BERT = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
_V3 = _BERT | {
    "model_type": "deberta-v2",
    "relative_attention": True,
    "position_buckets": 256,
    "pos_att_type": ["p2c", "c2p"],
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "pooler_hidden_size": 32,
}
_BART_HALF = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
CONFIGS = {
    "deberta": _V3,
    "deberta_conv": _V3 | {"conv_kernel_size": 3, "conv_act": "gelu", "num_hidden_layers": 3},
    "deberta_unshared": _V3 | {"share_att_key": False, "position_buckets": -1, "max_relative_positions": 20},
    "bert": _BERT | {"model_type": "bert"},
    "roberta": _BERT | {"model_type": "roberta", "max_position_embeddings": 514, "type_vocab_size": 1},
    "electra": _BERT | {"model_type": "electra", "embedding_size": 16},
    "albert": _BERT | {"model_type": "albert", "embedding_size": 16, "num_hidden_layers": 3},
    "ernie": _BERT | {"model_type": "ernie", "use_task_id": True, "hidden_act": "relu"},
    "gpt2": {"model_type": "gpt2", "n_embd": 32, "n_layer": 2, "n_head": 2, "bos_token_id": 2, "eos_token_id": 2},
    "bart": {"model_type": "bart", "d_model": 32}
    | {f"{half}_{name}": value for half in ("encoder", "decoder") for name, value in _BART_HALF.items()},
}


def sample_texts():
    claims = Release("sample").split("train") + Release("sample").split("dev")
    return sorted({text for claim in claims for lines in ((claim.text,), *claim.texts) for text in lines})


def word_pieces(cased=False):
    words = collections.Counter(re.findall(r"\w+", " ".join(sample_texts())))
    letters = string.ascii_letters + string.digits
    pieces = [*string.punctuation, *letters, *(f"##{letter}" for letter in letters), *sorted(words)]
    pieces = pieces if cased else map(str.lower, pieces)
    return list(dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces]))


def tokenizer(model_type):
    if model_type in ("deberta-v2", "albert"):
        pad, unknown = ("[PAD]", "[UNK]") if model_type == "deberta-v2" else ("<pad>", "<unk>")
        words = sorted({f"▁{word}" for text in sample_texts() for word in re.findall(r"\w+", text)})
        pieces = dict.fromkeys(["▁", *string.punctuation, *string.ascii_letters, *string.digits, *words])
        vocab = [(name, 0.0) for name in (pad, "[CLS]", "[SEP]", unknown, "[MASK]")] + [(p, -5.0) for p in pieces]
        return (transformers.AlbertTokenizer if model_type == "albert" else transformers.DebertaV2Tokenizer)(vocab)
    if model_type in ("roberta", "bart", "gpt2"):
        special = ["<s>", "<pad>", "<|endoftext|>" if model_type == "gpt2" else "</s>", "<unk>", "<mask>"]
        trained = tokenizers.ByteLevelBPETokenizer()
        trained.train_from_iterator(sample_texts(), VOCAB_SIZE, special_tokens=special, show_progress=False)
        merges = [tuple(pair) for pair in json.loads(trained.to_str())["model"]["merges"]]
        kind = transformers.GPT2Tokenizer if model_type == "gpt2" else transformers.RobertaTokenizer
        return kind(vocab=trained.get_vocab(), merges=merges)
    return transformers.BertTokenizer(vocab={piece: i for i, piece in enumerate(word_pieces())})


def config(name):
    return transformers.AutoConfig.for_model(**CONFIGS[name], vocab_size=VOCAB_SIZE, id2label=NLI_LABELS)


def checkpoint(folder, name, spread=0.1):
    return random_checkpoint.write(folder, config(name), tokenizer(CONFIGS[name]["model_type"]), spread)


def reference(name):
    """In PyTorch, with weights that are large enough to tell one GELU, or one epsilon, from another."""
    torch.manual_seed(0)
    classifier = transformers.AutoModelForSequenceClassification
    model = classifier.from_config(config(name), attn_implementation="eager").eval()
    with torch.no_grad():
        for key, value in model.named_parameters():
            is_scale = value.ndim == 1 and key.endswith("weight")
            value.normal_(float(is_scale), 0.2)
    return model


def save(folder, model):
    model.save_pretrained(folder)
    tokenizer(model.config.model_type).save_pretrained(folder)
    return str(folder)
