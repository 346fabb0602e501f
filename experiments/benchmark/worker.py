# /// script
# requires-python = "==3.14.*"
# dependencies = ["onnxruntime==1.32.0", "openvino==2026.4.1"]
# ///
"""Times a peer on folders of batches, and prints JSON. It runs by itself, and imports only the peer that is named.

worker.py PEER MODEL PRECISION REPEATS FOLDER...
"""

import json
import pathlib
import re
import runpy
import sys
import timeit
from collections.abc import Callable

import numpy as np

type Model = Callable[[dict[str, np.ndarray]], object]


def onnx(path: str, precision: str) -> Model:
    """Its CPU kernels have no bfloat16."""
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return lambda batch: session.run(None, {name: batch[name] for name in names})


def openvino(path: str, precision: str) -> Model:
    # Without this package it sends no usage statistics.
    sys.modules["openvino_telemetry"] = None
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "bf16" if precision == "bfloat16" else "f32"}
    compiled = openvino.Core().compile_model(path, "CPU", settings)
    return lambda batch: compiled({each.any_name: batch[each.any_name] for each in compiled.inputs})


def torch(path: str, precision: str, is_compiled: bool = False) -> Model:
    import torch
    import transformers

    model = transformers.AutoModelForSequenceClassification.from_pretrained(path, dtype=precision).eval()
    for layer in model.base_model.encoder.layer if is_compiled else ():
        layer.compile(dynamic=True)
    return torch.inference_mode()(lambda batch: model(**{name: torch.as_tensor(x) for name, x in batch.items()}))


PEERS = {"onnx": onnx, "openvino": openvino, "torch": torch, "torch-compiled": lambda *given: torch(*given, True)}


def main(peer: str, path: str, precision: str, repeats: str, *folders: str) -> None:
    """With no repeats, a folder of one batch is run once."""
    model, seconds = PEERS[peer](path, precision), []
    # The same allocator settings as the other systems get. The package itself cannot be imported on Python 3.14.
    runpy.run_path(str(pathlib.Path(__file__).parents[2] / "nli4ct_jax/engine/allocator.py"))["keep_freed_memory"]()
    for folder in folders:
        batches = [dict(np.load(each)) for each in sorted(pathlib.Path(folder).glob("*.npz"))]
        # A compiler treats a batch of one row as a case of its own.
        for batch in {len(next(iter(each.values()))) == 1: each for each in batches}.values():
            model(batch)
        seconds.append([timeit.timeit(lambda: list(map(model, batches)), number=1) for _ in range(int(repeats))])  # noqa: B023
    # getrusage would report the peak of the parent, which has held PyTorch.
    [peak] = re.findall(r"VmHWM:\s*(\d+)", pathlib.Path("/proc/self/status").read_text())
    print(json.dumps({"seconds": seconds, "peak_bytes": int(peak) * 1024}))


if __name__ == "__main__":
    main(*sys.argv[1:])
