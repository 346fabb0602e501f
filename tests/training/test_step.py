"""The heads, the loss and the optimizer."""

import dataclasses
import re

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.sharding import AbstractMesh, AxisType

from nli4ct_jax.engine import forward
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.devices import sharding
from nli4ct_jax.engine.devices.feed import Feed
from nli4ct_jax.engine.inputs import batching
from nli4ct_jax.engine.inputs.layouts import Layout, Stage
from nli4ct_jax.engine.store import weights
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.encoder import Compute
from nli4ct_jax.models.heads import gate_spans, pool_spans
from nli4ct_jax.models.pretrained import Pretrained
from nli4ct_jax.models.products import product
from nli4ct_jax.sources.release import Release
from nli4ct_jax.training import start, step, trainer

HYPERPARAMETERS = step.Hyperparameters(step=3, seed=0, learning_rate=0.1, head_learning_rate=0.2)


@pytest.fixture(scope="module")
def joint(checkpoint):
    """A step's config, parameters and examples."""
    base, settings = Pretrained(checkpoint()), TrainConfig()
    layout = Layout(Stage.JOINT, settings, base.tokenizer)
    config = trainer.model_config(layout, base)
    examples = [layout.training_examples(claim)[0] for claim in Release("sample").split("train")[:5]]
    return step.StepConfig.of(settings, config, Compute()), start.initial(config, settings, base), examples


def gradient(joint, rows=(1, 6), length=128, seed=0, **compute):
    spec, params, examples = joint
    update = Feed(examples, spec.model).batch(np.arange(len(examples)), rows, length)
    spec = dataclasses.replace(spec, compute=Compute(**compute))
    grads, losses = step.gradient(spec, params, {}, update, HYPERPARAMETERS._replace(seed=seed))
    # On the host: the gradient is split, and a long queue of sums over its parts can deadlock the CPU's devices.
    return jax.device_get(grads), jax.tree.map(float, losses)


@pytest.mark.parametrize("other", [{"rows": (3, 2), "remat": True}, {"length": 160}])
def test_accumulation_remat_and_padding_leave_the_update_as_it_is_even_with_dropout(joint, other):
    (grads, losses), (other_grads, other_losses) = gradient(joint), gradient(joint, **other)
    assert other_losses == pytest.approx(losses, abs=1e-5)
    for name, value in grads.items():
        np.testing.assert_allclose(other_grads[name], value, atol=1e-5, err_msg=name)


def test_the_gradient_under_dropout_is_that_of_the_loss(joint):
    spec, params, examples = joint
    grads, losses = gradient(joint)
    assert gradient(joint, seed=1)[1]["loss"] != losses["loss"]
    direction = {name: value * ("attention" in name) for name, value in grads.items()}
    size = 1e-2 / float(optax.tree.norm(direction))
    moved = jax.block_until_ready([optax.tree.add_scale(params, sign * size, direction) for sign in (1, -1)])
    above, below = (gradient((spec, each, examples))[1]["loss"] for each in moved)
    assert (above - below) / (2 * size) == pytest.approx(float(optax.tree.vdot(grads, direction)), rel=2e-3)


def test_bfloat16_is_close_to_float32(joint):
    (grads, losses), (rough_grads, rough_losses) = gradient(joint), gradient(joint, dtype="bfloat16")
    assert {value.dtype for value in rough_grads.values()} == {jnp.dtype("float32")}
    assert rough_losses["loss"] == pytest.approx(losses["loss"], rel=0.01)
    assert 0 < optax.tree.norm(optax.tree.sub(rough_grads, grads)) < 0.03 * optax.tree.norm(grads)


@pytest.mark.parametrize(
    ("spec", "shapes"), [("...i,oi->...o", [(2, 3, 8), (4, 8)]), ("hqk,hks->hqs", [(2, 3, 8), (2, 8, 5)])]
)
@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_a_products_gradient_is_einsums_and_in_bfloat16_multiplies_no_float32(spec, shapes, backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    inputs = [np.random.default_rng(0).normal(size=shape).astype(np.float32) for shape in shapes]

    def grads(multiply, *dtype):
        return jax.jit(jax.grad(lambda a, b: jnp.square(multiply(spec, a, b, *dtype)).sum(), (0, 1)))

    for ours, theirs in zip(grads(product, "float32")(*inputs), grads(jnp.einsum)(*inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    program = grads(product, "bfloat16").lower(*inputs).as_text()
    assert [line.count("xbf16>") for line in program.splitlines() if "dot_general" in line] == [2, 2, 2]
    assert ("optimization_barrier" in program) == (backend == "cpu")


def test_weight_decay_spares_biases_and_norms_and_heads_have_their_own_rate(joint):
    spec, params, _ = joint
    ones = optax.tree.ones_like(params)
    state, _ = step.apply_gradients(
        spec, step.initial_state(spec, ones), optax.tree.zeros_like(params), HYPERPARAMETERS
    )
    for name, value in state.params.items():
        rate = 0 if re.search(r"bias|norm\.scale", name) else 0.2 if re.match("evidence|gated", name) else 0.1
        np.testing.assert_allclose(value, 1 - 0.01 * rate, rtol=1e-6, err_msg=name)


def test_the_rate_warms_up_and_falls():
    rates = [
        step.hyperparameters(TrainConfig(learning_rate=1, warmup=0.4), number, 5).learning_rate for number in range(5)
    ]
    assert rates == pytest.approx([0.5, 1, 1, 2 / 3, 1 / 3])


def test_dropout_drops_its_share_independently():
    source = Dropout(0.25, seed=7, rows=np.arange(8))
    first, second = (source.at(place)(jnp.ones((8, 100, 100))) for place in (0, 1))
    assert first.mean() == pytest.approx(1, abs=0.01)
    for a, b in ((first, second), (first[1:], first[:-1]), (first, first.mT)):
        assert ((a == 0) & (b == 0)).mean() == pytest.approx(0.25**2, abs=0.005)


@pytest.mark.parametrize(("hard", "expected"), [(True, 2.0), (False, 1.5 + np.tanh(0.5) / 2)])
def test_when_no_line_passes_the_gate_padding_gets_no_weight(hard, expected):
    spans, logits = jnp.array([[[1.0], [2.0], [99.0]]]), jnp.array([[-31.0, -30.0, 50.0]])
    assert gate_spans(spans, logits, jnp.array([[True, True, False]]), hard)[0, 0] == pytest.approx(expected)


def test_a_blank_line_pools_to_zero():
    hidden = jnp.array([[[1.0], [3.0], [7.0], [99.0]]])
    pooled = pool_spans(hidden, jnp.zeros((1, 4)), jnp.array([[0, 0, 2, -1]]), 3)
    assert pooled.ravel().tolist() == [2, 0, 7]


@pytest.mark.parametrize(
    ("stage", "settings"),
    [
        *((stage, TrainConfig(fsdp=True)) for stage in Stage),
        (Stage.JOINT, TrainConfig()),
        (Stage.JOINT, TrainConfig(fsdp=True, adapter_layers=1, line_readers=2, pair_weight=0.5)),
        (Stage.PROMPT, TrainConfig(mode="prompt", adapter_layers=1, three_way=True)),
    ],
)
def test_the_steps_lower_for_tpu_and_cuda_on_8_devices(checkpoint, stage, settings):
    """Lowering needs no accelerator. It does not run their compilers."""
    mesh = AbstractMesh((8,), (sharding.AXIS,), axis_types=(AxisType.Auto,))
    base, fsdp = Pretrained(checkpoint()), settings.fsdp
    config = trainer.model_config(Layout(stage, settings, base.tokenizer), base)
    spec = dataclasses.replace(step.StepConfig.of(settings, config, Compute("bfloat16")), mesh=mesh)

    def abstract(tree, place):
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=place(x)), tree)

    def train(state, update):
        grads, losses = step.gradient(spec, state.params, {}, update, HYPERPARAMETERS)
        return step.apply_gradients(spec, state, grads, HYPERPARAMETERS), losses

    def predict(params, batch):
        tables = forward.position_tables(config, spec.compute, params)
        return forward.predict_step(config, spec.compute, params, tables, batch)

    state = step.TrainState(weights.shapes(config), jax.eval_shape(spec.optimizer().init, weights.shapes(config)))
    state = abstract(state, lambda x: sharding.for_parameter(x.shape, fsdp, mesh))
    batch = batching.collate([None] * 16, 256, config.feature_count)
    update = abstract(jax.tree.map(lambda x: np.stack([x, x]), batch), lambda x: sharding.along(1, mesh))
    batch = abstract(batch, lambda x: sharding.along(0, mesh))
    for function, arguments in ((train, (state, update)), (predict, (state.params, batch))):
        exported = jax.export.export(jax.jit(function), platforms=["tpu", "cuda"])(*arguments)
        assert (exported.nr_devices, exported.platforms) == (8, ("tpu", "cuda"))
        assert "callback" not in re.sub(r"#loc.*", "", exported.mlir_module())
        inside = primitives_in_attention(jax.make_jaxpr(function)(*arguments).jaxpr)
        assert "dot_general" in inside
        assert not [name for name in inside if "gather" in name or "scatter" in name]


def primitives_in_attention(jaxpr, inside=False):
    found = set()
    for equation in jaxpr.eqns:
        within = inside or "attention" in str(equation.source_info.name_stack)
        found |= {equation.primitive.name} if within else set()
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            found |= primitives_in_attention(inner, within)
    return found
