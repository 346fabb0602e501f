"""Turns users' text into token ids, none of which is a control token."""

import dataclasses
import functools

import tokenizers

Tokens = tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class ControlTokens:
    """What a model puts around a pair of texts: `start first middle second end`."""

    start: Tokens
    middle: Tokens
    end: Tokens
    separator: int
    unknown: int | None


def control_tokens(backend: tokenizers.Tokenizer, separator: int, unknown: int | None) -> ControlTokens:
    """Read off the tokenizer's own encoding of a pair. GPT-2's adds nothing, and gets separators."""
    backend.no_truncation()
    backend.no_padding()
    pair = backend.encode("a", "a")
    first, second = ([i for i, text in enumerate(pair.sequence_ids) if text == number] for number in (0, 1))
    start, middle, end = pair.ids[: first[0]], pair.ids[first[-1] + 1 : second[0]], pair.ids[second[-1] + 1 :]
    return ControlTokens(tuple(start), tuple(middle) or (separator,), tuple(end) or (separator,), separator, unknown)


class Tokenizer:
    def __init__(self, backend: tokenizers.Tokenizer, control: ControlTokens):
        # A tokenizer.json may carry the truncation and padding of whoever saved it.
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True
        self.backend = backend
        self.control = control
        added = backend.get_added_tokens_decoder()
        self._reserved = {i: token.content for i, token in added.items() if token.special and i != control.unknown}
        self._spaced = isinstance(backend.pre_tokenizer, tokenizers.pre_tokenizers.ByteLevel)
        # Many claims share a trial, and many trials share lines.
        self.encode = functools.lru_cache(maxsize=1 << 17)(self._encode)

    def _encode(self, text: str, opens: bool = False) -> Tokens:
        """Unless the text `opens` its segment it follows a space, which byte-level vocabularies make part of a word."""
        text = text.strip()
        space = " " if text and self._spaced and not opens else ""
        ids = self.backend.encode(space + text, add_special_tokens=False).ids
        if self._reserved.keys().isdisjoint(ids):
            return tuple(ids)
        # A SentencePiece vocabulary holds "[SEP]" as an ordinary piece, so it comes through even as plain text.
        return tuple(piece for i in ids for piece in (self._spell(i) if i in self._reserved else (i,)))

    def _spell(self, reserved_id: int) -> list[int]:
        name = self._reserved[reserved_id]
        ids = self.backend.encode(f"{name[0]} {name[1:]}", add_special_tokens=False).ids
        return [i for i in ids if i not in self._reserved]
