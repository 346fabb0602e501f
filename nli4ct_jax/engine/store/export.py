"""Writes a run's encoder as a Hugging Face folder, or packs an adapter run to be shared."""

import contextlib
import copy
import gzip
import os
import pathlib
import tempfile
from collections.abc import Iterator

import numpy as np
import safetensors.numpy
import tokenizers
lazy import transformers

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine.inputs.layouts import STAGES, Stage
from nli4ct_jax.engine.store import weights
from nli4ct_jax.engine.store.base import TrainedRun
from nli4ct_jax.engine.store.run_folder import RunFolder
from nli4ct_jax.models import weight_names


def export(location: str, stage: Stage | None, out: pathlib.Path) -> bool:
    """Returns whether the folder is a whole sequence classifier. Otherwise it is the encoder alone."""
    _check_unused(out)
    run = TrainedRun(RunFolder(location), stage)
    if stage not in (None, run.stage):
        raise UserError(f"{location} has no {stage} stage. Use one of: {', '.join(STAGES[run.manifest.config.mode])}.")
    # A joint verdict also depends on the gated head, so its classifier alone would mislead.
    classifier = None if run.config.gate else run.config.classifier
    dropped = () if classifier else weight_names.classifier_names(run.family).values()
    tensors = {name: value for name, value in run.tensors.arrays.items() if name not in dropped}
    config = copy.deepcopy(run.library_config)
    config.architectures, config.dtype = None, "float32"
    with _drafting(out) as draft:
        config.save_pretrained(draft)
        _save_tokenizer(run, draft)
        (draft / "model.safetensors").write_bytes(safetensors.numpy.save(tensors, {"format": "pt"}))
    return classifier is not None


def pack(location: str, out: pathlib.Path) -> None:
    """The adapters and heads in 16 bits, with the manifest and the tokenizer: a run folder that only predicts."""
    _check_unused(out)
    folder = RunFolder(location)
    manifest = folder.manifest()
    if not manifest.config.adapter_layers or not all(folder.finished_mark(stage).exists() for stage in manifest.models):
        raise UserError(f"{location} is not a finished run with --adapter_layers, and only such a run can be packed.")
    with _drafting(out) as draft:
        packed = RunFolder(str(draft))
        packed.write_manifest(manifest)
        packed.packed_tokenizer.write_bytes(
            gzip.compress(folder.tokenizer(manifest).backend.to_str().encode(), mtime=0)
        )
        for stage, config in manifest.models.items():
            params = weights.stored(folder, config, stage)
            narrow = {name: np.asarray(value, np.float16) for name, value in params.items()}
            packed.packed(stage).write_bytes(safetensors.numpy.save(narrow))


def _check_unused(out: pathlib.Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"--out={out} is in use. Name a new or empty folder.")


@contextlib.contextmanager
def _drafting(out: pathlib.Path) -> Iterator[pathlib.Path]:
    """A folder that becomes `out` once it is whole."""
    with files.writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as parent:
            draft = pathlib.Path(parent) / out.name
            draft.mkdir()
            yield draft
            os.replace(draft, out)


def _save_tokenizer(run: TrainedRun, folder: pathlib.Path) -> None:
    tokenizer = run.library_tokenizer
    if not tokenizer.num_special_tokens_to_add(pair=True):
        # GPT-2's adds no separators. Its own class would drop this template on loading; the general one keeps it.
        backend, end = tokenizer.backend_tokenizer, tokenizer.eos_token
        backend.post_processor = tokenizers.processors.TemplateProcessing(
            single=f"$A {end}", pair=f"$A {end} $B {end}", special_tokens=[(end, tokenizer.eos_token_id)]
        )
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=end)
    if run.config.encoder.segments > 1:  # The run read segment ids, which ALBERT's tokenizer omits by default.
        names = ["input_ids", "token_type_ids", "attention_mask"]
        tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = names
    tokenizer.save_pretrained(folder)
