"""Return freed memory to the operating system."""

import ctypes
import gc
import platform

import pyarrow as pa


def release_memory() -> None:
    """Collect garbage, and release the unused memory of the Arrow and C allocators."""
    gc.collect()
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":  # glibc retains freed pages until malloc_trim is called
        ctypes.CDLL(None).malloc_trim(0)
