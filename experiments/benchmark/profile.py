"""Prints where this project's time goes on a CPU, from a trace of the benchmark's work."""

import argparse
import collections
import itertools
import pathlib
import re
import tempfile

import jax

from experiments.benchmark import ours
from experiments.benchmark.workload import DROPOUT, MODELS, WORKS, Workload

# By the program's and the operation's name; the first match counts. XLA hands products, and the sums and maxima of
# softmax and norms, to the YNNPACK library.
_KINDS = {
    "optimizer": r"apply_gradients",
    "products and sums": r" (ynn_fusion|dot)",
    "between devices": r" (all.reduce|all.gather|reduce.scatter)",
    "copies": r"copy|slice|concatenate|transpose|pad|wrapped_broadcast",
    "other arithmetic": r"",
}


def shares(load: Workload) -> list[float]:
    prepared = ours.prepare(load, "jax")
    prepared.warm_up()
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            prepared.timed()
        [path] = pathlib.Path(folder).rglob("*.xplane.pb")
        trace = jax.profiler.ProfileData.from_file(str(path))
    times: collections.Counter[str] = collections.Counter()
    for event in (event for plane in trace.planes for line in plane.lines for event in line.events):
        program = dict(event.stats).get("hlo_module")
        if program and not event.name.startswith(("while", "call", "end:")):  # These enclose others.
            kind = next(kind for kind, pattern in _KINDS.items() if re.search(pattern, f"{program} {event.name}"))
            times[kind] += event.duration_ns
    return [times[kind] / times.total() for kind in _KINDS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["xsmall", "base"])
    parser.add_argument("--works", nargs="+", choices=WORKS, default=WORKS)
    given = parser.parse_args()
    print(f"| model | work | {' | '.join(_KINDS)} |\n| --- | --- {'| ---: ' * len(_KINDS)}|")
    for model, work in itertools.product(given.models, given.works):
        cells = (f"{share:.0%}" for share in shares(Workload(model, work, 2, None, "float32", DROPOUT)))
        print(f"| {model} | {work} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
