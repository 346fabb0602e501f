"""The PyTorch peer, exported to ONNX Runtime, for prediction on a CPU.

ONNX Runtime has no build for Python 3.15, so uv runs `onnx_worker.py` in an environment of its own.
"""

import json
import pathlib
import subprocess
import tempfile

import numpy as np
import uv

from experiments.benchmark import pytorch
from experiments.benchmark.workload import Workload

_WORKER = pathlib.Path(__file__).with_name("onnx_worker.py")


def measure(load: Workload, repeats: int) -> tuple[list[float], float, int]:
    """The seconds of each repeat and of compilation, and the peak memory in bytes."""
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        pytorch.export_onnx(load, folder / "peer.onnx")
        for number, batch in enumerate(load.arrays(padded=False)):
            np.savez(folder / f"{number:04}.npz", **batch)
        command = [uv.find_uv_bin(), "run", "--quiet", "--script", _WORKER, folder, str(repeats)]
        measured = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return measured["seconds"], 0, measured["peak_bytes"]
