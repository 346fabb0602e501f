"""What a model is given."""

from typing import Any, NamedTuple

from jaxtyping import Float, Int


class Batch(NamedTuple):
    """Rows of examples, on the host or on devices. A filler row has no tokens and no labels."""

    token_ids: Int[Any, "*rows length"]
    span_ids: Int[Any, "*rows length"]
    token_count: Int[Any, " *rows"]
    second_segment: Int[Any, " *rows"]
    span_count: Int[Any, " *rows"]
    features: Float[Any, "*rows slots features"]
    evidence: Int[Any, "*rows slots"]
    verdict: Int[Any, " *rows"]
    neutral: Int[Any, " *rows"]  # Of a false claim: 1 if the premise is only silent on it, 0 if it conflicts.
    hidden: Float[Any, "*rows length width"] | None = None  # The output of frozen layers, where it is cached.
