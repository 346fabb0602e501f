"""Writes lengths.json: for each stage, how many of its training examples have each length in DeBERTa-v3 tokens."""

import json
import pathlib
import sys

import numpy as np

from nli4ct_jax.config import TrainConfig
from nli4ct_jax.data.release import Release
from nli4ct_jax.inputs.layouts import Layout, Stage
from nli4ct_jax.models.pretrained import Pretrained


def main(data: str) -> None:
    cases, tokenizer, lines = Release(data).split("train"), Pretrained("xsmall").tokenizer, []
    for stage in (Stage.JOINT, Stage.PROMPT, Stage.EVIDENCE):
        layout = Layout(stage, TrainConfig(), tokenizer)
        sizes = [example.size for case in cases for example in layout.training_examples(case)]
        lines.append(f'"{stage}": {json.dumps(np.bincount(sizes).tolist())}')
    pathlib.Path(__file__).with_name("lengths.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
