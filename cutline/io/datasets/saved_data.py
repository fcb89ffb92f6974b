"""Load the data of a saved study, which an earlier version of Cutline may have parsed differently."""

from dataclasses import replace
from typing import Any

from cutline.exceptions import AmbiguousInputError
from cutline.io.datasets.dataset import Dataset, load_dataset, read_dataset
from cutline.io.formats.detection import open_table
from cutline.io.options import ColumnOptions, FormatOptions, ReadOptions
from cutline.io.sources.base import Source
from cutline.io.tables.base import Table
from cutline.options import OptionFlag


def rename_numbered_columns[Options: ColumnOptions](options: Options, table: Table) -> Options:
    """Replace column numbers in `options` with the names in `table`, if the saving version missed the header."""
    name_by_number = {str(number): name for number, name in enumerate(table.column_names, 1)}
    if options.label not in name_by_number or table.has_column(options.label):
        return options
    renamed_options: dict[str, Any] = {
        key: tuple(name_by_number.get(name, name) for name in value)
        if isinstance(value, tuple)
        else name_by_number.get(value, value)
        for key, value in options.get_values_with_flag(OptionFlag.COLUMN).items()
    }
    return replace(options, **renamed_options)


def load_saved_dataset(table: Table, column_options: ColumnOptions) -> Dataset:
    """Load `table` with the `column_options` of a saved study.

    An ambiguity that was introduced after the study was saved is resolved with its former default, and a warning is
    added.
    """
    column_options = rename_numbered_columns(column_options, table)
    try:
        return load_dataset(table, column_options)
    except AmbiguousInputError as ambiguity:
        if not (fix := ambiguity.former_default):
            raise
        warning = ambiguity.describe_saved_fix(fix)
    dataset = load_saved_dataset(table, replace(column_options, **fix.option_values))
    return replace(dataset, row_summary=replace(dataset.row_summary, warnings=(*dataset.row_summary.warnings, warning)))


def read_saved_dataset(source: Source, read_options: ReadOptions) -> Dataset:
    """Read `source` with a saved study's `read_options`, resolving ambiguities like `load_saved_dataset`."""
    return (
        read_dataset(source, read_options)
        if read_options.matrix
        else load_saved_dataset(
            open_table(source, read_options.extract_options(FormatOptions)), read_options.extract_options(ColumnOptions)
        )
    )
