"""The output of the frozen layers below the adapters, computed once for each example and kept on disk."""

import hashlib
import pathlib
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from nli4ct_jax import files
from nli4ct_jax.devices import hosts
from nli4ct_jax.devices.feed import Feed
from nli4ct_jax.inference import forward
from nli4ct_jax.inputs.examples import Example
from nli4ct_jax.reporting import progress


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
        with files.writing(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
        tokens = sum(len(example.token_ids) for example in missing)
        with progress.bar("Caching the frozen layers", tokens, "tokens", leave=False) as bar:
            for chosen, batch in self._network.run(forward.frozen_step, Feed(missing, self._network.config), window):
                for example, hidden in zip((missing[i] for i in chosen), batch, strict=False):
                    files.write_whole(self._path(example), hidden[: len(example.token_ids)].tobytes())
                    bar.update(len(example.token_ids))
                between_batches()

    def read(self, example: Example) -> Float[np.ndarray, "tokens width"]:
        path = self._path(example)
        with files.reading(path):
            return np.fromfile(path, np.float16).reshape(len(example.token_ids), -1)

    def _holds(self, example: Example) -> bool:
        path, size = self._path(example), 2 * len(example.token_ids) * self._network.config.encoder.width
        return path.exists() and path.stat().st_size == size

    def _path(self, example: Example) -> pathlib.Path:
        key = example.token_ids.tobytes() + example.second_segment.to_bytes(4)
        return self._folder / hashlib.sha256(key).hexdigest()[:32]
