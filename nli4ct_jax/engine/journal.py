"""Keeps each batch's probabilities on disk until a long prediction ends, so that a stopped one goes on."""

import contextlib
import hashlib
import io
import logging
import pathlib
import shutil
import zipfile
from collections.abc import Iterable, Iterator

import numpy as np

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError
lazy from nli4ct_jax.engine.inputs.examples import Example
lazy from nli4ct_jax.models.model import Logits

log = logging.getLogger(__name__)


class Journal:
    """An entry is found by a digest of the weights and the tokens, and holds only numbers."""

    def __init__(self, folder: pathlib.Path):
        self._folder = folder

    def path(self, weights: str, examples: Iterable[Example], shape: tuple[int, ...]) -> pathlib.Path:
        digest = hashlib.sha256(ascii((weights, shape)).encode())
        for example in examples:
            digest.update(example.token_ids.tobytes() + example.span_ids.tobytes() + example.features.tobytes())
        return self._folder / f"{digest.hexdigest()[:32]}.npz"

    def read(self, path: pathlib.Path) -> Logits | None:
        try:
            with np.load(path) as stored:
                return Logits(*map(stored.get, Logits._fields))
        except OSError, ValueError, EOFError, zipfile.BadZipFile:
            return None

    def write(self, path: pathlib.Path, found: Logits) -> None:
        content = io.BytesIO()
        np.savez(content, **{name: value for name, value in found._asdict().items() if value is not None})
        with contextlib.suppress(UserError):  # Without a cache there is only no going on.
            files.write_whole(path, content.getvalue(), is_durable=False)


@contextlib.contextmanager
def journal(command: object) -> Iterator[Journal]:
    """The journal of a command, which is removed only if the block ends well."""
    folder = files.cache_folder() / "unfinished" / hashlib.sha256(ascii(command).encode()).hexdigest()[:32]
    if folder.exists():
        log.info("Going on from where this command was stopped.")
    try:
        yield Journal(folder)
    except KeyboardInterrupt:
        log.info("Stopped. Run the same command to go on from here.")
        raise
    shutil.rmtree(folder, ignore_errors=True)
