"""A Hugging Face checkpoint, from the hub or a folder, read without PyTorch."""

import contextlib
import functools
import os
import pathlib
from collections.abc import Iterator, Mapping
from typing import Any

import huggingface_hub
import jax
import numpy as np
import safetensors
import tqdm
from flax import nnx

from nli4ct_jax import files
from nli4ct_jax.config import MODEL_ALIASES
from nli4ct_jax.errors import UserError
from nli4ct_jax.inputs.tokenizer import ControlTokens, Tokenizer
from nli4ct_jax.models import architectures, model, weight_names
from nli4ct_jax.models.config import ClassifierConfig, ModelConfig
from nli4ct_jax.models.encoder import Encoder

# Otherwise importing transformers warns that PyTorch, which is not needed, is absent.
os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")

_TOKENIZER_FILES = ["tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "vocab.txt", "spm.model"]
_WEIGHT_FILES = ["model.safetensors", "model-*.safetensors"]
# NLI checkpoints are far surer on these claims than they are right; at full strength the first losses swamp training.
_CLASSIFIER_SCALE = 0.5


class _Bar(tqdm.tqdm):
    """Appears only once a download takes time, and so not for files that are in the cache."""

    def __init__(self, *args: Any, **kwargs: Any):
        super().__init__(*args, **kwargs | {"delay": 2, "disable": None})


class Pretrained:
    """Each part is fetched when it is first needed, so that a bad choice fails before the weights are downloaded."""

    def __init__(self, name: str):
        """`name` is an alias, a hub name or a folder."""
        self.name = MODEL_ALIASES.get(name, name)
        written = files.read_json(self._fetch(["config.json"]) / "config.json")
        architectures.check_supported(self.name, written.get("model_type") if isinstance(written, dict) else None)
        import transformers  # Takes seconds, which predicting from a run need not pay.

        self._settings = transformers.AutoConfig.for_model(**written).to_dict()
        self.encoder_config = architectures.encoder_config(self.name, self._settings)

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        import transformers

        folder = self._fetch(_TOKENIZER_FILES)
        if not any((folder / name).exists() for name in ("tokenizer.json", "vocab.txt", "spm.model")):
            raise UserError(f"{self.name} has no tokenizer. Add its tokenizer.json.")
        try:
            loaded = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except Exception as error:  # The tokenizers library raises the base class.
            raise UserError(f"{self.name}: cannot load the tokenizer ({error}).") from error
        size, limit = max(loaded.get_vocab().values()) + 1, self.encoder_config.vocab_size
        if size > limit:
            raise UserError(
                f"{self.name}: the tokenizer has {size} tokens, but the model embeds only {limit}. "
                "Use the tokenizer that the model was trained with."
            )
        control = ControlTokens(loaded.cls_token_id, loaded.sep_token_id, loaded.unk_token_id)
        return Tokenizer(loaded.backend_tokenizer, control)

    def nli_classifier(self) -> ClassifierConfig | None:
        """The checkpoint's classifier, if its labels are named as an NLI model's are."""
        if self._nli_rows() is None or not {"pooler.dense.weight", "classifier.weight"} <= self._bare_names().keys():
            return None
        activation = self._settings.get("pooler_hidden_act", "tanh")
        return ClassifierConfig(self.encoder_config.width, activation, pretrained=True)

    def load_encoder(self) -> Encoder:
        """The encoder alone."""
        blueprint = nnx.eval_shape(lambda: Encoder(self.encoder_config, nnx.Rngs(0)))
        encoder = model.with_parameters(nnx.graphdef(blueprint), jax.device_put(self._encoder_weights(blueprint)))
        assert isinstance(encoder, Encoder)
        return encoder

    def weights(self, config: ModelConfig) -> dict[str, np.ndarray]:
        """The parameters of the model that the checkpoint provides."""
        encoder = self._encoder_weights(model.blueprint(config).encoder)
        weights = {f"encoder.{name}": value for name, value in encoder.items()}
        if config.classifier and config.classifier.pretrained:
            names, rows = self._bare_names(), self._nli_rows()
            for kind in ("weight", "bias"):
                hidden, output = (self._read(names[f"{part}.{kind}"]) for part in ("pooler.dense", "classifier"))
                weights[f"classifier.hidden.{kind}"] = hidden.astype(np.float32)
                weights[f"classifier.output.{kind}"] = output[rows].astype(np.float32) * _CLASSIFIER_SCALE
        return weights

    def check_weights(self, config: ModelConfig) -> None:
        """Refuses weights that do not fit the model, without reading them."""
        self._match(model.blueprint(config).encoder)

    def _match(self, blueprint: Encoder) -> dict[str, weight_names.Target]:
        stored = {name: shape for name, (_, shape) in self._tensors.items()}
        wanted = {name: like.shape for name, like in model.parameters(blueprint).items()}
        return weight_names.match(self.name, stored, wanted)

    def _encoder_weights(self, blueprint: Encoder) -> dict[str, np.ndarray]:
        """In float32, whatever type they were stored in."""
        weights = {name: np.empty(like.shape, np.float32) for name, like in model.parameters(blueprint).items()}
        for name, target in self._match(blueprint).items():
            weights[target.parameter][target.index] = self._read(name).reshape(target.shape)
        return weights

    def _nli_rows(self) -> list[int] | None:
        """The classifier's rows for entailment and contradiction. Only names decide: their order varies."""
        rows = {str(name).lower(): int(row) for row, name in self._settings["id2label"].items()}
        against = next((rows[name] for name in ("contradiction", "not_entailment") if name in rows), None)
        return [rows["entailment"], against] if "entailment" in rows and against is not None else None

    def _bare_names(self) -> dict[str, str]:
        return {weight_names.without_prefix(name): name for name in self._tensors}

    @functools.cached_property
    def _tensors(self) -> Mapping[str, tuple[pathlib.Path, weight_names.Shape]]:
        """The file and the shape of each tensor."""
        folder = self._fetch(_WEIGHT_FILES)
        paths = sorted(folder.glob(_WEIGHT_FILES[0])) or sorted(folder.glob(_WEIGHT_FILES[1]))
        if not paths:
            raise UserError(f"{self.name} has no model.safetensors. Use a model that is stored as safetensors.")
        tensors = {}
        for path in paths:
            with _open_weights(path) as file:
                names = file.keys()
                tensors.update({name: (path, tuple(file.get_slice(name).get_shape())) for name in names})
        return tensors

    def _read(self, name: str) -> np.ndarray:
        # Opened anew for each tensor, so that the mapped file never counts whole against memory.
        with _open_weights(self._tensors[name][0]) as file:
            return file.get_tensor(name)

    def _fetch(self, patterns: list[str]) -> pathlib.Path:
        folder = pathlib.Path(self.name).expanduser()
        if folder.is_dir():
            return folder
        try:
            return pathlib.Path(huggingface_hub.snapshot_download(self.name, allow_patterns=patterns, tqdm_class=_Bar))
        except Exception as error:  # The hub's client passes on whatever its HTTP library raises.
            reason = str(error).strip().partition("\n")[0]
            raise UserError(
                f"--model={self.name} is not a folder, and the hub did not provide it ({reason}). "
                f"Use {', '.join(MODEL_ALIASES)}, a hub name or a folder."
            ) from error


@contextlib.contextmanager
def _open_weights(path: pathlib.Path) -> Iterator[safetensors.safe_open]:
    try:
        with files.reading(path), safetensors.safe_open(path, framework="numpy") as file:
            yield file
    except safetensors.SafetensorError as error:
        raise UserError(f"{path} is damaged ({error}). Download or copy it again.") from error
