"""Prints the time to trace and compile the steps of an epoch on NLI4CT. A second run finds them in the cache."""

import argparse
import time

import numpy as np

from experiments.benchmark import ours
from experiments.benchmark.workload import DROPOUT, MODELS, WINDOW, WORKS, Workload
from nli4ct_jax import runtime
from nli4ct_jax.config import TrainConfig
from nli4ct_jax.devices import sharding
from nli4ct_jax.devices.feed import Feed
from nli4ct_jax.models.encoder import Compute
from nli4ct_jax.store import weights
from nli4ct_jax.training import start, step
from nli4ct_jax.training.updates import Updates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="base")
    parser.add_argument("--work", choices=[work for work in WORKS if work.endswith("train")], default=WORKS[0])
    given = parser.parse_args()
    runtime.configure()
    load = Workload(given.model, given.work, 1, None, runtime.matmul_dtype("auto"), DROPOUT)
    config, settings, rng = ours.model_config(load), TrainConfig(), np.random.default_rng(0)
    spec = step.StepConfig.of(settings, config, Compute(load.precision))
    frozen = {name: sharding.place(np.zeros(x.shape, x.dtype)) for name, x in weights.shapes(config).items()}
    state = step.initial_state(spec, {name: frozen.pop(name) for name in start.trained_names(config, settings)})
    feed = Feed([load.example(size, rng) for size in load.sizes()], config)
    updates, dials = Updates(feed, WINDOW, load.rows, settings, spec), step.dials(settings, 0, 1)
    batches = [updates.batch(first[None]) for first in np.unique(updates.schedule.lengths, return_index=True)[1]]
    began = time.perf_counter()
    for batch in batches:
        gradient = step.gradient.lower(spec, state.params, frozen, batch, dials).compile()
    step.descend.lower(spec, state, gradient.out_info[0], dials).compile()
    print(f"{len(batches)} shapes and the optimizer: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main()
