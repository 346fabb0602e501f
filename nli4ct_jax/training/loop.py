"""Trains one stage: updates, dev scores, early stopping and checkpoints."""

import dataclasses
import logging
import math
import time
from collections.abc import Callable, Sequence

import jax
import numpy as np

from nli4ct_jax import files, runtime
from nli4ct_jax.data.records import Case
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference import ensemble
from nli4ct_jax.inference.predictor import Predictor
from nli4ct_jax.inputs.layouts import Layout, Stage
from nli4ct_jax.models import model
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.encoder import Compute
from nli4ct_jax.models.model import Params
from nli4ct_jax.reporting import plot, progress, scores
from nli4ct_jax.training import interrupts, sharding, step
from nli4ct_jax.training.checkpoints import Checkpoints
from nli4ct_jax.training.metrics import MetricsLog, Row
from nli4ct_jax.training.run_folder import RunFolder, RunRecord
from nli4ct_jax.training.updates import Updates

_SAVE_SECONDS = 300
_BATCH_SIZE, _SINGLE_LINE_BATCH_SIZE = 4, 32
_EMBEDDING_TABLE = "encoder.embeddings.words"

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class _Best:
    step: int = 0
    score: float = -math.inf


class StageTrainer:
    """All that a resumed run needs is the step number and the arrays: data order and dropout follow from the step."""

    def __init__(
        self, folder: RunFolder, record: RunRecord, layout: Layout, train: Sequence[Case], dev: Sequence[Case]
    ):
        self._folder, self._record, self._layout, self._dev = folder, record, layout, dev
        self._stage, self._config = layout.stage, layout.config
        compute = Compute(runtime.matmul_dtype(self._config.precision), self._config.remat)
        self._spec = step.StepConfig.of(self._config, record.models[self._stage], compute)
        examples = [example for case in train for example in layout.training_examples(case)]
        usual = _SINGLE_LINE_BATCH_SIZE if self._stage == Stage.EVIDENCE else _BATCH_SIZE
        self._updates = Updates(examples, layout.window, self._config.batch_size or usual, self._config, self._spec)
        self._eval_every = self._config.eval_every or self._updates.schedule.steps_per_epoch
        self._latest_checkpoints = Checkpoints(folder.latest(self._stage))
        self._best_checkpoints = Checkpoints(folder.best(self._stage))
        self._metrics = MetricsLog(folder.metrics)
        self._best = _Best()
        self._step = self._saved_step = 0
        self._saved_at = self._clock = time.perf_counter()
        self._pending: Row | None = None

    def run(self, initial_params: Callable[[ModelConfig], Params]) -> None:
        if not self._resume():
            params, self._frozen = self._split(initial_params(self._spec.model))
            self._state = step.TrainState(params, sharding.replicate(step.initial_state(self._spec, params)))
        self._metrics.rewind(self._stage, self._step)
        with interrupts.deferred() as check_signals:
            try:
                self._train(check_signals)
            except interrupts.Interrupted:
                self._save()
                log.info("Saved at step %d. Run the same command to resume.", self._step)
                raise
            self._save()
            self._latest_checkpoints.prune(keep=1)
            files.write_whole(self._folder.finished_mark(self._stage), b"")
        self._log_speed()

    def _train(self, check_signals: Callable[[], None]) -> None:
        total = self._updates.total
        batches = self._updates.batches(self._step)
        if self._step and self._score_is_due() and not self._metrics.has_dev_score(self._stage, self._step):
            self._score_dev(check_signals)
        with progress.bar(f"Training {self._stage}", total, "updates", initial=self._step) as bar:
            self._clock = self._running_time()
            while self._step < total and not self._is_out_of_patience():
                check_signals()
                update, tokens = next(batches)
                self._state, metrics = self._updates.apply(self._step, self._state, self._frozen, update)
                self._step += 1
                # Each update's figures are read while the next one runs, so that the device never waits for the host.
                if row := self._log_pending():
                    bar.set_postfix_str(f"loss {row['loss']:.3f}", refresh=False)
                self._pending = {"stage": self._stage, "step": self._step, "tokens": tokens, **metrics}
                bar.update()
                if self._score_is_due():
                    self._score_dev(check_signals)
                if time.perf_counter() - self._saved_at > _SAVE_SECONDS:
                    self._save()

    def _score_is_due(self) -> bool:
        return self._step % self._eval_every == 0 or self._step == self._updates.total

    def _is_out_of_patience(self) -> bool:
        scores_since_best = (self._step - self._best.step) // self._eval_every
        return scores_since_best >= (self._config.patience or math.inf)

    def _running_time(self) -> float:
        return time.perf_counter() - self._updates.compile_seconds

    def _log_pending(self) -> Row | None:
        row, self._pending = self._pending, None
        if row is None:
            return None
        row = {name: float(value) if isinstance(value, jax.Array) else value for name, value in row.items()}
        if not math.isfinite(row["loss"] + row["gradient_norm"]):
            raise UserError(
                f"The loss or its gradient is not finite at step {row['step']}, so training stopped; the checkpoints "
                f"in {self._folder.name} are from before. Start a new run with a lower --learning_rate."
            )
        now = self._running_time()
        row["seconds"], self._clock = round(now - self._clock, 4), now
        self._metrics.append(row)
        return row

    def _score_dev(self, check_signals: Callable[[], None]) -> None:
        self._log_pending()
        params = self._state.params | self._frozen
        predictor = Predictor(self._layout, self._spec.model, params, self._spec.compute, self._record.thresholds)
        # The pipeline's verdict stage is scored on gold evidence, as it is trained: the stages choose independently.
        gold = [None if case.gold_lines is None else np.array(case.gold_lines, float) for case in self._dev]
        found = predictor.probabilities(self._dev, gold if self._stage == Stage.VERDICT else None, check_signals)
        predictions = ensemble.decide(self._dev, ensemble.Member(found, self._record.thresholds))
        dev = scores.measures([case.claim for case in self._dev], predictions)
        deciding = {"evidence": "f1", "verdict": self._config.select_by}
        # AUC is undefined where dev has only one label.
        parts = [dev[part].get(name, dev[part]["f1"]) for part, name in deciding.items() if part in dev]
        score = float(np.mean(parts))
        if score > self._best.score:
            self._best_checkpoints.save(self._step, params, score=score)
            self._best = _Best(self._step, score)
        self._metrics.append({"stage": self._stage, "step": self._step, "dev": dev, "score": score})
        log.info("Step %d: dev %s%s", self._step, scores.headline(dev), " (best)" * (self._best.step == self._step))
        files.write_whole(self._folder.plot, plot.training_plot(self._metrics.rows))
        self._clock = self._running_time()

    def _save(self) -> None:
        self._log_pending()  # Stops here, and saves nothing, if the last update was not finite.
        if self._step > self._saved_step:
            self._latest_checkpoints.save(self._step, {"state": self._state, "frozen": self._frozen}, keep=2)
        self._saved_step, self._saved_at, self._clock = self._step, time.perf_counter(), self._running_time()

    def _resume(self) -> bool:
        if steps := self._best_checkpoints.steps():
            self._best = _Best(steps[-1], self._best_checkpoints.notes(steps[-1])["score"])
        steps = self._latest_checkpoints.steps()
        if not steps:
            return False
        params, frozen = self._split(model.parameters(model.blueprint(self._spec.model)))
        like = {"state": step.TrainState(params, step.initial_state.eval_shape(self._spec, params)), "frozen": frozen}
        restored = self._latest_checkpoints.restore(steps[-1], like, sharding.replicated())
        self._state, self._frozen = restored["state"], restored["frozen"]
        self._step = self._saved_step = steps[-1]
        log.info("Resuming %s from step %d.", self._stage, self._step)
        return True

    def _split(self, params: Params) -> tuple[Params, Params]:
        """The parameters that are trained, and the frozen ones."""
        frozen = {_EMBEDDING_TABLE} if self._config.freeze_embeddings else set()
        return {n: x for n, x in params.items() if n not in frozen}, {n: params[n] for n in frozen}

    def _log_speed(self) -> None:
        rows = [row for row in self._metrics.rows if row["stage"] == self._stage and "tokens" in row]
        speed = sum(row["tokens"] for row in rows) / (sum(row["seconds"] for row in rows) or math.inf)
        log.info(
            "Finished %s after %d updates, at %.0f tokens a second and %.0f s of compilation. Step %d is the best.",
            *(self._stage, self._step, speed, self._updates.compile_seconds, self._best.step),
        )
