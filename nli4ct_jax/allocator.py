"""Settings of the C library's allocator."""

import ctypes
import platform

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_GLIBC = ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None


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
