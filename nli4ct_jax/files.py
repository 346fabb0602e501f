"""Reading JSON strictly, and writing files whole."""

import collections
import json
import os
import pathlib
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from typing import TYPE_CHECKING, Any

from nli4ct_jax.errors import UserError

if TYPE_CHECKING:
    from etils import epath

# A search page of a thousand registry records, the largest file that anyone has cause to pass, is about half of this.
MAX_BYTES = 256 << 20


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
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: byte {error.start} is not UTF-8 text. Save the file as UTF-8.") from error
    except (zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is not a folder or a whole zip file ({error}). Check the path.") from error


@contextmanager
def writing(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. Check the place and its room.") from error


def parse_json(text: str | bytes, source: object, first_line: int = 1) -> Any:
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


def read_bytes(path: "Traversable | epath.Path") -> bytes:
    with reading(path), path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 20} MB. Split it.")
    return content


def read_json(path: "Traversable | epath.Path") -> Any:
    with reading(path):
        return parse_json(read_bytes(path), path)


def check_destination(flag: str, path: pathlib.Path, kind: str, is_earlier: Callable[[pathlib.Path], bool]) -> None:
    """Refuses, before any work, a path that cannot be written or that holds anything but earlier output of its kind."""
    with writing(path):
        if path.exists() and not (path.is_file() and (not path.stat().st_size or is_earlier(path))):
            raise UserError(f"--{flag}={path} exists and is not {kind}. Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()


def write_whole(path: "pathlib.Path | epath.Path", content: bytes) -> None:
    """Writes `path` so that a reader, or a crash, finds the old file or the new one and never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    with writing(path):
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
