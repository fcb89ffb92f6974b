"""The base class for tables of every format. Columns are parsed lazily and cached."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.exceptions import InputError, join_truncated, quote_value, suggest_close_match
from cutline.io import limits
from cutline.io.error_translation import translate_parser_errors
from cutline.io.layout.header_detection import SAMPLE_ROWS, Row, build_column_names
from cutline.io.options import ColumnOptions, FormatOptions
from cutline.io.parsing.categorical import cast_to_text, encode_categories
from cutline.io.parsing.clusters import ClusterColumn
from cutline.io.parsing.float_widening import widen_floats
from cutline.io.parsing.numeric import NumericColumn, combine_elements, parse_numeric_column, to_numpy
from cutline.io.sources.base import Source
from cutline.io.tables.metadata import TableMetadata
from cutline.metrics.curves.from_arrays import MAX_CASES, PRECISION_LOSS_MESSAGE
from cutline.metrics.curves.score_bins import UnresolvedBins
from cutline.metrics.inputs.categorical import CategoricalColumn
from cutline.metrics.inputs.row_summary import Exclusion
from cutline.utils.arrays import Array
from cutline.utils.text import clean_text, normalize_name

_PREFETCH_AFTER_COLUMNS = 8
_PREFETCH_MAX_VALUES = 20  # a column is prefetched only if its sample has at most this many distinct values


class Table(ABC):
    """An abstract table that holds a text sample of its first rows, and parses full columns on demand."""

    supported_format_options: tuple[str, ...] = ("decimal",)  # `FormatOptions` fields that apply, besides `sheet`
    # For out-of-core data: the number of source rows that each row aggregates, and their Kish effective size.
    source_row_counts: Array | None = None
    effective_sizes: Array | None = None
    unresolved_bins: UnresolvedBins | None = None
    filter_exclusions: Sequence[Exclusion] = ()  # the rows of the file that the `where` option excluded
    blank_filter_count: int = 0  # how many of those have a blank filter cell, and so might belong in the table
    filtered_view: tuple[object, Table] | None = None  # the cache key and result of the latest `filter_table` call

    def __init__(
        self, source: Source, format_options: FormatOptions, header: Row, sample: list[Row], first_row_number: int
    ) -> None:
        names = build_column_names(header)
        self._header = list(map(clean_text, header))
        sample = [
            row
            for row in sample
            if not (row and header)
            or clean_text(row[0]) != self._header[0]
            or list(map(clean_text, row)) != self._header
        ] or sample
        if not sample:
            raise InputError("The file has no rows. Add one row for each case.")
        self.source, self.format_options, self.column_names = source, format_options, names
        self._index_by_name = {normalize_name(name): index for index, name in reversed(list(enumerate(names)))}
        self.sample = {
            name: [row[index] if index < len(row) else "" for row in sample] for index, name in enumerate(names)
        }
        self.has_more_rows = len(sample) > SAMPLE_ROWS // 2  # whether the table may be longer than the sample
        self.metadata = TableMetadata({name: heading or name for name, heading in zip(names, header, strict=True)})
        self._first_row_number = first_row_number
        self._numeric_cache: dict[int, NumericColumn] = {}
        self._categorical_cache: dict[int, CategoricalColumn] = {}
        self._is_prefetch_enabled = True
        self._raw_cache: dict[int, Any] = {}
        self._cluster_cache: dict[str, ClusterColumn] = {}

    @property
    def original_table(self) -> Table:
        """The table before any filtering, reshaping or aggregation."""
        return self

    @abstractmethod
    def _read_arrow_columns(self, numeric_indices: list[int], categorical: list[int], raw: list[int]) -> dict[int, Any]:
        """Return chunked Arrow columns, keyed by column index.

        The columns at `numeric_indices` may be returned as text. `raw` columns have mostly distinct values, unlike
        `categorical` ones.
        """

    @abstractmethod
    def _iter_arrow_batches(self) -> Iterator[Any]:
        """Yield all columns as Arrow record batches, in row order."""

    def iter_batches(self) -> Iterator[Any]:
        """Yield all columns as Arrow record batches in row order, converting parser errors to `InputError`."""
        with translate_parser_errors():
            yield from self._iter_arrow_batches()

    def aggregate_rows(self, column_options: ColumnOptions) -> Table:
        """Return the table to load for `column_options`: this one, unless an engine must aggregate its rows."""
        return self

    def has_column(self, name: str) -> bool:
        """Return whether the table has a column `name`, ignoring case."""
        return normalize_name(name) in self._index_by_name

    def get_column_index(self, name: str) -> int:
        """Return the index of column `name`. Raise `InputError` if it is absent or ambiguous."""
        for key in (normalize_name(name), f"# {normalize_name(name)}"):  # NumPy writes its header as a comment
            if key in self._index_by_name:
                return self._index_by_name[key]
        if duplicates := [
            quote_value(column_name)
            for column_name in self.column_names
            if normalize_name(column_name).startswith(f"{normalize_name(name)} (column ")
        ]:
            raise InputError(
                f"The column name {quote_value(name)} is repeated. Choose one of {join_truncated(duplicates)}."
            )
        column_list = join_truncated([quote_value(column_name) for column_name in self.column_names], 20)
        raise InputError(
            f"There is no column {quote_value(name)}.{suggest_close_match(name, self.column_names)} The columns "
            f"are {column_list}."
        )

    def get_row_number(self, index: int) -> int:
        """Return the 1-based row number at which a spreadsheet would show data row `index`."""
        row_number = self._first_row_number + index
        for ragged_row in self.metadata.ragged_rows:
            row_number += ragged_row.row_number <= row_number
        return row_number

    def load_columns(
        self, numeric: Sequence[str] = (), categorical: Sequence[str] = (), raw: Sequence[str] = ()
    ) -> None:
        """Parse and cache the named `numeric`, `categorical` and `raw` columns in one pass over the file."""
        numeric_indices = sorted({self.get_column_index(name) for name in numeric} - self._numeric_cache.keys())
        categorical_indices = sorted(
            {self.get_column_index(name) for name in categorical}
            - self._categorical_cache.keys()
            - set(numeric_indices)
        )
        raw_indices = sorted(
            {self.get_column_index(name) for name in raw}
            - self._raw_cache.keys()
            - {*numeric_indices, *categorical_indices}
        )
        if numeric_indices or categorical_indices or raw_indices:
            with translate_parser_errors():
                columns = self._read_arrow_columns(numeric_indices, categorical_indices, raw_indices)
                for column_index in raw_indices:
                    self._raw_cache[column_index] = columns.pop(column_index)
                for column_index in categorical_indices:
                    self._categorical_cache[column_index] = encode_categories(
                        columns.pop(column_index), self.column_names[column_index]
                    )
                for column_index in numeric_indices:
                    numeric_column = self._parse_numbers(columns.pop(column_index), column_index)
                    self._check_precision(numeric_column.values, column_index)
                    self._numeric_cache[column_index] = numeric_column
            pa.default_memory_pool().release_unused()

    def read_numbers(self, name: str) -> NumericColumn:
        """Return column `name`, parsed as numbers."""
        self.load_columns(numeric=[name])
        return self._numeric_cache[self.get_column_index(name)]

    def read_numbers_for_role(self, role: str, name: str) -> NumericColumn:
        """Return column `name`, parsed as numbers for `role`: "score", "count", "weight" or "amount".

        The role matters only in a table of score bins, where a column is aggregated differently for each role.
        """
        return self.read_numbers(name)

    def read_categories(self, name: str) -> CategoricalColumn:
        """Return column `name`, dictionary-encoded."""
        if (index := self.get_column_index(name)) not in self._categorical_cache:
            self._prefetch_categories(index)
            self.load_columns(categorical=[name])
        return self._categorical_cache[index]

    def _prefetch_categories(self, start_index: int) -> None:
        """Load columns from `start_index` to double the cache, so that reading n columns takes log(n) passes."""
        if not self._is_prefetch_enabled or len(self._categorical_cache) < _PREFETCH_AFTER_COLUMNS:
            return
        names = (
            name for name in self.column_names[start_index:] if len(set(self.sample[name])) <= _PREFETCH_MAX_VALUES
        )
        try:
            self.load_columns(categorical=list(islice(names, len(self._categorical_cache))))
        except InputError:  # the error may concern a column that the caller never requests
            self._is_prefetch_enabled = False

    def read_clusters(self, name: str) -> ClusterColumn:
        """Return column `name` as cluster identifiers."""
        name = self.column_names[self.get_column_index(name)]
        return self._cluster_cache.setdefault(name, ClusterColumn(name, self.read_raw_column(name)))

    def read_raw_column(self, name: str) -> Any:
        """Return column `name` as an unparsed chunked Arrow array."""
        self.load_columns(raw=[name])
        return self._raw_cache[self.get_column_index(name)]

    def read_stored_columns(self, names: Sequence[str]) -> list[Any]:
        """Return the columns `names` with the source's own types and codes, read in one pass and not cached."""
        column_indices = [self.get_column_index(name) for name in names]
        with translate_parser_errors():
            columns = self._read_arrow_columns([], [], column_indices)
        return [columns[column_index] for column_index in column_indices]

    def _parse_numbers(self, column: Any, column_index: int) -> NumericColumn:
        if pa.types.is_struct(column.type) and column.type.get_field_index("values") >= 0:  # a Spark vector
            column = pc.struct_field(column, "values")
        arrow_type = column.type
        if hasattr(arrow_type, "value_field") and pa.types.is_floating(arrow_type.value_type):
            lengths = pc.min_max(pc.list_value_length(column))
            if lengths["min"] == lengths["max"] and (element_count := lengths["min"].as_py()):
                limits.check_size(element_count, limits.MAX_COLUMNS, "numbers in a cell")
                return combine_elements(
                    [
                        self._parse_numbers(pc.list_element(column, element_index), column_index)
                        for element_index in range(element_count)
                    ]
                )
        if arrow_type == pa.float16():
            return NumericColumn(to_numpy(widen_floats(column)))
        if pa.types.is_floating(arrow_type) or pa.types.is_integer(arrow_type) or pa.types.is_boolean(arrow_type):
            return NumericColumn(
                to_numpy(column if arrow_type == pa.float32() else column.cast(pa.float64(), safe=False))
            )
        decimal_separator = "." if pa.types.is_decimal(arrow_type) else self.format_options.decimal
        text_column = pa.chunked_array([cast_to_text(chunk) for chunk in column.chunks])
        return parse_numeric_column(
            text_column, self.column_names[column_index], decimal_separator, self.metadata.is_decimal_point_default
        )

    def _check_precision(self, values: Array, column_index: int) -> None:
        """Raise `InputError` if distinct integers in the column become the same float, as they can above 2^53."""
        if max(-np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)) < MAX_CASES:
            return
        row_indices = np.flatnonzero(np.isfinite(values) & (np.abs(values) >= MAX_CASES))
        texts = {
            text
            for batch in self.iter_selected_rows(row_indices)
            for text in cast_to_text(batch.column(column_index)).to_pylist()
        }
        integers = {int(text) for text in texts if re.fullmatch(r" *[+-]?[0-9]{1,300} *", text)}
        if len(set(map(float, integers))) < len(integers):
            raise InputError(f"Column {quote_value(self.column_names[column_index])} {PRECISION_LOSS_MESSAGE}")

    def are_header_rows(self, row_indices: Array) -> Array:
        """Return a mask of which of the ascending `row_indices` repeat the header."""
        rows = (
            row
            for batch in self.iter_selected_rows(row_indices)
            for row in zip(*(cast_to_text(column).to_pylist() for column in batch.columns), strict=True)
        )
        return np.array([list(map(clean_text, row)) == self._header for row in rows], bool)

    def iter_selected_rows(self, row_indices: Array) -> Iterator[Any]:
        """Yield record batches with all columns of the rows at the ascending `row_indices`."""
        batch_offset = 0
        for batch in self.iter_batches():
            start, stop = row_indices.searchsorted([batch_offset, batch_offset + len(batch)])
            if stop > start:
                yield batch.take(row_indices[start:stop] - batch_offset)
            if stop == len(row_indices):
                return
            batch_offset += len(batch)

    def are_blank_rows(self, row_indices: Array) -> Array:
        """Return a mask of which of the ascending `row_indices` are blank in every column."""
        batch_masks = [
            np.all(
                [to_numpy(pc.equal(pc.utf8_trim_whitespace(cast_to_text(column)), "")) for column in batch.columns], 0
            )
            for batch in self.iter_selected_rows(row_indices)
        ]
        return np.concatenate(batch_masks)
