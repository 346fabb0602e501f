"""Prints the memory that one device needs to train `large` in joint mode, from the compiler's own analysis.

Nothing is run or downloaded. The figures are those of the back end and the number of devices that JAX finds.
"""

import argparse
import dataclasses
import math

import jax

from experiments.benchmark import ours
from experiments.benchmark.workload import DROPOUT, Workload
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.devices import sharding
from nli4ct_jax.engine.inputs import batching
from nli4ct_jax.engine.store import weights
from nli4ct_jax.models.config import AdapterConfig
from nli4ct_jax.models.encoder import Compute
from nli4ct_jax.training import start, step

_SETTINGS = {
    "default": TrainConfig(),
    "--remat": TrainConfig(remat=True),
    "--remat --fsdp": TrainConfig(remat=True, fsdp=True),
    "--adapter_layers=8": TrainConfig(adapter_layers=8),
}


def gigabytes(settings: TrainConfig, rows: int, length: int, precision: str) -> float:
    """Parameters and optimizer state, and the gradient step's results and temporaries."""
    config = ours.model_config(Workload("large", "joint-train", 1, rows, precision, DROPOUT))
    batch = batching.collate([None] * rows * jax.device_count(), length, config.feature_count)
    if settings.adapter_layers:
        config = dataclasses.replace(config, adapter=AdapterConfig(settings.adapter_layers, settings.adapter_rank))
        batch = batch._replace(hidden=jax.ShapeDtypeStruct((*batch.token_ids.shape, config.encoder.width), "float16"))
    update = jax.tree.map(lambda x: jax.ShapeDtypeStruct((1, *x.shape), x.dtype, sharding=sharding.along(1)), batch)
    frozen = {
        name: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding.for_parameter(x.shape, settings.fsdp))
        for name, x in weights.shapes(config).items()
    }
    trained = {name: frozen.pop(name) for name in start.trained_names(config, settings)}
    spec = step.StepConfig.of(settings, config, Compute(precision, settings.remat))
    compiled = step.gradient.lower(spec, trained, frozen, update, step.hyperparameters(settings, 0, 1)).compile()
    used = compiled.memory_analysis()

    def held(params: dict[str, jax.ShapeDtypeStruct]) -> int:
        return sum(4 * math.prod(x.sharding.shard_shape(x.shape)) for x in params.values())

    # Adam keeps two arrays that are split like each gradient.
    moments = 2 * held(compiled.out_info[0])
    return (held(frozen | trained) + moments + used.output_size_in_bytes + used.temp_size_in_bytes) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=["1x512", "4x256", "4x512", "4x1024", "16x512"])
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="bfloat16")
    given = parser.parse_args()
    print(f"GB on each of {jax.device_count()} {jax.default_backend()} devices, {given.precision}\n")
    print(f"| rows on a device x length | {' | '.join(_SETTINGS)} |\n| --- {'| ---: ' * len(_SETTINGS)}|")
    for shape in given.shapes:
        rows, length = map(int, shape.split("x"))
        cells = (f"{gigabytes(settings, rows, length, given.precision):.1f}" for settings in _SETTINGS.values())
        print(f"| {shape} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
