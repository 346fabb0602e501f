"""Predicts with saved runs, alone or as an ensemble."""

import dataclasses
import logging
from collections.abc import Sequence

from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine import calibration, ensemble, runtime
from nli4ct_jax.engine.config import RunOptions
from nli4ct_jax.engine.forward import Network
from nli4ct_jax.engine.inputs.layouts import STAGES, Layout, Stage
from nli4ct_jax.engine.predictor import Predictor, gold_scores
from nli4ct_jax.engine.store import serving
from nli4ct_jax.engine.store.checkpoints import Checkpoints
from nli4ct_jax.engine.store.run_folder import RunFolder
from nli4ct_jax.models.encoder import Compute

_MEMORY_CURE = "Use a device with more memory, or set JAX_PLATFORMS=cpu."

log = logging.getLogger(__name__)


class Run:
    def __init__(self, location: str, options: RunOptions):
        self._options = options
        self._folder = RunFolder(location)
        self._manifest = self._folder.manifest()
        config = self._manifest.config
        if options.gold_evidence and config.mode != "pipeline":
            raise UserError(f"Only a pipeline takes --gold_evidence, and this is a {config.mode} run.")
        for stage in STAGES[config.mode]:
            if self._folder.packed(stage).exists():
                continue
            if not Checkpoints(self._folder.best(stage)).steps():
                raise UserError(f"{location} has no {stage} model yet. Run its train command again to finish it.")
            if not self._folder.finished_mark(stage).exists():
                log.warning("The %s stage in %s is unfinished; using its best checkpoint so far.", stage, location)
        tokenizer = self._folder.tokenizer(self._manifest)
        self._layouts = [Layout(stage, config, tokenizer) for stage in STAGES[config.mode]]
        self._loaded: dict[Stage, Predictor] = {}

    def prepare(self) -> None:
        """Loads the weights, and compiles what a single claim needs."""
        with runtime.explaining_memory(_MEMORY_CURE):
            for layout in self._layouts:
                self._predictor(layout).network.prepare(layout.window)

    def check(self, claims: Sequence[Claim]) -> None:
        for layout in self._layouts:
            layout.check(claims)

    def probabilities(self, claims: Sequence[Claim], counted_as: int | None = None) -> ensemble.Member:
        first, *later = self._layouts
        found = self._predictor(first).probabilities(claims, counted_as=counted_as)
        for layout in later:
            evidence = [each.evidence for each in found]
            given = gold_scores(claims) if self._options.gold_evidence else evidence
            verdicts = self._predictor(layout).probabilities(claims, given, counted_as=counted_as)
            found = [dataclasses.replace(each, evidence=lines) for each, lines in zip(verdicts, evidence, strict=True)]
        temperature_scaled = [calibration.temperature_scaled(each, self._manifest.temperature) for each in found]
        return ensemble.Member(temperature_scaled, self._manifest.thresholds)

    def _predictor(self, layout: Layout) -> Predictor:
        stage, options = layout.stage, self._options
        if stage in self._loaded:
            return self._loaded[stage]
        dtype = runtime.matmul_dtype(options.precision, self._manifest.models[stage].encoder.width)
        config, params = serving.load(self._folder, self._manifest, stage, dtype)
        identity = ascii((self._folder.last_change(stage), dtype)) if options.journal else ""
        network = Network(config, Compute(dtype), params, options.journal, identity)
        predictor = Predictor(layout, network, self._manifest.thresholds)
        if options.stays_loaded:
            self._loaded[stage] = predictor
        return predictor


@dataclasses.dataclass(frozen=True)
class Ensemble:
    runs: Sequence[Run]
    weights: Sequence[float]

    def probabilities(self, claims: Sequence[Claim], counted_as: int | None = None) -> ensemble.Member:
        """`counted_as` is the number of claims to show in progress, where `claims` are their parts."""
        for run in self.runs:
            run.check(claims)
        with runtime.explaining_memory(_MEMORY_CURE):
            return ensemble.combine([run.probabilities(claims, counted_as) for run in self.runs], self.weights)
