"""Turns users' text into token ids, none of which is a control token."""

import dataclasses
import functools

import tokenizers

Tokens = tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class ControlTokens:
    start: int
    separator: int
    unknown: int | None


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
        # Many claims share a trial, and many trials share lines.
        self.encode = functools.lru_cache(maxsize=1 << 17)(self._encode)

    def _encode(self, text: str) -> Tokens:
        ids = self.backend.encode(text.strip(), add_special_tokens=False).ids
        if self._reserved.keys().isdisjoint(ids):
            return tuple(ids)
        # A SentencePiece vocabulary holds "[SEP]" as an ordinary piece, so it comes through even as plain text.
        return tuple(piece for i in ids for piece in (self._spell(i) if i in self._reserved else (i,)))

    def _spell(self, reserved_id: int) -> list[int]:
        name = self._reserved[reserved_id]
        ids = self.backend.encode(f"{name[0]} {name[1:]}", add_special_tokens=False).ids
        return [i for i in ids if i not in self._reserved]
