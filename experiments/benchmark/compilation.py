"""Prints the time to trace and compile the steps of an epoch on NLI4CT. A second run finds them in the cache."""

import argparse
import time

import numpy as np

from experiments.benchmark import ours
from experiments.benchmark.workload import DROPOUT, MODELS, WORKS, Workload
from nli4ct_jax import runtime
from nli4ct_jax.config import TrainConfig
from nli4ct_jax.models.encoder import Compute
from nli4ct_jax.training import step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="base")
    parser.add_argument("--work", choices=[work for work in WORKS if work.endswith("train")], default=WORKS[0])
    given = parser.parse_args()
    runtime.configure()
    load = Workload(given.model, given.work, 1, None, runtime.matmul_dtype("auto"), DROPOUT)
    config = ours.model_config(load)
    frozen, dials = ours.random_parameters(config), step.dials(TrainConfig(), 0, 1)
    spec, state, updates = ours.start_training(load, config, Compute(load.precision), frozen)
    batches = [updates.batch(first[None]) for first in np.unique(updates.schedule.lengths, return_index=True)[1]]
    began = time.perf_counter()
    for batch in batches:
        gradient = step.gradient.lower(spec, state.params, frozen, batch, dials).compile()
    step.descend.lower(spec, state, gradient.out_info[0], dials).compile()
    print(f"{len(batches)} shapes and the optimizer: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main()
