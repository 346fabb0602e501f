"""A run folder: what it records, and where. docs/formats.md describes it for users."""

import contextlib
import dataclasses
import gzip
import json
import os
import pathlib
import zlib
from collections.abc import Callable, Iterator, Mapping

import filelock
import pydantic
import tokenizers
from etils import epath

from nli4ct_jax import files
from nli4ct_jax.config import TrainConfig
from nli4ct_jax.devices import hosts
from nli4ct_jax.errors import UserError, some_of
from nli4ct_jax.inference.ensemble import Thresholds
from nli4ct_jax.inputs.layouts import Stage
from nli4ct_jax.inputs.tokenizer import ControlTokens, Tokenizer
from nli4ct_jax.models.config import ModelConfig

FORMAT_VERSION = 2
SHIPPED = str(pathlib.Path(__file__).parent.parent / "shipped")
_LOCK = ".lock"


@dataclasses.dataclass(frozen=True)
class RunRecord:
    """The content of run.json."""

    format_version: int
    config: TrainConfig
    data_digest: str
    control_tokens: ControlTokens
    models: dict[Stage, ModelConfig]
    thresholds: Thresholds
    base_digests: dict[Stage, str]  # Of the weights under the adapters, which the folder does not hold.
    temperature: float = 1.0  # Divides the verdict's logit.


class RunFolder:
    def __init__(self, location: str):
        self.name = location
        self._is_local = files.is_local(location)
        # Orbax needs an absolute path.
        self.path = epath.Path(os.path.abspath(os.path.expanduser(location)) if self._is_local else location)
        self.metrics = self.path / "metrics.jsonl"
        self.plot = self.path / "training.png"
        self._record = self.path / "run.json"
        # The base checkpoint's config and tokenizer, as Hugging Face saves them.
        self.base = self.path / "base"
        self._tokenizer = self.base / "tokenizer.json"
        self.packed_tokenizer = self.path / "tokenizer.json.gz"

    def best(self, stage: Stage) -> epath.Path:
        return self.path / stage / "best"

    def latest(self, stage: Stage) -> epath.Path:
        return self.path / stage / "latest"

    def finished_mark(self, stage: Stage) -> epath.Path:
        return self.path / stage / "finished"

    def packed(self, stage: Stage) -> epath.Path:
        """In a packed run, this takes the place of the stage's folder."""
        return self.path / f"{stage}.safetensors"

    def record(self) -> RunRecord:
        if not self._record.exists():
            raise UserError(f"{self.name} is not a run folder: it has no run.json. Pass the --out of a training run.")
        stored = files.read_json(self._record)
        version = stored.get("format_version") if isinstance(stored, dict) else None
        # Version 1 differs only in lacking fields, whose defaults are what it did.
        if version not in range(1, FORMAT_VERSION + 1):
            raise UserError(
                f"{self._record} has the format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade nli4ct_jax, or pass another run."
            )
        try:
            return pydantic.TypeAdapter(RunRecord).validate_python(stored)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise UserError(f"{self._record} is damaged at {place} ({first['msg']}). Copy the run again.") from error

    def exists(self) -> bool:
        return self._record.exists()

    def has_tokenizer(self) -> bool:
        return self._tokenizer.exists()

    def tokenizer(self, record: RunRecord) -> Tokenizer:
        is_packed = self.packed_tokenizer.exists()
        path = self.packed_tokenizer if is_packed else self._tokenizer
        content = files.read_bytes(path)
        try:
            content = gzip.decompress(content) if is_packed else content
            return Tokenizer(tokenizers.Tokenizer.from_buffer(content), record.control_tokens)
        except (ValueError, OSError, EOFError, zlib.error) as error:
            raise UserError(f"{path} is damaged ({error}). Copy the run again.") from error

    def write_record(self, record: RunRecord) -> None:
        files.write_whole(self._record, (json.dumps(dataclasses.asdict(record), indent=2) + "\n").encode())

    def resumable_record(self, config: TrainConfig, data_digest: str) -> RunRecord | None:
        """The record of this very run, or None where the folder is unused. Anything else in it is refused."""
        if not self.path.exists():
            return None
        if not self.path.is_dir():
            raise UserError(f"--out={self.name} is a file. Name a new or empty folder.")
        if not self._record.exists():
            names = sorted(path.name for path in self.path.iterdir() if not path.name.startswith((_LOCK, ".run.json")))
            if names:
                raise UserError(f"--out={self.name} holds other files ({some_of(names)}). Name a new or empty folder.")
            return None
        if self.packed_tokenizer.exists():
            raise UserError(f"--out={self.name} is a packed run, which only predicts. Name a new or empty folder.")
        record = self.record()
        differences = record.config.differences(config)
        if record.data_digest != data_digest:
            differences.insert(0, "it was trained on other data")
        if differences:
            raise UserError(
                f"--out={self.name} holds another run: {some_of(differences, 5)}. "
                "Repeat its settings to resume it, or name another folder."
            )
        return record

    @contextlib.contextmanager
    def training(self, record: RunRecord, base_files: Callable[[], Mapping[str, bytes]]) -> Iterator[None]:
        """Makes the folder if it is new, and keeps other trainers out of it."""
        with contextlib.ExitStack() as stack:
            hosts.wait_for_all("before making the run folder")
            if hosts.is_leader():
                with files.writing(self.name):
                    self.path.mkdir(parents=True, exist_ok=True)
                    self._lock(stack)
                    self._fill(record, base_files)
            hosts.wait_for_all("after making the run folder")
            yield

    def _lock(self, stack: contextlib.ExitStack) -> None:
        try:
            if self._is_local:
                stack.enter_context(filelock.FileLock(os.fspath(self.path / _LOCK), blocking=False))
        except filelock.Timeout as error:
            raise UserError(f"Another process is training in {self.name}. Wait, or change --out.") from error

    def _fill(self, record: RunRecord, base_files: Callable[[], Mapping[str, bytes]]) -> None:
        # Looked at again under the lock, since another trainer may have been here while this one was starting.
        if self.resumable_record(record.config, record.data_digest) is None:
            self.write_record(record)
        if not self.has_tokenizer():
            self.base.mkdir(exist_ok=True)
            # The tokenizer goes last, since it stands for the others.
            for name, content in sorted(base_files().items(), key=lambda item: item[0] == self._tokenizer.name):
                files.write_whole(self.base / name, content)
