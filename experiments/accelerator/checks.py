"""Each check runs a part of the product on the default device, and returns what it saw or raises."""

import dataclasses
import gzip
import json
import logging
import pathlib
import signal

import jax
import numpy as np
import optax
import tokenizers
import transformers

import nli4ct_jax
from experiments import random_checkpoint
from experiments.benchmark import ours
from experiments.benchmark.workload import DROPOUT, MODELS, Workload
from nli4ct_jax.checking.system import SHIPPED
from nli4ct_jax.engine import sentence_encoder
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.devices.feed import Feed
from nli4ct_jax.models.encoder import Compute
from nli4ct_jax.training import step
from nli4ct_jax.training.interrupts import Interrupted

_EXAMPLE = SHIPPED.parent / "web" / "static" / "example"
_MINI_LM = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
_STEPS, _SPREAD = 4, 0.02


def write_checkpoints(folder: pathlib.Path, model: str) -> None:
    """Stand-ins for DeBERTa and for the sentence encoder."""
    text = gzip.decompress((SHIPPED / "reader" / "tokenizer.json.gz").read_bytes()).decode()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(text), sep_token="[SEP]", unk_token="[UNK]"
    )
    deberta = _workload(model).settings() | {"model_type": "deberta-v2", "pooler_hidden_size": MODELS[model][0]}
    for name, settings in (("base", deberta), ("sentences", _MINI_LM | {"model_type": "bert"})):
        settings |= {"vocab_size": len(tokenizer), "id2label": random_checkpoint.NLI_LABELS}
        random_checkpoint.write(folder / name, transformers.AutoConfig.for_model(**settings), tokenizer, _SPREAD)


def precision(folder: pathlib.Path, model: str) -> str:
    load = _workload(model)
    config = ours.model_config(load)
    params, [examples] = ours.random_parameters(config), load.groups()
    rows = -(-load.rows // jax.device_count()) * jax.device_count()
    batch = Feed(examples, config).batch(np.arange(load.rows), (1, rows), len(examples[0].token_ids))
    settings = TrainConfig()
    (exact, exact_losses), (mixed, mixed_losses) = (
        step.gradient(
            step.StepConfig.of(settings, config, Compute(dtype)),
            params,
            {},
            batch,
            step.hyperparameters(settings, 0, 1),
        )
        for dtype in ("float32", "bfloat16")
    )
    error = jax.jit(lambda a, b: optax.tree.norm(optax.tree.sub(a, b)) / optax.tree.norm(a))(exact, mixed)
    gap = abs(exact_losses["loss"] - mixed_losses["loss"]) / exact_losses["loss"]
    return _require(
        gap < 0.01 and error < 0.05, f"bfloat16 is within {gap:.2%} of float32's loss, and {error:.2%} of its gradient"
    )


def pipeline(folder: pathlib.Path, model: str) -> str:
    losses = _train(folder, "pipeline", mode="pipeline")
    return _require(len(losses) == 2 * _STEPS, f"{len(losses)} updates in two stages, and dev is scored")


def joint(folder: pathlib.Path, model: str) -> str:
    """Stops a run by a signal halfway, resumes it, and compares it with an unbroken one."""

    def stop_at_dev_score(record: logging.LogRecord) -> bool:
        if record.getMessage().startswith(f"Step {_STEPS // 2}:"):
            signal.raise_signal(signal.SIGTERM)
        return False

    unbroken = _train(folder, "unbroken", eval_every=_STEPS // 2)
    log = logging.getLogger("nli4ct_jax.training.loop")
    log.setLevel(logging.INFO)
    log.addFilter(stop_at_dev_score)
    try:
        _train(folder, "resumed", eval_every=_STEPS // 2)
    except Interrupted:
        gap = np.abs(np.subtract(_train(folder, "resumed", eval_every=_STEPS // 2), unbroken)).max()
        return _require(gap < 0.01, f"a stopped and resumed run's losses are within {gap:.1g} of an unbroken one's")
    raise RuntimeError("the signal did not stop the run")


def prompt(folder: pathlib.Path, model: str) -> str:
    """Trains adapters as the shipped reader's were, and checks the bundled abstract with them."""
    _train(folder, "prompt", mode="prompt", adapter_layers=MODELS[model][1] // 2, three_way=True)
    sentence_encoder.SENTENCE_ENCODER = str(folder / "sentences")
    claims = _EXAMPLE.with_suffix(".txt").read_text().split(". ")
    results = nli4ct_jax.Checker(folder / "prompt").check_many(claims, _EXAMPLE.with_suffix(".json"))
    read = sum(0 < each.entailment_probability < 1 for each in results)
    return _require(read > 0, f"adapters train, and the checker reads {read} of {len(claims)} claims with them")


CHECKS = (joint, pipeline, prompt, precision)


def _workload(model: str) -> Workload:
    return Workload(model, "joint-train", 1, None, "bfloat16", DROPOUT)


def _train(folder: pathlib.Path, name: str, **settings: object) -> list[float]:
    """The loss of each update. A short window keeps the compiled shapes few."""
    config = dataclasses.replace(TrainConfig(model=str(folder / "base"), max_steps=_STEPS, window=128), **settings)
    nli4ct_jax.train("sample", folder / name, config)
    rows = map(json.loads, (folder / name / "metrics.jsonl").read_text().splitlines())
    return [row["loss"] for row in rows if "loss" in row]


def _require(holds: object, seen: str) -> str:
    if not holds:
        raise RuntimeError(seen)
    return seen
