"""Files of results. One is replaced only if it is still, byte for byte, what this program wrote."""

import contextlib
import hashlib
import logging
import os
import pathlib
import tempfile
from collections.abc import Sequence

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError

log = logging.getLogger(__name__)


class Output:
    def __init__(self, flag: str, name: str | os.PathLike[str], suffixes: Sequence[str]):
        """Refuses, before any work, a path that cannot be written or must not be."""
        self.path, self._place = pathlib.Path(name).expanduser(), f"--{flag}={name}"
        self.suffix = self.path.suffix.lower()
        if self.suffix not in suffixes:
            raise UserError(f"{self._place}: give a name that ends in {' or '.join(suffixes)}.")
        self._check()
        with files.writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path.parent).close()

    def write(self, content: bytes | str) -> None:
        self._check()  # Again, since someone may have saved it while the claims were being checked.
        content = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        with contextlib.suppress(UserError):  # Without a cache, the file is only never replaced.
            files.write_whole(_receipt(content), b"", is_durable=False)
        files.write_whole(self.path.resolve(), content)
        log.info("Wrote %s.", self.path)

    def _check(self) -> None:
        if not os.path.lexists(self.path):
            return
        content = files.read_bytes(self.path) if self.path.is_file() else None
        if content is None or (content and not _receipt(content).exists()):
            raise UserError(
                f"{self._place} exists, and is not an unchanged file that nli4ct wrote on this machine. "
                "Choose another name, or remove it."
            )


def _receipt(content: bytes) -> pathlib.Path:
    return files.cache_folder() / "written" / hashlib.sha256(content).hexdigest()
