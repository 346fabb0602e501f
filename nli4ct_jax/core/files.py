"""Reading text and JSON strictly, and writing files whole."""

import collections
import json
import math
import os
import pathlib
import re
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from typing import Any

lazy import charset_normalizer
lazy from etils import epath

from nli4ct_jax.core.errors import UserError

# A search page of a thousand registry records, the largest file that anyone has cause to pass, is about half of this.
MAX_BYTES = 256 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def cache_folder() -> pathlib.Path:
    """Where downloads and compiled programs are kept."""
    if chosen := os.environ.get("NLI4CT_CACHE"):
        return pathlib.Path(chosen)
    return pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache") / "nli4ct_jax"


def is_local(path: object) -> bool:
    """False for a path such as gs://bucket/run."""
    return "://" not in str(path)


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turns the ways in which reading `path` can fail into a message."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}. Check the path.") from error
    except (zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is not a folder or a whole zip file ({error}). Check the path.") from error


@contextmanager
def writing(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. Check the place and its room.") from error


def parse_json(text: str, source: object, first_line: int = 1) -> Any:
    """Parses JSON, refusing a repeated key: the standard parser would keep the last and lose a claim."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            [(key, _)] = collections.Counter(key for key, _ in pairs).most_common(1)
            raise UserError(f"{source}: {key!r} is repeated. Each id and each field may appear only once.")
        return fields

    try:
        return json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise UserError(f"{source}, {place}: broken JSON ({error.msg}). Mend the file there.") from error
    except RecursionError as error:
        raise UserError(f"{source}: the JSON is nested too deeply to be claims or trials. Check the path.") from error


def read_bytes(path: Traversable | epath.Path, limit: int = MAX_BYTES) -> bytes:
    with reading(path), path.open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise UserError(f"{path} is over the limit of {limit >> 20} MB. Split it.")
    return content


def read_json(path: Traversable | epath.Path) -> Any:
    return parse_json(read_text(path), path)


def read_text(path: Traversable | epath.Path) -> str:
    return decode(read_bytes(path), path)


def decode(content: bytes, source: object) -> str:
    """In the first of the encodings that fits. Left to choose, the library takes some short files for another."""
    fitting = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    found = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if found is None or "\0" in str(found):
        raise UserError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Save the file as UTF-8.")
    if found.encoding == "cp1252" and re.search(b"\xe2[\x80-\x89][\x80-\xbf]", content):  # A dash, a quote or ≥.
        raise UserError(f"{source} mixes UTF-8 with another encoding. Save the file again as UTF-8.")
    return re.sub("\r(?!\n)", "\n", str(found).removeprefix("\ufeff"))  # CRLF stays, so that offsets hold.


def write_whole(path: pathlib.Path | epath.Path, content: bytes | memoryview, is_durable: bool = True) -> None:
    """Writes `path` so that a reader, or a crash, finds the old file or the new one and never a part.

    A file that has a checksum of its own need not be `is_durable`, which waits for the disk.
    """
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                if is_local(path) and path.exists():
                    shutil.copymode(path, draft)
                file.write(content)
                if is_durable and is_local(path):
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
