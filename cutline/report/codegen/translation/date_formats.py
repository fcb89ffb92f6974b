"""Derive the `DateReader` that parses a column's dates as Cutline does."""

import itertools
import re

from cutline.io.detection.groups import detect_day_first
from cutline.report.codegen.cells import StoredColumn
from cutline.report.codegen.expression import DateFormat, DateReader

_DATE_PATTERN = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?)([-/.])(\d{4}|\d\d?)(?:[ T](\d\d?):\d\d(:\d\d)?)?")
ISO_DATE_FORMAT, _ISO_DATETIME_FORMAT = (
    "yyyy-mm-dd",
    "yyyy-mm-dd_hh:nn:ss",
)  # how all target languages format a native date


def derive_date_reader(column: str, cells: StoredColumn, include_time: bool) -> DateReader:
    """Return a reader of `column` that accepts ISO dates and every date format found in `cells`.

    If `include_time` is true and any cell has a time of day, the reader's value includes the time.
    """
    texts, _ = cells.encode_prefixes(len(_ISO_DATETIME_FORMAT if include_time else ISO_DATE_FORMAT))
    is_day_first = detect_day_first(texts)
    patterns = {pattern for text in texts for pattern in _list_patterns(text, is_day_first)}
    has_time = include_time and any("h" in pattern for pattern in patterns)
    patterns |= {ISO_DATE_FORMAT, _ISO_DATETIME_FORMAT} if has_time else {ISO_DATE_FORMAT}
    formats = tuple(map(DateFormat, sorted(patterns, key=lambda pattern: (-len(pattern), pattern))))
    return DateReader(column, formats, "ymdhns" if has_time else "ymd", getattr(cells.array.type, "tz", None))


def _list_patterns(text: str, is_day_first: bool) -> list[str]:
    """Return the date patterns for `text`, or an empty list if it is not a date.

    If its day or month has one digit, return the patterns for all four combinations of one and two digits.
    """
    match = _DATE_PATTERN.match(text)
    if not match or (len(match[1]) == 4) == (len(match[5]) == 4):
        return []
    first_field, first_separator, second_field, second_separator, third_field, hour, seconds = match.groups()
    time_pattern = f"_{'h' * len(hour)}:nn{':ss' if seconds else ''}" if hour else ""
    widths = (2,) if len(first_field + second_field + third_field) == 8 else (1, 2)
    patterns = []
    for day, month in itertools.product(("d" * width for width in widths), ["m" * width for width in widths]):
        fields = (
            ("yyyy", month, day)
            if len(first_field) == 4
            else (day, month, "yyyy")
            if is_day_first
            else (month, day, "yyyy")
        )
        patterns.append(fields[0] + first_separator + fields[1] + second_separator + fields[2] + time_pattern)
    return patterns
