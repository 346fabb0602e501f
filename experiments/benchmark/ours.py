"""This project, through the classes that `train` and `predict` use."""

import dataclasses
import functools
import os
import tempfile
import time
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from experiments.benchmark.workload import HEAD_WIDTH, WINDOW, Prepared, Workload
from nli4ct_jax.engine import allocator, forward, runtime
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.devices import sharding
from nli4ct_jax.engine.devices.feed import Feed
from nli4ct_jax.engine.hidden_cache import HiddenCache
from nli4ct_jax.engine.store import weights
from nli4ct_jax.models import block, distances, families, model
from nli4ct_jax.models.attention import Positions
from nli4ct_jax.models.config import AdapterConfig, ClassifierConfig, ModelConfig
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.encoder import Compute, Encoder
from nli4ct_jax.models.model import Params
from nli4ct_jax.models.products import product
from nli4ct_jax.training import start, step
from nli4ct_jax.training.updates import Updates


def model_config(load: Workload) -> ModelConfig:
    return ModelConfig(
        encoder=families.family(load.model, "deberta-v2").config(load.settings()),
        head_width=HEAD_WIDTH,
        evidence={"joint": "spans", "evidence": "first_token"}.get(load.stage),
        feature_count=load.feature_count,
        gate="soft" if load.stage == "joint" else None,
        classifier=None if load.stage == "evidence" else ClassifierConfig("gelu"),
    )


def prepare(load: Workload, system: str) -> Prepared:
    if system == "jax-plain-malloc":
        allocator.keep_freed_memory = lambda: None
    if system == "jax-every-query":
        model.Encoder = lambda config, rngs, _, adapter: Encoder(config, rngs, False, adapter)
    if system == "jax-gather":
        distances.scores = gathered_scores
    if system == "jax-fresh-positions":
        forward.position_tables = lambda *_: {}
    _start()
    forward.FEW = 0  # Each batch stands for many of its length.
    if system == "jax-cudnn":
        block.attend = functools.partial(library_attention, implementation="cudnn")
    config = model_config(load)
    if system == "jax-adapters":
        config = dataclasses.replace(config, adapter=AdapterConfig(len(load.adapted), TrainConfig.adapter_rank))
    params = random_parameters(config)
    compute = Compute(load.precision, unroll=system == "jax-unrolled")
    return (_training if load.trains else _prediction)(load, config, compute, params)


def _start() -> None:
    allocator.keep_freed_memory()
    runtime.configure()
    jax.config.update("jax_enable_compilation_cache", False)  # Compile times are cold ones.


def random_parameters(config: ModelConfig) -> Params:
    rng = np.random.default_rng(0)
    return {
        name: sharding.place(_random(rng, like.shape, float(name.endswith(".scale"))))
        for name, like in weights.shapes(config).items()
    }


def _random(rng: np.random.Generator, shape: tuple[int, ...], mean: float) -> np.ndarray:
    values = rng.standard_normal(shape, np.float32)
    values *= 0.02
    values += mean
    return values


def _training(load: Workload, config: ModelConfig, compute: Compute, frozen: Params) -> Prepared:
    settings = TrainConfig(dropout=load.dropout)
    spec = step.StepConfig.of(settings, config, compute)
    state = step.initial_state(spec, {name: frozen.pop(name) for name in start.trained_names(config, settings)})
    # The whole split stands behind the timed examples, so that rows get the lengths of a real run.
    rng = np.random.default_rng(0)
    others = functools.cache(lambda size: load.example(size, rng))
    timed, folder, cache = [*group for group in load.groups()], tempfile.TemporaryDirectory(), None
    if config.adapter:
        frozen = weights.fixed(frozen, compute.dtype)
        with mock.patch.dict(os.environ, NLI4CT_CACHE=folder.name):
            cache = HiddenCache(forward.Network(config, compute, frozen | jax.tree.map(jnp.copy, state.params)), "")
    feed = Feed([*timed, *map(others, load.sizes().tolist())], config, cache.read if cache else None)
    updates = Updates(feed, WINDOW, load.rows, settings, spec)

    def run() -> None:
        """Adapters begin each time with an empty cache of the frozen layers."""
        nonlocal state
        pending = None
        if cache:
            cache.fill(timed, WINDOW, lambda: None)
        for number, chosen in enumerate([*np.arange(len(timed)).reshape(load.batches, -1)] * load.passes):
            state, metrics = updates.apply(number, state, frozen, updates.batch(chosen))
            jax.block_until_ready(pending)  # One update ahead, as in training.
            pending = metrics
        jax.block_until_ready(state)
        folder.cleanup()

    return Prepared(run, run)


def _prediction(load: Workload, config: ModelConfig, compute: Compute, params: Params) -> Prepared:
    network = forward.Network(config, compute, weights.fixed(params, compute.dtype))
    feeds = [Feed(group, config) for group in load.groups()]

    def run() -> object:
        return [list(network.run(forward.predict_step, feed, WINDOW)) for feed in feeds]

    return Prepared(run, run)


def gathered_scores(x: jax.Array, positions: jax.Array, others: int, dtype: str) -> jax.Array:
    """`distances.scores` by a gather, as a plain port would have it."""
    rows = np.arange(x.shape[2])[:, None]
    return product("hrqs,hds->hrqd", x, positions, dtype)[:, :, rows, x.shape[2] - 1 - rows + np.arange(others)]


def library_attention(
    query: jax.Array,
    key: jax.Array,
    value: jax.Array,
    positions: Positions,
    mask: jax.Array,
    dropout: Dropout,
    dtype: str,
    implementation: str,
) -> jax.Array:
    """`attention.attend` on JAX's fused kernel, with the position terms as its bias."""
    if dropout.rate:
        raise ValueError("the fused kernel has no attention dropout; pass --dropout=0")
    scale = (3 * query.shape[-1]) ** -0.5
    terms = distances.scores(query, positions.key, key.shape[2], dtype)
    terms += distances.scores(key, positions.query, query.shape[2], dtype).mT
    bias = jnp.where(mask, terms * scale, -1e4).swapaxes(0, 1).astype(dtype)
    inputs = (jnp.moveaxis(x, 0, 2).astype(dtype) for x in (query, key, value))
    # cuDNN takes only even lengths, and so not the last layer's single query.
    chosen = "xla" if query.shape[2] % 2 else implementation
    attended = jax.nn.dot_product_attention(*inputs, bias, scale=scale, implementation=chosen)
    return jnp.moveaxis(attended, 2, 0).astype(jnp.float32)


def machine(precision: str) -> dict[str, object]:
    """The device, and the best rate of large matrix products on it."""
    _start()
    dtype, size = runtime.matmul_dtype(precision, width=1024), 2048 if runtime.on_cpu() else 8192
    rows = size * jax.device_count()
    a, b = sharding.join_rows(np.ones((rows, size), np.float32), 0).astype(dtype), jnp.ones((size, size), dtype)
    multiply, seconds = jax.jit(lambda a, b: product("ik,jk->ij", a, b, dtype)), []
    for _ in range(8):
        start = time.perf_counter()
        multiply(a, b).block_until_ready()
        seconds.append(time.perf_counter() - start)
    device = jax.devices()[0]
    rate = 2 * rows * size**2 / min(seconds)
    return {"platform": device.platform, "device": device.device_kind, "precision": dtype, "flops_per_second": rate}


def device_memory() -> int | None:
    return (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
