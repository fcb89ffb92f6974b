"""Find rows of summary statistics anywhere in a table, by recomputing them from the other rows."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from cutline.exceptions import quote_value
from cutline.io.layout import footer_detection
from cutline.io.layout.header_detection import SAMPLE_ROWS, Row, is_blank_row
from cutline.utils.arrays import Array
from cutline.utils.text import clean_text, normalize_name

MAX_SEARCH_ROWS = 20_000  # a longer table is checked only for footer rows, by their captions
_MAX_CELLS = 400_000
_MAX_BLOCK_ROWS = 15
_MAX_CAPTIONED_ROWS = 200
_MIN_VALUES = 4
_PLAIN_NUMBER_PATTERN = re.compile(r"-?\d{1,30}([.,]\d{1,30})?([eE][+-]?\d{1,2})?")
# The highest accepted probability that a case's numbers equal the statistics by chance.
_MAX_CHANCE_WITH_CAPTION, _MAX_CHANCE_AFTER_BLANK_ROW, _MAX_CHANCE_OTHERWISE = 0.05, 1e-4, 1e-8
# For captioned rows that have a usable label and score, and are not adjacent to another summary row.
_MAX_CHANCE_FOR_ISOLATED_ROWS = 1e-4


def is_searchable(row_count: int, column_count: int) -> bool:
    """Return whether a table of `row_count` by `column_count` cells is non-empty and small enough to search."""
    return 0 < row_count <= MAX_SEARCH_ROWS and row_count * column_count <= _MAX_CELLS


def find_summary_rows(rows: list[Row]) -> set[int]:
    """Return the indices of the summary rows among `rows`, which exclude the header."""
    if not is_searchable(len(rows), max(map(len, rows), default=0)):
        return set()
    search = _SummaryRowFinder(rows)
    captioned_indices = search.find_captioned_blocks()
    return captioned_indices | search.find_final_block(captioned_indices)


def describe_summary_row(row: Row, row_number: int) -> str:
    """Return the note that reports that the summary `row` at `row_number` was skipped."""
    caption = next((clean_text(cell) for cell in row if footer_detection.is_summary_word(cell)), None)
    return f"Skipped row {row_number:,}{f' ({quote_value(caption)})' if caption else ''}, which summarizes other rows."


def _parse_number(cell: str) -> float:
    text = cell.strip()
    return float(text.replace(",", ".")) if _PLAIN_NUMBER_PATTERN.fullmatch(text) else math.nan


def _estimate_match_probability(cell: str, values: Array, is_spread: bool) -> float | None:
    """Estimate the probability that a case matches a statistic of `values` as closely as `cell` does.

    The statistics are the mean and sum, or measures of dispersion if `is_spread`. Return None if `cell` matches none.
    """
    standard_deviation = float(values.std(ddof=1))
    if is_spread:
        statistics = [
            standard_deviation,
            values.std(),
            standard_deviation / math.sqrt(len(values)),
            standard_deviation**2,
        ]
    else:
        statistics = [values.mean(), values.sum()]
    number, exponent = _parse_number(cell), int(Decimal(cell.strip().replace(",", ".")).as_tuple().exponent)
    tolerance = 0.5 * 10.0**exponent + 1e-12 * abs(number)
    if not any(abs(number - statistic) <= tolerance for statistic in statistics):
        return None
    return min(1.0, tolerance / standard_deviation) if standard_deviation else 1.0


class _SummaryRowFinder:
    def __init__(self, rows: list[Row]) -> None:
        column_count = max(map(len, rows))
        self._rows = [row + [""] * (column_count - len(row)) for row in rows]
        self._nonblank_indices = [index for index, row in enumerate(rows) if not is_blank_row(row)]
        unique_cells = {cell for row in rows for cell in row}
        captions = {
            text for text in unique_cells if text.lstrip()[:1].isalpha() and footer_detection.is_summary_word(text)
        }
        self._caption_columns = {
            index: next(column for column, cell in enumerate(row) if cell in captions)
            for index, row in enumerate(rows)
            if not captions.isdisjoint(row)
        }
        self._numbers_by_column: dict[int, Array] = {}
        self._cells_by_column: dict[int, Array] = {}

    def _get_numbers(self, column: int) -> Array:
        if column not in self._numbers_by_column:
            self._numbers_by_column[column] = np.array([_parse_number(row[column]) for row in self._rows])
        return self._numbers_by_column[column]

    def _get_cells(self, column: int) -> Array:
        if column not in self._cells_by_column:
            self._cells_by_column[column] = np.array([row[column] for row in self._rows], object)
        return self._cells_by_column[column]

    def _estimate_row_probability(self, index: int, population_indices: Array, is_spread: bool = False) -> float | None:
        """Return the product of the match probabilities of row `index`, or None if a number matches no statistic."""
        probability = 1.0
        for column, cell in enumerate(self._rows[index]):
            if math.isnan(_parse_number(cell)):
                continue
            values = self._get_numbers(column)[population_indices]
            if len(values := values[~np.isnan(values)]) < _MIN_VALUES:
                continue
            if (cell_probability := _estimate_match_probability(cell, values, is_spread)) is None:
                return None
            probability *= cell_probability
        return probability

    def _iter_populations(self, index: int, case_indices: Array, previous_end: int) -> Iterator[Array]:
        """Yield the row sets that row `index` may summarize: its section, all cases, and those with its labels."""
        yield case_indices[(previous_end < case_indices) & (case_indices < index)]
        yield case_indices
        labels = [
            (column, cell)
            for column, cell in enumerate(self._rows[index])
            if cell.strip() and math.isnan(_parse_number(cell)) and column != self._caption_columns[index]
        ]
        for column, cell in labels:
            case_indices = case_indices[self._get_cells(column)[case_indices] == cell]
        if labels:
            yield case_indices

    def find_captioned_blocks(self) -> set[int]:
        """Return the row indices of each run of captions ("Mean", "SD") that has a verified mean or total."""
        # A word that occurs in a large fraction of the rows is a category, not a caption.
        if not 0 < len(self._caption_columns) <= min(_MAX_CAPTIONED_ROWS, len(self._nonblank_indices) / 2):
            return set()
        uncaptioned_rows = [self._rows[index] for index in self._nonblank_indices if index not in self._caption_columns]
        sample = uncaptioned_rows[:SAMPLE_ROWS]
        blocks = list(self._iter_blocks(sample))
        candidate_indices = {index for block in blocks for index in block}
        case_indices = np.array([index for index in self._nonblank_indices if index not in candidate_indices], np.intp)
        matches_by_caption: dict[str, list[bool]] = {}
        joint_probabilities: dict[str, float] = {}  # by caption: the probability that all its matching rows are cases
        matching_captions_by_block: list[set[str]] = []
        previous_end = -1
        for block in blocks:
            matching_captions = set()
            for index in filter(self._caption_columns.__contains__, block):
                caption = normalize_name(self._rows[index][self._caption_columns[index]])
                probability = (
                    self._estimate_min_probability(index, case_indices, previous_end)
                    if footer_detection.is_mean_or_total(caption)
                    else 1
                )
                if is_match := probability <= _MAX_CHANCE_WITH_CAPTION:
                    is_possible_case = len(block) == 1 and self._is_possible_rated_case(index, sample)
                    joint_probabilities[caption] = joint_probabilities.get(caption, 1) * (
                        probability if is_possible_case else 0
                    )
                matches_by_caption.setdefault(caption, []).append(is_match)
                matching_captions |= {caption} if is_match else set()
            matching_captions_by_block.append(matching_captions)
            previous_end = block[-1] if matching_captions else previous_end
        # A match is a coincidence unless most rows with the same caption match.
        verified_captions = {
            caption
            for caption, matches in matches_by_caption.items()
            if 2 * sum(matches) > len(matches) and joint_probabilities[caption] <= _MAX_CHANCE_FOR_ISOLATED_ROWS
        }
        return {
            index
            for block, matching_captions in zip(blocks, matching_captions_by_block, strict=True)
            if matching_captions & verified_captions and len(block) <= _MAX_BLOCK_ROWS
            for index in block
        }

    def _is_possible_rated_case(self, index: int, sample: list[Row]) -> bool:
        """Return whether row `index` may be a case whose caption is a category, such as the rating "average"."""
        is_categorical = len({row[self._caption_columns[index]] for row in sample}) <= len(sample) / 2
        return is_categorical and footer_detection.can_be_data_row(self._rows[index], sample)

    def _estimate_min_probability(self, index: int, case_indices: Array, previous_end: int) -> float:
        """Return the lowest match probability of row `index` over its populations, or 1 if it summarizes none."""
        populations = self._iter_populations(index, case_indices, previous_end)
        probabilities = (self._estimate_row_probability(index, population) for population in populations)
        return min((probability for probability in probabilities if probability is not None), default=1)

    def _iter_blocks(self, sample: list[Row]) -> Iterator[list[int]]:
        block: list[int] = []
        for index in self._nonblank_indices:
            column = self._caption_columns[block[0]] if block else None
            if column is not None and footer_detection.is_summary_continuation(self._rows[index], column, sample):
                block.append(index)
                continue
            if block:
                yield block
            block = [index] if index in self._caption_columns else []
        if block:
            yield block

    def find_final_block(self, excluded_indices: set[int]) -> set[int]:
        """Return the indices of the last rows, from a mean or total whose caption is absent or unrecognized."""
        indices = np.array([index for index in self._nonblank_indices if index not in excluded_indices], np.intp)
        for start in range(max(_MIN_VALUES, len(indices) - _MAX_BLOCK_ROWS), len(indices)):
            index, population_indices = int(indices[start]), indices[:start]
            if (probability := self._estimate_row_probability(index, population_indices)) is None:
                continue
            if start + 1 < len(indices):  # a standard deviation or error usually follows the mean
                probability *= (
                    self._estimate_row_probability(int(indices[start + 1]), population_indices, is_spread=True) or 1
                )
            is_separated = is_blank_row(self._rows[index - 1])
            if probability > (_MAX_CHANCE_AFTER_BLANK_ROW if is_separated else _MAX_CHANCE_OTHERWISE):
                continue
            if not footer_detection.can_be_data_row(
                self._rows[index], [self._rows[case_index] for case_index in population_indices[-SAMPLE_ROWS:]]
            ):
                return set(indices[start:].tolist())
        return set()
