"""Process-wide settings that make JAX fast. The command line applies them before its first computation."""

import contextlib
import functools
import importlib.metadata
import itertools
import logging
import os
import pathlib
import re
from collections.abc import Iterable, Iterator

import jax

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError

_NARROWEST_FOR_BFLOAT16 = 128

log = logging.getLogger(__name__)


def configure(rows_at_once: int = 2, compiled: str | None = None) -> None:
    """Whatever the user has set for JAX stands. `rows_at_once` is 1 where there is no batch to split.

    `compiled` is a folder for compiled programs in place of the cache's.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", compiled or str(files.cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    chosen = jax.config.values["jax_num_cpu_devices"] > 0 or "device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen and rows_at_once > 1 and (os.cpu_count() or 1) > 1:
        # Two halves of a batch side by side keep the cores far busier than one operation at a time split over them.
        with contextlib.suppress(RuntimeError):  # JAX has started already, and keeps its devices.
            jax.config.update("jax_num_cpu_devices", 2)


def join_hosts(coordinator: str | None, processes: int | None, process_id: int | None) -> bool:
    """Returns whether this is process 0. Without a `coordinator`, JAX asks the cluster who the other hosts are."""
    try:
        if coordinator is None:
            jax.distributed.initialize()
        else:
            # On one machine, the coordinator has no reason to listen to the network.
            bind = coordinator if coordinator.startswith(("127.", "localhost:")) else None
            jax.distributed.initialize(
                coordinator, processes, process_id, cluster_detection_method="deactivate", coordinator_bind_address=bind
            )
    except (ValueError, RuntimeError) as error:
        raise UserError(
            f"Cannot join the other hosts ({error}). Check --coordinator, --processes and --process_id."
        ) from error
    return jax.process_index() == 0


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def one_ahead[Work](started: Iterable[Work]) -> Iterator[Work]:
    """Gives out each piece of work only once the next has been started, so that the device never waits for the host."""
    for current, _ in itertools.pairwise(itertools.chain(started, [None])):
        assert current is not None
        yield current


def matmul_dtype(precision: str, width: int) -> str:
    """For a model of this width. A very narrow one spends too little time in products to gain from bfloat16."""
    if precision != "auto":
        return precision
    return "bfloat16" if not on_cpu() or (width >= _NARROWEST_FOR_BFLOAT16 and _cpu_has_bfloat16()) else "float32"


@functools.cache
def _cpu_has_bfloat16() -> bool:
    """Without these instructions XLA emulates it, which is no faster than float32."""
    features = pathlib.Path("/proc/cpuinfo")
    return features.exists() and bool(re.search(r"\b(?:avx512_bf16|amx_bf16)\b", features.read_text()))


def log_devices() -> None:
    """JAX falls back to the CPU where an accelerator's driver is too old, and takes one GPU for each Slurm task."""
    devices = jax.devices()
    where = f"{len(devices)} {devices[0].device_kind} device{'s' * (len(devices) > 1)}"
    log.info("Running on %s%s.", where, f" in {jax.process_count()} processes" * (jax.process_count() > 1))
    plugins = [plugin.name for plugin in importlib.metadata.entry_points(group="jax_plugins")]
    if on_cpu() and plugins and not jax.config.values["jax_platforms"]:
        log.warning(
            "WARNING: JAX's %s plugin is installed but found no accelerator, so this runs on the CPU, many times "
            "slower. Check the driver: CUDA 13 needs 580 or later, and the extra `cuda12` serves older ones.",
            plugins[0],
        )


@contextlib.contextmanager
def explaining_memory(cure: str) -> Iterator[None]:
    """Turns running out of device memory into a message."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "RESOURCE_EXHAUSTED" not in str(error) and "Out of memory" not in str(error):
            raise
        raise UserError(f"The device ran out of memory. {cure}") from error
