# /// script
# requires-python = "==3.14.*"
# dependencies = ["onnxruntime==1.32.0"]
# ///
"""Times the model in a folder on the batches beside it, and prints JSON."""

import json
import pathlib
import re
import runpy
import sys
import timeit

import numpy as np
import onnxruntime

folder, repeats = pathlib.Path(sys.argv[1]), int(sys.argv[2])
session = onnxruntime.InferenceSession(folder / "peer.onnx", providers=["CPUExecutionProvider"])
# The same allocator settings as the other systems get. The package itself cannot be imported on this interpreter.
runpy.run_path(str(pathlib.Path(__file__).parents[2] / "nli4ct_jax/engine/allocator.py"))["keep_freed_memory"]()
stored = map(np.load, sorted(folder.glob("*.npz")))
batches = [{each.name: batch[each.name] for each in session.get_inputs()} for batch in stored]
_, *seconds = timeit.repeat(lambda: [session.run(None, batch) for batch in batches], repeat=1 + repeats, number=1)
# getrusage would report the peak of the parent, which has held PyTorch.
[peak] = re.findall(r"VmHWM:\s*(\d+)", pathlib.Path("/proc/self/status").read_text())
print(json.dumps({"seconds": seconds, "peak_bytes": int(peak) * 1024}))
