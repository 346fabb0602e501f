"""Checks the data and the settings, makes or reopens the run folder, and trains each stage in turn."""

import functools
import hashlib
import logging
from collections.abc import Sequence

from nli4ct_jax.config import TrainConfig
from nli4ct_jax.data.records import Case
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference.ensemble import Thresholds
from nli4ct_jax.inputs.features import FEATURE_COUNT
from nli4ct_jax.inputs.layouts import STAGES, Layout, Stage
from nli4ct_jax.models import model
from nli4ct_jax.models.config import ClassifierConfig, ModelConfig
from nli4ct_jax.models.model import Params
from nli4ct_jax.models.pretrained import Pretrained
from nli4ct_jax.training import run_folder, sharding
from nli4ct_jax.training.loop import StageTrainer
from nli4ct_jax.training.run_folder import RunFolder, RunRecord

log = logging.getLogger(__name__)


def train(config: TrainConfig, train_cases: Sequence[Case], dev_cases: Sequence[Case], out: str) -> None:
    """Trains the run in the folder `out`, or resumes it. Bad input is refused before anything is written."""
    _check_labels(config, "train", train_cases)
    _check_labels(config, "dev", dev_cases)
    folder = RunFolder(out)
    digest = _digest([*train_cases, *dev_cases])
    pretrained = functools.cache(lambda: Pretrained(config.model))  # A resumed run may never need it.
    record = folder.resumable_record(config, digest)
    tokenizer = folder.tokenizer(record) if record and folder.has_tokenizer() else pretrained().tokenizer
    layouts = [Layout(stage, config, tokenizer) for stage in STAGES[config.mode]]
    for layout in layouts:
        layout.check([*train_cases, *dev_cases])
    if record is None:
        models = {layout.stage: model_config(layout, pretrained()) for layout in layouts}
        record = RunRecord(run_folder.FORMAT_VERSION, config, digest, tokenizer.control, models, Thresholds())

    with folder.training(record, tokenizer):
        for layout in layouts:
            if folder.finished_mark(layout.stage).exists():
                log.info("The %s stage in %s is already trained.", layout.stage, out)
                continue
            trainer = StageTrainer(folder, record, layout, train_cases, dev_cases)
            trainer.run(lambda model_config: initial_params(model_config, config.seed, pretrained()))


def model_config(layout: Layout, pretrained: Pretrained) -> ModelConfig:
    """The heads that a stage needs, over the checkpoint's encoder."""
    stage, config, encoder = layout.stage, layout.config, pretrained.encoder_config
    if 0 < encoder.max_positions < layout.window:
        raise UserError(
            f"{pretrained.name} reads at most {encoder.max_positions} tokens, not {layout.window}. "
            f"Use --window={encoder.max_positions} or less."
        )
    width = config.head_width or encoder.width
    classifier = None
    if stage.gives_verdict and config.keep_classifier:
        classifier = pretrained.nli_classifier()
        if classifier is None:
            log.info("%s has no classifier with NLI's label names, so the verdict starts afresh.", pretrained.name)
    if stage.gives_verdict and (config.keep_classifier or stage != Stage.JOINT):
        classifier = classifier or ClassifierConfig(width)
    result = ModelConfig(
        encoder=encoder,
        head_width=width,
        evidence="spans" if stage == Stage.JOINT else "first_token" if stage == Stage.EVIDENCE else None,
        feature_count=FEATURE_COUNT if stage.gives_evidence and config.line_features else 0,
        gate=config.gate if stage == Stage.JOINT else None,
        classifier=classifier,
    )
    pretrained.check_weights(result)
    return result


def initial_params(config: ModelConfig, seed: int, pretrained: Pretrained) -> Params:
    weights = pretrained.weights(config)
    new = tuple(name for name in model.parameters(model.blueprint(config)) if name not in weights)
    return sharding.replicate(weights | model.initial_values(config, new, seed))


def _check_labels(config: TrainConfig, split: str, cases: Sequence[Case]) -> None:
    for case in cases:
        if case.claim.label is None:
            raise UserError(f"Claim {case.claim.id} of {split}.json has no Label. Add it, or remove the claim.")
    if config.mode != "prompt" and all(case.claim.evidence is None for case in cases):
        raise UserError(
            f"--mode={config.mode} learns to select evidence, but {split}.json has no evidence labels (the 2024 "
            "release has none). Use --mode=prompt, which needs only verdicts, or the 2023 release."
        )


def _digest(cases: Sequence[Case]) -> str:
    """The same for the same claims and lines, whatever files they came in."""
    digest = hashlib.sha256()
    for case in cases:
        claim = case.claim
        digest.update(
            ascii((claim.id, claim.statement, claim.section, claim.label, claim.evidence, case.lines)).encode()
        )
    return digest.hexdigest()
