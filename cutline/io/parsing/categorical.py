"""Convert Arrow columns to text, or to categorical codes for labels and groups."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.exceptions import InputError, quote_value
from cutline.io import limits
from cutline.io.parsing.numeric import to_numpy
from cutline.metrics.curves.from_arrays import MAX_LABELS
from cutline.metrics.inputs.categorical import CategoricalColumn
from cutline.utils.arrays import Array, map_in_threads

_MAX_SAMPLE_CELL_LENGTH = 5_000


def _compute_decoded_size(dictionary_array: Any) -> int:
    return int(
        pc.sum(pc.binary_length(cast_to_text(dictionary_array.dictionary)).take(dictionary_array.indices)).as_py() or 0
    )


def get_sample_cells(column: Any) -> list[str]:
    """Return the cells of `column` as strings, truncated before dictionary decoding repeats them."""
    cells: list[str] = []
    for chunk in column.chunks:
        is_dictionary = pa.types.is_dictionary(chunk.type)
        truncated_texts = pc.utf8_slice_codeunits(
            cast_to_text(chunk.dictionary if is_dictionary else chunk), 0, _MAX_SAMPLE_CELL_LENGTH
        )
        cells += cast_to_text(truncated_texts.take(chunk.indices) if is_dictionary else truncated_texts).to_pylist()
    return cells


def _replace_temporal_types(arrow_type: Any) -> Any:
    """Return `arrow_type` with temporal types replaced by string, including those in lists and structs.

    Python's datetime objects have no nanoseconds, and inside a container they would be formatted with `repr`.
    """

    def convert_field(field: Any) -> Any:
        return field.with_type(_replace_temporal_types(field.type))

    if pa.types.is_struct(arrow_type):
        return pa.struct(list(map(convert_field, arrow_type)))
    if pa.types.is_map(arrow_type):
        return pa.map_(convert_field(arrow_type.key_field), convert_field(arrow_type.item_field))
    if hasattr(arrow_type, "value_field") and convert_field(arrow_type.value_field) != arrow_type.value_field:
        return pa.large_list(convert_field(arrow_type.value_field))
    return pa.string() if pa.types.is_temporal(arrow_type) and not pa.types.is_interval(arrow_type) else arrow_type


def cast_to_text(column: Any) -> Any:
    """Cast the Arrow `column` of any type to strings, with "" for nulls."""
    if pa.types.is_dictionary(column.type):
        limits.check_size(
            sum(map(_compute_decoded_size, getattr(column, "chunks", [column]))),
            limits.MAX_DECOMPRESSED_BYTES // 2,
            "in one column",
        )
    try:
        text = column.cast(pa.string())
        return text.fill_null("") if text.null_count else text
    except pa.ArrowNotImplementedError, pa.ArrowInvalid:  # lists, structs and raw bytes
        cells = (
            column if (target_type := _replace_temporal_types(column.type)) == column.type else column.cast(target_type)
        ).to_pylist()
        values = (value.decode("utf-8", "replace") if isinstance(value, bytes) else value for value in cells)
        return pa.array(["" if value is None else str(value) for value in values], pa.string())


def encode_categories(column: Any, name: str) -> CategoricalColumn:
    """Encode the Arrow `column` called `name` as category codes, with code 0 for empty cells.

    Raise `InputError` if it is nested or has too many distinct values.
    """

    def check_value_count(value_count: int) -> None:
        if value_count > MAX_LABELS:
            raise InputError(
                f"Column {quote_value(name)} has more than {MAX_LABELS:,} different values, too many for labels "
                "or groups. Choose another column."
            )

    if pa.types.is_nested(column.type):
        raise InputError(f"Column {quote_value(name)} holds lists or records. Each row needs one plain value.")
    encoded_column = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    check_value_count(max(len(chunk.dictionary) for chunk in encoded_column.chunks))
    code_by_text = {"": 0}
    lookups = []
    for chunk in encoded_column.chunks:
        texts = [*cast_to_text(chunk.dictionary).to_pylist(), ""]  # nulls map to the last entry
        lookups.append(np.array([code_by_text.setdefault(text, len(code_by_text)) for text in texts], np.int16))
        check_value_count(len(code_by_text) - 1)

    def remap_chunk(chunk_and_lookup: tuple[Any, Array]) -> tuple[Array, Array]:
        indices, lookup = chunk_and_lookup[0].indices, chunk_and_lookup[1]
        codes = lookup.take(to_numpy(indices.cast(pa.int32()).fill_null(-1) if indices.null_count else indices))
        return codes, np.bincount(codes, minlength=len(code_by_text))

    codes, row_counts = zip(
        *map_in_threads(remap_chunk, list(zip(encoded_column.chunks, lookups, strict=True))), strict=True
    )
    return CategoricalColumn(name, np.concatenate(codes), list(code_by_text), np.sum(row_counts, axis=0).tolist())
