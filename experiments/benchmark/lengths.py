"""Writes lengths.json: for each stage, how many of its training examples have each length in DeBERTa-v3 tokens."""

import json
import pathlib
import sys

import numpy as np

from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.inputs.layouts import Layout, Stage
from nli4ct_jax.models.pretrained import Pretrained
from nli4ct_jax.sources.release import Release


def main(data: str) -> None:
    claims, tokenizer, lines = Release(data).split("train"), Pretrained("xsmall").tokenizer, []
    for stage in (Stage.JOINT, Stage.PROMPT, Stage.EVIDENCE):
        layout = Layout(stage, TrainConfig(), tokenizer)
        sizes = [example.size for claim in claims for example in layout.training_examples(claim)]
        lines.append(f'"{stage}": {json.dumps(np.bincount(sizes).tolist())}')
    pathlib.Path(__file__).with_name("lengths.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
