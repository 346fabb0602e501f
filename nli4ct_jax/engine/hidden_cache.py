"""The output of the frozen layers below the adapters, computed once for each example and kept on disk."""

import hashlib
import pathlib
import zlib
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from nli4ct_jax.core import files, progress
from nli4ct_jax.engine import forward
from nli4ct_jax.engine.devices import hosts
from nli4ct_jax.engine.devices.feed import Feed
from nli4ct_jax.engine.inputs.examples import Example

_CHECKSUM_BYTES = 4


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content, 1).to_bytes(_CHECKSUM_BYTES)


class HiddenCache:
    """An entry's path holds all that its content depends on, so a stale one is never found and runs can share them."""

    def __init__(self, network: forward.Network, weights_digest: str):
        self._network = network
        origin = repr((weights_digest, network.config.encoder, network.config.frozen_layers, network.compute.dtype))
        self._folder = files.cache_folder() / "hidden" / hashlib.sha256(origin.encode()).hexdigest()[:32]

    def fill(self, examples: Sequence[Example], window: int, between_batches: Callable[[], None]) -> None:
        if not examples:
            return
        distinct = list({self._path(example): example for example in examples}.values())
        absent = hosts.largest([not self._holds(example) for example in distinct])
        missing = [example for example, is_absent in zip(distinct, absent, strict=True) if is_absent]
        if not missing:
            return
        tokens = sum(len(example.token_ids) for example in missing)
        with progress.bar("Caching the frozen layers", tokens, "tokens", leave=False) as bar:
            for chosen, batch in self._network.run(forward.frozen_step, Feed(missing, self._network.config), window):
                for example, hidden in zip((missing[i] for i in chosen), batch, strict=False):
                    content = hidden[: len(example.token_ids)].tobytes()
                    files.write_whole(self._path(example), _checksum(content) + content, is_durable=False)
                    bar.update(len(example.token_ids))
                between_batches()

    def read(self, example: Example) -> Float[np.ndarray, "tokens width"]:
        path = self._path(example)
        with files.reading(path):
            return np.fromfile(path, np.float16, offset=_CHECKSUM_BYTES).reshape(len(example.token_ids), -1)

    def _holds(self, example: Example) -> bool:
        """A crash can leave a file of the right size that is full of zeros."""
        path = self._path(example)
        stored = files.read_bytes(path) if path.exists() else b""
        return stored[:_CHECKSUM_BYTES] == _checksum(stored[_CHECKSUM_BYTES:])

    def _path(self, example: Example) -> pathlib.Path:
        key = example.token_ids.tobytes() + example.second_segment.to_bytes(4)
        return self._folder / hashlib.sha256(key).hexdigest()[:32]
