"""Locate the header and the first data row of a table, skipping titles, metadata and a row of units."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix
from cutline.io import limits
from cutline.io.parsing.column_names import is_known_heading
from cutline.io.parsing.numeric import is_missing, is_number, looks_numeric, sample_nonmissing_cells
from cutline.utils.number_format import format_count_with_noun
from cutline.utils.text import clean_text, normalize_name

Row = list[str]

SAMPLE_ROWS = 300
_MAX_HEADER_CANDIDATES = 60
_UNIT_PATTERN = re.compile(
    r"[(\[].*[)\]]|%|°[cf]|[\w^*µμ. ]{0,10}/[\w^µμ./ ]{1,12}|[kmnpµμuc]?(?:g|l|m|mol|s|u|iu|m2)|mmhg|bpm|years?|days?"
)


class NoRowsError(InputError):
    """The table has a header and no data rows."""


@dataclass(frozen=True)
class TableLayout:
    """The indices of the header row (None if absent) and the first data row, with notes on skipped rows."""

    header_index: int | None
    first_data_index: int
    notes: tuple[str, ...]


def is_blank_row(row: Row) -> bool:
    """Return whether every cell of `row` is empty or whitespace."""
    return not any(clean_text(cell) for cell in row)


def get_column_cells(rows: list[Row], column_index: int) -> list[str]:
    """Return the cells of `rows` at `column_index`, skipping rows that are too short."""
    return [row[column_index] for row in rows if column_index < len(row)]


def is_numeric_column(cells: list[str]) -> bool:
    """Return whether at least half of the first non-missing `cells` are plain numbers."""
    sample = sample_nonmissing_cells(cells)
    return bool(sample) and 2 * sum(map(is_number, sample)) >= len(sample)


def find_numeric_columns(rows: list[Row], allow_affixes: bool = False) -> list[int]:
    """Return the indices of the numeric columns in `rows`.

    Only the later rows are examined, because the first may be titles. With `allow_affixes`, numbers that have brackets
    or a unit count too.
    """
    nonblank_rows = [row for row in rows if not is_blank_row(row)]
    body_rows = nonblank_rows[len(nonblank_rows) // 3 :][-40:]
    column_count = max(map(len, body_rows), default=0)
    limits.check_size(column_count, limits.MAX_COLUMNS, "columns")
    return [
        column_index
        for column_index in range(column_count)
        if (looks_numeric if allow_affixes else is_numeric_column)(get_column_cells(body_rows, column_index))
    ]


def detect_layout(rows: list[Row], header_row: int | None, row_offset: int = 0) -> TableLayout:
    """Locate the header and the first data row in `rows`.

    `header_row` is the user's 1-based row number: 0 means no header, and None means detect it. `row_offset` is the
    number of rows in the sheet above `rows`.
    """
    if all(map(is_blank_row, rows)):
        raise InputError("The file is empty. It needs a column of scores and a column of true labels.")
    if header_row and not 0 < header_row - row_offset <= len(rows):
        raise InputError(f"Row {header_row} cannot be the header: it is empty or too far down.", "header_row")
    header_index = (
        _find_header_index(rows) if header_row is None else header_row - row_offset - 1 if header_row else None
    )
    data_indices = [
        index
        for index in range(0 if header_index is None else header_index + 1, len(rows))
        if not is_blank_row(rows[index])
    ]
    notes = ["No header row was found, so the columns go by their numbers."] if header_index is None else []
    if skipped_count := sum(not is_blank_row(row) for row in rows[: header_index or 0]):
        notes.append(f"Skipped {format_count_with_noun(skipped_count, 'row')} of text above the header.")
    if (
        header_index is not None
        and len(data_indices) > 1
        and _is_unit_row(rows[data_indices[0]], [rows[index] for index in data_indices[1:]])
    ):
        notes.append(f"Skipped row {row_offset + data_indices.pop(0) + 1}, which holds units.")
    if not data_indices:
        raise NoRowsError("The file has a header but no rows. Add one row for each case.")
    return TableLayout(header_index, data_indices[0], tuple(notes))


def _is_text_cell(cell: str) -> bool:
    return clean_text(cell) == "Na" or not (is_missing(cell) or is_number(cell))  # "Na" is sodium, not a missing value


def _find_recurring_cells(row: Row, later_rows: list[Row]) -> list[str]:
    """Return the cells of `row` that recur in the same column of `later_rows`. Labels do; headings do not."""
    different_rows = [later_row for later_row in later_rows if later_row != row]
    return [
        cell
        for column_index, cell in enumerate(row[:200])
        if not is_missing(cell)
        and normalize_name(cell) in map(normalize_name, get_column_cells(different_rows, column_index))
    ]


def _count_filled_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _find_metadata_rows(rows: list[Row], nonblank_indices: list[int], numeric_indices: list[int]) -> set[int]:
    """Return the indices of rows such as `Exported:,03.02.2026` above an unambiguous header.

    Their values may recur in the data, which would otherwise end the search for the header.
    """
    if not numeric_indices:
        return set()
    usual_cell_count = median_low(
        _count_filled_cells(rows[index]) for index in nonblank_indices[len(nonblank_indices) // 3 :][-40:]
    )

    def is_unambiguous_header(index: int) -> bool:
        row = rows[index]
        headings = [row[column] for column in numeric_indices if column < len(row) and row[column].strip()]
        return (
            _count_filled_cells(row) >= max(2, usual_cell_count - 1)  # a column of row names has no heading
            and 2 * len(headings) >= len(numeric_indices)
            and all(_is_text_cell(cell) and not _UNIT_PATTERN.fullmatch(normalize_name(cell)) for cell in headings)
            and not _has_caption(row)
            and not _find_recurring_cells(row, rows[index + 1 :])
        )

    header_index = next(filter(is_unambiguous_header, nonblank_indices[:-1][:_MAX_HEADER_CANDIDATES]), 0)
    is_separated = is_blank_row(rows[header_index - 1])
    preceding_indices = [index for index in nonblank_indices if index < header_index]

    def has_only_headings(row: Row) -> bool:
        is_text = all(_is_text_cell(cell) for cell in row if cell.strip())
        return _count_filled_cells(row) > 1 and is_text and not _find_recurring_cells(row, rows[header_index + 1 :])

    def has_numeric_value(row: Row) -> bool:
        return not _has_caption(row) and any(is_number(row[column]) for column in numeric_indices if column < len(row))

    # Numeric rows below other numeric rows, or below headings, are an earlier table to which this one was appended.
    for previous_row, row in pairwise(rows[index] for index in preceding_indices):
        if has_numeric_value(row) and (
            has_numeric_value(previous_row) or (has_only_headings(previous_row) and not _has_caption(previous_row))
        ):
            return set()

    def is_metadata(row: Row) -> bool:
        differs_from_data = is_separated or _count_filled_cells(row) < usual_cell_count
        return _has_caption(row) or (differs_from_data and not has_only_headings(row))

    return {index for index in preceding_indices if is_metadata(rows[index])}


def _has_caption(row: Row) -> bool:
    return any(cell.rstrip().endswith(":") for cell in row)


def _has_role_name(row: Row) -> bool:
    return any(is_known_heading(cell) for cell in row if len(cell) > 1)


def _find_header_index(rows: list[Row]) -> int | None:
    """Return the index of the most header-like row above the first data row, or None if there is none."""
    numeric_indices = find_numeric_columns(rows)
    nonblank_indices = [index for index, row in enumerate(rows) if not is_blank_row(row)]
    ranks: dict[int, tuple[int, ...]] = {}
    metadata_indices = _find_metadata_rows(rows, nonblank_indices, numeric_indices)
    for index in nonblank_indices[: min(_MAX_HEADER_CANDIDATES, max(1, len(nonblank_indices) - 1))]:
        if index in metadata_indices:
            continue
        row, later_rows = rows[index], rows[index + 1 :]
        numeric_column_cells = [row[column_index] for column_index in numeric_indices if column_index < len(row)]
        has_role_name = _has_role_name(row)
        if numeric_indices and not any(map(_is_text_cell, numeric_column_cells)):
            if not any(rank[0] > 1 for rank in ranks.values()) and _is_integer_header(row, later_rows):
                return index
            if _find_recurring_cells(row, later_rows):
                break
            if not (has_role_name and len(row) > numeric_indices[-1]):
                continue
        elif numeric_indices and not has_role_name and _is_malformed_data_row(row, numeric_column_cells, later_rows):
            break
        heading_count = sum(
            bool(re.search(r"[^\W\d]", cell))
            and _is_text_cell(cell)
            and not _UNIT_PATTERN.fullmatch(normalize_name(cell))
            and not cell.endswith(":")
            for cell in row
        )
        # Ties go to a row below a blank row, then to the first row, so that a malformed data row is never skipped.
        ranks[index] = (heading_count, has_role_name, index - nonblank_indices.index(index), -index)
    return max(ranks, key=ranks.__getitem__, default=None)


def _is_malformed_data_row(row: Row, numeric_column_cells: list[str], later_rows: list[Row]) -> bool:
    """Return whether `row` is data with a score such as "about 5" or "#DIV/0!", judging by a recurring label."""
    has_invalid_number = any(re.match(r"#\w|\D+ [\d.,]+$", cell) for cell in numeric_column_cells)
    return has_invalid_number and bool(_find_recurring_cells(row, later_rows))


def _is_integer_header(row: Row, later_rows: list[Row]) -> bool:
    """Return whether `row` is the header 0, 1, 2..., which pandas writes for unnamed columns."""
    cells = [clean_text(cell) for cell in row[not clean_text(row[0]) :]]
    if (
        len(cells) < 2
        or cells != [str(number) for number in range(len(cells))]
        or len(_find_recurring_cells(row, later_rows)) == len(row)
    ):
        return False
    if len(row) == 2 and _find_recurring_cells(row, later_rows):
        fixes = [SuggestedFix("It is the header", {"header_row": 1}), SuggestedFix("It is a case", {"header_row": 0})]
        raise AmbiguousInputError("The row 0,1 could be a header or a case. Which is it?", "header_row", fixes)
    return True


def _is_unit_row(row: Row, later_rows: list[Row]) -> bool:
    nonmissing_cells = [cell for cell in row if not is_missing(cell)]
    if not nonmissing_cells:
        return all(clean_text(cell) in ("", "-", "–") for cell in row)
    if any(map(is_number, nonmissing_cells)) or not any(
        _UNIT_PATTERN.fullmatch(normalize_name(cell)) for cell in nonmissing_cells
    ):
        return False
    numeric_indices = find_numeric_columns(later_rows)  # any text in a numeric column counts as a unit, in any language
    are_all_units = all(
        column_index in numeric_indices or is_missing(cell) or _UNIT_PATTERN.fullmatch(normalize_name(cell))
        for column_index, cell in enumerate(row)
    )
    return are_all_units and not _find_recurring_cells(row, later_rows)


def describe_header(header_index: int | None, row_offset: int = 0) -> str:
    """Return a phrase that gives the header's row number, from `header_index` and the sheet's `row_offset`."""
    return "no header" if header_index is None else f"header in row {row_offset + header_index + 1}"


def build_column_names(header: Row) -> list[str]:
    """Return a unique name for each cell of `header`.

    An unnamed column is named by its 1-based number, and a duplicate name gets that number as a suffix.
    """
    limits.check_size(len(header), limits.MAX_COLUMNS, "columns")
    headings = list(map(clean_text, header))
    names = [
        name or (f"unnamed: {index}" if str(index + 1) in headings else str(index + 1))
        for index, name in enumerate(headings)
    ]
    name_counts = Counter(map(normalize_name, names))
    return [
        name if name_counts[normalize_name(name)] == 1 else f"{name} (column {index + 1})"
        for index, name in enumerate(names)
    ]
