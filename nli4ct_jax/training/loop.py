"""Trains one stage: updates, dev scores, early stopping and checkpoints."""

import dataclasses
import logging
import math
import time
from collections.abc import Callable, Sequence

import jax
import numpy as np

from nli4ct_jax.core import files, progress
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine import calibration, ensemble, measures, runtime
from nli4ct_jax.engine.devices import hosts, sharding
from nli4ct_jax.engine.devices.feed import Feed
from nli4ct_jax.engine.forward import Network
from nli4ct_jax.engine.hidden_cache import HiddenCache
from nli4ct_jax.engine.inputs import batching
from nli4ct_jax.engine.inputs.examples import ABSENT, Example
from nli4ct_jax.engine.inputs.layouts import Layout, Stage
from nli4ct_jax.engine.predictor import Predictor, gold_scores
from nli4ct_jax.engine.store import weights
from nli4ct_jax.engine.store.checkpoints import Checkpoints, DamagedError
from nli4ct_jax.engine.store.run_folder import RunFolder, RunManifest
from nli4ct_jax.models.encoder import Compute
from nli4ct_jax.models.model import Params
from nli4ct_jax.models.pretrained import Pretrained
from nli4ct_jax.training import interrupts, line_readers, plot, start, step
from nli4ct_jax.training.metrics import MetricsLog, Row
from nli4ct_jax.training.updates import Updates

# Hosts compare notes on signals and on the clock only so often, since doing so waits for the devices.
_POLLS_BETWEEN_HOSTS = 8
_SLOW_EPOCH_HOURS = 1.5

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class _Best:
    step: int = 0
    score: float = -math.inf


class StageTrainer:
    """All that a resumed run needs is the step number and the arrays: data order and dropout follow from the step."""

    def __init__(
        self,
        folder: RunFolder,
        manifest: RunManifest,
        layout: Layout,
        train: Sequence[Claim],
        dev: Sequence[Claim],
        base: Callable[[], Pretrained],
    ):
        self._folder, self._manifest, self._layout, self._dev = folder, manifest, layout, dev
        self._stage, self._config = layout.stage, layout.config
        compute = Compute(
            runtime.matmul_dtype(self._config.precision, manifest.models[self._stage].encoder.width), self._config.remat
        )
        self._spec = step.StepConfig.of(self._config, manifest.models[self._stage], compute)
        self._latest_checkpoints = Checkpoints(folder.latest(self._stage))
        self._best_checkpoints = Checkpoints(folder.best(self._stage))
        self._metrics = MetricsLog(folder.metrics)
        self._best = _Best()
        if steps := self._best_checkpoints.steps():
            self._best = _Best(steps[-1], self._best_checkpoints.notes(steps[-1])["score"])
        made = [(claim, example) for claim in train for example in layout.training_examples(claim)]
        # The prior and the readers learn how experts choose lines, which is not how a program does.
        real = [(claim, example) for claim, example in made if not claim.is_generated]
        self._step, self._state, self._frozen = self._resume(base) or self._start(base(), [each for _, each in real])
        borrowed = self._frozen.keys() - weights.stored_names(self._spec.model)
        for name in filter(weights.is_matrix, borrowed):  # So that no step casts them again.
            self._frozen[name] = self._frozen[name].astype(compute.dtype)
        # Rewrites repeat their originals' lines, which the readers would then learn by heart.
        self._labelled_lines = [each for claim, each in real if not claim.rewrite and (each.evidence != ABSENT).any()]
        keeps_all = self._config.partial_windows or not self._stage.gives_verdict
        keyed = [(claim.texts, example) for claim, example in made if keeps_all or example.is_whole]
        examples = batching.in_pairs(keyed) if self._spec.pair_weight else [example for _, example in keyed]
        self._saved_step = self._step
        self._saved_at = self._clock = time.perf_counter()
        self._pending: Row | None = None
        self._polls = 0
        self._cache = None
        if self._spec.model.frozen_layers:
            copy = jax.tree.map(jax.numpy.copy, self._state.params)  # Training donates the state's own arrays.
            self._cache = HiddenCache(self._network(copy), manifest.base_digests[self._stage])
        feed = Feed(examples, self._spec.model, self._cache.read if self._cache else None)
        self._updates = Updates(feed, self._layout.window, self._layout.batch_size, self._config, self._spec)
        self._eval_every = self._config.eval_every or self._updates.schedule.steps_per_epoch

    def run(self) -> None:
        self._metrics.rewind(self._stage, self._step)
        with interrupts.deferred() as self._signal:
            try:
                if self._cache:
                    self._cache.fill(self._updates.examples_in_use(), self._layout.window, self._poll)
                if self._spec.model.readers and not self._step:
                    self._fit_readers()
                self._train()
            except interrupts.Interrupted:
                self._save()
                log.info("Saved at step %d. Run the same command to resume.", self._step)
                raise
            self._save()
            self._latest_checkpoints.keep(1, up_to=self._step)
            self._best_checkpoints.keep(1, up_to=self._best.step)
            self._record_calibration()
            if hosts.is_leader():
                files.write_whole(self._folder.finished_mark(self._stage), b"")
            self._log_speed()
            if number := int(hosts.largest(self._signal())):
                raise interrupts.Interrupted(number)

    def _start(self, base: Pretrained, examples: Sequence[Example]) -> tuple[int, step.TrainState, Params]:
        weights.check_base(self._manifest, self._stage, base)
        params = start.initial(self._spec.model, self._config, base, examples)
        trained = {name: params.pop(name) for name in start.trained_names(self._spec.model, self._config)}
        return 0, step.initial_state(self._spec, trained), params

    def _resume(self, base: Callable[[], Pretrained]) -> tuple[int, step.TrainState, Params] | None:
        model, fsdp = self._spec.model, self._config.fsdp
        frozen = weights.pick(weights.shapes(model), weights.stored_names(model))
        trained = {name: frozen.pop(name) for name in start.trained_names(model, self._config)}
        state = step.initial_state.eval_shape(self._spec, trained)
        like = {"state": state, "frozen": frozen}
        places = {"state": self._spec.places(state), "frozen": sharding.for_parameters(frozen, fsdp)}
        for number in reversed(self._latest_checkpoints.steps()):
            try:
                restored = self._latest_checkpoints.restore(number, like, places)
            except DamagedError as error:
                log.warning("%s Going back to the one before, or to the start.", error.summary)
                continue
            log.info("Resuming %s from step %d.", self._stage, number)
            self._latest_checkpoints.keep(2, up_to=number)
            borrowed = weights.borrowed(self._manifest, self._stage, base, fsdp)
            return number, restored["state"], restored["frozen"] | borrowed
        self._latest_checkpoints.keep(1, up_to=0)
        return None

    def _fit_readers(self) -> None:
        assert self._cache
        self._cache.fill(self._labelled_lines, self._layout.window, self._poll)
        feed, network = (
            Feed(self._labelled_lines, self._spec.model, self._cache.read),
            self._network(self._state.params),
        )
        fitted = line_readers.fit(network, feed, self._layout.window, self._config.seed, self._poll)
        self._frozen |= {name: sharding.place(value, self._config.fsdp) for name, value in fitted.items()}

    def _train(self) -> None:
        total, first = self._updates.total, self._step
        batches = self._updates.batches(first)
        if first and self._score_is_due() and not self._metrics.has_dev_score(self._stage, first):
            self._score_dev()
        if first < total:
            self._updates.compile(self._updates.lengths_in_use(), self._state, self._frozen, self._poll)
        # One update can be eight times as long as another, so the time left is estimated from tokens.
        started, in_all = map(self._updates.tokens_before, (first, total))
        with progress.bar(f"Training {self._stage}", in_all, "tokens", initial=started) as bar:
            self._clock = self._running_time()
            while self._step < total and not self._is_out_of_patience():
                self._poll()
                update, tokens = next(batches)
                self._state, metrics = self._updates.apply(self._step, self._state, self._frozen, update)
                self._step += 1
                # Each update's figures are read while the next one runs, so that the device never waits for the host.
                if row := self._log_pending():
                    bar.set_postfix_str(f"update {row['step']}/{total}, loss {row['loss']:.3f}", refresh=False)
                self._pending = {"stage": self._stage, "step": self._step, "tokens": tokens, **metrics}
                bar.update(started - bar.n)
                started += tokens
                if self._step == first + 4:
                    self._warn_if_slow()
                if self._score_is_due():
                    self._score_dev()
            bar.set_postfix_str(f"update {self._step}/{total}", refresh=False)
            bar.update(started - bar.n)

    def _poll(self) -> None:
        """Called wherever the state is whole: stops if a signal has come, and saves if it is time."""
        self._polls += 1
        if jax.process_count() > 1 and self._polls % _POLLS_BETWEEN_HOSTS:
            return
        overdue = time.perf_counter() - self._saved_at > self._config.save_every_seconds
        signal_number, is_time = hosts.largest([self._signal(), overdue])
        if signal_number:
            raise interrupts.Interrupted(int(signal_number))
        if is_time:
            self._save()

    def _score_is_due(self) -> bool:
        return self._step % self._eval_every == 0 or self._step == self._updates.total

    def _is_out_of_patience(self) -> bool:
        scores_since_best = (self._step - self._best.step) // self._eval_every
        return scores_since_best >= (self._config.patience or math.inf)

    def _running_time(self) -> float:
        return time.perf_counter() - self._updates.compile_seconds

    def _network(self, trained: Params) -> Network:
        return Network(self._spec.model, self._spec.compute, trained | self._frozen)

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

    def _score_dev(self) -> None:
        self._log_pending()
        network, thresholds = self._network(self._state.params), self._manifest.thresholds
        predictor = Predictor(self._layout, network, thresholds, self._cache)
        # The pipeline's verdict stage is scored on gold evidence, as it is trained: the stages choose independently.
        gold = gold_scores(self._dev) if self._stage == Stage.VERDICT else None
        found = predictor.probabilities(self._dev, gold, self._poll)
        predictions = ensemble.decide(self._dev, ensemble.Member(found, thresholds))
        dev = measures.measures(self._dev, predictions)
        deciding = {"evidence": "f1", "verdict": self._config.select_by}
        # AUC is undefined where dev has only one label.
        score = float(np.mean([dev[part].get(name, dev[part]["f1"]) for part, name in deciding.items() if part in dev]))
        if score > self._best.score:
            stored = weights.pick(network.params, weights.stored_names(network.config))
            fitted = calibration.fit(self._dev, found) if self._config.holdout else {}
            self._best_checkpoints.save(self._step, stored, notes={"score": score, **fitted})
            self._best = _Best(self._step, score)
        self._metrics.append({"stage": self._stage, "step": self._step, "dev": dev, "score": score})
        log.info(
            "Step %d: %s %s%s",
            self._step,
            "held-out" if self._config.holdout else "dev",
            measures.headline(dev),
            " (best)" * (self._best.step == self._step),
        )
        if hosts.is_leader():
            files.write_whole(self._folder.plot, plot.training_plot(self._metrics.rows))
        self._clock = self._running_time()

    def _record_calibration(self) -> None:
        if not (self._config.holdout and hosts.is_leader()):
            return
        # Read anew, since an earlier stage may have added its own.
        manifest, notes = self._folder.manifest(), self._best_checkpoints.notes(self._best.step)
        thresholds = {name: notes.get(name, value) for name, value in dataclasses.asdict(manifest.thresholds).items()}
        temperature = notes.get("temperature", manifest.temperature)
        self._folder.write_manifest(
            dataclasses.replace(manifest, thresholds=ensemble.Thresholds(**thresholds), temperature=temperature)
        )

    def _save(self) -> None:
        self._log_pending()  # Stops here, and saves nothing, if the last update was not finite.
        self._metrics.write()
        if self._step > self._saved_step:
            frozen = weights.pick(self._frozen, self._frozen.keys() & weights.stored_names(self._spec.model))
            self._latest_checkpoints.save(self._step, {"state": self._state, "frozen": frozen}, keep=2)
        self._saved_step, self._saved_at, self._clock = self._step, time.perf_counter(), self._running_time()

    def _warn_if_slow(self) -> None:
        tokens = self._updates.tokens_before(self._updates.schedule.steps_per_epoch)
        hours = tokens / self._metrics.tokens_per_second(self._stage) / 3600
        if hours > _SLOW_EPOCH_HOURS and not self._config.adapter_layers:
            log.warning(
                "At this speed an epoch takes %.1f hours. --adapter_layers=%d trains several times faster.",
                *(hours, max(1, self._spec.model.encoder.depth // 3)),
            )

    def _log_speed(self) -> None:
        log.info(
            "Finished %s after %d updates, at %.0f tokens a second and %.0f s of compilation. Step %d is the best.",
            *(self._stage, self._step, self._metrics.tokens_per_second(self._stage)),
            *(self._updates.compile_seconds, self._best.step),
        )
