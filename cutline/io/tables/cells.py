"""Tables of Python values, in which a column can mix numbers and text: workbooks and JSON records."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, override

import numpy as np
import pyarrow as pa

from cutline.io.layout import header_detection
from cutline.io.layout.header_detection import SAMPLE_ROWS, Row
from cutline.io.options import FormatOptions
from cutline.io.parsing import numeric
from cutline.io.parsing.numeric import NumericColumn
from cutline.io.sources.base import Source
from cutline.io.tables.base import Table
from cutline.utils.arrays import split_into_blocks


def format_cell_value(value: object) -> str:
    """Format `value` as text: JSON for booleans and containers, no trailing ".0", and "" for None."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def format_cell_rows(rows: list[list[Any]]) -> list[Row]:
    """Format every value in `rows` as text."""
    return [[format_cell_value(value) for value in row] for row in rows]


def _build_column(values: list[Any]) -> Any:
    """Return a typed Arrow column if the non-empty `values` share a type, otherwise a string column."""
    values = [None if value == "" else value for value in values]
    types = {type(value) for value in values if value is not None}
    if types <= {int, float} or (len(types) == 1 and not types & {list, dict}):
        with suppress(pa.ArrowException, OverflowError):  # an integer that the column's type cannot hold
            return pa.chunked_array([pa.array(values)])
    return pa.chunked_array([list(map(format_cell_value, values))], pa.string())


class CellTable(Table):
    """A table stored as rows of Python values."""

    def __init__(
        self, source: Source, format_options: FormatOptions, header: Row, rows: list[list[Any]], first_row_number: int
    ) -> None:
        sample = [row for row in format_cell_rows(rows[:SAMPLE_ROWS]) if not header_detection.is_blank_row(row)]
        super().__init__(source, format_options, header, sample, first_row_number)
        # A number stored as text often uses another locale's decimal separator.
        self.metadata.is_decimal_point_default = False
        self._rows = rows

    @override
    def _read_arrow_columns(self, numeric_indices: list[int], categorical: list[int], raw: list[int]) -> dict[int, Any]:
        text_columns = {
            position: pa.chunked_array([[format_cell_value(row[position]) for row in self._rows]], pa.string())
            for position in categorical + raw
        }
        return text_columns | {position: [row[position] for row in self._rows] for position in numeric_indices}

    @override
    def read_stored_columns(self, names: Sequence[str]) -> list[Any]:
        return [_build_column([row[position] for row in self._rows]) for position in map(self.get_column_index, names)]

    @override
    def _parse_numbers(self, column: Any, column_index: int) -> NumericColumn:
        # Numeric cells do not affect the decimal separator that is inferred for the text cells.
        has_numbers = any(type(value) in (int, float) for value in column)
        numeric_types = (int, float) if has_numbers else (bool,)  # a boolean among numbers is a data entry error
        native_values = np.array([value if type(value) in numeric_types else np.nan for value in column], float)
        text = pa.chunked_array(
            [["" if type(value) in numeric_types else format_cell_value(value) for value in column]]
        )
        above_one_count = int(
            np.count_nonzero(np.abs(native_values) > 1)
        )  # values up to 1 may be displayed as percentages
        parsed_column = numeric.parse_numeric_column(
            text,
            self.column_names[column_index],
            self.format_options.decimal,
            self.metadata.is_decimal_point_default,
            above_one_count,
        )
        return (
            parsed_column
            if parsed_column.elements
            else replace(parsed_column, values=np.where(np.isnan(native_values), parsed_column.values, native_values))
        )

    @override
    def _iter_arrow_batches(self) -> Iterator[Any]:
        for block in split_into_blocks(len(self._rows)):
            columns = [pa.array(cells) for cells in zip(*format_cell_rows(self._rows[block]), strict=True)]
            yield pa.record_batch(columns, names=self.column_names)
