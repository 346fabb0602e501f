"""Times the shipped checker on real claims, beside its base model in other runtimes, and prints a Markdown table.

python -m experiments.benchmark.checker --data training_data.zip --record RECORD --text ABSTRACT --trial ITS_RECORD

A peer is handed the tokens that the checker gave its model. Reading files, retrieval and arithmetic are timed only
for the checker. Run it once with `--peers` alone first, to fill the compilation cache.
"""

import argparse
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
lazy import torch
lazy import transformers

import nli4ct_jax
from experiments.benchmark.run import apart
from experiments.benchmark.workload import EXPORTED
from nli4ct_jax.engine import allocator
from nli4ct_jax.models import hub
from nli4ct_jax.models.aliases import MODEL_ALIASES, REVISIONS
from nli4ct_jax.sources.release import Release
lazy from experiments.benchmark import exported
lazy from nli4ct_jax.engine import forward, runtime

_PEERS = ("torch", "torch-compiled", *EXPORTED)
_FIRST, _BATCH_TOKENS, _ONE_AT_A_TIME = "first answer, as a whole process", 1024, 10
_ON_RECORD = "Headache was more common than fever"

type Tokens = list[np.ndarray]


def _works(given: argparse.Namespace) -> dict[str, Callable[[], object]]:
    """The claims are spread evenly over train, which has more than 500."""
    every = Release(given.data).split("train")
    claims = every[:: len(every) // given.claims][: given.claims]
    rows = [
        dict(
            zip(("Primary_id", "Secondary_id"), each.trial_ids, strict=False), Statement=each.text, Section=each.section
        )
        for each in claims
    ]
    if given.is_batch:
        return {f"{len(rows)} claims, with loading": lambda: nli4ct_jax.predict(rows, given.data)}
    checker, few = nli4ct_jax.Checker(), claims[:_ONE_AT_A_TIME]
    return {
        _FIRST: lambda: checker.check(few[0].text, *few[0].trials, section=few[0].section),
        f"{len(few)} claims, one at a time": lambda: [
            checker.check(each.text, *each.trials, section=each.section) for each in few
        ],
        "a claim on a large record": lambda: checker.check(_ON_RECORD, given.record),
        "an abstract": lambda: checker.audit(given.text, given.trial),
    }


def _ours(given: argparse.Namespace) -> dict[str, tuple[float, Tokens]]:
    """The seconds of each piece of work, and the examples that the large model read in it."""
    allocator.keep_freed_memory()
    read: Tokens = []
    run, found = forward.Network.run, {}

    def recorded(network: Any, step: Any, feed: Any, window: int) -> Iterator[Any]:
        read.extend(example.token_ids for example in feed.examples)
        return run(network, step, feed, window)

    forward.Network.run = recorded
    for name, work in _works(given).items():
        if "one at a time" in name:
            work()  # As a peer does, it compiles first.
        read.clear()
        found[name] = timeit.timeit(work, number=1), list(read)
    return found


def _first_answer(data: str, folder: pathlib.Path) -> float:
    claim = Release(data).split("train")[0]
    trials = []
    for flag, trial in zip(("trial", "secondary_trial"), claim.trials, strict=False):
        (folder / f"{trial.id}.json").write_text(json.dumps(dict(trial.sections)))
        trials.append(f"--{flag}={folder / trial.id}.json")
    command = [sys.executable, "-m", "nli4ct_jax.main", "check", f"--claim={claim.text}", f"--section={claim.section}"]
    return _seconds(lambda: subprocess.run([*command, *trials], capture_output=True, check=True))


def _seconds(process: Callable[[], object]) -> float:
    """The faster of two, so that every cache is full."""
    return min(timeit.repeat(process, repeat=2, number=1))


def _batches(examples: Tokens, is_batched: bool) -> Iterator[dict[str, np.ndarray]]:
    """Only examples of nearly one length share a batch, so that a peer pads almost nothing."""
    left = sorted(examples, key=len)
    while left:
        batch = [left.pop()]
        length = len(batch[0])
        while is_batched and left and (len(batch) + 1) * length <= _BATCH_TOKENS and len(left[-1]) > 0.97 * length:
            batch.append(left.pop())
        ids = np.array([np.pad(each, (0, length - len(each))) for each in batch], np.int64)
        yield {"input_ids": ids, "attention_mask": (ids > 0).astype(np.int64)}


def _export(base: pathlib.Path, path: pathlib.Path) -> None:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(base, dtype="float32").eval()
    names, ones = ["input_ids", "attention_mask"], torch.ones((2, 16), dtype=torch.long)
    axes = {name: {0: "rows", 1: "length"} for name in names}
    torch.onnx.export(model, (ones, ones), path, input_names=names, dynamic_axes=axes, dynamo=False)


def _precision() -> str:
    return runtime.matmul_dtype("auto", width=1024)


def _peer(system: str, model: pathlib.Path, precision: str, folders: Sequence[pathlib.Path]) -> list[float]:
    first = _seconds(lambda: exported.run_worker(system, model, precision, 0, folders[:1]))
    return [first, *(seconds for [seconds] in exported.run_worker(system, model, precision, 1, folders[1:])["seconds"])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="NLI4CT's zip or folder")
    parser.add_argument("--record", required=True, help="a large registry record")
    parser.add_argument("--text", required=True, type=pathlib.Path, help="an abstract")
    parser.add_argument("--trial", required=True, help="the abstract's record")
    parser.add_argument("--claims", type=int, default=500)
    parser.add_argument("--peers", nargs="*", choices=_PEERS, default=_PEERS)
    given = parser.parse_args()
    os.environ["GLIBC_TUNABLES"] = allocator.TUNABLES  # For the processes that follow.
    ours = {**apart(_ours, argparse.Namespace(**vars(given), is_batch=each)) for each in (False, True)}
    precision, name = apart(_precision), MODEL_ALIASES["large"]
    base = hub.fetch(name, [hub.CONFIG], REVISIONS[name])
    with tempfile.TemporaryDirectory() as temporary:
        folder = pathlib.Path(temporary)
        columns = {"jax": [_first_answer(given.data, folder), *(seconds for seconds, _ in list(ours.values())[1:])]}
        folders = [folder / str(number) for number in range(len(ours))]
        for place, (work, (_, examples)) in zip(folders, ours.items(), strict=True):
            exported.save_batches(place, _batches(examples, "one at a time" not in work))
        if not set(EXPORTED).isdisjoint(given.peers):
            apart(_export, base, folder / "base.onnx")
        for peer in given.peers:
            columns[peer] = _peer(peer, folder / "base.onnx" if peer in EXPORTED else base, precision, folders)
    print(f"Seconds in {precision}, and our lead.\n\n| work | tokens | {' | '.join(columns)} |")
    print("| --- " + "| ---: " * (len(columns) + 1) + "|")
    for (work, (_, examples)), (own, *theirs) in zip(ours.items(), zip(*columns.values(), strict=True), strict=True):
        cells = [f"{own:.1f}", *(f"{seconds:.1f} ({seconds / own:.2f}x)" for seconds in theirs)]
        print(f"| {work} | {sum(map(len, examples)):,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
