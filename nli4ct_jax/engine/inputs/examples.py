"""An example, and the template that arranges a claim and pieces of lines into one."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float, Int

from nli4ct_jax.models.tokenizer import ControlTokens, Tokens

# Stands for a label, or a span, that is not there.
ABSENT = -1
# A row of L tokens has L / 4 span slots, so a piece takes the room of at least 4 tokens.
TOKENS_PER_SLOT = 4


@dataclasses.dataclass(frozen=True, slots=True)
class Piece:
    """A line, or a part of one that is too long to read at once."""

    line: int  # Counted through both trials, as in `Claim.places`.
    trial: int
    tokens: Tokens
    opens_line: bool = True


@dataclasses.dataclass(frozen=True, slots=True)
class Example:
    token_ids: Int[np.ndarray, " tokens"]
    span_ids: Int[np.ndarray, " tokens"]  # The span that each token belongs to, or ABSENT.
    second_segment: int  # Where the second text of the pair begins.
    lines: Int[np.ndarray, " spans"]  # The line that each span is from.
    features: Float[np.ndarray, "spans features"]
    evidence: Int[np.ndarray, " spans"]  # 1, 0 or ABSENT.
    verdict: int  # 1 for Entailment, 0 or ABSENT.
    is_whole: bool  # Whether it holds all that its verdict is to be drawn from.
    neutral: int = ABSENT  # As in `Batch`.

    @property
    def size(self) -> int:
        """The length of the shortest row that holds it."""
        return max(len(self.token_ids), TOKENS_PER_SLOT * len(self.lines))


@dataclasses.dataclass(frozen=True)
class Template:
    """`[CLS] premise [SEP] claim [SEP]`, or the reverse, where the premise is a preamble and each trial's lines."""

    control: ControlTokens
    claim: Tokens
    claim_first: bool = False
    preamble: Tokens = ()
    openers: tuple[Tokens, ...] = ((), ())  # Before each trial's first line.
    joiner: Tokens = ()  # Between two lines of one trial.

    @property
    def overhead(self) -> int:
        """The tokens that an example has whatever its lines."""
        control = self.control
        return sum(map(len, (control.start, control.middle, control.end, self.claim, self.preamble, *self.openers)))

    def cost(self, pieces: Iterable[Piece]) -> int:
        return sum(max(len(piece.tokens) + len(self.joiner), TOKENS_PER_SLOT) for piece in pieces)

    def arrange(self, pieces: Sequence[Piece], context: Sequence[Piece] = ()) -> tuple[list[int], list[int], int]:
        """Token ids, span ids and the start of the second segment. `context` comes first, and is in no span."""
        ids = [*self.control.start]
        if self.claim_first:
            ids += self.claim + self.control.middle
        premise_start = len(ids)
        ids += self.preamble
        spans = [ABSENT] * len(ids)
        trial = None
        for number, piece in enumerate((*context, *pieces), start=-len(context)):
            if piece.trial != trial:
                ids += self.openers[piece.trial]
            elif piece.opens_line:
                ids += self.joiner
            trial = piece.trial
            spans += [ABSENT] * (len(ids) - len(spans)) + [max(number, ABSENT)] * len(piece.tokens)
            ids += piece.tokens
        ids += self.control.end if self.claim_first else self.control.middle
        second_segment = premise_start if self.claim_first and self.control.middle else len(ids)
        if not self.claim_first:
            ids += self.claim + self.control.end
        return ids, spans + [ABSENT] * (len(ids) - len(spans)), second_segment
