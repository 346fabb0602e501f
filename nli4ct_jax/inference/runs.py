"""Predicts with saved runs, alone or as an ensemble."""

import functools
import logging
from collections.abc import Sequence

from nli4ct_jax import runtime
from nli4ct_jax.config import Precision
from nli4ct_jax.data.records import Case, Prediction
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference import ensemble
from nli4ct_jax.inference.forward import Network
from nli4ct_jax.inference.predictor import Predictor, gold_scores
from nli4ct_jax.inputs.layouts import STAGES, Layout
from nli4ct_jax.models.encoder import Compute
from nli4ct_jax.training import weights
from nli4ct_jax.training.base import open_base
from nli4ct_jax.training.checkpoints import Checkpoints
from nli4ct_jax.training.run_folder import RunFolder

log = logging.getLogger(__name__)


class Run:
    """A saved run. Its weights are loaded one stage at a time, and only while they are in use."""

    def __init__(self, location: str, precision: Precision = "auto", gold_evidence: bool = False):
        """With `gold_evidence`, a pipeline's verdict stage reads the labelled lines."""
        self._gold_evidence = gold_evidence
        self._folder = RunFolder(location)
        self._record = self._folder.record()
        self._compute = Compute(runtime.matmul_dtype(precision))
        config = self._record.config
        if gold_evidence and config.mode != "pipeline":
            raise UserError(f"{location} is a {config.mode} run, and only a pipeline takes --gold_evidence.")
        for stage in STAGES[config.mode]:
            if not Checkpoints(self._folder.best(stage)).steps():
                raise UserError(f"{location} has no {stage} model yet. Run its train command again to finish it.")
            if not self._folder.finished_mark(stage).exists():
                log.warning("The %s stage in %s is unfinished; using its best checkpoint so far.", stage, location)
        tokenizer = self._folder.tokenizer(self._record)
        self._layouts = [Layout(stage, config, tokenizer) for stage in STAGES[config.mode]]

    def check(self, cases: Sequence[Case]) -> None:
        for layout in self._layouts:
            layout.check(cases)

    def probabilities(self, cases: Sequence[Case]) -> ensemble.Member:
        first, *later = self._layouts
        found = self._predictor(first).probabilities(cases)
        for layout in later:
            evidence = [each.evidence for each in found]
            verdicts = self._predictor(layout).probabilities(
                cases, gold_scores(cases) if self._gold_evidence else evidence
            )
            found = [ensemble.Probabilities(v.entailment, lines) for v, lines in zip(verdicts, evidence, strict=True)]
        return ensemble.Member(found, self._record.thresholds)

    def _predictor(self, layout: Layout) -> Predictor:
        stage, record = layout.stage, self._record
        params = weights.best(self._folder, record, stage, functools.partial(open_base, record.config.model, stage))
        return Predictor(layout, Network(record.models[stage], self._compute, params), record.thresholds)


def predict(
    runs: Sequence[Run], cases: Sequence[Case], shares: Sequence[float], max_evidence: int | None = None
) -> dict[str, Prediction]:
    """A prediction for each claim, in order. `shares` weigh the runs."""
    for run in runs:
        run.check(cases)
    with runtime.explaining_memory("Use a device with more memory, or set JAX_PLATFORMS=cpu."):
        system = ensemble.combine([run.probabilities(cases) for run in runs], shares)
    return ensemble.decide(cases, system, max_evidence)
