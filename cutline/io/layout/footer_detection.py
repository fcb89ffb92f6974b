"""Detect footer rows of totals and statistics. A plausible data row is kept even if it has a summary word."""

import itertools
import math
import re
from collections.abc import Iterator
from contextlib import suppress

from cutline.exceptions import quote_value
from cutline.io.layout.header_detection import Row, get_column_cells, is_blank_row
from cutline.io.parsing.numeric import looks_numeric
from cutline.metrics.inputs.labels import MISSING_LABELS, infer_polarity, normalize_label
from cutline.utils.text import normalize_name

_TOTAL_PATTERN = re.compile(
    r"(?:grand |sub)?(?:totals?|totale|sum|suma|summe|somme|razem|ogółem|gesamt|итого)(?::| ?\(.*\))?"
)
_MEAN_PATTERN = r"(?:arithmetic )?mean|average|avg|średnia|mittelwert|moyenne|promedio|среднее"
_STATISTIC_PATTERN = re.compile(
    rf"(?:{_MEAN_PATTERN}|(?:geometric |geo)mean|median|min|max|minimum|maximum|n|count|variance"
    r"|sd|s\.d|s\.e\.m|sem|std|st(?:an)?d?(?:ard)?\.? ?(?:dev|deviation|err|error(?: of (?:the )?mean)?)"
    r"|mediana|standardabweichung|médiane|écart[- ]type)\.?:?"
)
# These can also be country codes, quarters or scores, so they are captions only below an unambiguous summary row.
_AMBIGUOUS_STATISTIC_PATTERN = re.compile(
    r"(?:s\.?e|cv|%cv|var|iqr|range|mode|q[13]|\d\d?(?:\.5)? ?%|\d\d?(?:th|st)|(?:lower|upper|ci)\b)(?:\W.*)?"
)
_MAX_LABELS = 20
_MAX_SCANNED_COLUMNS = 200


def is_summary_word(cell: str) -> bool:
    """Return whether `cell` is the caption of a total or a statistic, such as "Total" or "Mean"."""
    text = normalize_name(cell)
    return bool(_TOTAL_PATTERN.fullmatch(text) or _STATISTIC_PATTERN.fullmatch(text))


def is_mean_or_total(word: str) -> bool:
    """Return whether the normalized `word` is the caption of a mean or a total."""
    return bool(_TOTAL_PATTERN.fullmatch(word) or re.fullmatch(_MEAN_PATTERN, word.rstrip(".:")))


def _find_summary_word(row: Row) -> str | None:
    return next(
        (
            normalize_name(cell).split("(")[0].strip(": ")
            for cell in row[:_MAX_SCANNED_COLUMNS]
            if is_summary_word(cell)
        ),
        None,
    )


def is_summary_continuation(row: Row, caption_column: int, data_rows: list[Row]) -> bool:
    """Return whether `row`, which follows a summary row captioned in `caption_column`, is another statistic.

    `data_rows` are used to distinguish a caption from an ordinary value of that column.
    """
    caption = normalize_name(row[caption_column]) if caption_column < len(row) else ""
    if is_summary_word(caption):
        return True
    values = {normalize_name(cell) for cell in get_column_cells(data_rows, caption_column)} - MISSING_LABELS
    if _AMBIGUOUS_STATISTIC_PATTERN.fullmatch(caption):
        return sum(bool(_AMBIGUOUS_STATISTIC_PATTERN.fullmatch(value)) for value in values) <= len(values) / 2
    # Any other word is a caption only in a column of numbers or numbered identifiers, where it cannot be a name.
    numbered_count = sum(any(map(str.isdigit, value)) for value in values)
    is_word = caption not in MISSING_LABELS and not any(map(str.isdigit, caption))
    return is_word and numbered_count >= 0.8 * len(values) and not can_be_data_row(row, data_rows)


def _is_footnote(row: Row) -> bool:
    cells = [cell for cell in row if cell.strip()]
    return len(cells) == 1 and len(cells[0].split()) > 1 and not looks_numeric(cells)


def _find_summary_start(last_rows: list[Row], sample: list[Row]) -> int:
    """Return the index from which all of `last_rows` are blank, have a summary word, or continue a summary."""
    start, caption_column = 0, None
    data_rows: list[Row] = []
    for index, row in enumerate(last_rows):
        if is_blank_row(row):
            continue
        if _find_summary_word(row):
            caption_column = next(column for column, cell in enumerate(row) if is_summary_word(cell))
            data_rows = (
                data_rows or list(itertools.takewhile(lambda row: not _find_summary_word(row), sample)) or sample
            )
        elif caption_column is None or not (
            _is_footnote(row) or is_summary_continuation(row, caption_column, data_rows)
        ):
            start, caption_column = index + 1, None
    return start


def can_be_data_row(row: Row, reference_rows: list[Row]) -> bool:
    """Return whether `row` has a label that is consistent with `reference_rows`, and a score in another column."""
    label_columns, score_columns = set(), set()
    for column_index, cell in enumerate(row[:_MAX_SCANNED_COLUMNS]):
        column, key = get_column_cells(reference_rows, column_index), normalize_label(cell)
        keys = set(map(normalize_label, set(column))) - MISSING_LABELS
        if key in MISSING_LABELS:
            continue
        has_low_cardinality = len(keys) <= min(_MAX_LABELS, max(4, len(column) / 2))
        if has_low_cardinality and (key in keys or (infer_polarity(key) is not None and len(keys) == 1)):
            label_columns.add(column_index)
        if key in keys or (looks_numeric([cell]) and looks_numeric(column)):
            score_columns.add(column_index)
    return any(score_columns - {column_index} for column_index in label_columns)


def _iter_numeric_cells(row: Row, reference_rows: list[Row]) -> Iterator[tuple[float, list[float]]]:
    """Yield each number in `row` with its column of `reference_rows`, if that has over two distinct values."""
    for column_index, cell in enumerate(row[:_MAX_SCANNED_COLUMNS]):
        with suppress(ValueError):
            column_values = [
                float(normalize_label(text)) for text in get_column_cells(reference_rows, column_index) if text.strip()
            ]
            if len(set(column_values)) > 2:
                yield float(normalize_label(cell)), column_values


def _is_confirmed_summary(row: Row, caption: str, all_captions: list[str], reference_rows: list[Row]) -> bool:
    """Return whether `row` is a total that equals its column's sum, or one of several different statistics.

    "Min" and "Max" are also personal names, so their values must bound the values in `reference_rows`.
    """
    if _TOTAL_PATTERN.fullmatch(caption):
        return any(
            math.isclose(total, sum(column_values)) for total, column_values in _iter_numeric_cells(row, reference_rows)
        )
    if len(set(all_captions)) < 2:
        return False
    if caption.startswith(("min", "max")):
        return all(
            value <= min(column_values) if caption.startswith("min") else value >= max(column_values)
            for value, column_values in _iter_numeric_cells(row, reference_rows)
        )
    return len(caption) > 2


def detect_footer(last_rows: list[Row], sample: list[Row]) -> tuple[int, tuple[str, ...]]:
    """Return how many trailing rows of `last_rows` are blank or summaries, and a note for each summary row.

    `sample` holds the first rows of the table, with which the candidates are compared.
    """
    summary_start = _find_summary_start(last_rows, sample)
    candidate_words = {
        index: word for index in range(summary_start, len(last_rows)) if (word := _find_summary_word(last_rows[index]))
    }
    words = list(candidate_words.values())
    if not candidate_words:
        return len(last_rows) - summary_start, ()
    data_rows = [row for row in sample if row not in last_rows[summary_start:]]
    # A footer does not repeat a caption, so a word that occurs more than twice is a value, and its rows are data.
    known_data_rows = [
        row
        for index, row in enumerate(last_rows)
        if index < summary_start or words.count(candidate_words.get(index, "")) > 2
    ]
    data_end = max(
        (index + 1 for index, row in enumerate(last_rows) if row in known_data_rows and not is_blank_row(row)),
        default=0,
    )
    for index, word in candidate_words.items():
        if index < data_end:
            continue
        row = last_rows[index]
        if _is_confirmed_summary(row, word, words, data_rows) or not can_be_data_row(row, data_rows + known_data_rows):
            break
        data_end = index + 1
    # A row without a summary word is skipped only if it follows a skipped row that has one.
    first_skipped_index = min((index for index in candidate_words if index >= data_end), default=len(last_rows))
    data_end = max(
        (index + 1 for index, row in enumerate(last_rows[:first_skipped_index]) if not is_blank_row(row)), default=0
    )
    captions = (
        _find_summary_word(row) or next(normalize_name(cell) for cell in row if normalize_name(cell))
        for row in last_rows[data_end:]
        if not is_blank_row(row)
    )
    return len(last_rows) - data_end, tuple(
        f"Skipped the {quote_value(caption)} row below the data." for caption in captions
    )
