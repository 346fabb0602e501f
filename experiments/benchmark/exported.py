"""The PyTorch peer, exported to ONNX Runtime or OpenVINO, for prediction on a CPU.

Neither has a build for Python 3.15, so uv runs `worker.py` in an environment of its own.
"""

import json
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np
import uv

from experiments.benchmark import pytorch
from experiments.benchmark.workload import EXPORTED, Workload

_WORKER = pathlib.Path(__file__).with_name("worker.py")


def measure(load: Workload, system: str, repeats: int) -> tuple[list[float], float, int]:
    """The seconds of each repeat and of compilation, and the peak memory in bytes."""
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        pytorch.export_onnx(load, folder / "peer.onnx")
        save_batches(folder, load.arrays(padded=False))
        measured = run_worker(system, folder / "peer.onnx", load.precision, repeats, [folder])
    return measured["seconds"][0], 0, measured["peak_bytes"]


def save_batches(folder: pathlib.Path, batches: Iterable[dict[str, np.ndarray]]) -> None:
    folder.mkdir(exist_ok=True)
    for number, batch in enumerate(batches):
        np.savez(folder / f"{number:04}.npz", **batch)


def run_worker(
    system: str, model: pathlib.Path, precision: str, repeats: int, folders: Iterable[pathlib.Path]
) -> dict[str, Any]:
    python = [uv.find_uv_bin(), "run", "--quiet", "--script"] if system in EXPORTED else [sys.executable]
    command = [*python, _WORKER, system, model, precision, str(repeats), *folders]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
