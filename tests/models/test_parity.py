"""The encoder against transformers' PyTorch models, in float32."""

import jax
import numpy as np
import pytest
import tiny
import transformers
from flax import nnx
from support import make_claim
lazy import torch

from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.inputs import batching
from nli4ct_jax.engine.inputs.layouts import Layout, Stage
from nli4ct_jax.models import model, weight_names
from nli4ct_jax.models.pretrained import Pretrained
from nli4ct_jax.training import start, trainer

pytestmark = pytest.mark.slow

CLOSE = {"atol": 1e-4, "rtol": 1e-4}


def padded_pairs(length, segments):
    """Two rows: a full one, and one with padding."""
    ids = np.random.default_rng(length).integers(5, tiny.VOCAB_SIZE, (2, length))
    mask = np.arange(length) < np.array([[length], [length * 2 // 3]])
    return ids, mask, np.broadcast_to(np.arange(length) > length // 2, ids.shape) * int(segments > 1)


def reference_hidden(reference, ids, mask, segment_ids):
    segments = {"token_type_ids": torch.tensor(segment_ids)} if segment_ids.any() else {}
    return reference.base_model(torch.tensor(ids), attention_mask=torch.tensor(mask * 1), **segments)[0]


@pytest.mark.parametrize(
    ("name", "length"), [*((name, 21) for name in tiny.CONFIGS), *(("deberta", n) for n in (7, 160, 300, 600))]
)
def test_outputs_and_gradients(tmp_path, name, length):
    reference = tiny.reference(name)
    pretrained = Pretrained(tiny.save(tmp_path, reference))
    encoder = pretrained.load_encoder()
    ids, mask, segment_ids = padded_pairs(length, encoder.config.segments)
    direction = (np.random.default_rng(1).normal(size=(2, length, 32)) * mask[..., None] / length).astype(np.float32)

    def loss(params):
        hidden = model.with_parameters(nnx.graphdef(encoder), params)(ids, mask, segment_ids)
        return (hidden * direction).sum(), hidden

    grads, hidden = jax.jit(jax.grad(loss, has_aux=True))(model.parameters(encoder))
    expected = reference_hidden(reference, ids, mask, segment_ids)
    (expected * torch.tensor(direction)).sum().backward()

    np.testing.assert_allclose(hidden[mask], expected.detach()[mask], **CLOSE)
    theirs = {key: value.grad for key, value in reference.base_model.named_parameters()}
    for key, sources in weight_names.sources(pretrained.family, {k: v.shape for k, v in grads.items()}).items():
        wanted = np.stack([source.extract(theirs[source.tensor].numpy()) for source in sources])
        np.testing.assert_allclose(grads[key], wanted.reshape(grads[key].shape), err_msg=key, **CLOSE)


def verdict_logit(name, premise, claim):
    """Ours, with a fresh run's weights, and the tokens that it read."""
    base, settings = Pretrained(name), TrainConfig(mode="pipeline", window=128)
    layout = Layout(Stage.VERDICT, settings, base.tokenizer)
    config = trainer.model_config(layout, base)
    example = layout.verdict_example(make_claim(claim, [premise]), None, 0.5)
    batch = batching.collate([example], 128, 0)
    logits = jax.jit(lambda params: model.bind(config, params)(batch))(start.initial(config, settings, base))
    return float(logits.verdict[0]), example


@pytest.mark.parametrize("name", ["deberta", "bert", "roberta", "electra", "albert", "ernie"])
def test_the_nli_classifier_is_kept_at_half_strength(tmp_path, name):
    reference = tiny.reference(name)
    folder = tiny.save(tmp_path, reference)
    premise, claim = "Known brain metastases", "Patients must have brain metastases."
    logit, example = verdict_logit(folder, premise, claim)
    encode = transformers.AutoTokenizer.from_pretrained(folder)
    pair = encode(f"primary trial: {premise}", claim, return_tensors="pt", return_token_type_ids=True)
    assert example.token_ids.tolist() == pair["input_ids"][0].tolist()
    contradiction, entailment, _ = reference(**pair).logits[0].tolist()
    assert logit == pytest.approx((entailment - contradiction) / 2, abs=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "cross-encoder/nli-deberta-v3-xsmall",
        "google-bert/bert-base-uncased",
        "FacebookAI/roberta-base",
        "albert/albert-base-v2",
        "openai-community/gpt2",
        "facebook/bart-large-mnli",
    ],
)
def test_real_checkpoints(name):
    encoder = Pretrained(name).load_encoder()
    reference = transformers.AutoModel.from_pretrained(name, dtype=torch.float32, attn_implementation="eager")
    texts = tiny.sample_texts()
    pair = transformers.AutoTokenizer.from_pretrained(name)(" ".join(texts[:25]), texts[-1], return_tensors="np")
    ids, mask = pair["input_ids"], pair["attention_mask"].astype(bool)
    segment_ids = pair.get("token_type_ids", 0 * ids) * (encoder.config.segments > 1)
    with torch.no_grad():
        expected = reference_hidden(reference, ids, mask, segment_ids).numpy()
    hidden = jax.jit(lambda encoder: encoder(ids, mask, segment_ids))(encoder)
    if not encoder.config.causal:
        np.testing.assert_allclose(hidden, expected, **CLOSE)
        return
    # GPT-2's activations reach the thousands, so that PyTorch's own float32 is further than 1e-4 from the exact result.
    exact = reference_hidden(reference.double(), ids, mask, segment_ids).detach().numpy()
    ours, theirs = (np.sqrt(np.mean(np.square(np.asarray(each) - exact))) for each in (hidden, expected))
    assert ours < 10 * theirs < 1e-3
