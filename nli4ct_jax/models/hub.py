"""The files of a Hugging Face checkpoint, on the hub or in a folder."""

import contextlib
import functools
import hashlib
import pathlib
import pickle
from collections.abc import Iterator, Mapping
from typing import Any

import ml_dtypes  # noqa: F401 (teaches NumPy the bfloat16 in which some checkpoints are stored)
import numpy as np
import safetensors
import tqdm.auto
lazy import huggingface_hub
lazy import torch

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.models.aliases import MODEL_ALIASES, REVISIONS

CONFIG, TOKENIZER = "config.json", "tokenizer.json"
_SAFETENSORS, _SHARDS, _PICKLE = "model.safetensors", "model-*.safetensors", "pytorch_model.bin"


class _Bar(tqdm.auto.tqdm):
    """Appears only once a download takes time, and so not for files that are in the cache."""

    def __init__(self, *args: Any, **kwargs: Any):
        kwargs.update(delay=2, disable=None)
        super().__init__(*args, **kwargs)


def fetch(name: str, patterns: list[str], revision: str | None = None) -> pathlib.Path:
    """A folder with those files of the checkpoint that match."""
    folder = pathlib.Path(name).expanduser()
    if folder.is_dir():
        return folder
    try:
        # A config or weights that are in the cache are used without asking the hub, which may be slow or out of reach.
        cached = patterns in (
            [CONFIG],
            [TOKENIZER],
            [_SAFETENSORS, _SHARDS],
        ) and huggingface_hub.try_to_load_from_cache(name, patterns[0], revision=revision)
        if isinstance(cached, str):
            return pathlib.Path(cached).parent
        return pathlib.Path(
            huggingface_hub.snapshot_download(name, revision=revision, allow_patterns=patterns, tqdm_class=_Bar)
        )
    except Exception as error:  # The hub's client passes on whatever its HTTP library raises.
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"Cannot download {name} from the model hub ({reason}). Check the connection; it is needed only once."
            if name in REVISIONS
            else f"--model={name} is not a folder, and the hub did not provide it ({reason}). "
            f"Use {', '.join(MODEL_ALIASES)}, a hub name or a folder."
        ) from error


class Tensors:
    """A checkpoint's weights, read one tensor at a time."""

    def __init__(self, name: str, revision: str | None = None):
        folder = fetch(name, [_SAFETENSORS, _SHARDS], revision)
        self._paths = sorted(folder.glob(_SAFETENSORS)) or sorted(folder.glob(_SHARDS))
        self._paths = self._paths or sorted(fetch(name, [_PICKLE], revision).glob(_PICKLE))
        if not self._paths:
            raise UserError(f"{name} has neither {_SAFETENSORS} nor {_PICKLE}. Add its weights.")
        self._unpickled = _unpickle(self._paths[0]) if self._paths[0].name == _PICKLE else {}
        self._homes: dict[str, pathlib.Path] = {}
        self.shapes = {key: tuple(tensor.shape) for key, tensor in self._unpickled.items()}
        for path in [] if self._unpickled else self._paths:
            with _open(path) as file:
                for key in file.offset_keys():
                    self._homes[key], self.shapes[key] = path, tuple(file.get_slice(key).get_shape())

    def read(self, key: str) -> np.ndarray:
        if self._unpickled:
            return self._unpickled[key].float().numpy()
        # Opened anew for each tensor, so that the mapped file never counts whole against memory.
        with _open(self._homes[key]) as file:
            return file.get_tensor(key)

    @functools.cached_property
    def digest(self) -> str:
        """The SHA-256 of the weight file, or of the shards one after another."""
        digest = hashlib.sha256()
        for path in self._paths:
            with files.reading(path), path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()


@contextlib.contextmanager
def _open(path: pathlib.Path) -> Iterator[safetensors.safe_open]:
    try:
        with files.reading(path), safetensors.safe_open(path, framework="numpy") as file:
            yield file
    except safetensors.SafetensorError as error:
        raise UserError(f"{path} is damaged ({error}). Download or copy it again.") from error


def _unpickle(path: pathlib.Path) -> Mapping[str, Any]:
    try:
        # `weights_only` refuses a file that would run code.
        loaded = torch.load(path, map_location="cpu", weights_only=True)
        return {key: value.detach() for key, value in loaded.items()}
    except ImportError as error:
        raise UserError(f"{path} is in PyTorch's own format. Install the extra `bin`, or PyTorch itself.") from error
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, AttributeError) as error:
        raise UserError(f"{path} is damaged, or holds more than weights. Download or copy it again.") from error
