"""Read a Parquet file, or a directory of Parquet part files, as a table."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pyarrow as pa
lazy import pyarrow.parquet as parquet

from cutline.exceptions import InputError, quote_value
from cutline.io import limits
from cutline.io.layout.header_detection import SAMPLE_ROWS
from cutline.io.options import FormatOptions
from cutline.io.parsing.float_widening import find_mixed_columns, needs_widening, widen_floats
from cutline.io.sources.base import Buffer, Source
from cutline.io.sources.partitions import parse_partition_values
from cutline.io.tables.arrow import ColumnarTable, read_sample_rows
from cutline.io.tables.base import Table

_MAX_SAMPLED_BYTES_PER_ROW = (
    2**16
)  # a larger column cannot be a score or label, so it is not decompressed for the sample


def is_parquet(data: Buffer) -> bool:
    """Return whether `data` starts with the Parquet signature and is binary."""
    return bytes(data[:4]) == b"PAR1" and b"\0" in bytes(data[:1000])


class _ParquetPart:
    def __init__(self, path: str, data: Buffer) -> None:
        metadata = parquet.read_metadata(pa.BufferReader(data))
        limits.check_size(metadata.num_columns, limits.MAX_COLUMNS, "columns")
        self.schema = metadata.schema.to_arrow_schema()
        self.row_count, self.stored_columns = metadata.num_rows, self.schema.names
        self.widened_columns: set[str] = set()
        if len(set(self.stored_columns)) < len(self.stored_columns):
            raise InputError("The Parquet file repeats a column name. Give each column its own.")
        self.partition_values = parse_partition_values(path, self.stored_columns)
        leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
        top_level_names = [
            leaf.path if leaf.path in self.stored_columns else leaf.path.split(".")[0] for leaf in leaves
        ]
        self.bytes_by_column = dict.fromkeys(self.stored_columns, 0)
        for row_group in map(metadata.row_group, range(metadata.num_row_groups)):
            for index, top_level_name in enumerate(top_level_names):
                chunk = row_group.column(index)
                self.bytes_by_column[top_level_name] = self.bytes_by_column.get(top_level_name, 0) + max(
                    chunk.total_uncompressed_size, 4 * chunk.num_values
                )
        # Text is read dictionary-encoded, so that repeated values take no extra memory when decompressed.
        text_paths = [
            leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY" and leaf.logical_type.type != "DECIMAL"
        ]
        self.nested_text_columns = {
            top_level_name
            for leaf, top_level_name in zip(leaves, top_level_names, strict=True)
            if leaf.path in text_paths and top_level_name != leaf.path
        }
        self._make_reader = partial(parquet.ParquetFile, metadata=metadata, read_dictionary=text_paths)
        self._data = data

    def open_reader(self) -> Any:
        return self._make_reader(pa.BufferReader(self._data))

    def align_columns(self, table: Any, names: list[str], row_count: int) -> Any:
        """Return the `row_count` rows of `table` with the columns `names`, in order.

        A column that was not read is filled with its partition value, or is blank.
        """
        read_names = set(table.schema.names)

        def get_column(name: str) -> Any:
            if name not in read_names:
                return pa.repeat(self.partition_values.get(name, ""), row_count)
            return widen_floats(table[name]) if name in self.widened_columns else table[name]

        return pa.table(list(map(get_column, names)), names)

    def iter_batches(self, batch_size: int, names: list[str], requested_names: list[str]) -> Iterator[Any]:
        for batch in self.open_reader().iter_batches(
            batch_size, columns=[name for name in requested_names if name in self.stored_columns]
        ):
            yield from self.align_columns(batch, names, len(batch)).to_batches()


def open_parquet_table(source: Source, format_options: FormatOptions, files: Mapping[str, Buffer]) -> Table:
    """Return the Parquet `files` of `source`, keyed by relative path, as one table with `format_options`."""
    parts = [_ParquetPart(path, data) for path, data in files.items()]
    limits.check_size(sum(part.row_count for part in parts), limits.MAX_ROWS, "rows")
    names = [*parts[0].stored_columns, *parts[0].partition_values]
    for path, part in zip(files, parts, strict=True):
        if {*part.stored_columns, *part.partition_values} != set(names):
            raise InputError(
                f"The part {quote_value(path)} has other columns than the first. Keep one table in the directory."
            )
    parts = [part for part in parts if part.row_count] or parts[:1]
    mixed_columns = find_mixed_columns(part.schema for part in parts)
    for part in parts:
        part.widened_columns = {field.name for field in part.schema if needs_widening(field, mixed_columns)}

    def check_decompressed_size(requested_names: list[str]) -> None:
        limits.check_size(
            sum(part.bytes_by_column.get(name, 0) for part in parts for name in requested_names),
            limits.MAX_DECOMPRESSED_BYTES,
            "unpacked",
        )

    def read_columns(column_indices: list[int]) -> Any:
        check_decompressed_size(requested_names := [names[index] for index in column_indices])
        tables = [
            part.align_columns(
                part.open_reader().read([name for name in requested_names if name in part.stored_columns]),
                requested_names,
                part.row_count,
            )
            for part in parts
        ]
        return pa.concat_tables(tables, promote_options="permissive")

    large_columns = {
        name
        for part in parts
        for name, byte_count in part.bytes_by_column.items()
        if byte_count > _MAX_SAMPLED_BYTES_PER_ROW * max(part.row_count, SAMPLE_ROWS)
    }

    def iter_batches(batch_size: int) -> Iterator[Any]:
        check_decompressed_size(list(large_columns))
        for part in parts:
            yield from part.iter_batches(batch_size, names, names)

    sampled_columns = [name for name in names if name not in large_columns | parts[0].nested_text_columns]
    samples = (read_sample_rows(part.iter_batches(SAMPLE_ROWS, names, sampled_columns)) for part in parts[:10])
    return ColumnarTable(
        source,
        format_options,
        names,
        iter_batches,
        read_columns,
        pa.concat_tables(samples, promote_options="permissive")[:SAMPLE_ROWS],
    )
