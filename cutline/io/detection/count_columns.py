"""Detect a frequency column, which holds the number of cases that each row represents."""

import math
import re
from collections import Counter
from functools import cached_property

from cutline.exceptions import AmbiguousInputError, SuggestedFix, quote_value
from cutline.io.detection.score_and_label import looks_like_identifier
from cutline.io.options import ColumnOptions
from cutline.io.parsing.clusters import find_cluster_column
from cutline.io.parsing.column_names import ColumnRoleHint, get_role_hint
from cutline.io.parsing.numeric import is_missing
from cutline.io.tables.base import Table
from cutline.utils.text import clean_text

_MIN_FILLED_FRACTION = 0.75  # of a contingency table's cells, as those with a zero count are usually omitted


def find_count_ambiguity(table: Table, column_options: ColumnOptions) -> AmbiguousInputError | None:
    """Return an ambiguity if a column of `table` with no role in `column_options` may hold case counts."""
    if column_options.count or "count" in column_options.as_is:
        return None
    assert column_options.score
    assert column_options.label
    is_tabulated = _is_crosstab([table.sample[column_options.score], table.sample[column_options.label]])
    if not is_tabulated and any(_is_case_identifier(table, name) for name in table.column_names):
        return None
    unused_columns = [
        name for name in table.column_names if name not in (*column_options.columns, column_options.confidence_in)
    ]
    row_keys = _RowKeys(
        table.sample[column_options.score],
        table.sample[column_options.label],
        {name: table.sample[name] for name in unused_columns},
    )
    for name in sorted(unused_columns, key=lambda name: get_role_hint(name) is not ColumnRoleHint.COUNT):
        if _is_count_candidate(table, name, row_keys):
            fixes = [
                SuggestedFix(f"Yes, {name} is a count", {"count": name}),
                SuggestedFix("No, each row is one case", column_options.build_appended_option("as_is", "count")),
            ]
            return AmbiguousInputError(
                f"Does column {quote_value(name)} say how many cases each row stands for?", "count", fixes
            )
    return None


def _is_case_identifier(table: Table, column: str) -> bool:
    """Return whether `column` identifies cases, rather than groups such as sites."""
    cells = table.sample[column]
    return get_role_hint(column) is ColumnRoleHint.IDENTIFIER and (
        2 * len(set(cells)) > len(cells) or bool(find_cluster_column({column: cells}))
    )


def _are_row_numbers(cells: list[str]) -> bool:
    return looks_like_identifier(sorted(cells, key=lambda cell: (len(cell), cell)))


class _RowKeys:
    """The columns that may form a unique key of the sample rows, cached across candidate count columns."""

    def __init__(self, scores: list[str], labels: list[str], unused_columns: dict[str, list[str]]) -> None:
        self._scores, self._labels, self._unused_columns = scores, labels, unused_columns

    @cached_property
    def covariates(self) -> dict[str, list[str]]:
        return {name: cells for name, cells in self._unused_columns.items() if not _are_row_numbers(cells)}

    @cached_property
    def _strata(self) -> dict[str, list[str]]:
        return {name: cells for name, cells in self.covariates.items() if 1 < len(set(cells)) <= len(cells) / 3}

    @cached_property
    def is_paired(self) -> bool:
        """Whether at least half of the scores occur with several labels."""
        label_counts = Counter(score for score, _ in set(zip(self._scores, self._labels, strict=True)))
        return len(label_counts) > 1 and 2 * sum(count > 1 for count in label_counts.values()) >= len(label_counts)

    @cached_property
    def _are_rows_unique(self) -> bool:
        return _has_unique_rows([self._scores, self._labels, *self.covariates.values()])

    def is_crosstab_without(self, excluded_name: str) -> bool:
        if _is_crosstab([self._scores, self._labels]):
            return True
        # Each stratum at least doubles the number of combinations, and a contingency table has a row for most of them.
        if len(self._strata) > len(self._scores).bit_length():
            return False
        return _is_crosstab(self._get_key_columns(self._strata, excluded_name))

    def are_rows_unique_without(self, excluded_name: str) -> bool:
        return self._are_rows_unique and _has_unique_rows(self._get_key_columns(self.covariates, excluded_name))

    def _get_key_columns(self, columns: dict[str, list[str]], excluded_name: str) -> list[list[str]]:
        return [self._scores, self._labels, *(cells for name, cells in columns.items() if name != excluded_name)]


def _is_count_candidate(table: Table, column: str, row_keys: _RowKeys) -> bool:
    integer_pattern = r"\d+(\.0+)?|\d{1,3}([ ,.]\d{3})+"
    if not all(is_missing(cell) or re.fullmatch(integer_pattern, clean_text(cell)) for cell in table.sample[column]):
        return False
    cells, role_hint = (
        [clean_text(cell) for cell in table.sample[column] if not is_missing(cell)],
        get_role_hint(column),
    )
    if not cells or (set(cells) == {"1"} and not table.has_more_rows):
        return False
    if role_hint is ColumnRoleHint.COUNT:
        return True
    if _are_row_numbers(cells) or len(set(cells)) < 3:
        return False
    if row_keys.is_crosstab_without(column):
        return True
    is_only_covariate = row_keys.covariates.keys() <= {column}
    if role_hint is ColumnRoleHint.POSSIBLE_COUNT:
        return (row_keys.is_paired or is_only_covariate) and row_keys.are_rows_unique_without(column)
    return role_hint is None and row_keys.is_paired and is_only_covariate and row_keys.are_rows_unique_without(column)


def _has_unique_rows(columns: list[list[str]]) -> bool:
    return len(set(zip(*columns, strict=True))) == len(columns[0])


def _is_crosstab(columns: list[list[str]]) -> bool:
    """Return whether most combinations of the values in `columns` have a row, and none has more than one."""
    level_counts = [len(set(column)) for column in columns]
    return (
        min(level_counts[:2]) > 1
        and _has_unique_rows(columns)
        and len(columns[0]) >= max(6, _MIN_FILLED_FRACTION * math.prod(level_counts))
    )
