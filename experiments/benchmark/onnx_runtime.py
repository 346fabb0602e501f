"""The same peer, exported to ONNX Runtime, for prediction on a CPU."""

import multiprocessing
import pathlib
import tempfile

import onnxruntime

from experiments.benchmark.workload import Prepared, Workload
from nli4ct_jax import allocator


def _export(load: Workload, path: pathlib.Path) -> None:
    from experiments.benchmark import pytorch

    pytorch.export_onnx(load, path)


def prepare(load: Workload, system: str) -> Prepared:
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder) / "peer.onnx"
        # In another process, so that PyTorch's memory is not counted against ONNX Runtime.
        exporter = multiprocessing.get_context("spawn").Process(target=_export, args=(load, path))
        exporter.start()
        exporter.join()
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    allocator.keep_freed_memory()
    batches = [{each.name: batch[each.name] for each in session.get_inputs()} for batch in load.arrays(padded=False)]

    def run() -> object:
        return [session.run(None, batch) for batch in batches]

    return Prepared(run, run)


def device_memory() -> None:
    return None
