"""Process-wide settings that make JAX fast. The command line applies them before its first computation."""

import ctypes
import platform

import jax

from nli4ct_jax import files

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def configure() -> None:
    keep_freed_memory()
    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", str(files.cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def keep_freed_memory() -> None:
    """By default glibc hands each large buffer back to the system, so that every step faults its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL("libc.so.6").mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)
        mallopt(_M_ARENA_MAX, 1)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def matmul_dtype(precision: str) -> str:
    if precision == "auto":
        return "float32" if on_cpu() else "bfloat16"
    return precision
