"""Times commands as whole processes, with an empty compilation cache and then a full one.

The inputs are made from NLI4CT's claims and lines, repeated as often as a size asks.
"""

import argparse
import collections
import itertools
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence

from nli4ct_jax.core.claim import ROLES, Claim
from nli4ct_jax.sources.release import Release

CLAIM = "Nobody in the trial had anaemia."


def write_claims(path: pathlib.Path, claims: Sequence[Claim], count: int) -> None:
    """Each copy of a claim has words of its own, so that no cache makes it cheaper than a new claim."""
    records = {}
    for number, claim in zip(range(count), itertools.cycle(claims)):
        copy = number // len(claims)
        record = {"Statement": claim.text + f" ({copy})" * bool(copy), "Section_id": claim.section}
        for role, trial_id, evidence in zip(ROLES, claim.trial_ids, claim.evidence or (), strict=False):
            record |= {f"{role}_id": trial_id, f"{role}_evidence_index": evidence}
        records[f"claim-{number}"] = record | {"Label": claim.label}
    path.write_text(json.dumps(records))


def write_trials(folder: pathlib.Path, claims: Sequence[Claim]) -> None:
    trials = collections.defaultdict(dict)
    for claim in claims:
        for trial_id, lines in zip(claim.trial_ids, claim.texts, strict=True):
            trials[trial_id][claim.section] = lines
    folder.mkdir()
    for trial_id, sections in trials.items():
        (folder / f"{trial_id}.json").write_text(json.dumps(sections))


def write_release(folder: pathlib.Path, claims: Sequence[Claim], train: int, dev: int) -> None:
    write_trials(folder, claims)
    write_claims(folder / "train.json", claims, train)
    write_claims(folder / "dev.json", claims, dev)


def write_long_trial(folder: pathlib.Path, claims: Sequence[Claim], count: int) -> None:
    """A trial whose Adverse Events have `count` lines, and one claim about it."""
    lines = [line for claim in claims if claim.section == "Adverse Events" for line in claim.texts[0]]
    folder.mkdir()
    (folder / "LONG.json").write_text(
        json.dumps({"Adverse Events": list(itertools.islice(itertools.cycle(lines), count))})
    )
    claim = {"Statement": CLAIM, "Section_id": "Adverse Events", "Primary_id": "LONG"}
    (folder / "claims.json").write_text(json.dumps({"claim": claim}))


def timed(cache: pathlib.Path, *arguments: str) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    command, start = [sys.executable, "-m", "nli4ct_jax.main", *arguments], time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, env=os.environ | {"NLI4CT_CACHE": str(cache)}, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read().decode())
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def counted(claims: int) -> str:
    return f"{claims:,} claim{'s' * (claims != 1)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--data", required=True)
    parser.add_argument("--run", help="the run to predict with; by default the last that --train makes")
    parser.add_argument("--train", nargs="*", type=int, default=[], help="numbers of claims to train an epoch on")
    parser.add_argument("--claims", nargs="*", type=int, default=[], help="numbers of claims to predict and score")
    parser.add_argument("--evaluate", nargs="*", type=int, default=[], help="numbers of claims to evaluate")
    parser.add_argument("--lines", nargs="*", type=int, default=[], help="numbers of lines under one claim")
    parser.add_argument("--section", help="use only the claims about this section")
    parser.add_argument("--export", action="store_true")
    parser.add_argument("--cold_only", action="store_true")
    given, train_flags = parser.parse_known_args()
    claims = [claim for claim in Release(given.data).split("train") if given.section in (None, claim.section)]
    print("| command | cold s | warm s | peak GB |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as temporary:
        folder, caches, run = pathlib.Path(temporary), itertools.count(), given.run

        def row(title: str, *arguments: str) -> None:
            """{} in an argument stands for a name that is new in each pass."""
            cache, passes = folder / f"cache-{next(caches)}", ["cold"] if given.cold_only else ["cold", "warm"]
            results = [timed(cache, *(each.replace("{}", name) for each in arguments)) for name in passes]
            seconds = [f"{seconds:.1f}" for seconds, _ in results] + [""] * given.cold_only
            print(f"| {title} | {' | '.join(seconds)} | {max(peak for _, peak in results):.2f} |", flush=True)

        row("--help", "--help")
        for count in given.train:
            data = folder / f"train-{count}"
            write_release(data, claims, count, 20)
            row(f"train, {counted(count)}", f"--data={data}", f"--out={data}-{{}}", "--epochs=1", *train_flags)
            run = given.run or f"{data}-cold"
        for count in given.claims:
            written, out = folder / f"claims-{count}.json", folder / f"predictions-{count}.json"
            write_claims(written, claims, count)
            inputs = (f"--claims={written}", f"--trials={given.data}")
            row(f"predict, {counted(count)}", "predict", f"--run={run}", *inputs, f"--out={out}")
            row(f"score, {counted(count)}", "score", f"--predictions={out}", f"--gold={written}")
        for count in given.evaluate:
            data = folder / f"evaluate-{count}"
            write_release(data, claims, 1, count)
            row(f"evaluate, {counted(count)}", "evaluate", f"--run={run}", f"--data={data}")
        for count in given.lines:
            trials = folder / f"lines-{count}"
            write_long_trial(trials, claims, count)
            inputs = (f"--claims={trials / 'claims.json'}", f"--trials={trials}")
            row(f"predict, 1 claim on {count:,} lines", "predict", f"--run={run}", *inputs)
            if count > 1000:
                row("the same with --read_all", "predict", f"--run={run}", *inputs, "--read_all")
            trial = f"--trial={trials / 'LONG.json'}"
            row(f"check, {count:,} lines", "check", f"--run={run}", trial, f"--claim={CLAIM}")
            row(f"show, {count:,} lines", "show", trial)
        if given.export:
            row("export", "export", f"--run={run}", f"--out={folder}/export-{{}}")


if __name__ == "__main__":
    main()
