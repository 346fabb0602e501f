"""Kills a training run at random times, resumes it each time, and compares it, bit for bit, with an unbroken run.

It saves after every update, so that most kills fall within a save. Any flag not listed here goes to `train`.
"""

import argparse
import hashlib
import pathlib
import random
import subprocess
import sys
import time
from collections.abc import Sequence

import jax
import numpy as np
import orbax.checkpoint as ocp


def fingerprints(run: pathlib.Path) -> dict[str, str]:
    """A digest of all arrays of each best and latest checkpoint, the optimizer's included."""
    found = {}
    for path in sorted(run.absolute().glob("*/*/[0-9]*")):
        checkpointer = ocp.PyTreeCheckpointer()
        tree = checkpointer.metadata(path).item_metadata.tree
        on_host = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), tree)
        content = b"".join(leaf.tobytes() for leaf in jax.tree.leaves(checkpointer.restore(path, restore_args=on_host)))
        found["/".join(path.parts[-3:])] = hashlib.sha256(content).hexdigest()
    return found


def _logged(run: pathlib.Path) -> int:
    log = run / "metrics.jsonl"
    return log.read_text().count("\n") if log.exists() else 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--out", type=pathlib.Path, required=True, help="a new folder for the two runs")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--kill_seed", type=int, default=0)
    given, flags = parser.parse_known_args(arguments)
    usual = ["--mode=pipeline", "--max_steps=30", "--eval_every=4", "--save_every_seconds=0"]
    command = [sys.executable, "-m", "nli4ct_jax.main", *usual, *flags]
    unbroken, broken = given.out / "unbroken", given.out / "broken"
    subprocess.run([*command, f"--out={unbroken}"], check=True, capture_output=True)

    # A kill comes a random time after a random row of the log, so that kills reach all of the run.
    rng, killed = random.Random(given.kill_seed), 0
    for rows in sorted(rng.randrange(_logged(unbroken) - 1) for _ in range(given.kills)):
        started = time.time()
        with subprocess.Popen(
            [*command, f"--out={broken}"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as process:
            while process.poll() is None and not (_written_since(broken, started) and _logged(broken) >= rows):
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.3))
            process.kill()
            log = process.communicate()[1].decode()
        if process.returncode >= 0:
            print(f"The run ended by itself, with status {process.returncode}:\n{log}")
            break
        killed += 1
        in_save = ", within a save" if any(broken.glob("*/*/*.*")) else ""
        print(f"Kill {killed} after {_logged(broken)} rows of the log{in_save}", flush=True)
    subprocess.run([*command, f"--out={broken}"], check=True, capture_output=True)
    same = fingerprints(broken) == fingerprints(unbroken) != {}
    print(f"After {killed} kills, the checkpoints {'equal' if same else 'DIFFER FROM'} those of the unbroken run.")
    return int(not same or killed < given.kills)


def _written_since(run: pathlib.Path, moment: float) -> bool:
    log = run / "metrics.jsonl"
    return log.exists() and log.stat().st_mtime > moment


if __name__ == "__main__":
    sys.exit(main())
