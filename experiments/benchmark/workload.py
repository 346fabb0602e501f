"""What every system is given: a model's shape, and random examples of NLI4CT's real lengths."""

import dataclasses
import json
import pathlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nli4ct_jax.engine.inputs import batching
from nli4ct_jax.engine.inputs.examples import ABSENT, Example
from nli4ct_jax.engine.inputs.features import FEATURE_COUNT

# Width and depth. Their other settings are DeBERTa-v3's.
MODELS = {"tiny": (64, 2), "xsmall": (384, 12), "base": (768, 12), "large": (1024, 24)}
WORKS = ("joint-train", "prompt-train", "evidence-train", "joint-predict", "evidence-predict")
EXPORTED = ("onnx", "openvino")  # The peers that only predict.
ADAPTED = ("jax-adapters", "peft")  # The systems that train only adapters.
HEAD_WIDTH, DROPOUT, WINDOW = 128, 0.1, 512
_LINE_TOKENS = 16

# Does one piece of the work, and returns when it is done.
Job = Callable[[], object]


class Prepared(NamedTuple):
    warm_up: Job  # Compiles what needs compiling.
    timed: Job  # All the batches, once.


@dataclasses.dataclass(frozen=True)
class Workload:
    model: str
    work: str
    batches: int
    batch_size: int | None
    precision: str
    dropout: float
    adapter_layers: int | None = None  # For the systems that have adapters.
    epochs: int = 1

    @property
    def adapted(self) -> range:
        """By default the top half of the layers, as in the shipped checker."""
        depth = MODELS[self.model][1]
        return range(depth - (self.adapter_layers or depth // 2), depth)

    @property
    def passes(self) -> int:
        return self.epochs if self.trains else 1

    @property
    def stage(self) -> str:
        return self.work.partition("-")[0]

    @property
    def trains(self) -> bool:
        return self.work.endswith("train")

    @property
    def rows(self) -> int:
        return self.batch_size or (32 if self.stage == "evidence" else 4)

    @property
    def paper_length(self) -> int:
        return 128 if self.stage == "evidence" else WINDOW

    @property
    def feature_count(self) -> int:
        return 0 if self.stage == "prompt" else FEATURE_COUNT

    def settings(self) -> dict[str, Any]:
        """As in config.json."""
        width, depth = MODELS[self.model]
        return {
            "vocab_size": 1000 if self.model == "tiny" else 128100,
            "hidden_size": width,
            "num_hidden_layers": depth,
            "num_attention_heads": width // 64,
            "intermediate_size": 4 * width,
            "hidden_act": "gelu",
            "layer_norm_eps": 1e-7,
            "type_vocab_size": 0,
            "max_position_embeddings": 512,
            "max_relative_positions": -1,
            "position_biased_input": False,
            "relative_attention": True,
            "position_buckets": 256,
            "pos_att_type": ["p2c", "c2p"],
            "share_att_key": True,
            "norm_rel_ebd": "layer_norm",
            "hidden_dropout_prob": self.dropout,
            "attention_probs_dropout_prob": self.dropout,
        }

    def sizes(self) -> np.ndarray:
        """The length of every example that this stage makes of NLI4CT's training split, in order."""
        counts = json.loads(pathlib.Path(__file__).with_name("lengths.json").read_text())[self.stage]
        return np.repeat(np.arange(len(counts)), counts)

    def lengths(self) -> list[int]:
        """One for each batch, at evenly spaced quantiles.

        A batch's examples have one length, so a peer that sorts by length pads nothing. It is the mean of the examples
        that this project would put in rows of the same shape, so this project pads as much as it does on average.
        """
        sizes = self.sizes()
        listed = sizes.tolist()
        rows = batching.training_lengths(listed, WINDOW) if self.trains else batching.row_lengths(listed, WINDOW, 0)
        places = ((np.arange(self.batches) + 0.5) / self.batches * len(sizes)).astype(int)
        return [round(sizes[rows == rows[place]].mean()) for place in places]

    def groups(self) -> list[list[Example]]:
        rng = np.random.default_rng(0)
        return [[self.example(length, rng) for _ in range(self.rows)] for length in self.lengths()]

    def arrays(self, padded: bool) -> list[dict[str, np.ndarray]]:
        """The batches for a peer: as short as they can be, or `padded` as in the papers."""
        batches = []
        for group in self.groups():
            length, slots = len(group[0].token_ids), max(len(group[0].lines), 1)
            batch = batching.collate(group, max(length, self.paper_length * padded), self.feature_count)
            batch = batch._replace(features=batch.features[:, :slots].copy(), evidence=batch.evidence[:, :slots].copy())
            batches.append({name: value for name, value in batch._asdict().items() if value is not None})
        return batches

    def example(self, length: int, rng: np.random.Generator) -> Example:
        spans = {"joint": max(1, length // _LINE_TOKENS), "evidence": 1, "prompt": 0}[self.stage]
        span_ids = np.arange(length) // _LINE_TOKENS
        return Example(
            token_ids=rng.integers(5, 1000, length, np.int32),
            span_ids=np.where(span_ids < spans, span_ids, ABSENT),
            second_segment=length,
            lines=np.arange(spans),
            features=rng.random((spans, self.feature_count), np.float32),
            evidence=rng.integers(0, 2, spans),
            verdict=ABSENT if self.stage == "evidence" else int(rng.integers(2)),
            is_whole=self.stage != "evidence",
        )

    @property
    def tokens(self) -> int:
        return self.passes * self.rows * sum(self.lengths())

    @property
    def flops(self) -> float:
        """The dense layers and attention's four products, on real tokens; three times that with the gradient."""
        width, depth = MODELS[self.model]
        forward = sum(self.rows * length * depth * width * (24 * width + 8 * length) for length in self.lengths())
        return forward * self.passes * (3 if self.trains else 1)
