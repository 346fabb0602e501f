"""Times each system on each piece of work, in turn and each in a process of its own, and prints a Markdown table."""

import argparse
import concurrent.futures
import importlib
import itertools
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from experiments.benchmark.workload import ADAPTED, DROPOUT, EXPORTED, MODELS, WORKS, Workload
from nli4ct_jax.engine import allocator
lazy from experiments.benchmark import ours

_MODULES = {
    "jax": "ours",
    "jax-unrolled": "ours",
    "jax-cudnn": "ours",
    "jax-adapters": "ours",
    "jax-plain-malloc": "ours",
    "jax-every-query": "ours",
    "jax-gather": "ours",
    "jax-fresh-positions": "ours",
    "papers": "pytorch",
    "torch": "pytorch",
    "torch-compiled": "pytorch",
    "torch-graphs": "pytorch",
    "peft": "pytorch",
    **dict.fromkeys(EXPORTED, "exported"),
}
_USUAL_ON_CPU = ("jax", "papers", "torch", "torch-compiled", *EXPORTED)
_USUAL_ON_GPU = ("jax", "jax-unrolled", "jax-cudnn", "papers", "torch", "torch-compiled", "torch-graphs")
_UNTUNED = ("papers", "jax-plain-malloc")


class Result(NamedTuple):
    seconds: list[float]
    compile_seconds: float
    peak_bytes: int


def measure(load: Workload, system: str, repeats: int) -> Result:
    module = importlib.import_module(f"experiments.benchmark.{_MODULES[system]}")
    if system in EXPORTED:
        return Result(*module.measure(load, system, repeats))
    prepared = module.prepare(load, system)
    first = _time(prepared.warm_up)
    seconds = [_time(prepared.timed) for _ in range(repeats)]
    compiles = system.startswith("jax") or system in ("torch-compiled", "torch-graphs")
    peak = module.device_memory() or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return Result(seconds, max(first - min(seconds), 0) if compiles else 0, peak)


def _time(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def _machine(precision: str) -> dict[str, Any]:
    return ours.machine(precision)


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _row(load: Workload, system: str, result: Result, first: Result | None, rate: float) -> str:
    seconds = statistics.median(result.seconds)
    cells = (
        f"{load.tokens / seconds:,.0f}",
        f"{(max(result.seconds) - min(result.seconds)) / seconds:.0%}",
        f"{seconds / statistics.median(first.seconds):.2f}x" if first and first is not result else "",
        "" if system in ADAPTED else f"{load.flops / seconds / rate:.0%}",
        f"{result.compile_seconds:.0f}" if result.compile_seconds else "",
        f"{result.peak_bytes / 1e9:.1f}",
    )
    return f"| {load.model} | {load.work} | {load.rows} | {system} | {' | '.join(cells)} |"


def main(arguments: Sequence[str] | None = None) -> bool:
    """Returns whether any system failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["xsmall", "base"])
    parser.add_argument("--works", nargs="+", choices=WORKS, default=WORKS)
    parser.add_argument("--systems", nargs="+", choices=_MODULES, help="by default, all that suit the device")
    parser.add_argument("--batch_sizes", nargs="+", type=int, default=[None], help="by default 4, and 32 for evidence")
    parser.add_argument("--batches", type=int, default=8, help="batches in a repeat, at quantiles of length")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dropout", type=float, default=DROPOUT)
    parser.add_argument("--adapter_layers", type=int, help="of jax-adapters and peft; by default half of the layers")
    parser.add_argument("--epochs", type=int, default=1, help="passes over the batches in a repeat of training")
    parser.add_argument("--precision", choices=["auto", "float32", "bfloat16"], default="auto")
    given = parser.parse_args(arguments)

    machine = apart(_machine, given.precision)
    rate, on_cpu = machine["flops_per_second"], machine["platform"] == "cpu"
    systems = given.systems or (_USUAL_ON_CPU if on_cpu else _USUAL_ON_GPU)
    device = f"{os.cpu_count()} CPU cores" if on_cpu else machine["device"]
    print(f"{device}, {machine['precision']}, matrix products at {rate / 1e9:,.0f} GFLOP/s\n")
    print("| model | work | batch | system | tokens/s | spread | our lead | of matrix rate | compile s | peak GB |")
    print("| --- " * 4 + "| ---: " * 6 + "|", flush=True)
    failed = False
    for model, work, batch_size in itertools.product(given.models, given.works, given.batch_sizes):
        settings = (machine["precision"], given.dropout, given.adapter_layers, given.epochs)
        load, first = Workload(model, work, given.batches, batch_size, *settings), None
        for system in systems:
            if load.trains and (system in EXPORTED or (system == "jax-cudnn" and load.dropout)):
                continue
            if system in ADAPTED and not load.trains:
                continue
            os.environ["GLIBC_TUNABLES"] = "" if system in _UNTUNED else allocator.TUNABLES  # For the next process.
            try:
                result = apart(measure, load, system, given.repeats)
            except Exception as error:  # One system running out of memory should not cost the other rows.
                failed = True
                print(f"{system} failed on {model} {work}: {error!r:.300}", file=sys.stderr)
                continue
            first = first or (result if system.startswith("jax") else None)
            print(_row(load, system, result, first, rate), flush=True)
    return failed
