"""Detect the separator, first rows and header width of delimited text, for the in-memory and DuckDB readers."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from cutline.exceptions import InputError
from cutline.io.layout import csv_reader
from cutline.io.layout.header_detection import SAMPLE_ROWS, Row, get_column_cells
from cutline.io.parsing.column_names import ColumnRoleHint, get_role_hint
from cutline.io.parsing.numeric import is_number

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
SEPARATOR_NAMES = {character: name for name, character in SEPARATORS.items()}
BLOCK_BYTES = csv_reader.MAX_CELL_LENGTH  # also the maximum row length


def choose_separator(lines: list[bytes], separator_name: str | None) -> tuple[str, bool]:
    """Return the separator of `lines`, and whether the first line is a `sep=` declaration.

    `separator_name` is the user's option, which overrides both the declaration and detection.
    """
    declaration = re.match(rb'"?sep=(.)"?\s*$', lines[0], re.IGNORECASE) if lines else None
    separator = SEPARATORS.get(separator_name or "") or (
        declaration[1].decode("ascii", "replace") if declaration else _detect_separator(lines)
    )
    if separator not in SEPARATOR_NAMES:
        raise InputError(f"The separator must be one of: {', '.join(SEPARATORS)}.", "separator")
    return separator, bool(declaration)


def parse_first_rows(
    lines: list[bytes], separator: str, is_declared: bool, row_count: int = SAMPLE_ROWS
) -> tuple[list[Row], list[int]]:
    """Parse up to `row_count` rows of `lines` with `separator`, and return them with their start line indices.

    If `is_declared`, the first line is a `sep=` declaration and becomes an empty row.
    """
    parsed_rows = list(itertools.islice(parse_rows(lines, separator), row_count))
    rows = [[] if is_declared and index == 0 else row for index, (row, _) in enumerate(parsed_rows)]
    return rows, [0, *(line_count for _, line_count in parsed_rows)]


def parse_rows(lines: list[bytes], separator: str) -> Iterator[tuple[Row, int]]:
    """Yield each row of `lines`, split at `separator`, with the number of lines consumed so far."""
    return csv_reader.parse_rows((line.decode("utf-8", "replace") for line in lines), separator)


def _detect_separator(lines: list[bytes]) -> str:
    """Return the separator that splits the most `lines` into equally many cells without other separators."""

    def score_separator(separator: str) -> float:
        try:
            rows = [row for row, _ in parse_rows(lines[:100], separator) if len(row) > 1]
        except csv.Error:  # with the wrong separator, a wide row is one overlong cell
            return 0
        if not rows:
            return 0
        [(width, _)] = Counter(map(len, rows)).most_common(1)
        cells = [cell for row in rows if len(row) == width for cell in row[:50]]
        clean_cell_count = sum(not re.search(r"[\t;,]", cell) or is_number(cell) for cell in cells)
        return (clean_cell_count + len(cells) / 10) / min(width, 50) / (1000 if separator == " " else 1)

    return max(SEPARATOR_NAMES, key=score_separator)


def split_first_lines(text: Any) -> list[bytes]:
    """Return the first complete lines of `text`, which is bytes or an Arrow buffer."""
    for byte_count in (2**16, BLOCK_BYTES):
        lines = bytes(text[:byte_count]).splitlines(keepends=True)
        if len(text) <= byte_count or len(lines) > SAMPLE_ROWS:
            break
    return lines if len(text) <= byte_count else lines[:-1] or lines


def fit_header_to_rows(header: Row | None, body: list[Row], first_row_index: int) -> Row:
    """Pad or truncate `header` to the usual row width in `body`, adding a blank heading for row names.

    `first_row_index` is where sequential row names start: 1 in R, and 0 in pandas.
    """
    [(width, _)] = Counter(map(len, body)).most_common(1) or [(0, 0)]
    if header is None:
        return [""] * width
    if width > len(header) and any(cell.strip() for row in body if len(row) == width for cell in row[len(header) :]):
        # R and pandas leave row names without a heading. Any other surplus cell makes a ragged row.
        first_column = [cell.strip() for cell in get_column_cells(body, 0)]
        is_row_names = first_column == [str(first_row_index + n) for n in range(len(first_column))] or not any(
            map(is_number, first_column)
        )
        # A first heading such as "id" cannot belong to a second column with at most two distinct values.
        has_first_heading = (
            get_role_hint(header[0]) in (ColumnRoleHint.IDENTIFIER, ColumnRoleHint.ROW_INDEX)
            and len(set(get_column_cells(body, 1))) <= 2
        )
        if (
            is_row_names
            and not has_first_heading
            and len(set(first_column)) == len(first_column)
            and width == len(header) + 1
        ):
            header = ["", *header]
        width = len(header)
    elif any(name.strip() for name in header[width:]):
        width = len(header)
    return header[:width] + [""] * (width - len(header))
