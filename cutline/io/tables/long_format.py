"""Reshape a wide table, with one column of scores or counts per class, to long format."""

from dataclasses import replace
from typing import Any, override

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.exceptions import InputError
from cutline.io.layout import summary_rows
from cutline.io.layout.footer_detection import is_summary_word
from cutline.io.options import ColumnOptions
from cutline.io.parsing.categorical import cast_to_text
from cutline.io.parsing.clusters import ClusterColumn, find_cluster_column
from cutline.io.parsing.numeric import to_numpy
from cutline.io.tables.arrow import ColumnarTable
from cutline.io.tables.base import Table


def _find_summary_cells(values: Any, shared_table: Any) -> list[int]:
    """Return the row indices of the summary statistics in the class column `values`.

    They may be in the same rows as the cases of a longer column.
    """
    if not summary_rows.is_searchable(len(values), shared_table.num_columns + 1):
        return []
    rows = [
        [value, *(cell if is_summary_word(cell) else "" for cell in shared_cells)] if value.strip() else []
        for value, *shared_cells in zip(
            *(column.to_pylist() for column in (values, *shared_table.columns)), strict=True
        )
    ]
    return sorted(summary_rows.find_summary_rows(rows))


class LongFormatTable(ColumnarTable):
    """A long-format view of a wide table, with one row for each non-blank cell of a class column."""

    def __init__(self, wide_table: Table, column_options: ColumnOptions) -> None:
        if (
            len(set(column_options.class_column)) < 2
            or column_options.label
            or column_options.count
            or column_options.score in column_options.class_column
        ):
            raise InputError(
                "Give at least two class columns, and do not combine them with a label or count column.", "class_column"
            )
        # Parse the wide columns first, so that an ambiguity about their numbers refers to the original cells.
        wide_table.load_columns(numeric=column_options.class_column)
        text_table = pa.concat_tables(
            pa.table(list(map(cast_to_text, batch.columns)), wide_table.column_names)
            for batch in wide_table.iter_batches()
        )
        shared_table = text_table.drop_columns(list(column_options.class_column))

        def make_unique_name(name: str) -> str:
            return (
                make_unique_name(f"{name}_")
                if wide_table.has_column(name) and name not in column_options.class_column
                else name
            )

        self.value_column, self.label_column = (
            make_unique_name("count" if column_options.score else "score"),
            make_unique_name("class"),
        )
        class_tables, wide_row_indices, summary_notes = [], [], []
        for name in column_options.class_column:
            is_filled = to_numpy(
                pc.not_equal(pc.utf8_trim_whitespace(text_table[name]), "")
            )  # columns may differ in length
            for index in [] if column_options.score else _find_summary_cells(text_table[name], shared_table):
                is_filled[index] = False
                summary_notes.append(
                    f"Skipped row {wide_table.get_row_number(index):,} of {name}, which summarizes the column."
                )
            class_table = (
                shared_table.append_column(self.label_column, pa.repeat(name, len(text_table)))
                if shared_table.num_columns
                else pa.table({self.label_column: pa.repeat(name, len(text_table))})
            )
            class_tables.append(class_table.append_column(self.value_column, text_table[name]).filter(is_filled))
            wide_row_indices.append(np.flatnonzero(is_filled))
        long_table = pa.concat_tables(class_tables)
        super().__init__(
            wide_table.source,
            wide_table.format_options,
            long_table.column_names,
            lambda batch_size: iter(long_table.to_batches(batch_size)),
            long_table.select,
        )
        self._wide_table, self._wide_row_indices = wide_table, np.concatenate(wide_row_indices)
        wide_metadata = wide_table.metadata
        class_note = f"Each of {' and '.join(column_options.class_column)} is one class."
        self.metadata = replace(
            self.metadata,
            sheet_names=wide_metadata.sheet_names,
            sheet_name=wide_metadata.sheet_name,
            format_details=wide_metadata.format_details,
            ragged_rows=wide_metadata.ragged_rows,
            notes=[*wide_metadata.notes, *summary_notes, class_note],
        )
        self.filter_exclusions, self.blank_filter_count = wide_table.filter_exclusions, wide_table.blank_filter_count
        self._is_paired = bool(column_options.cluster)
        cluster_column = find_cluster_column({name: wide_table.sample[name] for name in shared_table.column_names})
        if cluster_column and not (column_options.cluster or column_options.independent):
            self.metadata.notes.append(
                f"The same {cluster_column} in different class columns is taken as different subjects. "
                f"If it is one subject, cluster by {cluster_column}."
            )

    @override
    def read_clusters(self, name: str) -> ClusterColumn:
        """Return the cluster column `name`, with identifiers prefixed by their class unless rows are paired.

        Control 1 and patient 1 share a wide row, but are one subject only if the `cluster` option is set.
        """
        clusters = super().read_clusters(name)
        return clusters if self._is_paired else clusters.with_prefixes(self.read_raw_column(self.label_column))

    @property
    @override
    def original_table(self) -> Table:
        return self._wide_table.original_table

    @override
    def get_row_number(self, index: int) -> int:
        return self._wide_table.get_row_number(int(self._wide_row_indices[index]))
