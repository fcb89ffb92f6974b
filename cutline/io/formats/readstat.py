"""Read SPSS, Stata and SAS files, with their value labels and declared missing codes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, override

import pyarrow as pa

from cutline.io import limits
from cutline.io.formats.subprocess_client import run_in_subprocess
from cutline.io.options import FormatOptions
from cutline.io.parsing.numeric import NumericColumn
from cutline.io.sources.base import Buffer, Source
from cutline.io.tables.arrow import ColumnarTable
from cutline.io.tables.cells import format_cell_value
from cutline.metrics.inputs.score_scale import ScoreScale

_SIGNATURES = {
    "sav": rb"\$FL[23]",
    "dta": rb"<stata_dta>|[f-s][\x01\x02]\x01",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}


def detect_readstat_format(data: Buffer) -> str | None:
    """Return the pyreadstat format name, such as "sav", whose signature starts `data`, or None."""
    return next(
        (file_format for file_format, signature in _SIGNATURES.items() if re.match(signature, bytes(data[:32]))), None
    )


def _build_column(values: list[Any], storage_type: str) -> Any:
    """Convert `values` to an Arrow array, restoring float32 if `storage_type` is "float".

    The parser returns Stata's 4-byte `float` as doubles, or as dates if the variable has a date format.
    """
    column = pa.array(values, from_pandas=True)
    return column.cast(pa.float32()) if storage_type == "float" and pa.types.is_floating(column.type) else column


class ReadstatTable(ColumnarTable):
    """A table from an SPSS, Stata or SAS file.

    A column with value labels yields those labels when read as categories, and its numeric codes when read as a score.
    """

    supported_format_options = ("decimal", "encoding")

    def __init__(self, source: Source, format_options: FormatOptions, data: Buffer, file_format: str) -> None:
        parsed_file = run_in_subprocess(
            "statistics",
            5 * len(data),
            "file",
            bytes(data),
            file_format,
            format_options.encoding,
            limits.MAX_SHEET_CELLS,
        )
        limits.check_size(parsed_file["cells"], limits.MAX_SHEET_CELLS, "cells")
        self._stored_table = pa.table(
            {name: _build_column(values, parsed_file["types"][name]) for name, values in parsed_file["columns"].items()}
        )
        labeled_table, labels_by_index = self._stored_table, {}
        for index, (name, values) in enumerate(parsed_file["columns"].items()):
            value_labels, unique_codes = parsed_file["labels"].get(name, {}), set(values) - {None}
            # A continuous variable may have labels for only a few special codes, in which case they are not applied.
            if value_labels and (unique_codes <= value_labels.keys() or len(unique_codes) <= len(value_labels) + 2):
                labels_by_index[index] = {
                    code: value_labels.get(code, format_cell_value(code)) for code in sorted(unique_codes)
                }
                labeled_table = labeled_table.set_column(
                    index, name, pa.array([labels_by_index[index].get(value) for value in values], pa.string())
                )
        super().__init__(
            source,
            format_options,
            labeled_table.column_names,
            lambda batch_size: iter(labeled_table.to_batches(batch_size)),
            labeled_table.select,
        )
        self.metadata.missing_ranges = {
            self.column_names[index]: parsed_file["missing_ranges"].get(name, [])
            for index, name in enumerate(parsed_file["columns"])
        }
        self.metadata.value_labels = {
            self.column_names[index]: value_labels for index, value_labels in labels_by_index.items()
        }

    @override
    def _read_arrow_columns(self, numeric_indices: list[int], categorical: list[int], raw: list[int]) -> dict[int, Any]:
        return super()._read_arrow_columns([], categorical, raw) | {
            column_index: self._stored_table.column(column_index) for column_index in numeric_indices
        }

    @override
    def read_stored_columns(self, names: Sequence[str]) -> list[Any]:
        return [self._stored_table.column(self.get_column_index(name)) for name in names]

    @override
    def _parse_numbers(self, column: Any, column_index: int) -> NumericColumn:
        numeric_column, value_labels = (
            super()._parse_numbers(column, column_index),
            self.metadata.value_labels.get(self.column_names[column_index]),
        )
        if not value_labels or pa.types.is_string(column.type):
            return numeric_column
        note = f"The grades rise as {', '.join(value_labels.values())}."
        return replace(
            numeric_column,
            scale=ScoreScale(levels=tuple(map(float, value_labels)), level_names=tuple(value_labels.values())),
            notes=(note,),
        )
