"""Settings of the C library's allocator."""

import ctypes
import os
import platform
import sys

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_GLIBC = ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None

# XLA aligns each step's workspace. glibc puts the offcuts in a per-thread cache, which keeps the freed workspace from
# being whole again, so the heap grows by one workspace a step, to several times its need. Huge pages map faster.
TUNABLES = "glibc.malloc.tcache_count=0:glibc.malloc.hugetlb=1"


def restart_tuned() -> None:
    """Runs the same command again in this process, since glibc reads these settings only as a program starts."""
    if _GLIBC and "GLIBC_TUNABLES" not in os.environ:
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"GLIBC_TUNABLES": TUNABLES})


def keep_freed_memory() -> None:
    """By default glibc hands each large buffer back to the system, so that every step faults its pages in again."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, -1)
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """For after rare work, such as compiling or saving, whose leftovers the steps will not fill again."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
