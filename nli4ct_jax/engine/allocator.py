"""Settings of the C library's allocator."""

import ctypes
import os
import platform
import sys

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGEST_KEPT = 32 << 20
_GLIBC = ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None

# Huge pages make a workspace cheap to map anew. And XLA aligns its buffers: glibc would put the offcuts in a per-thread
# cache, where they keep a freed buffer from being used again.
TUNABLES = "glibc.malloc.tcache_count=0:glibc.malloc.hugetlb=1"


def restart_tuned() -> None:
    """Runs the same command again in this process, since glibc reads these settings only as a program starts."""
    if _GLIBC and "GLIBC_TUNABLES" not in os.environ:
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"GLIBC_TUNABLES": TUNABLES})


def keep_freed_memory() -> None:
    """By default glibc hands freed buffers back to the system, so that every step faults their pages in again.

    The very largest still go back. Each shape of batch has a workspace of its own size, and a heap that kept those
    would grow towards the sum of them all.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, -1)
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """For after rare work, such as compiling or saving, whose leftovers the steps will not fill again."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
