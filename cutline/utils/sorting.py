"""A fast argsort for scores."""

import numpy as np

from cutline.utils.arrays import Array, split_into_blocks, take_elements

_MIN_PACKED_SORT_SIZE = 4_000  # below this, a single call to argsort is faster


def sort_with_indices(values: Array) -> tuple[Array, Array]:
    """Return `order = values.argsort()` and `values[order]`, for float `values` without NaN.

    Sorting integers is vectorized, and several times as fast as argsort. Each value's high bits are therefore packed
    with its index into one integer key. The few neighbors that differ only in the truncated bits are sorted again
    afterward.
    """
    if len(values) < _MIN_PACKED_SORT_SIZE:
        order = values.argsort()
        return order, values.take(order)
    index_bits = (len(values) - 1).bit_length()
    keys = np.empty(len(values), np.int64)
    for block in split_into_blocks(len(values)):
        block_keys = keys[block]
        np.add(values[block], 0.0, out=block_keys.view(np.float64))  # adding 0.0 turns -0.0 into 0.0
        block_keys ^= (block_keys >> 63) & np.iinfo(np.int64).max  # negative floats sort in reverse bit order
        block_keys &= -1 << index_bits
        block_keys |= np.arange(block.start, block.start + len(block_keys))
    keys.sort()
    order = keys & ((1 << index_bits) - 1)
    sorted_values = take_elements(values, order)
    if len(inversions := np.flatnonzero(sorted_values[1:] < sorted_values[:-1])):
        key_prefixes = np.unique(keys[inversions] >> index_bits) << index_bits
        starts, stops = (
            keys.searchsorted(key_prefixes),
            keys.searchsorted(key_prefixes + ((1 << index_bits) - 1), "right"),
        )
        lengths = stops - starts
        colliding_indices = np.repeat(stops - lengths.cumsum(), lengths) + np.arange(lengths.sum())
        reordered_indices = colliding_indices[sorted_values[colliding_indices].argsort()]
        order[colliding_indices], sorted_values[colliding_indices] = (
            order[reordered_indices],
            sorted_values[reordered_indices],
        )
    return order, sorted_values
