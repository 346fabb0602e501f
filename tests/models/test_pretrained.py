"""Checkpoints and tokenizers as they are found in the wild."""

import json
import pathlib
import shutil

import huggingface_hub
import jax
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import sentencepiece
import tiny
import tokenizers
import transformers
from support import editing, predicted, refusal, run
lazy import torch

from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.inputs.layouts import Layout, Stage
from nli4ct_jax.models.aliases import MODEL_ALIASES, REVISIONS
from nli4ct_jax.models.pretrained import Pretrained
from nli4ct_jax.training import trainer

AWKWARD = ["ANC ≥ 1.5 × 10⁹/L", "75 mg/m² or 5 µg", "Sjögren's  naïve   café", "HER2 her2"]


@pytest.fixture
def bert(checkpoint, tmp_path):
    return pathlib.Path(shutil.copytree(checkpoint("bert"), tmp_path / "bert"))


def rewrite(folder, change):
    path = folder / "model.safetensors"
    safetensors.numpy.save_file(change(safetensors.numpy.load(path.read_bytes())), path)


def loaded(folder):
    base = Pretrained(str(folder))
    return dict(base.weights(trainer.model_config(Layout(Stage.PROMPT, TrainConfig(), base.tokenizer), base)))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_weights_load_as_float32(bert, dtype):
    before = loaded(bert)
    rewrite(bert, lambda tensors: {name: value.astype(dtype) for name, value in tensors.items()})
    for name, value in loaded(bert).items():
        assert value.dtype == np.float32
        np.testing.assert_allclose(value, before[name], rtol=1e-2, atol=1e-6)


def test_label_names_decide_and_not_their_order(bert):
    before, order = loaded(bert), [1, 2, 0]
    rewrite(bert, lambda tensors: tensors | {k: v[order] for k, v in tensors.items() if k.startswith("classifier")})
    with editing(bert / "config.json") as config:
        config["id2label"] = {row: tiny.NLI_LABELS[old].upper() for row, old in enumerate(order)}
    np.testing.assert_equal(loaded(bert), before)
    with editing(bert / "config.json") as config:
        config["id2label"] = {row: f"LABEL_{row}" for row in range(3)}
    assert not any(name.startswith("classifier") for name in loaded(bert))


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta"),
        lambda name: name.removeprefix("bert."),
    ],
)
def test_old_names_give_the_same_weights(bert, rename):
    before = loaded(bert)
    rewrite(bert, lambda tensors: {rename(name): value for name, value in tensors.items()})
    np.testing.assert_equal(loaded(bert), before)


BIAS = "bert.encoder.layer.1.output.dense.bias"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: {k: v for k, v in tensors.items() if k != BIAS}, "no tensor encoder.layer.1.output.dense"),
        (lambda tensors: tensors | {BIAS.replace("1", "2"): np.zeros(32)}, "unknown encoder tensor"),
        (lambda tensors: tensors | {BIAS: np.zeros(1)}, "wrong shape"),
        (lambda tensors: tensors | {BIAS.removeprefix("bert."): np.zeros(32)}, "the same tensor twice"),
    ],
)
def test_weights_that_do_not_fit_are_an_error(bert, change, message):
    rewrite(bert, change)
    with pytest.raises(UserError, match=message):
        loaded(bert)


@pytest.mark.slow
def test_an_old_biomedical_folder_loads_and_keeps_its_case(bert):
    before = loaded(bert)
    tensors = safetensors.numpy.load_file(bert / "model.safetensors")
    torch.save({name: torch.tensor(value) for name, value in tensors.items()}, bert / "pytorch_model.bin")
    for path in [bert / "model.safetensors", *bert.glob("tokenizer*")]:
        path.unlink()
    with editing(bert / "config.json") as config:
        del config["model_type"]
    for cased in (True, False):
        (bert / "vocab.txt").write_text("\n".join(tiny.word_pieces(cased)))
        encode = Pretrained(str(bert)).tokenizer.encode
        assert (encode("HER2") != encode("her2")) == cased
    np.testing.assert_equal(loaded(bert), before)


@pytest.mark.slow
def test_a_pickle_that_holds_more_than_weights_is_refused(bert):
    (bert / "model.safetensors").unlink()
    torch.save({"weights": pathlib.PurePosixPath("not a tensor")}, bert / "pytorch_model.bin")
    with pytest.raises(UserError, match="holds more than weights"):
        loaded(bert)


@pytest.mark.parametrize(
    ("change", "flag", "message"),
    [
        ({"model_type": "t5"}, "--seed=0", "the architecture 't5' is not supported"),
        ({"hidden_act": "swish"}, "--seed=0", "hidden_act='swish' is not supported"),
        ({"vocab_size": 100}, "--seed=0", "the model embeds only 100"),
        ({}, "--window=513", "reads at most 512 tokens, not 513"),
        ({}, "--adapter_layers=3", "has 2 layers"),
    ],
)
def test_an_unfit_model_is_refused_before_any_work(bert, tmp_path, change, flag, message):
    with editing(bert / "config.json") as config:
        config.update(change)
    assert message in refusal(f"--model={bert}", f"--out={tmp_path / 'run'}", flag)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("name", "flags"), [("gpt2", []), ("bart", []), ("albert", ["--adapter_layers=1"])])
def test_what_a_family_cannot_do_is_refused_with_a_cure(checkpoint, tmp_path, name, flags):
    said = refusal(f"--model={checkpoint(name)}", f"--out={tmp_path / 'run'}", *flags)
    assert ("--adapter_layers=0" if flags else "--mode=prompt") in said


def test_the_encoder_alone_refuses_a_row_that_is_too_long(bert):
    with pytest.raises(ValueError, match="at most 512 tokens, not 513"):
        jax.eval_shape(Pretrained(str(bert)).load_encoder(), np.ones((1, 513), int))


@pytest.mark.parametrize("name", ["deberta", "bert", "roberta", "albert", "gpt2"])
def test_a_control_token_typed_in_text_stays_text(checkpoint, name):
    tokenizer = Pretrained(checkpoint(name)).tokenizer
    control = tokenizer.control
    ids = tokenizer.encode("a [SEP] b </s> c [CLS] <s> d <|endoftext|>[SEP]")
    assert {*control.start, *control.middle, *control.end}.isdisjoint(ids)
    assert "sep" in tokenizer.backend.decode(ids).lower().replace(" ", "")


def test_saved_truncation_and_padding_are_ignored(bert):
    saved = tokenizers.Tokenizer.from_file(str(bert / "tokenizer.json"))
    saved.enable_truncation(16)
    saved.enable_padding(length=16)
    saved.save(str(bert / "tokenizer.json"))
    assert json.loads((bert / "tokenizer.json").read_text())["truncation"]
    encode = Pretrained(str(bert)).tokenizer.encode
    assert (len(encode("fever " * 300)), len(encode("fever"))) == (300, 1)


def assert_same_ids(name):
    encode, reference = Pretrained(name).tokenizer.encode, transformers.AutoTokenizer.from_pretrained(name)
    for line in AWKWARD:
        assert [*encode(line, opens=True), *encode(line)] == reference.encode(
            f"{line} {line}", add_special_tokens=False
        )


@pytest.mark.parametrize("name", ["deberta", "bert", "roberta"])
def test_ids_equal_the_references(checkpoint, name):
    assert_same_ids(checkpoint(name))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["cross-encoder/nli-deberta-v3-xsmall", "google-bert/bert-base-cased", "FacebookAI/roberta-base"]
)
def test_real_tokenizers(name):
    assert_same_ids(name)
    tokenizer = Pretrained(name).tokenizer
    assert tokenizer.encode("HER2") != tokenizer.encode("her2")
    assert tokenizer.control.separator not in tokenizer.encode("a [SEP] b </s> c")


def test_a_checkpoint_with_only_a_sentencepiece_model_loads(checkpoint, tmp_path):
    folder = pathlib.Path(shutil.copytree(checkpoint(), tmp_path / "model"))
    for path in folder.glob("tokenizer*"):
        path.unlink()
    special = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    with (folder / "spm.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(tiny.sample_texts()), model_writer=file, vocab_size=300, minloglevel=2,
            pad_id=0, bos_id=1, eos_id=2, unk_id=3, **special,
        )  # fmt: skip
    expected = sentencepiece.SentencePieceProcessor(str(folder / "spm.model")).encode("Known brain metastases")
    assert list(Pretrained(str(folder)).tokenizer.encode("Known brain metastases", opens=True)) == expected


def test_a_hub_checkpoint_is_read_at_its_pinned_revision_and_a_run_stores_that(checkpoint, tmp_path, monkeypatch):
    pinned, asked = REVISIONS[MODEL_ALIASES["large"]], set()
    snapshot = pathlib.Path(shutil.copytree(checkpoint(), tmp_path / pinned))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda name, revision, **_: (asked.add(revision), snapshot)[1]
    )
    run("--model=large", f"--out={tmp_path / 'run'}", "--max_steps=1", "--adapter_layers=1")
    monkeypatch.setitem(REVISIONS, MODEL_ALIASES["large"], "a later upload")
    predicted(tmp_path / "run")
    assert asked == {pinned}
