"""The checkpoint that a run starts from, which may be an earlier run seen as a Hugging Face checkpoint."""

import functools
import hashlib
from collections.abc import Mapping

import numpy as np

from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine.inputs.layouts import STAGES, Stage
from nli4ct_jax.engine.store import weights
from nli4ct_jax.engine.store.run_folder import RunFolder
from nli4ct_jax.models import hub, weight_names
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.pretrained import NamedArrays, Pretrained

_LABELS = ("entailment", "contradiction", "neutral")


def open_base(name: str, stage: Stage, revision: str | None = None) -> Pretrained:
    """What `stage` starts from under `--model=name`."""
    folder = RunFolder(name)
    return TrainedRun(folder, stage) if folder.exists() else Pretrained(name, revision)


class _HeldTensors(hub.Tensors):
    def __init__(self, arrays: Mapping[str, np.ndarray]):
        self.arrays = arrays
        self.shapes = {name: value.shape for name, value in arrays.items()}

    def read(self, key: str) -> np.ndarray:
        return self.arrays[key]

    @functools.cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for name in sorted(self.arrays):
            digest.update(self.arrays[name].data)
        return digest.hexdigest()


class TrainedRun(Pretrained):
    """One stage's best checkpoint, with its adapters merged. Where the run has no such stage, its last."""

    classifier_scale = 1.0

    def __init__(self, folder: RunFolder, stage: Stage | None):
        self._folder, self.manifest = folder, folder.manifest()
        stages = STAGES[self.manifest.config.mode]
        self.stage = stage if stage in stages else stages[-1]
        if folder.packed(self.stage).exists():
            raise UserError(f"{folder.name} is a packed run, which only predicts. Name the run that it was made from.")
        if not folder.finished_mark(self.stage).exists():
            raise UserError(f"The {self.stage} stage of {folder.name} is unfinished. Run its train command again.")
        super().__init__(str(folder.base))
        self.config = self.manifest.models[self.stage]
        labels = _LABELS[: self.config.classifier.classes if self.config.classifier else 2]
        self.written_config |= {
            "id2label": dict(enumerate(labels)),
            "label2id": {label: number for number, label in enumerate(labels)},
        }
        if self.config.classifier and self.family.activation_setting:
            self.written_config[self.family.activation_setting] = self.config.classifier.activation
        for stale in ("num_labels", "_num_labels", "problem_type"):
            self.written_config.pop(stale, None)

    @functools.cached_property
    def _params(self) -> dict[str, np.ndarray]:
        base = functools.partial(open_base, self.manifest.config.model, self.stage, self.manifest.base_revision)
        best = weights.best(self._folder, self.manifest, self.stage, base)
        return {name: np.asarray(value) for name, value in best.items()}

    @functools.cached_property
    def tensors(self) -> _HeldTensors:
        return _HeldTensors(weight_names.to_checkpoint(self.family, self.config, self._params))

    def weights(self, config: ModelConfig) -> NamedArrays:
        """With each of the run's own heads that the new model has too, in the same shape."""
        yield from super().weights(config)
        wanted = {name: like.shape for name, like in weights.shapes(config).items()}
        for head in ("evidence.", "gated."):
            held = {name: value for name, value in self._params.items() if name.startswith(head)}
            if {name: value.shape for name, value in held.items()} == {n: s for n, s in wanted.items() if head in n}:
                yield from held.items()
