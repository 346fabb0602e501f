"""Predicts with saved runs, alone or as an ensemble."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence

import numpy as np

from nli4ct_jax import runtime
from nli4ct_jax.config import Precision
from nli4ct_jax.data.records import Case, Evidence, Prediction
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference import calibration, ensemble
from nli4ct_jax.inference.ensemble import Probabilities
from nli4ct_jax.inference.forward import Network
from nli4ct_jax.inference.predictor import Predictor, gold_scores
from nli4ct_jax.inputs.layouts import STAGES, Layout
from nli4ct_jax.inputs.shortlist import focus, shortlist
from nli4ct_jax.models.encoder import Compute
from nli4ct_jax.store import weights
from nli4ct_jax.store.base import open_base
from nli4ct_jax.store.checkpoints import Checkpoints
from nli4ct_jax.store.run_folder import SHIPPED, RunFolder

_FRAME_TOKENS = 16  # More than any layout puts around a claim and its lines.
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
        self.window = config.window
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
            found = [Probabilities(v.entailment, lines) for v, lines in zip(verdicts, evidence, strict=True)]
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

    def count_tokens(line: str) -> int:
        return len(runs[0].tokenizer.encode(line))

    focuses = [_focus(case, count_tokens, runs[0].window) for case in cases]
    reads = [None if read_all else _lines_to_read(*pair, count_tokens) for pair in zip(cases, focuses, strict=True)]
    parts = list(zip(cases, reads, strict=True))
    parts += [(case, lines) for case, lines in zip(cases, focuses, strict=True) if lines]
    shortened = [_shortened(case, lines) if lines else case for case, lines in parts]
    for run in runs:
        run.check(shortened)
    with runtime.explaining_memory(_MEMORY_CURE):
        system = ensemble.combine([run.probabilities(shortened) for run in runs], shares)
    found = [_widened(each, *part) for each, part in zip(system.probabilities, parts, strict=True)]
    focused = iter(found[len(cases) :])
    found = [_merged(each, next(focused)) if lines else each for each, lines in zip(found, focuses, strict=False)]
    decided = ensemble.decide(cases, ensemble.Member(found, system.thresholds), max_evidence)
    return {
        case.claim.id: dataclasses.replace(decided[case.claim.id], read=read, focus=lines)
        for case, read, lines in zip(cases, reads, focuses, strict=True)
    }


def _focus(case: Case, count_tokens: Callable[[str], int], window: int) -> Evidence | None:
    if not case.is_of_records:
        return None
    room = (window - _FRAME_TOKENS - count_tokens(case.claim.statement)) // len(case.lines)
    chosen = tuple(tuple(focus(case.claim.statement, lines, count_tokens, room) or ()) for lines in case.lines)
    return chosen if all(chosen) else None


def _lines_to_read(case: Case, focused: Evidence | None, count_tokens: Callable[[str], int]) -> Evidence | None:
    """None where all are."""
    chosen = [shortlist(case.claim.statement, lines, count_tokens) for lines in case.lines]
    if not any(chosen):
        return None
    return tuple(
        tuple(sorted({*(read or range(len(lines))), *(focused[trial] if focused else ())}))
        for trial, (read, lines) in enumerate(zip(chosen, case.lines, strict=True))
    )


def _shortened(case: Case, read: Evidence) -> Case:
    gold = case.claim.evidence and tuple(
        tuple(place for place, index in enumerate(indices) if index in labelled)
        for indices, labelled in zip(read, case.claim.evidence, strict=True)
    )
    lines = tuple(tuple(section[index] for index in indices) for section, indices in zip(case.lines, read, strict=True))
    return dataclasses.replace(case, claim=dataclasses.replace(case.claim, evidence=gold), lines=lines)


def _widened(found: Probabilities, case: Case, read: Evidence | None) -> Probabilities:
    """For all of the case's lines, of which an unread one has the probability 0."""
    if read is None or found.evidence is None:
        return found
    starts, evidence = np.cumsum([0, *map(len, case.lines)]), np.zeros(len(case.places), found.evidence.dtype)
    evidence[[start + index for start, indices in zip(starts, read, strict=False) for index in indices]] = (
        found.evidence
    )
    return Probabilities(found.entailment, evidence)


def _merged(whole: Probabilities, focused: Probabilities) -> Probabilities:
    if whole.evidence is None or focused.evidence is None:
        return focused
    return Probabilities(focused.entailment, np.maximum(whole.evidence, focused.evidence))
