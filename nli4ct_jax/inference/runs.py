"""Predicts with saved runs, alone or as an ensemble."""

import dataclasses
import functools
import logging
from collections.abc import Sequence

from nli4ct_jax import runtime
from nli4ct_jax.config import Precision
from nli4ct_jax.data.records import Case, Evidence, Prediction
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference import calibration, ensemble
from nli4ct_jax.inference.forward import Network
from nli4ct_jax.inference.predictor import Predictor, gold_scores
from nli4ct_jax.inputs.layouts import STAGES, Layout
from nli4ct_jax.inputs.shortlist import shortlist
from nli4ct_jax.models.encoder import Compute
from nli4ct_jax.store import weights
from nli4ct_jax.store.base import open_base
from nli4ct_jax.store.checkpoints import Checkpoints
from nli4ct_jax.store.run_folder import SHIPPED, RunFolder

_MEMORY_CURE = "Use a device with more memory, or set JAX_PLATFORMS=cpu."

log = logging.getLogger(__name__)


class Run:
    """A saved run. Unless `load` is called, a stage's weights are in memory only while they are in use."""

    def __init__(self, location: str | None = None, precision: Precision = "auto", gold_evidence: bool = False):
        """Without a `location`, the shipped checker. With `gold_evidence`, a pipeline reads the labelled lines."""
        self._gold_evidence = gold_evidence
        self._folder = RunFolder(location or SHIPPED)
        self._record = self._folder.record()
        self._compute = Compute(runtime.matmul_dtype(precision))
        config = self._record.config
        if gold_evidence and config.mode != "pipeline":
            name = location or "The shipped checker"
            raise UserError(f"{name} is a {config.mode} run, and only a pipeline takes --gold_evidence.")
        for stage in STAGES[config.mode]:
            if self._folder.packed(stage).exists():
                continue
            if not Checkpoints(self._folder.best(stage)).steps():
                raise UserError(f"{location} has no {stage} model yet. Run its train command again to finish it.")
            if not self._folder.finished_mark(stage).exists():
                log.warning("The %s stage in %s is unfinished; using its best checkpoint so far.", stage, location)
        self.tokenizer = self._folder.tokenizer(self._record)
        self._layouts = [Layout(stage, config, self.tokenizer) for stage in STAGES[config.mode]]
        self._loaded: dict[Layout, Predictor] = {}

    def load(self) -> None:
        """Keeps the weights in memory, and compiles what a single claim needs."""
        with runtime.explaining_memory(_MEMORY_CURE):
            self._loaded = {layout: self._predictor(layout) for layout in self._layouts}
            for layout, predictor in self._loaded.items():
                predictor.network.prepare(layout.window)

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
        cooled = [calibration.cooled(each, self._record.temperature) for each in found]
        return ensemble.Member(cooled, self._record.thresholds)

    def _predictor(self, layout: Layout) -> Predictor:
        if layout in self._loaded:
            return self._loaded[layout]
        stage, record = layout.stage, self._record
        params = weights.best(self._folder, record, stage, functools.partial(open_base, record.config.model, stage))
        return Predictor(layout, Network(record.models[stage], self._compute, params), record.thresholds)


def predict(
    runs: Sequence[Run],
    cases: Sequence[Case],
    shares: Sequence[float],
    max_evidence: int | None = None,
    read_all: bool = False,
) -> dict[str, Prediction]:
    """A prediction for each claim, in order. `shares` weigh the runs."""
    chosen = [None if read_all else _lines_to_read(case, runs[0]) for case in cases]
    shortened = [_shortened(case, read) if read else case for case, read in zip(cases, chosen, strict=True)]
    for run in runs:
        run.check(shortened)
    with runtime.explaining_memory(_MEMORY_CURE):
        system = ensemble.combine([run.probabilities(shortened) for run in runs], shares)
    predictions = ensemble.decide(shortened, system, max_evidence)
    for case, read in zip(cases, chosen, strict=True):
        if read:
            predictions[case.claim.id] = _widened(predictions[case.claim.id], case, read)
    return predictions


def _lines_to_read(case: Case, run: Run) -> Evidence | None:
    """None where all are."""
    chosen = [
        shortlist(case.claim.statement, lines, lambda line: len(run.tokenizer.encode(line))) for lines in case.lines
    ]
    if not any(chosen):
        return None
    return tuple(tuple(read or range(len(lines))) for read, lines in zip(chosen, case.lines, strict=True))


def _shortened(case: Case, read: Evidence) -> Case:
    gold = case.claim.evidence and tuple(
        tuple(place for place, index in enumerate(indices) if index in labelled)
        for indices, labelled in zip(read, case.claim.evidence, strict=True)
    )
    lines = tuple(tuple(section[index] for index in indices) for section, indices in zip(case.lines, read, strict=True))
    return Case(dataclasses.replace(case.claim, evidence=gold), lines)


def _widened(prediction: Prediction, case: Case, read: Evidence) -> Prediction:
    """In the indices of the whole sections, where an unread line has the probability 0."""
    if prediction.evidence is None or prediction.evidence_probabilities is None:
        return dataclasses.replace(prediction, read=read)
    found = [dict(zip(*pair, strict=True)) for pair in zip(read, prediction.evidence_probabilities, strict=True)]
    return dataclasses.replace(
        prediction,
        read=read,
        evidence=tuple(
            tuple(indices[i] for i in each) for indices, each in zip(read, prediction.evidence, strict=True)
        ),
        evidence_probabilities=tuple(
            tuple(each.get(index, 0.0) for index in range(len(lines)))
            for each, lines in zip(found, case.lines, strict=True)
        ),
    )
