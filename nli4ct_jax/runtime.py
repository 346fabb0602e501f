"""Process-wide settings that make JAX fast. The command line applies them before its first computation."""

import contextlib
import os
from collections.abc import Iterator

import jax

from nli4ct_jax import allocator, files
from nli4ct_jax.errors import UserError


def configure(rows_at_once: int = 2) -> None:
    """Whatever the user has set for JAX stands. `rows_at_once` is 1 where there is no batch to split."""
    allocator.keep_freed_memory()
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(files.cache_folder() / "compiled"))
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


def matmul_dtype(precision: str) -> str:
    if precision == "auto":
        return "float32" if on_cpu() else "bfloat16"
    return precision


@contextlib.contextmanager
def explaining_memory(cure: str) -> Iterator[None]:
    """Turns running out of device memory into a message."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "RESOURCE_EXHAUSTED" not in str(error) and "Out of memory" not in str(error):
            raise
        raise UserError(f"The device ran out of memory. {cure}") from error
