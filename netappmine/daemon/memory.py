"""Tune glibc's allocator for long-lived processes whose peak memory use far exceeds their usual use."""

import ctypes
import gc
import sys

M_MMAP_THRESHOLD = -3
"""The `mallopt` parameter, from <malloc.h>."""
MMAP_THRESHOLD_BYTES = 1 << 20


def set_mmap_threshold() -> None:
    """Allocate blocks of 1 MB or more with mmap, so that freeing them returns the memory to the system.

    By default glibc keeps blocks of up to 32 MB in its heap.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES)


def release_free_memory() -> None:
    """Collect garbage and return free heap pages to the system, which glibc does only on request."""
    gc.collect()
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)
