"""A Hugging Face checkpoint as this project's config, tokenizer and parameters."""

import functools
import json
import os
import pathlib
import tempfile
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from flax import nnx
lazy import transformers  # Takes seconds, which predicting from a run need not pay.

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.models import families, hub, model, weight_names
from nli4ct_jax.models.aliases import MODEL_ALIASES, REVISIONS
from nli4ct_jax.models.config import ClassifierConfig, EncoderConfig, ModelConfig
from nli4ct_jax.models.encoder import Encoder
from nli4ct_jax.models.tokenizer import Tokenizer, control_tokens

# Otherwise importing transformers warns that PyTorch, which is not needed, is absent.
os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")

_VOCABULARIES = ["tokenizer.json", "vocab.txt", "vocab.json", "spm.model", "spiece.model", "sentencepiece.bpe.model"]
_TOKENIZER_FILES = [
    *_VOCABULARIES,
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
]

NamedArrays = Iterator[tuple[str, np.ndarray]]


class Pretrained:
    """Each part is fetched when it is first needed, so that a bad choice fails before the weights are downloaded."""

    # NLI checkpoints are far surer on these claims than they are right; at full strength their losses swamp training.
    classifier_scale = 0.5

    def __init__(self, name: str, revision: str | None = None):
        """`name` is an alias, a hub name or a folder."""
        self.name = MODEL_ALIASES.get(name, name)
        folder = hub.fetch(self.name, [hub.CONFIG], revision or REVISIONS.get(self.name))
        # The hub's cache names a folder by its commit. The other files come from the same one.
        self.revision = None if os.path.isdir(os.path.expanduser(self.name)) else folder.name
        written = files.read_json(folder / hub.CONFIG)
        self.written_config = written if isinstance(written, dict) else {}
        if "type_vocab_size" in self.written_config:  # BioBERT and its like are older than this key.
            self.written_config.setdefault("model_type", "bert")
        self.family = families.family(self.name, self.written_config.get("model_type"))

    @functools.cached_property
    def library_config(self) -> Any:
        try:
            return transformers.AutoConfig.for_model(**self.written_config)
        except Exception as error:  # Its validators raise classes of their own.
            raise UserError(f"{self.name}: config.json is not valid ({' '.join(str(error).split())}).") from error

    @functools.cached_property
    def encoder_config(self) -> EncoderConfig:
        settings = self.library_config.to_dict()
        families.check_settings(self.name, settings)
        return self.family.config(settings)

    @functools.cached_property
    def tensors(self) -> hub.Tensors:
        return hub.Tensors(self.name, self.revision)

    @functools.cached_property
    def library_tokenizer(self) -> Any:
        folder = hub.fetch(self.name, _TOKENIZER_FILES, self.revision)
        if not any((folder / name).exists() for name in _VOCABULARIES):
            raise UserError(f"{self.name} has no tokenizer. Add its tokenizer.json or vocab.txt.")
        load = functools.partial(transformers.AutoTokenizer.from_pretrained, folder, config=self.library_config)
        try:
            loaded = load(trust_remote_code=False)
            # Told nothing, the library lower-cases text, even for a vocabulary in which case matters.
            stated = folder / "tokenizer_config.json"
            is_told = stated.exists() and "do_lower_case" in json.loads(stated.read_bytes())
            guesses = getattr(loaded, "do_lower_case", False) and not is_told
            if guesses and any(piece != piece.lower() and piece.isalpha() for piece in loaded.get_vocab()):
                loaded = load(trust_remote_code=False, do_lower_case=False)
        except Exception as error:  # The tokenizers library raises the base class.
            raise UserError(f"{self.name}: cannot load the tokenizer ({error}).") from error
        return loaded

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        loaded = self.library_tokenizer
        size, limit = max(loaded.get_vocab().values()) + 1, self.encoder_config.vocab_size
        if size > limit:
            raise UserError(
                f"{self.name}: the tokenizer has {size} tokens, but the model embeds only {limit}. "
                "Use the tokenizer that the model was trained with."
            )
        separator = loaded.eos_token_id if loaded.sep_token_id is None else loaded.sep_token_id
        backend = loaded.backend_tokenizer
        return Tokenizer(backend, control_tokens(backend, separator, loaded.unk_token_id))

    def description_files(self) -> dict[str, bytes]:
        """The config and the tokenizer, as the library saves them."""
        with tempfile.TemporaryDirectory() as folder:
            self.library_config.save_pretrained(folder)
            self.library_tokenizer.save_pretrained(folder)
            return {path.name: path.read_bytes() for path in pathlib.Path(folder).iterdir()}

    def classifier(self, keep: bool, classes: int = 2) -> ClassifierConfig:
        """The family's classifier; with `keep`, the checkpoint's own if its labels are named as an NLI model's are."""
        kept = (
            keep
            and len(self._nli_rows()) >= classes
            and all(map(self._plain_names.get, self._classifier_tensors().values()))
        )
        activation = self.family.classifier_activation
        if kept and self.family.activation_setting:
            activation = getattr(self.library_config, self.family.activation_setting)
        return ClassifierConfig(activation, kept, classes)

    def load_encoder(self) -> Encoder:
        """The encoder alone."""
        blueprint = nnx.eval_shape(lambda: Encoder(self.encoder_config, nnx.Rngs(0)))
        weights = {name: jax.device_put(value) for name, value in self._encoder_weights(blueprint)}
        encoder = model.with_parameters(nnx.graphdef(blueprint), weights)
        assert isinstance(encoder, Encoder)
        return encoder

    def weights(self, config: ModelConfig) -> NamedArrays:
        """The parameters of the model that the checkpoint provides, one at a time, in float32."""
        for name, value in self._encoder_weights(model.blueprint(config).encoder):
            yield f"encoder.{name}", value
        if config.classifier and config.classifier.pretrained:
            for name, tensor in self._classifier_tensors().items():
                value = self.tensors.read(self._plain_names[tensor]).astype(np.float32)
                rows = self._nli_rows()[: config.classifier.classes]
                yield name, value[rows] * self.classifier_scale if ".output." in name else value

    def check_weights(self, config: ModelConfig) -> None:
        """Refuses weights that do not fit the model, without reading them."""
        self._match(model.blueprint(config).encoder)

    def _match(self, blueprint: Encoder) -> dict[str, list[weight_names.Source]]:
        wanted = {name: like.shape for name, like in model.parameters(blueprint).items()}
        return weight_names.match(self.name, self.family, self.tensors.shapes, wanted)

    def _encoder_weights(self, blueprint: Encoder) -> NamedArrays:
        shapes = model.parameters(blueprint)
        for name, sources in self._match(blueprint).items():
            layers = [source.extract(self.tensors.read(source.tensor)) for source in sources]
            yield name, np.stack(layers, dtype=np.float32).reshape(shapes[name].shape)

    def _nli_rows(self) -> list[int]:
        """The classifier's rows for entailment, contradiction and neutral. Only names decide: their order varies."""
        rows = {str(name).lower(): int(row) for row, name in (self.written_config.get("id2label") or {}).items()}
        against = next((rows[name] for name in ("contradiction", "not_entailment") if name in rows), None)
        if "entailment" not in rows or against is None:
            return []
        return [rows["entailment"], against, *([rows["neutral"]] if "neutral" in rows else [])]

    def _classifier_tensors(self) -> dict[str, str]:
        return {
            ours: theirs.removeprefix(self.family.prefix)
            for ours, theirs in weight_names.classifier_names(self.family).items()
        }

    @functools.cached_property
    def _plain_names(self) -> dict[str, str]:
        return weight_names.plain_names(self.name, self.family, self.tensors.shapes)
