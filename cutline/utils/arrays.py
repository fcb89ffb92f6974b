"""Array type aliases and multithreaded array operations."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any

import numpy as np
import numpy.typing as npt

type Array = npt.NDArray[Any]
type Numeric = Any  # a scalar, or an array with one value for each threshold

BLOCK_SIZE = 1 << 16  # small enough for the CPU cache, large enough to amortize Python's overhead
MIN_THREADED_ROWS = 4 * BLOCK_SIZE  # below this, starting threads costs more than it saves
MAX_THREADS = min(8, os.cpu_count() or 1)


@cache
def raise_mmap_threshold() -> None:
    """Make glibc reuse freed arrays of up to 16 MiB, as it does in any process that has freed one of that size.

    Otherwise each is returned to the operating system, and mapping them again takes half the run time on thousands of
    rows. The first sweep calls this, so that importing Cutline has no effect on the allocator.
    """
    np.empty(2**24, np.uint8)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], use_threads: bool = True
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order, using a thread pool if `use_threads` is true.

    The threads run in parallel because NumPy and Arrow release the GIL. They see the caller's context variables.
    """
    if not use_threads or len(items) < 2:
        yield from map(function, items)
        return
    context = copy_context()
    with ThreadPoolExecutor(MAX_THREADS) as pool:
        yield from pool.map(lambda item: context.copy().run(function, item), items)


def split_into_blocks(length: int) -> list[slice]:
    """Return consecutive slices of `BLOCK_SIZE` elements that cover an array of the given `length`."""
    return [slice(start, start + BLOCK_SIZE) for start in range(0, length, BLOCK_SIZE)]


def take_elements(array: Array, indices: Array) -> Array:
    """Return `array[indices]`, using several threads for many `indices`, as random access is memory-bound."""
    if len(indices) <= MIN_THREADED_ROWS or indices.dtype == bool:
        return np.asarray(array[indices])
    result = np.empty(len(indices), array.dtype)
    list(
        map_in_threads(
            lambda block: array.take(indices[block], out=result[block], mode="wrap"), split_into_blocks(len(indices))
        )
    )
    return result


@cache
def _build_float16_lookup() -> Array:
    """Return the shortest decimal of each float16, indexed by bit pattern."""
    with np.errstate(invalid="ignore"):  # signalling NaNs
        return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(str).astype(np.float64)


def widen_float16(values: Array) -> Array:
    """Convert float16 `values` to the shortest decimals that round to them, so that a stored 0.7 equals 0.7."""
    return np.asarray(_build_float16_lookup()[values.view(np.uint16)])


def transpose_contiguous(matrix: Array) -> Array:
    """Return the transpose of `matrix` as a C-contiguous array.

    It is copied in blocks that fit in the CPU cache, which is several times as fast as a single copy.
    """
    if matrix.T.flags.c_contiguous:
        return matrix.T
    columns, block_rows = np.empty(matrix.T.shape, matrix.dtype), BLOCK_SIZE // matrix.shape[1] + 1
    row_blocks = [slice(start, start + block_rows) for start in range(0, len(matrix), block_rows)]
    list(map_in_threads(lambda rows: np.copyto(columns[:, rows], matrix[rows].T), row_blocks))
    return columns
