"""Read JSON Lines and JSON arrays of records."""

import io
import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pyarrow.json as arrow_json

from cutline.exceptions import InputError
from cutline.io import limits
from cutline.io.layout.header_detection import SAMPLE_ROWS
from cutline.io.options import FormatOptions
from cutline.io.sources.base import Buffer, Source, to_arrow_buffer
from cutline.io.tables.arrow import ColumnarTable
from cutline.io.tables.base import Table
from cutline.io.tables.cells import CellTable, format_cell_value

NOT_RECORDS_MESSAGE = 'JSON must hold one record for each case, such as {"score": 0.8, "label": 1}.'
_CHUNK_BYTES = 2**22
_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_CHANGE_BY_BYTE = np.zeros(256, np.int8)
_DEPTH_CHANGE_BY_BYTE[list(b"[{")], _DEPTH_CHANGE_BY_BYTE[list(b"]}")] = 1, -1


def _check_nesting(text: Buffer) -> None:
    """Raise `InputError` if `text` is nested too deeply, as Arrow's recursive parser would crash the process."""
    depth, quote_count, pending_backslash = 0, 0, b""
    for start in range(0, len(text), _CHUNK_BYTES):
        chunk = pending_backslash + bytes(text[start : start + _CHUNK_BYTES])
        if b"\\" in chunk:
            chunk = chunk.replace(b"\\\\", b"").replace(b'\\"', b"")
        pending_backslash = b"\\" if chunk.endswith(b"\\") else b""
        structural_bytes = np.frombuffer(chunk.translate(None, _NON_STRUCTURAL_BYTES).replace(b'""', b""), np.uint8)
        if len(structural_bytes):
            quote_counts = quote_count + np.cumsum(structural_bytes == ord('"'))
            depths = depth + np.cumsum(_DEPTH_CHANGE_BY_BYTE[structural_bytes] * (quote_counts % 2 == 0))
            if depths.max() > limits.MAX_JSON_DEPTH:
                raise InputError(
                    f"The JSON is nested past the limit of {limits.MAX_JSON_DEPTH} levels. {NOT_RECORDS_MESSAGE}"
                )
            depth, quote_count = max(0, int(depths[-1])), int(quote_counts[-1])


def read_json_table(source: Source, format_options: FormatOptions, buffer: Buffer) -> Table:
    """Read the JSON array or JSON Lines in `buffer`, from `source`, as a table with `format_options`."""
    _check_nesting(buffer)
    is_array = bytes(buffer[:1000]).lstrip().startswith(b"[")
    if not is_array:
        try:
            return _read_typed_json_lines(source, format_options, buffer)
        except pa.ArrowException:
            pass  # a column mixes types, such as 0.5 and "<0.01", or a line is damaged
    limits.check_size(len(buffer), limits.MAX_JSON_BYTES, "for a JSON array, or for JSON Lines of mixed types")
    records = list(_iter_records(buffer, is_array))
    if not all(isinstance(record, dict) for record in records):
        raise InputError(NOT_RECORDS_MESSAGE)
    keys = list(dict.fromkeys(key for record in records for key in record))
    limits.check_size(len(keys), limits.MAX_COLUMNS, "columns")
    limits.check_size(len(keys) * len(records), limits.MAX_SHEET_CELLS, "cells")
    return CellTable(source, format_options, keys, [[record.get(key) for key in keys] for record in records], 1)


def _iter_records(text: Buffer, is_array: bool) -> Iterator[Any]:
    lines = io.TextIOWrapper(pa.BufferReader(text), "utf-8")
    for line_index, document in enumerate([lines.read()] if is_array else lines):
        try:
            yield from json.loads(document) if is_array else [json.loads(document)] if document.strip() else []
        except ValueError as error:
            line_number = line_index + (getattr(error, "lineno", 1) if is_array else 1)
            reason = getattr(error, "msg", "it cannot be parsed")
            raise InputError(f"The JSON is damaged or cut off at line {line_number:,}: {reason}.") from None


def _read_typed_json_lines(source: Source, format_options: FormatOptions, text: Buffer) -> Table:
    # The first lines determine the schema, so that an unbounded number of new keys cannot exhaust memory.
    sample_bytes = b"\n".join(bytes(text[:_CHUNK_BYTES]).split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS])
    inferred_schema = arrow_json.read_json(pa.BufferReader(to_arrow_buffer(sample_bytes))).schema
    if all(pa.types.is_nested(field.type) for field in inferred_schema):
        raise InputError(NOT_RECORDS_MESSAGE)
    schema = pa.schema(
        field.with_type(pa.string()) if pa.types.is_temporal(field.type) else field for field in inferred_schema
    )
    line_count = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    limits.check_size(line_count, limits.MAX_ROWS, "rows")
    limits.check_size(len(schema) * line_count, 10 * limits.MAX_SHEET_CELLS, "cells")
    parse_options = arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    table = arrow_json.read_json(pa.BufferReader(text), parse_options=parse_options)

    def iter_text_batches(batch_size: int) -> Iterator[Any]:
        """Yield text batches parsed with `json`, as Arrow would round long ids and reformat nested records."""
        records = _iter_records(text, is_array=False)
        while batch := list(itertools.islice(records, batch_size)):
            columns = [pa.array([format_cell_value(record.get(key)) for record in batch]) for key in schema.names]
            yield pa.record_batch(columns, schema.names)

    return ColumnarTable(source, format_options, schema.names, iter_text_batches, table.select)
