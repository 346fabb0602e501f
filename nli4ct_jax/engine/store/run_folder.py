"""A run folder: what it records, and where. docs/formats.md describes it for users."""

import contextlib
import dataclasses
import gzip
import json
import os
import zlib
from collections.abc import Callable, Iterator, Mapping

import pydantic
import tokenizers
from etils import epath
lazy import filelock
lazy import fsspec.config

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError, some_of
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.devices import hosts
from nli4ct_jax.engine.ensemble import Thresholds
from nli4ct_jax.engine.inputs.layouts import Stage
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.tokenizer import ControlTokens, Tokenizer

FORMAT_VERSION = 3
_LOCK = ".lock"


@dataclasses.dataclass(frozen=True)
class RunManifest:
    """The content of run.json."""

    format_version: int
    config: TrainConfig
    data_digest: str
    control_tokens: ControlTokens
    models: dict[Stage, ModelConfig]
    thresholds: Thresholds
    base_digests: dict[Stage, str]  # Of the weights under the adapters, which the folder does not hold.
    temperature: float = 1.0  # Divides the verdict's logit.
    base_revision: str | None = None  # The commit of a base checkpoint from the hub.


class RunFolder:
    def __init__(self, location: str):
        self.name = location
        self._is_local = files.is_local(location)
        if not self._is_local:
            # gcsfs would keep a listing for good, and so never see the folder that another host makes for a step.
            fsspec.config.conf.setdefault("gcs", {})["use_listings_cache"] = False
        # Orbax needs an absolute path.
        self.path = epath.Path(os.path.abspath(os.path.expanduser(location)) if self._is_local else location)
        self.metrics = self.path / "metrics.jsonl"
        self.plot = self.path / "training.png"
        self._manifest = self.path / "run.json"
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

    def last_change(self, stage: Stage) -> tuple[str, float]:
        """Tells the stage's present weights from any that it had before."""
        path = self.packed(stage) if self.packed(stage).exists() else self.best(stage)
        return str(path), max(each.stat().mtime for each in (path, self._manifest))

    def manifest(self) -> RunManifest:
        if not self._manifest.exists():
            raise UserError(f"{self.name} is not a run folder: it has no run.json. Pass the --out of a training run.")
        stored = files.read_json(self._manifest)
        version = stored.get("format_version") if isinstance(stored, dict) else None
        # Earlier versions differ only in lacking fields, whose defaults are what they did.
        if version not in range(1, FORMAT_VERSION + 1):
            raise UserError(
                f"{self._manifest} has the format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade nli4ct_jax, or pass another run."
            )
        try:
            return pydantic.TypeAdapter(RunManifest).validate_python(stored)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise UserError(f"{self._manifest} is damaged at {place} ({first['msg']}). Copy the run again.") from error

    def exists(self) -> bool:
        return self._manifest.exists()

    def has_tokenizer(self) -> bool:
        return self._tokenizer.exists()

    def tokenizer(self, manifest: RunManifest) -> Tokenizer:
        is_packed = self.packed_tokenizer.exists()
        path = self.packed_tokenizer if is_packed else self._tokenizer
        content = files.read_bytes(path)
        try:
            content = gzip.decompress(content) if is_packed else content
            return Tokenizer(tokenizers.Tokenizer.from_buffer(content), manifest.control_tokens)
        except (ValueError, OSError, EOFError, zlib.error) as error:
            raise UserError(f"{path} is damaged ({error}). Copy the run again.") from error

    def write_manifest(self, manifest: RunManifest) -> None:
        files.write_whole(self._manifest, (json.dumps(dataclasses.asdict(manifest), indent=2) + "\n").encode())

    def resumable_manifest(self, config: TrainConfig, data_digest: str) -> RunManifest | None:
        """The manifest of this very run, or None where the folder is unused. Anything else in it is refused."""
        if not self.path.exists():
            return None
        if not self.path.is_dir():
            raise UserError(f"--out={self.name} is a file. Name a new or empty folder.")
        if not self._manifest.exists():
            names = sorted(path.name for path in self.path.iterdir() if not path.name.startswith((_LOCK, ".run.json")))
            if names:
                raise UserError(f"--out={self.name} holds other files ({some_of(names)}). Name a new or empty folder.")
            return None
        if self.packed_tokenizer.exists():
            raise UserError(f"--out={self.name} is a packed run, which only predicts. Name a new or empty folder.")
        manifest = self.manifest()
        differences = manifest.config.differences(config)
        if manifest.data_digest != data_digest:
            differences.insert(0, "it was trained on other data")
        if differences:
            raise UserError(
                f"--out={self.name} holds another run: {some_of(differences, 5)}. "
                "Repeat its settings to resume it, or name another folder."
            )
        return manifest

    @contextlib.contextmanager
    def training(self, manifest: RunManifest, base_files: Callable[[], Mapping[str, bytes]]) -> Iterator[None]:
        """Makes the folder if it is new, and keeps other trainers out of it."""
        with contextlib.ExitStack() as stack:
            hosts.wait_for_all("before making the run folder")
            if hosts.is_leader():
                with files.writing(self.name):
                    self.path.mkdir(parents=True, exist_ok=True)
                    self._lock(stack)
                    self._fill(manifest, base_files)
            hosts.wait_for_all("after making the run folder")
            yield

    def _lock(self, stack: contextlib.ExitStack) -> None:
        try:
            if self._is_local:
                stack.enter_context(filelock.FileLock(os.fspath(self.path / _LOCK), blocking=False))
        except filelock.Timeout as error:
            raise UserError(f"Another process is training in {self.name}. Wait, or change --out.") from error

    def _fill(self, manifest: RunManifest, base_files: Callable[[], Mapping[str, bytes]]) -> None:
        # Looked at again under the lock, since another trainer may have been here while this one was starting.
        if self.resumable_manifest(manifest.config, manifest.data_digest) is None:
            self.write_manifest(manifest)
        if not self.has_tokenizer():
            self.base.mkdir(exist_ok=True)
            # The tokenizer goes last, since it stands for the others.
            for name, content in sorted(base_files().items(), key=lambda item: item[0] == self._tokenizer.name):
                files.write_whole(self.base / name, content)
