"""A small public encoder whose vectors are close for texts of like meaning."""

import bisect
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
import tokenizers
from flax import nnx
from jaxtyping import Array, Float, Int

from nli4ct_jax.engine import runtime
from nli4ct_jax.models import hub, model
from nli4ct_jax.models.aliases import SENTENCE_ENCODER
from nli4ct_jax.models.encoder import Compute, Encoder, ForwardOptions
from nli4ct_jax.models.pretrained import Pretrained

# The lengths of the compiled shapes. A longer text is cut.
_PACKED, _ALONE = 64, (32, 128)
_CPU_ROWS, _ACCELERATOR_ROWS = 8, 256
_MOST_KEPT = 50_000


class SentenceEncoder:
    def __init__(self, precision: str = "auto"):
        base = Pretrained(SENTENCE_ENCODER)
        # Its config.json is whole, so transformers, which takes seconds to import, has nothing to add.
        base.encoder_config = base.family.config(base.written_config)
        encoder = base.load_encoder()
        self.width = encoder.config.width
        path = hub.fetch(base.name, [hub.TOKENIZER], base.revision) / hub.TOKENIZER
        self._tokenizer = tokenizers.Tokenizer.from_file(str(path))
        self._tokenizer.no_padding()
        compute = Compute(runtime.matmul_dtype(precision, self.width))
        self._hidden = functools.partial(_hidden, nnx.graphdef(encoder), compute, model.parameters(encoder))
        self._rows = _CPU_ROWS if runtime.on_cpu() else _ACCELERATOR_ROWS
        self._kept: dict[str, np.ndarray] = {}

    def prepare(self) -> None:
        """Compiles every shape."""
        for shape in ((self._rows, _PACKED), *((1, length) for length in _ALONE)):
            self._start([], shape)

    def tokens(self, text: str) -> Float[np.ndarray, "tokens width"]:
        """Each token's vector, in its context."""
        ids = self._tokenizer.encode(text).ids[: _ALONE[-1]]
        return self._start([[ids]], (1, next(length for length in _ALONE if len(ids) <= length)))()[0]

    def vectors(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        """Of unit length, and zero for an empty text."""
        if len(self._kept) > _MOST_KEPT:
            self._kept.clear()
        new = [text for text in dict.fromkeys(texts) if text and text not in self._kept]
        encoded = [each.ids[:_PACKED] for each in self._tokenizer.encode_batch(new)]
        batches = itertools.batched(_packed(list(map(len, encoded)), _PACKED), self._rows, strict=False)
        started = (
            (rows, self._start([[encoded[number] for number in row] for row in rows], (self._rows, _PACKED)))
            for rows in batches
        )
        for rows, result in runtime.one_ahead(started):
            for number, hidden in zip(itertools.chain(*rows), result(), strict=True):
                self._kept[new[number]] = unit_length(hidden.mean(0))
        blank = np.zeros(self.width, np.float32)
        return np.array([self._kept.get(text, blank) for text in texts]).reshape(len(texts), self.width)

    def _start(self, rows: Sequence[Sequence[list[int]]], shape: tuple[int, int]) -> Callable[[], list[np.ndarray]]:
        """Returns a function that waits for the token vectors of each text of each row."""
        token_ids, places, spans = np.zeros(shape, np.int32), np.zeros(shape, np.int32), []
        for number, row in enumerate(rows):
            for ids, end in zip(row, itertools.accumulate(map(len, row)), strict=True):
                spans.append(span := (number, slice(end - len(ids), end)))
                token_ids[span], places[span] = ids, range(len(ids))
        hidden = self._hidden(token_ids, places)
        return lambda: [np.asarray(hidden)[span] for span in spans]


def _packed(sizes: Sequence[int], length: int) -> Iterator[list[int]]:
    """The texts of each row, which takes the longest that still fits until none does."""
    left = sorted(range(len(sizes)), key=sizes.__getitem__)
    while left:
        row, room = [], length
        while fitting := bisect.bisect(left, room, key=sizes.__getitem__):
            row.append(left.pop(fitting - 1))
            room -= sizes[row[-1]]
        yield row


def unit_length(x: Float[np.ndarray, "... width"]) -> Float[np.ndarray, "... width"]:
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _hidden(
    graph: nnx.GraphDef,
    compute: Compute,
    params: model.Params,
    token_ids: Int[Array, "rows length"],
    places: Int[Array, "rows length"],
) -> Float[Array, "rows length width"]:
    encoder = model.with_parameters(graph, params)
    assert isinstance(encoder, Encoder)
    return encoder.packed(token_ids, places, ForwardOptions(compute=compute))
