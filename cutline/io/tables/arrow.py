"""Tables backed by typed Arrow columns."""

from collections.abc import Callable, Iterator
from typing import Any, override

import pyarrow as pa

from cutline.io import limits
from cutline.io.layout.header_detection import SAMPLE_ROWS, Row
from cutline.io.options import FormatOptions
from cutline.io.parsing.categorical import get_sample_cells
from cutline.io.sources.base import Source
from cutline.io.tables.base import Table

BatchReader = Callable[[int], Iterator[Any]]  # takes an approximate batch size in rows, and yields all columns


def read_sample_rows(batches: Iterator[Any]) -> Any:
    """Return the first `SAMPLE_ROWS` rows of `batches` as an Arrow table."""
    sample_batches: list[Any] = []
    for batch in batches:
        sample_batches.append(batch)
        if sum(map(len, sample_batches)) >= SAMPLE_ROWS:
            break
    return pa.Table.from_batches(sample_batches)[:SAMPLE_ROWS] if sample_batches else pa.table({})


class ColumnarTable(Table):
    """A table that reads Arrow columns and record batches through callbacks."""

    def __init__(
        self,
        source: Source,
        format_options: FormatOptions,
        header: Row,
        batch_reader: BatchReader,
        column_reader: Callable[[list[int]], Any],
        sample_table: Any = None,
    ) -> None:
        """Create a table in which `column_reader(positions)` returns the selected columns.

        `sample_table` holds the first rows. If it is None, they are read from `batch_reader`.
        """
        sample_table = read_sample_rows(batch_reader(SAMPLE_ROWS)) if sample_table is None else sample_table
        self._batch_reader, self._column_reader = batch_reader, column_reader
        sample = [list(row) for row in zip(*map(get_sample_cells, sample_table.columns), strict=True)]
        super().__init__(source, format_options, header, sample, 1)

    @override
    def _read_arrow_columns(self, numeric_indices: list[int], categorical: list[int], raw: list[int]) -> dict[int, Any]:
        return dict(
            zip(
                numeric_indices + categorical + raw,
                self._column_reader(numeric_indices + categorical + raw).columns,
                strict=True,
            )
        )

    @override
    def _iter_arrow_batches(self) -> Iterator[Any]:
        return self._batch_reader(2**16)


def wrap_arrow_table(source: Source, format_options: FormatOptions, table: Any) -> Table:
    """Wrap the in-memory Arrow `table`, read from `source` with `format_options`, as a `Table`."""
    limits.check_size(len(table), limits.MAX_ROWS, "rows")
    return ColumnarTable(
        source, format_options, table.schema.names, lambda batch_size: iter(table.to_batches(batch_size)), table.select
    )
