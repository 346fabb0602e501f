"""The settings of training, each of which is also a flag of `train` with the help given here, and of prediction."""

import dataclasses
import math
import typing
from typing import Any, Literal

from nli4ct_jax.core.errors import UserError
lazy from nli4ct_jax.engine.journal import Journal

Mode = Literal["joint", "pipeline", "prompt"]
Precision = Literal["auto", "float32", "bfloat16"]


def _setting(default: Any, text: str, *, low: float | None = None, high: float = math.inf, free: bool = False) -> Any:
    """A `free` setting changes how an update is computed but not what it is, so a resumed run may change it."""
    return dataclasses.field(default=default, metadata={"help": text, "low": low, "high": high, "free": free})


def _is_of_type(value: object, kind: Any) -> bool:
    """The command line's flags are typed already, but Python's keywords are not."""
    if typing.get_origin(kind) is Literal:
        return value in typing.get_args(kind)
    return isinstance(value, kind) or (isinstance(value, int) and isinstance(0.0, kind))


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    mode: Mode = _setting("joint", "Which system to train.")
    model: str = _setting(
        "large", "xsmall, base, large, a hub name, a folder, or a finished run. On the sample the default is xsmall."
    )
    seed: int = _setting(0, "Seeds the new heads, the order of examples and dropout.", low=0, high=2**31 - 1)

    epochs: int = _setting(3, "Passes over the training claims.", low=1)
    max_steps: int | None = _setting(None, "Updates per stage, in place of --epochs.", low=1)
    batch_size: int | None = _setting(
        None, "Examples per update, over all devices. By default 4, and 32 for the pipeline's single lines.", low=1
    )
    eval_every: int | None = _setting(None, "Updates between dev scores. By default, one epoch's.", low=1)
    patience: int | None = _setting(None, "Stop after this many dev scores without a new best.", low=1)
    select_by: Literal["auc", "f1"] = _setting(
        "auc", "The verdict measure that, averaged with evidence F1, picks the best checkpoint."
    )

    holdout: int = _setting(
        0,
        "Set this many training claims aside, on trials of their own. They take dev's place in choosing the best "
        "checkpoint, and the thresholds and the temperature are fitted on them.",
        low=0,
    )
    generated_pairs: int = _setting(
        0, "Add this many pairs of claims, generated from the training trials' tables.", low=0, high=10**6
    )
    rewrites: float = _setting(0.0, "Add a reworded copy of this share of the training claims.", low=0, high=1)

    adapter_layers: int = _setting(
        0, "Train low-rank adapters on this many top layers, and cache the layers below. 0 trains all weights.", low=0
    )
    adapter_rank: int = _setting(16, "The rank of each adapter.", low=1, high=1024)
    learning_rate: float | None = _setting(
        None, "Peak learning rate of the encoder. By default 2e-5, and 3e-4 for adapters.", low=0
    )
    head_learning_rate: float = _setting(1e-3, "Peak learning rate of the new heads.", low=0)
    warmup: float = _setting(
        0.06, "The share of updates over which the rates rise; they then fall to 0.", low=0, high=1
    )
    weight_decay: float = _setting(0.01, "AdamW's weight decay, on matrices only.", low=0)
    clip_norm: float = _setting(1.0, "The largest global norm of a gradient; 0 turns clipping off.", low=0)
    dropout: float = _setting(0.1, "The dropout rate, in the encoder and the heads.", low=0, high=0.9)
    evidence_weight: float = _setting(2.0, "The weight of the evidence loss against the verdict's 1.", low=0)
    pair_weight: float = _setting(
        0.0, "The weight of a loss that ranks a true claim over the false one on the same lines.", low=0
    )
    freeze_embeddings: bool = _setting(True, "Leave the table of word embeddings as it is.")

    layout: Literal["trial_first", "paper", "prose", "statement"] = _setting(
        "trial_first",
        "Put the trial before the claim, as NLI models were trained, or use the paper's input. "
        "For --mode=prompt also prose in place of separators, or the statement alone.",
    )
    long_sections: Literal["windows", "truncate"] = _setting(
        "windows", "Read a long section in overlapping windows, or cut it as the papers do."
    )
    partial_windows: bool = _setting(
        True, "Train the joint encoder on every window of a long section too, and not only on its verdict's lines."
    )
    window: int = _setting(512, "The most tokens in one example.", low=32, high=8192)
    line_window: int | None = _setting(
        None, "The most tokens in one of the pipeline's single-line examples. By default, --window.", low=32, high=8192
    )

    keep_classifier: bool = _setting(True, "Start the verdict from the checkpoint's NLI classifier, if it has one.")
    three_way: bool = _setting(
        False, "Keep the classifier's neutral class, and learn it from claims that are labelled neutral."
    )
    gate: Literal["soft", "hard"] = _setting("soft", "How the joint verdict weighs lines by their evidence scores.")
    line_features: bool = _setting(True, "Start the evidence head from each line's word overlap and position.")
    line_readers: int = _setting(
        0,
        "In a joint run with adapters, first fit this many small transformers over the frozen layers' view of the "
        "lines. Their evidence logit is averaged with the head's.",
        low=0,
        high=64,
    )
    head_width: int = _setting(128, "The hidden width of the new heads; 0 for the encoder's width.", low=0)

    precision: Precision = _setting(
        "auto", "The type of matrix products. auto is bfloat16 where the hardware has it.", free=True
    )
    micro_batch_size: int | None = _setting(
        None,
        "Examples that one device holds at once; the rest of an update is accumulated. By default, set by length.",
        low=1,
        free=True,
    )
    remat: bool = _setting(False, "Recompute each layer in the backward pass, to save memory.", free=True)
    fsdp: bool = _setting(False, "Split the parameters over the devices, to save memory.", free=True)
    save_every_seconds: float = _setting(300.0, "The time between checkpoints to resume from.", low=0, free=True)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, low, high = getattr(self, field.name), field.metadata["low"], field.metadata["high"]
            if not _is_of_type(value, field.type):
                raise UserError(f"{field.name}={value!r} is not allowed. {field.metadata['help']}")
            if low is not None and value is not None and not (low <= value <= high and math.isfinite(value)):
                allowed = f"{low} or more" if high == math.inf else f"from {low} to {high}"
                raise UserError(f"--{field.name}={value} is out of range. Use a number {allowed}.")
        if self.layout in ("prose", "statement") and self.mode != "prompt":
            raise UserError(f"--layout={self.layout} is a variant of the prompt. Use it with --mode=prompt.")
        if self.line_readers and not (self.mode == "joint" and self.adapter_layers and self.line_features):
            raise UserError(
                "--line_readers reads frozen layers. Use it with --mode=joint, --adapter_layers and --line_features."
            )
        if self.three_way and not self.keep_classifier and self.mode == "joint":
            raise UserError("--three_way needs the classifier in a joint run. Leave out --nokeep_classifier.")
        if self.pair_weight and (self.batch_size or 0) % 2:
            raise UserError(f"--pair_weight keeps claims in twos. Use an even --batch_size, not {self.batch_size}.")

    @property
    def peak_learning_rate(self) -> float:
        usual = 3e-4 if self.adapter_layers else 2e-5
        return usual if self.learning_rate is None else self.learning_rate

    def differences(self, other: "TrainConfig") -> list[str]:
        """The settings, as flags, in which `other` would train another model."""
        names = [field.name for field in dataclasses.fields(self) if not field.metadata["free"]]
        return [
            f"--{name} is {getattr(self, name)} there and {getattr(other, name)} here"
            for name in names
            if getattr(self, name) != getattr(other, name)
        ]


@dataclasses.dataclass(frozen=True)
class RunOptions:
    """How saved runs predict."""

    precision: Precision = "auto"
    gold_evidence: bool = False  # Whether a pipeline's verdict stage reads the labelled lines.
    stays_loaded: bool = False  # Otherwise a stage's weights are in memory only while they are in use.
    journal: Journal | None = None
