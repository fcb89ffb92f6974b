"""Implement the `where` option: a view of the rows that match COLUMN=VALUE conditions."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, override

import numpy as np
import pyarrow as pa

from cutline.exceptions import InputError, join_truncated, quote_value
from cutline.io.layout.header_detection import SAMPLE_ROWS
from cutline.io.options import ColumnOptions
from cutline.io.parsing.categorical import get_sample_cells
from cutline.io.parsing.numeric import NumericColumn
from cutline.io.sources.lazy import LazySource
from cutline.io.tables.base import Table
from cutline.metrics.inputs.categorical import CategoricalColumn
from cutline.metrics.inputs.labels import normalize_group_name
from cutline.metrics.inputs.row_summary import Exclusion
from cutline.utils.arrays import Array


def split_condition(condition: str, table: Table) -> tuple[str, str]:
    """Split `condition`, COLUMN=VALUE, into a column of `table` and a value. Either may contain "="."""
    splits = (
        (condition[:index], condition[index + 1 :]) for index, character in enumerate(condition) if character == "="
    )
    return next((split for split in splits if table.has_column(split[0])), condition.partition("=")[::2])


def resolve_conditions(table: Table, column_options: ColumnOptions) -> dict[str, set[str]]:
    """Return the accepted group keys for each column in `column_options.where`.

    Raise `InputError` for a value that no row of `table` has.
    """
    conditions: dict[str, set[str]] = {}
    for condition in column_options.where:
        if "=" not in condition:
            raise InputError(f"Write {quote_value(condition)} as COLUMN=VALUE, such as site=north.", "where")
        name, value = split_condition(condition, table)
        column = table.column_names[table.get_column_index(name)]
        label_counts = table.read_categories(column).group_column.count_labels()
        if normalize_group_name(value) not in label_counts:
            available_values = join_truncated(list(map(str, label_counts.values())))
            raise InputError(
                f"No row has {quote_value(value)} in {quote_value(column)}. Its values are {available_values}.", "where"
            )
        conditions.setdefault(column, set()).add(normalize_group_name(value))
    return conditions


def compute_filter_masks(
    conditions: Mapping[str, set[str]], get_column: Callable[[str], CategoricalColumn]
) -> tuple[Array, Array]:
    """Return masks of the rows that meet `conditions`, and of those that fail only because a cell is blank.

    `get_column` returns the categories of a column, given its name.
    """
    columns = [(get_column(name).group_column, keys) for name, keys in conditions.items()]
    is_selected = np.all([column.map_keys(keys.__contains__) for column, keys in columns], axis=0)
    is_possible = np.all([column.map_keys({*keys, ""}.__contains__) for column, keys in columns], axis=0)
    return is_selected, is_possible & ~is_selected


def record_filter_exclusions(
    table: Table, conditions: Mapping[str, set[str]], excluded_count: int, blank_count: int
) -> None:
    """Record in `table` that `conditions` exclude `excluded_count` cases, `blank_count` for a blank cell."""
    joined_names = " or ".join(conditions)
    count_by_reason = {
        f"another {joined_names} than the one selected": excluded_count - blank_count,
        f"no {joined_names}": blank_count,
    }
    table.filter_exclusions = [
        Exclusion(case_count, reason) for reason, case_count in count_by_reason.items() if case_count
    ]
    table.blank_filter_count = blank_count


def filter_table(table: Table, column_options: ColumnOptions) -> Table:
    """Return the rows of `table` that `column_options.where` selects.

    The latest view is cached, with its parsed columns.
    """
    if isinstance(table.source, LazySource):  # its engine filters the rows as it aggregates them
        return table
    if not column_options.where:
        return table
    cache_key, cached_view = (column_options.where, column_options.count), table.filtered_view
    if not (cached_view and cached_view[0] == cache_key):
        cached_view = table.filtered_view = cache_key, FilteredTable(table, column_options)
    return cached_view[1]


class FilteredTable(Table):
    """A view of the rows that the `where` option selects.

    Rows are selected before their cells are parsed, so excluded rows cannot raise an ambiguity.
    """

    def __init__(self, parent: Table, column_options: ColumnOptions) -> None:
        conditions = resolve_conditions(parent, column_options)
        is_selected, is_blank = compute_filter_masks(conditions, parent.read_categories)
        if not is_selected.any():
            raise InputError(
                f"No row has all of {join_truncated(list(map(quote_value, column_options.where)))}.", "where"
            )
        self._parent, self._row_indices = parent, np.flatnonzero(is_selected)
        sample = [
            list(row)
            for batch in parent.iter_selected_rows(self._row_indices[:SAMPLE_ROWS])
            for row in zip(*(get_sample_cells(pa.chunked_array([column])) for column in batch.columns), strict=True)
        ]
        super().__init__(parent.source, parent.format_options, parent._header, sample, 1)
        self.metadata = parent.metadata
        case_counts = (self._count_cases(row_mask, conditions, column_options) for row_mask in (~is_selected, is_blank))
        record_filter_exclusions(self, conditions, *case_counts)

    def _count_cases(self, row_mask: Array, conditions: Mapping[str, set[str]], column_options: ColumnOptions) -> int:
        """Return the number of cases in the parent's rows of `row_mask`, not counting blank rows."""
        candidate_indices = np.flatnonzero(
            row_mask & self._parent.read_categories(next(iter(conditions))).map_keys("".__eq__)
        )
        if len(candidate_indices):
            row_mask[candidate_indices[self._parent.are_blank_rows(candidate_indices)]] = False
        if not column_options.count:
            return int(np.count_nonzero(row_mask))
        return int(
            np.nan_to_num(self._parent.read_numbers(column_options.count).values[row_mask], nan=1, posinf=1).sum()
        )

    @property
    @override
    def original_table(self) -> Table:
        return self._parent

    @override
    def get_row_number(self, index: int) -> int:
        return self._parent.get_row_number(int(self._row_indices[index]))

    @override
    def _read_arrow_columns(self, numeric_indices: list[int], categorical: list[int], raw: list[int]) -> dict[int, Any]:
        columns = self._parent._read_arrow_columns(numeric_indices, categorical, raw)
        return {column_index: self._select_cells(column) for column_index, column in columns.items()}

    def _select_cells(self, column: Any) -> Any:
        if isinstance(column, list):
            return [column[index] for index in self._row_indices.tolist()]
        selected_cells = column.take(self._row_indices)
        # Decode a dictionary column, because its dictionary would still contain the values of excluded rows.
        return selected_cells.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else selected_cells

    @override
    def _parse_numbers(self, column: Any, column_index: int) -> NumericColumn:
        return self._parent._parse_numbers(column, column_index)

    @override
    def _iter_arrow_batches(self) -> Iterator[Any]:
        return self._parent.iter_selected_rows(self._row_indices)
