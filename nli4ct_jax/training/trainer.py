"""Checks the data and the settings, makes or reopens the run folder, and trains each stage in turn."""

import dataclasses
import functools
import hashlib
import logging
from collections.abc import Sequence

from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine import runtime
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.ensemble import Thresholds
from nli4ct_jax.engine.inputs.features import FEATURE_COUNT
from nli4ct_jax.engine.inputs.layouts import STAGES, Layout, Stage
from nli4ct_jax.engine.store import run_folder
from nli4ct_jax.engine.store.base import open_base
from nli4ct_jax.engine.store.run_folder import RunFolder, RunManifest
from nli4ct_jax.models.aliases import full_model_name
from nli4ct_jax.models.config import AdapterConfig, ModelConfig
from nli4ct_jax.models.pretrained import Pretrained
from nli4ct_jax.training.folds import hold_out
from nli4ct_jax.training.generation.generate import generate
from nli4ct_jax.training.generation.rewrites import rewrite
from nli4ct_jax.training.loop import StageTrainer

_MEMORY_CURE = (
    "Run the same command with --micro_batch_size=1, --remat or --fsdp, which do not change the result, "
    "or start a run with --adapter_layers or a smaller --window."
)

log = logging.getLogger(__name__)


def train(
    config: TrainConfig,
    train_claims: Sequence[Claim],
    dev_claims: Sequence[Claim],
    out: str,
    written: Sequence[Claim] = (),
) -> None:
    """Trains the run in the folder `out`, or resumes it. Bad input is refused before anything is written.

    The `written` claims are learned too, but are never held out, and do not teach how experts choose lines.
    """
    config = dataclasses.replace(config, model=full_model_name(config.model))
    _check_labels(config, "train", train_claims)
    _check_labels(config, "dev", dev_claims)
    folder, stages = RunFolder(out), STAGES[config.mode]
    digest = _digest(config, [*train_claims, *dev_claims, *written])
    train_claims, dev_claims = _splits(config, train_claims, dev_claims)
    train_claims += [dataclasses.replace(claim, is_generated=True) for claim in written]
    manifest = folder.resumable_manifest(config, digest)
    revision = manifest.base_revision if manifest else None
    # A resumed run may never need them.
    bases = {stage: functools.cache(functools.partial(open_base, config.model, stage, revision)) for stage in stages}
    tokenizer = folder.tokenizer(manifest) if manifest and folder.has_tokenizer() else bases[stages[0]]().tokenizer
    layouts = [Layout(stage, config, tokenizer) for stage in stages]
    for layout in layouts:
        layout.check([*train_claims, *dev_claims])
    if manifest is None:
        models = {layout.stage: model_config(layout, bases[layout.stage]()) for layout in layouts}
        digests = {stage: bases[stage]().tensors.digest for stage in stages if config.adapter_layers}
        manifest = RunManifest(
            run_folder.FORMAT_VERSION,
            config,
            digest,
            tokenizer.control,
            models,
            Thresholds(),
            digests,
            base_revision=bases[stages[0]]().revision,
        )

    with (
        folder.training(manifest, lambda: bases[stages[0]]().description_files()),
        runtime.explaining_memory(_MEMORY_CURE),
    ):
        for layout in layouts:
            if folder.finished_mark(layout.stage).exists():
                log.info("The %s stage in %s is already trained.", layout.stage, out)
            else:
                StageTrainer(folder, manifest, layout, train_claims, dev_claims, bases[layout.stage]).run()


def _splits(config: TrainConfig, train: Sequence[Claim], dev: Sequence[Claim]) -> tuple[list[Claim], Sequence[Claim]]:
    """The claims to learn from, and those that choose the best checkpoint."""
    kept, fold = hold_out(train, config.holdout) if config.holdout else (list(train), [])
    added = rewrite(kept, config.rewrites, config.seed)
    if config.generated_pairs:
        added += generate(kept, [*fold, *dev], config.generated_pairs, config.seed)
    return kept + added, fold or dev


def model_config(layout: Layout, base: Pretrained) -> ModelConfig:
    """The heads that a stage needs, over the checkpoint's encoder."""
    stage, config, encoder = layout.stage, layout.config, base.encoder_config
    _check_backbone(layout, base)
    has_classifier = stage.gives_verdict and (config.keep_classifier or stage != Stage.JOINT)
    classifier = base.classifier(config.keep_classifier, classes=2 + config.three_way) if has_classifier else None
    if classifier and config.keep_classifier and not classifier.pretrained:
        log.info("%s has no classifier with NLI's label names, so the verdict starts afresh.", config.model)
    result = ModelConfig(
        encoder=encoder,
        head_width=config.head_width or encoder.width,
        evidence="spans" if stage == Stage.JOINT else "first_token" if stage == Stage.EVIDENCE else None,
        feature_count=FEATURE_COUNT if stage.gives_evidence and config.line_features else 0,
        gate=config.gate if stage == Stage.JOINT else None,
        classifier=classifier,
        adapter=AdapterConfig(config.adapter_layers, config.adapter_rank) if config.adapter_layers else None,
        readers=config.line_readers,
    )
    base.check_weights(result)
    return result


def _check_backbone(layout: Layout, base: Pretrained) -> None:
    config, encoder = layout.config, base.encoder_config
    if 0 < encoder.max_positions < layout.window:
        raise UserError(
            f"{config.model} reads at most {encoder.max_positions} tokens, not {layout.window}. "
            f"Use --window={encoder.max_positions} or less."
        )
    if encoder.reads_last_token and config.mode != "prompt":
        raise UserError(f"{config.model} is read at its last token, and cannot select evidence. Use --mode=prompt.")
    if config.adapter_layers and (encoder.shares_layers or encoder.decoder):
        raise UserError(f"{config.model} has no top layers of its own to adapt. Use --adapter_layers=0.")
    if config.line_readers and config.adapter_layers >= encoder.depth:
        raise UserError(f"--line_readers needs a frozen layer. Use --adapter_layers={encoder.depth - 1} or less.")
    if config.adapter_layers > encoder.depth:
        raise UserError(f"{config.model} has {encoder.depth} layers. Use --adapter_layers={encoder.depth} or less.")


def _check_labels(config: TrainConfig, split: str, claims: Sequence[Claim]) -> None:
    for claim in claims:
        if claim.label is None:
            raise UserError(f"Claim {claim.id} of the {split} split has no Label. Add it, or remove the claim.")
        if not all(claim.texts):
            raise UserError(f"Claim {claim.id} of the {split} split has no Section_id, which training needs. Add it.")
    if config.mode != "prompt" and all(claim.evidence is None for claim in claims):
        raise UserError(
            f"--mode={config.mode} learns to select evidence, but the {split} split has no evidence labels (the 2024 "
            "release has none). Use --mode=prompt, which needs only verdicts, or the 2023 release."
        )


def _digest(config: TrainConfig, claims: Sequence[Claim]) -> str:
    """The same for the same claims and lines, whatever files they came in."""
    digest = hashlib.sha256()
    for claim in claims:
        digest.update(ascii((claim.id, claim.text, claim.section, claim.label, claim.evidence, claim.texts)).encode())
        digest.update(b"neutral" * bool(config.three_way and claim.is_neutral))
    return digest.hexdigest()
