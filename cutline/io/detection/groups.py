"""Assign rows to groups by a column's text, numeric bands or date periods."""

import datetime
import itertools
import math
import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from cutline.exceptions import InputError, quote_value
from cutline.io.detection.score_and_label import find_score_candidates
from cutline.io.parsing.categorical import cast_to_text
from cutline.io.parsing.numeric import is_missing, looks_numeric, sample_nonmissing_cells, to_numpy
from cutline.io.tables.base import Table
from cutline.metrics.inputs.grouping import NO_GROUP, PERIODS, Grouping
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_exact, parse_number

MAX_GROUPS = 200
_MAX_UNBINNED_VALUES = (
    12  # up to this many values can each be a group; a suggested period gives up to 3 times as many groups
)
_YEAR_FIRST_PATTERN = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_YEAR_LAST_PATTERN = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})")


@dataclass(frozen=True, eq=False)
class RowGroups:
    """The group code of each row, with the definition of the groups."""

    codes: Array  # one per row
    grouping: Grouping


def parse_bands(value: object, option_name: str) -> str:
    """Normalize `value` to a period name or ascending comma-separated edges. Errors name `option_name`."""
    text = str(value).strip().casefold()
    if text in PERIODS:
        return text
    try:
        edges = sorted({parse_number(edge, option_name) for edge in re.split(r"[,;]|\band\b", text)})
    except InputError:
        edges = []
    if not (0 < len(edges) < MAX_GROUPS and all(map(math.isfinite, edges))):
        raise InputError(
            f"{option_name} must be edges such as 50,75, or one of {', '.join(PERIODS)}; not {quote_value(value)}."
        )
    return ",".join(map(format_exact, edges))


def group_rows(table: Table, column: str, bands: str | None) -> RowGroups:
    """Group the rows of `table` by `column`: by text if `bands` is None, otherwise by its edges or period."""
    column = table.column_names[table.get_column_index(column)]
    if bands is None:
        return _group_by_text(table, column)
    return _group_by_period(table, column, bands) if bands in PERIODS else _group_by_band(table, column, bands)


def build_too_many_groups_error(column: str, group_count: int) -> InputError:
    """Return the error for a `column` whose `group_count` exceeds the limit."""
    return InputError(
        f"Column {quote_value(column)} gives {group_count:,} groups, too many (at most {MAX_GROUPS}, and fewer "
        f"than half the "
        "cases). Cut its numbers into bands, or its dates into longer periods, or choose another column.",
        "bands",
    )


def _group_by_text(table: Table, column: str) -> RowGroups:
    categories = table.read_categories(column).group_column
    labels_by_key = categories.count_labels()
    keys = sorted(labels_by_key, key=lambda key: (len(key) if key.isdigit() else math.inf, key))
    code_by_key = {key: code for code, key in enumerate(keys)}
    codes = categories.map_keys(lambda key: code_by_key.get(key, 0), np.uint8 if len(keys) < 256 else np.uint16)
    return RowGroups(codes, Grouping(column, tuple(labels_by_key[key].text if key else NO_GROUP for key in keys)))


def _group_by_band(table: Table, column: str, bands: str) -> RowGroups:
    numeric_column, edges = table.read_numbers(column), list(map(float, bands.split(",")))
    if len(numeric_column.unreadable_indices):
        cell, row_number = (
            numeric_column.unreadable_texts[0].as_py(),
            table.get_row_number(int(numeric_column.unreadable_indices[0])),
        )
        raise InputError(
            f"Bands need numbers, but {quote_value(column)} holds {quote_value(cell)} in row {row_number:,}.", "bands"
        )
    edge_texts, values = list(map(format_exact, edges)), numeric_column.values
    inner_names = (f"{low} to under {high}" for low, high in itertools.pairwise(edge_texts))
    names = (f"under {edge_texts[0]}", *inner_names, f"{edge_texts[-1]} and over", NO_GROUP)
    codes = np.where(np.isnan(values), len(names) - 1, np.array(edges, values.dtype).searchsorted(values, "right"))
    ranges = tuple(itertools.pairwise([-math.inf, *edges, math.inf]))
    return RowGroups(codes.astype(np.uint8), Grouping(column, names, bands, ranges))


def is_date_column(cells: list[str]) -> bool:
    """Return whether the first non-missing `cells` are all dates."""
    nonmissing_cells = sample_nonmissing_cells(cells)
    return bool(nonmissing_cells) and all(
        _YEAR_FIRST_PATTERN.match(cell) or _YEAR_LAST_PATTERN.match(cell) for cell in nonmissing_cells
    )


def detect_day_first(texts: list[str]) -> bool:
    """Return whether a year-last date in `texts` starts with a number above 12 or is separated by dots."""
    return any(int(match[1]) > 12 or match[2] == "." for match in map(_YEAR_LAST_PATTERN.match, texts) if match)


def _parse_dates(texts: list[str], column: str) -> list[datetime.date | None]:
    """Parse `texts` as dates. Raise `InputError` if the day and month order of year-last dates is ambiguous."""
    year_last_fields = [
        (int(match[1]), int(match[3]), match[2]) for match in map(_YEAR_LAST_PATTERN.match, texts) if match
    ]
    is_day_first = detect_day_first(texts)
    if (
        not is_day_first
        and any(first != second for first, second, _ in year_last_fields)
        and not any(second > 12 for _, second, _ in year_last_fields)
    ):
        raise InputError(
            f"In {quote_value(column)}, the day or the month may come first. Write its dates as 2024-01-31."
        )

    def parse_date(text: str) -> datetime.date | None:
        try:
            if match := _YEAR_FIRST_PATTERN.match(text):
                return datetime.date(*map(int, match.groups()))
            if match := _YEAR_LAST_PATTERN.match(text):
                day, month = (match[1], match[3]) if is_day_first else (match[3], match[1])
                return datetime.date(int(match[4]), int(month), int(day))
        except ValueError:
            pass
        if is_missing(text) or text == "NaT":
            return None
        raise InputError(f"Periods need dates, but {quote_value(column)} holds {quote_value(text)}.", "bands")

    return list(map(parse_date, texts))


def _compute_period(date: datetime.date, period_type: str) -> tuple[str, float, float]:
    """Return the name and half-open range of the period that contains `date`.

    The bounds are integers such as 20240131, and need not be valid dates.
    """

    def encode_date(day: datetime.date) -> int:
        return day.year * 10_000 + day.month * 100 + day.day

    if period_type == "day":
        return date.isoformat(), encode_date(date), encode_date(date) + 1
    if period_type == "week":
        year, week, weekday = date.isocalendar()
        monday_ordinal = date.toordinal() - weekday + 1
        first_day, last_day = (
            datetime.date.fromordinal(min(ordinal, datetime.date.max.toordinal()))
            for ordinal in (monday_ordinal, monday_ordinal + 6)
        )
        return f"{year} week {week:02}", encode_date(first_day), encode_date(last_day) + 1
    month_count = {"month": 1, "quarter": 3, "year": 12}[period_type]
    period_index = (date.month - 1) // month_count
    name_by_type = {
        "month": f"{date.year}-{date.month:02}",
        "quarter": f"{date.year} Q{period_index + 1}",
        "year": str(date.year),
    }
    period_start = date.year * 10_000 + (period_index * month_count + 1) * 100
    return name_by_type[period_type], period_start, period_start + month_count * 100


def _group_by_period(table: Table, column: str, period_type: str) -> RowGroups:
    text = pc.utf8_trim_whitespace(cast_to_text(table.read_raw_column(column)))
    # The first 10 characters exclude the time of day.
    encoded_dates = pc.utf8_slice_codeunits(text, 0, 10).combine_chunks().dictionary_encode()
    periods = [
        _compute_period(date, period_type) if date else None
        for date in _parse_dates(encoded_dates.dictionary.to_pylist(), column)
    ]
    distinct_periods = sorted(set(filter(None, periods)), key=lambda period: period[1])
    code_by_period = {period: code for code, period in enumerate(distinct_periods)}
    lookup = np.array(
        [code_by_period[period] if period else len(distinct_periods) for period in periods],
        np.min_scalar_type(len(distinct_periods)),
    )
    names, ranges = (
        (*(name for name, _, _ in distinct_periods), NO_GROUP),
        tuple((start, end) for _, start, end in distinct_periods),
    )
    return RowGroups(lookup[to_numpy(encoded_dates.indices)], Grouping(column, names, period_type, ranges))


def list_bandable_columns(table: Table) -> list[str]:
    """Return the date columns of `table`, and its numeric columns with more than two distinct values."""
    numeric_columns = [
        name
        for name in find_score_candidates(table)
        if looks_numeric(table.sample[name]) and len(set(table.sample[name])) > 2
    ]
    return [name for name, cells in table.sample.items() if name in numeric_columns or is_date_column(cells)]


def suggest_bands(table: Table, column: str) -> str | None:
    """Suggest bands for `column` of `table`, or return None if it is non-numeric or has few values.

    Numbers are cut at their rounded tertiles. Dates use the shortest period that gives at most 36 groups.
    """
    cells = table.sample[column]
    if is_date_column(cells):
        period_counts = (
            (period_type, len(_group_by_period(table, column, period_type).grouping.ranges)) for period_type in PERIODS
        )
        return next(
            (period_type for period_type, period_count in period_counts if period_count <= 3 * _MAX_UNBINNED_VALUES),
            PERIODS[-1],
        )
    if len(set(cells)) <= _MAX_UNBINNED_VALUES or not looks_numeric(cells):
        return None
    values = table.read_numbers(column).values
    tertiles = np.quantile(values[np.isfinite(values)], [1 / 3, 2 / 3], method="nearest")
    digits = 1 - math.floor(math.log10(np.ptp(tertiles) or 1))
    return parse_bands(",".join(format_exact(round(float(edge), digits)) for edge in tertiles), "The bands")
