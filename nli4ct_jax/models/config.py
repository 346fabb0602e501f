"""What a model is made of: plain, hashable dataclasses that a run folder stores."""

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
    """BERT, and the ways in which other families depart from it."""

    vocab_size: int  # 0 in a decoder, which borrows its encoder's words.
    width: int
    depth: int
    heads: int
    mlp_width: int
    activation: str
    norm_epsilon: float
    max_positions: int  # The longest input; 0 where there are no absolute positions, and so no limit.
    segments: int
    relative: RelativeConfig | None = None
    conv_size: int = 0  # DeBERTa-v2's convolution beside the first layer.
    conv_activation: str = "tanh"
    first_position: int = 0  # RoBERTa and BART leave the first rows of their position tables unused.
    embedding_width: int = 0  # ALBERT and small ELECTRAs embed narrowly, and then project.
    tasks: int = 0  # ERNIE 3 adds the first row of a table of tasks to every token.
    shares_layers: bool = False  # ALBERT runs one layer again and again.
    causal: bool = False
    norm_first: bool = False  # GPT-2 normalises each branch's input and the final output, and nothing else.
    decoder: "EncoderConfig | None" = None  # BART's, which reads the same tokens after `decoder_start`.
    decoder_start: int = 0

    @property
    def reads_last_token(self) -> bool:
        """Whether the last token stands for the whole input, as the first does in BERT."""
        return self.causal or self.decoder is not None

    @property
    def flops_per_token(self) -> int:
        """The arithmetic of the dense layers in a forward pass."""
        own = 2 * self.depth * self.width * ((4 if self.vocab_size else 8) * self.width + 2 * self.mlp_width)
        return own + (self.decoder.flops_per_token if self.decoder else 0)


@dataclasses.dataclass(frozen=True)
class AdapterConfig:
    """Low-rank additions to every matrix of the top layers. The rest of the encoder is frozen."""

    layers: int
    rank: int


@dataclasses.dataclass(frozen=True)
class ClassifierConfig:
    """The family's own sequence classifier. Its outputs are entailment, contradiction and maybe neutral."""

    activation: str | None  # After its hidden layer; None where it is one matrix and no more.
    pretrained: bool = False
    classes: int = 2


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    encoder: EncoderConfig
    head_width: int
    evidence: Literal["spans", "first_token"] | None  # What the evidence head reads, if there is one.
    feature_count: int
    gate: Literal["soft", "hard"] | None  # How the gated verdict head weighs spans, if there is one.
    classifier: ClassifierConfig | None
    adapter: AdapterConfig | None = None
    readers: int = 0  # Small transformers over the lines, as the frozen layers leave them.

    def is_new_head(self, parameter: str) -> bool:
        """Whether a parameter belongs to a head that the base checkpoint does not have."""
        kept = self.classifier and self.classifier.pretrained
        return not parameter.startswith(("encoder.", "classifier.") if kept else "encoder.")

    @property
    def frozen_layers(self) -> int:
        """The layers at the bottom whose output never changes in training."""
        return self.encoder.depth - self.adapter.layers if self.adapter else 0
