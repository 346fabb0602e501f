"""Runs the three modes and the checker, compares bfloat16 with float32, stops and resumes, and times against PyTorch.

python -m experiments.accelerator [--model large] [--systems jax torch torch-compiled]
"""

import argparse
import concurrent.futures
import os
import pathlib
import sys
import tempfile
import time
from collections.abc import Callable

from experiments.accelerator import checks
from experiments.benchmark import run as benchmark
from experiments.benchmark.workload import MODELS


def _outcome(check: Callable[[pathlib.Path, str], str], folder: pathlib.Path, model: str) -> tuple[bool, str]:
    start = time.perf_counter()
    try:
        has_passed, seen = True, benchmark.apart(check, folder, model)
    except Exception as error:  # One failure should not cost the other checks.
        has_passed, seen = False, f"FAILED: {error!r:.500}"
    return has_passed, f"{check.__name__} ({time.perf_counter() - start:.0f} s): {seen}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="large")
    parser.add_argument("--systems", nargs="*", default=["jax", "torch", "torch-compiled"], help="to time, if any")
    parser.add_argument("--at_once", type=int, default=len(checks.CHECKS), help="checks side by side; 1 on a TPU")
    given = parser.parse_args()
    # The checks mostly wait for the compiler, so they share the device.
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "HF_HUB_OFFLINE": "1"}
    failed = False
    with tempfile.TemporaryDirectory() as name, concurrent.futures.ThreadPoolExecutor(given.at_once) as pool:
        folder = pathlib.Path(name)
        benchmark.apart(checks.write_checkpoints, folder, given.model)
        for has_passed, line in pool.map(lambda check: _outcome(check, folder, given.model), checks.CHECKS):
            failed |= not has_passed
            print(line, flush=True)
    if given.systems:
        rows = "--works joint-train joint-predict --batch_sizes 4 32 --batches 1 --repeats 9".split()  # noqa: SIM905
        failed |= benchmark.main(["--models", given.model, *rows, "--systems", *given.systems])
    sys.exit(failed)


if __name__ == "__main__":
    main()
