"""Precision, the back end's log line, buckets, and the cache of converted weights."""

import importlib.metadata
import types

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from support import SAMPLE, call, predicted, probabilities, run

from nli4ct_jax.engine import runtime
from nli4ct_jax.engine.store import serving
from nli4ct_jax.engine.store.run_folder import RunFolder


@pytest.mark.parametrize(
    ("has_it", "width", "dtype"), [(True, 1024, "bfloat16"), (False, 1024, "float32"), (True, 32, "float32")]
)
def test_bfloat16_is_the_default_where_it_is_faster(monkeypatch, has_it, width, dtype):
    monkeypatch.setattr(runtime, "_cpu_has_bfloat16", lambda: has_it)
    assert (runtime.matmul_dtype("auto", width), runtime.matmul_dtype("float32", width)) == (dtype, "float32")


def test_a_command_says_where_it_runs_and_warns_of_a_fall_back(trained, monkeypatch):
    flags = ("predict", f"--run={trained()}", f"--claims={SAMPLE / 'dev.json'}", "--trials=sample")
    log = call(*flags)[2]
    assert ("Running on" in log, "WARNING" in log) == (True, False)
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda group: [types.SimpleNamespace(name="xla_cuda13")])
    assert "xla_cuda13 plugin is installed but found no accelerator" in call(*flags)[2]


def test_a_host_sees_what_another_adds_to_a_bucket(monkeypatch):
    class Bucket(MemoryFileSystem):
        """Keeps listings, as gcsfs does."""

        protocol = ("gs", "gcs")

        def ls(self, path, detail=True, **_):
            if path not in self.dircache:
                self.dircache[path] = listed = super().ls("/" + path.removeprefix("gs://"), detail)
                return listed
            return self.dircache[path]

    monkeypatch.setattr(fsspec.config, "conf", {})
    for is_opened in (False, True):
        Bucket.clear_instance_cache()
        if is_opened:
            RunFolder("gs://bucket/run")
        host, folder = Bucket(), f"bucket/{is_opened}"
        MemoryFileSystem().pipe(f"/{folder}/3", b"")
        host.ls(folder)
        MemoryFileSystem().pipe(f"/{folder}/6", b"")
        assert len(host.ls(folder)) == 1 + is_opened


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_packed_run_needs_its_base_only_once_and_mends_its_cache(trained, tmp_path, monkeypatch, precision):
    folder, packed = trained("--adapter_layers=1", "--learning_rate=1e-2"), tmp_path / "packed"
    run("export", f"--run={folder}", f"--out={packed}", "--packed")
    monkeypatch.setenv("NLI4CT_CACHE", str(tmp_path / "cache"))
    first = predicted(packed, f"--precision={precision}")
    assert probabilities(first) == pytest.approx(probabilities(predicted(folder)), abs=0.03)
    min((tmp_path / "cache" / "weights").iterdir()).write_bytes(b"cut")
    assert predicted(packed, f"--precision={precision}") == first
    monkeypatch.setattr(serving, "open_base", None)
    assert predicted(packed, f"--precision={precision}") == first


def test_work_is_given_out_only_once_the_next_has_started():
    started = []
    seen = [(each, len(started)) for each in runtime.one_ahead(started.append(name) or name for name in "abc")]
    assert seen == [("a", 2), ("b", 3), ("c", 3)]
    assert not list(runtime.one_ahead([]))
