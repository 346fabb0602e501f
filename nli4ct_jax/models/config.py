"""What a model is made of: plain, hashable records that a run folder stores."""

import dataclasses
from typing import Literal


@dataclasses.dataclass(frozen=True)
class RelativeConfig:
    """DeBERTa's disentangled attention."""

    max_distance: int
    buckets: int  # 0 keeps every distance apart; otherwise far distances share logarithmic buckets.
    content_to_position: bool
    position_to_content: bool
    shares_projections: bool  # Whether positions go through the query and key matrices of the content.
    normalised: bool

    @property
    def table_size(self) -> int:
        return 2 * (self.buckets or self.max_distance)


@dataclasses.dataclass(frozen=True)
class EncoderConfig:
    vocab_size: int
    width: int
    depth: int
    heads: int
    mlp_width: int
    activation: str
    norm_epsilon: float
    max_positions: int  # The size of the table of absolute positions; 0 where there is none, and so no length limit.
    segments: int
    relative: RelativeConfig | None = None
    conv_size: int = 0  # DeBERTa-v2's convolution beside the first layer.
    conv_activation: str = "tanh"

    @property
    def flops_per_token(self) -> int:
        """The arithmetic of the dense layers in a forward pass."""
        return 2 * self.depth * self.width * (4 * self.width + 2 * self.mlp_width)


@dataclasses.dataclass(frozen=True)
class ClassifierConfig:
    """Dense, activation, dense, on the first token. Output 0 is entailment and output 1 is contradiction."""

    width: int
    activation: str = "tanh"
    pretrained: bool = False


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    encoder: EncoderConfig
    head_width: int
    evidence: Literal["spans", "first_token"] | None  # What the evidence head reads, if there is one.
    feature_count: int
    gate: Literal["soft", "hard"] | None  # How the gated verdict head weighs spans, if there is one.
    classifier: ClassifierConfig | None
