"""The checkpoints that the project names, and the revisions of them that it was tested with."""

import os

MODEL_ALIASES = {
    "xsmall": "cross-encoder/nli-deberta-v3-xsmall",
    "base": "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "large": "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
}
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# So that an upload by a checkpoint's owner changes nothing here.
REVISIONS = {
    MODEL_ALIASES["xsmall"]: "a150876415327c80daeff35ca6f68f5ed8cf5c24",
    MODEL_ALIASES["base"]: "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    MODEL_ALIASES["large"]: "b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7",
    SENTENCE_ENCODER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}


def full_model_name(name: str) -> str:
    """A name that means the same from any working directory."""
    folder = os.path.expanduser(name)
    return MODEL_ALIASES.get(name) or (os.path.abspath(folder) if os.path.isdir(folder) else name)
