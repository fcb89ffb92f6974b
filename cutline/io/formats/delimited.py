"""Read CSV, TSV and pasted text."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, override

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from cutline.exceptions import InputError
from cutline.io import limits
from cutline.io.formats import fixed_width
from cutline.io.layout import csv_reader, dialect, footer_detection, header_detection, summary_rows
from cutline.io.layout.header_detection import SAMPLE_ROWS
from cutline.io.options import FormatOptions
from cutline.io.parsing.numeric import MISSING_NUMBER_TOKENS, find_decimal_separators, is_number
from cutline.io.sources.base import Buffer, Source, to_arrow_buffer
from cutline.io.tables.base import Table
from cutline.io.tables.metadata import RaggedRow
from cutline.utils import progress
from cutline.utils.arrays import split_into_blocks

_PART_BYTES = 2**27  # bytes parsed between progress reports
_MAX_SUMMARY_SEARCH_BYTES = 2**20
_NO_DECIMAL_SEPARATOR = "\x1f"  # occurs in no number, so only integers are converted
_NULL_VALUES = sorted(
    {change_case(marker) for marker in MISSING_NUMBER_TOKENS for change_case in (str.lower, str.upper, str.title)}
)
_UNCLOSED_QUOTE_MESSAGE = (
    'A quotation mark (") is opened and not closed properly, near row {:,}. Fix that cell; the file may be cut off.'
)


def _iter_chunks(text: Buffer) -> Iterator[bytes]:
    return (bytes(text[start : start + 2**18]) for start in range(0, len(text), 2**18))


def count_line_endings(text: Buffer) -> int:
    """Count the LF or the CR bytes in `text`, whichever are more frequent."""
    data = np.frombuffer(text, np.uint8)
    return max(
        sum(int(np.count_nonzero(data[block] == newline_byte)) for block in split_into_blocks(len(data)))
        for newline_byte in b"\n\r"
    )


class DelimitedTable(Table):
    """A table of delimited text, parsed on demand by Arrow's CSV reader."""

    def __init__(self, source: Source, format_options: FormatOptions, text: Buffer) -> None:
        """Detect the separator, header and footer of the UTF-8 `text`, unless `format_options` sets them."""
        lines = dialect.split_first_lines(text)
        if cleaned_text := fixed_width.strip_borders(text, lines):
            text, lines = cleaned_text, dialect.split_first_lines(cleaned_text)
        self._separator, is_declared = dialect.choose_separator(lines, format_options.separator)
        format_description = f"{dialect.SEPARATOR_NAMES[self._separator]}-separated"
        first_row_index = 1  # R numbers rows from 1; a printed pandas DataFrame numbers them from 0
        if self._separator == " " and (cleaned_text := fixed_width.convert_padding_to_tabs(text, lines)):
            text, lines, self._separator = cleaned_text, dialect.split_first_lines(cleaned_text), "\t"
            first_row_index = int(not any(line.startswith(b"0\t") for line in lines[:3]))
        _check_row_limit(text, lines)
        rows, line_starts = dialect.parse_first_rows(lines, self._separator, is_declared)
        table_layout = header_detection.detect_layout(rows, format_options.header_row)
        text, summary_notes = _clear_summary_rows(text, self._separator, table_layout.first_data_index)
        if summary_notes:
            lines = dialect.split_first_lines(text)
            rows, line_starts = dialect.parse_first_rows(lines, self._separator, is_declared)
        body_offset = sum(map(len, lines[: line_starts[table_layout.first_data_index]]))
        body = [row for row in rows[table_layout.first_data_index :] if not header_detection.is_blank_row(row)]

        tail_lines = bytes(text[max(body_offset, len(text) - 2**16) :]).splitlines(keepends=True)[1:]
        # A line with an odd number of quotes ends a multiline cell, so the lines above it belong to that cell.
        single_line_rows = list(
            itertools.takewhile(lambda line: not line.count(b'"') % 2, reversed(tail_lines[-200:]))
        )[::-1]
        footer_line_count, footer_notes = footer_detection.detect_footer(
            [next(dialect.parse_rows([line], self._separator))[0] for line in single_line_rows], body
        )
        self._body = text[body_offset : len(text) - sum(map(len, tail_lines[len(tail_lines) - footer_line_count :]))]
        if footer_notes and len(rows) < SAMPLE_ROWS:
            body = body[: -len(footer_notes)]

        header = dialect.fit_header_to_rows(
            None if table_layout.header_index is None else rows[table_layout.header_index], body, first_row_index
        )
        super().__init__(source, format_options, header, body, table_layout.first_data_index + 1)
        self.metadata.notes += [*table_layout.notes, *summary_notes, *footer_notes]
        self.metadata.format_details += [
            format_description,
            header_detection.describe_header(table_layout.header_index),
        ]
        self._decimal_separators = [find_decimal_separators(cells[:60]) for cells in self.sample.values()]
        self.metadata.is_decimal_point_default = self._separator == "," or set().union(*self._decimal_separators) == {
            "."
        }
        self._special_characters = {
            character for chunk in _iter_chunks(self._body) for character in '"<>' if character.encode() in chunk
        }
        self._has_quotes = '"' in self._special_characters
        self._are_quotes_checked = False

    def _build_reader_arguments(
        self, on_ragged_row: Any, use_threads: bool, part: Buffer = None
    ) -> tuple[Any, Any, Any]:
        return (
            pa.BufferReader(self._body if part is None else part),
            arrow_csv.ReadOptions(
                use_threads=use_threads,
                block_size=dialect.BLOCK_BYTES,
                column_names=[str(index) for index in range(len(self.column_names))],
            ),
            # Keep empty lines, so that the row numbers in messages match the file.
            arrow_csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=self._has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row,
            ),
        )

    def _parse_csv(self, types_by_position: dict[int, Any], decimal_separator: str) -> dict[int, Any]:
        convert_options = arrow_csv.ConvertOptions(
            column_types={str(position): arrow_type for position, arrow_type in types_by_position.items()},
            include_columns=[str(position) for position in types_by_position],
            null_values=_NULL_VALUES,
            decimal_point=decimal_separator,
        )
        try:
            table = pa.concat_tables(self._parse_parts(convert_options))
        except pa.ArrowInvalid as error:
            if "CSV parse error: Expected" not in str(error):
                raise
            table = self._parse_skipping_ragged_rows(convert_options)
        limits.check_size(len(table), limits.MAX_ROWS, "rows")
        if self._has_quotes and not self._are_quotes_checked:
            self._check_quotes(len(table) + len(self.metadata.ragged_rows))
        return dict(zip(types_by_position, table.columns, strict=True))

    def _parse_parts(self, convert_options: Any) -> Iterator[Any]:
        """Yield an Arrow table for each part of the body.

        Arrow keeps all cells of its input in memory, even in unselected columns, so a wide file is read in smaller
        parts.
        """
        is_wide, start = len(self.column_names) > 8 * len(convert_options.include_columns), 0
        for stop in self._iter_part_ends(_PART_BYTES // 16 if is_wide else _PART_BYTES):
            arguments = (*self._build_reader_arguments(None, True, self._body[start:stop]), convert_options)
            # Text with quotes cannot be split. Streaming needs equally little memory, but uses one core.
            is_streamed = is_wide and self._has_quotes
            yield arrow_csv.open_csv(*arguments).read_all() if is_streamed else arrow_csv.read_csv(*arguments)
            if len(self._body) > _PART_BYTES:
                progress.report_progress("Reading the file", stop / len(self._body))
            start = stop

    def _iter_part_ends(self, part_size: int) -> Iterator[int]:
        """Yield the end offsets of parts of about `part_size` bytes.

        Text with quotes is one part, because a newline in it need not end a row.
        """
        end = part_size
        while not self._has_quotes and end < len(self._body) - part_size // 2:
            if 0 <= (newline_offset := bytes(self._body[end : end + 2**16]).find(b"\n")) < len(self._body) - end - 1:
                yield (end := end + newline_offset + 1)
            end += part_size
        yield len(self._body)

    def _parse_skipping_ragged_rows(self, convert_options: Any) -> Any:
        self._check_ragged_row_encoding()
        ragged_rows: list[RaggedRow] = []

        def record_ragged_row(row: Any) -> str:
            is_empty = not row.text.replace(self._separator, "").strip()
            ragged_rows.append(
                RaggedRow(self._first_row_number + row.number - 1, 0 if is_empty else row.actual_columns)
            )
            return "skip" if len(ragged_rows) <= limits.MAX_RAGGED_ROWS else "error"

        try:
            # Arrow reports no row numbers when it uses threads.
            table = arrow_csv.read_csv(
                *self._build_reader_arguments(record_ragged_row, use_threads=False), convert_options
            )
        except pa.ArrowInvalid:
            if len(ragged_rows) <= limits.MAX_RAGGED_ROWS:
                raise
            raise InputError(
                f"More than {limits.MAX_RAGGED_ROWS:,} rows, from row {ragged_rows[0].row_number:,} on, do not have "
                f"{len(self.column_names)} cells. Check the separator, and put quotes around numbers that contain it.",
                "separator",
            ) from None
        self.metadata.ragged_rows = ragged_rows
        return table

    def _check_ragged_row_encoding(self) -> None:
        """Raise `UnicodeDecodeError` if a ragged row is not UTF-8.

        Arrow would only print a traceback for such a row. Raising the error here lets it be translated to `InputError`.
        """
        try:
            str(self._body, "utf-8")
        except UnicodeDecodeError:
            for line in bytes(self._body).splitlines():
                if line.count(self._separator.encode()) != len(self.column_names) - 1:
                    line.decode()

    def _check_quotes(self, row_count: int) -> None:
        """Raise `InputError` if an unbalanced quote merged the following rows into one cell.

        The check runs only if the body has more lines than `row_count`, or its last line has an odd number of quotes.
        """
        if (
            count_line_endings(self._body[:-2]) >= row_count
            or bytes(self._body[-dialect.BLOCK_BYTES :]).splitlines()[-1].count(b'"') % 2
        ):
            lines = io.TextIOWrapper(pa.BufferReader(self._body), "utf-8", "replace", newline="")
            parsed_row_count = 0
            try:
                for row, _ in csv_reader.parse_rows(lines, self._separator, is_strict=True):
                    if any(map(self._contains_merged_row, row, itertools.count())):
                        raise csv.Error
                    parsed_row_count += 1
            except csv.Error:
                raise InputError(_UNCLOSED_QUOTE_MESSAGE.format(self._first_row_number + parsed_row_count)) from None
        self._are_quotes_checked = True

    @cached_property
    def _is_numeric_by_position(self) -> list[bool]:
        return [header_detection.is_numeric_column(cells) for cells in self.sample.values()]

    def _contains_merged_row(self, cell: str, position: int) -> bool:
        """Return whether a line of the multiline `cell` at `position` has numbers in the numeric columns.

        This happens when two ditto marks are parsed as a pair of quotes.
        """
        lines = re.split(r"\r\n?|\n", cell)
        for line_index, line in enumerate(lines if len(lines) > 1 else ()):
            start, stop = (
                position if line_index == 0 else 0,
                position + 1 if line_index == len(lines) - 1 else len(self.column_names),
            )
            cells = dict(enumerate(line.split(self._separator), start))
            numeric_cells = [
                text
                for column_index, text in cells.items()
                if column_index != position
                and column_index < len(self.column_names)
                and self._is_numeric_by_position[column_index]
            ]
            if start + len(cells) == stop and numeric_cells and all(map(is_number, numeric_cells)):
                return True
        return False

    def _choose_decimal_separator(self, numeric_positions: list[int]) -> str | None:
        """Return a separator with which Arrow's conversion either fails or agrees with the text parser.

        Return None if the columns at `numeric_positions` use different separators.
        """
        separators = (
            {self.format_options.decimal}
            if self.format_options.decimal
            else set().union(*(self._decimal_separators[position] for position in numeric_positions))
        )
        return (
            None
            if len(separators) > 1
            else separators.pop()
            if separators
            else "."
            if self.metadata.is_decimal_point_default
            else _NO_DECIMAL_SEPARATOR
        )

    def _can_contain_censored_values(self, numeric_positions: list[int]) -> bool:
        """Return whether the body has a < or > that no sampled column outside `numeric_positions` explains.

        Arrow's conversion would then fail, perhaps only at the last row. The result affects only performance.
        """
        if not (comparison_signs := self._special_characters - {'"'}):
            return False
        other_columns = (
            cells for position, cells in enumerate(self.sample.values()) if position not in numeric_positions
        )
        return not any(sign in "".join(cells) for cells in other_columns for sign in comparison_signs)

    @override
    def _read_arrow_columns(self, numeric_indices: list[int], categorical: list[int], raw: list[int]) -> dict[int, Any]:
        text_types = dict.fromkeys(categorical, pa.dictionary(pa.int32(), pa.string())) | dict.fromkeys(
            raw, pa.string()
        )
        if (
            decimal_separator := self._choose_decimal_separator(numeric_indices)
        ) and not self._can_contain_censored_values(numeric_indices):
            try:
                return self._parse_csv(dict.fromkeys(numeric_indices, pa.float64()) | text_types, decimal_separator)
            except pa.ArrowInvalid:
                pass  # some cell is not a plain number, so read the text
        return self._parse_csv(dict.fromkeys(numeric_indices, pa.string()) | text_types, ".")

    @override
    def _iter_arrow_batches(self) -> Iterator[Any]:
        convert_options = arrow_csv.ConvertOptions(
            column_types={str(index): pa.binary() for index in range(len(self.column_names))}
        )
        on_ragged_row = (lambda _: "skip") if self.metadata.ragged_rows else None
        yield from arrow_csv.open_csv(*self._build_reader_arguments(on_ragged_row, use_threads=False), convert_options)


def _clear_summary_rows(text: Buffer, separator: str, first_index: int) -> tuple[Buffer, list[str]]:
    """Return `text` with each summary row blanked, which preserves row numbers, and a note for each."""
    if len(text) > _MAX_SUMMARY_SEARCH_BYTES or count_line_endings(text) > summary_rows.MAX_SEARCH_ROWS:
        return text, []
    lines = bytes(text).splitlines(keepends=True)
    rows, line_starts = dialect.parse_first_rows(lines, separator, False, len(lines))
    indices = sorted(first_index + index for index in summary_rows.find_summary_rows(rows[first_index:]))
    if not indices:
        return text, []
    for index in reversed(indices):
        lines[line_starts[index] : line_starts[index + 1]] = [b"\r\n"]
    notes = [summary_rows.describe_summary_row(rows[index], index + 1) for index in indices]
    return to_arrow_buffer(b"".join(lines)), notes


def _check_row_limit(text: Buffer, first_lines: list[bytes]) -> None:
    """Raise `InputError` if `text` exceeds the row limit.

    Counting lines takes a full pass, so it is skipped if `text` is too short to exceed the limit.
    """
    mean_line_length = sum(map(len, first_lines)) / max(1, len(first_lines))
    if len(text) > limits.MAX_ROWS * min(4, mean_line_length):
        limits.check_size(count_line_endings(text) - 1, limits.MAX_ROWS, "rows")
