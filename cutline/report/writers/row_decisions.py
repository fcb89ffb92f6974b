"""Build Arrow tables of the input rows and the decision for each row."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from cutline.exceptions import InputError
from cutline.io.datasets.dataset import Dataset
from cutline.io.parsing.categorical import cast_to_text
from cutline.metrics.decision.rules import (
    DecisionRule,
)
from cutline.report.tasks import get_dataset_presenter
from cutline.utils.arrays import Array


def _decode_text_column(column: Any) -> Any:
    """Convert `column` to strings if it is binary (as read from a text file) or dictionary-encoded.

    A column of any other type is returned unchanged.
    """
    return cast_to_text(column) if pa.types.is_binary(column.type) or pa.types.is_dictionary(column.type) else column


def _make_unique_name(name: str, existing_names: list[str]) -> str:
    return _make_unique_name(f"cutline_{name}", existing_names) if name in existing_names else name


def _compute_threshold_distances(dataset: Dataset, rule: DecisionRule, row_indices: Array) -> Array:
    """Return the distance from the score of each row in `row_indices` to the nearest applicable threshold."""
    groups = None
    if rule.grouping:
        groups = (np.asarray(dataset.row_attributes.groups)[row_indices], dataset.sweep.required_grouping.names)
    thresholds = rule.list_case_thresholds(groups)
    with np.errstate(invalid="ignore"):  # an infinite score minus an infinite threshold is NaN
        return np.asarray(np.min([np.abs(dataset.scores[row_indices] - threshold) for threshold in thresholds], axis=0))


def select_cell_rows(
    dataset: Dataset, rule: DecisionRule, cell_key: str, closest_first: bool, max_rows: int | None
) -> Any:
    """Return an Arrow table of the rows of `dataset` that `rule` assigns to the matrix cell `cell_key`.

    A binary `cell_key` is a name such as "fn", and a multiclass one is a row and a column index, as in "8,1".
    The rows hold the file's values as text. They are sorted by distance from the threshold, ascending if
    `closest_first` and otherwise descending, and limited to `max_rows` if it is set.
    """
    presenter = get_dataset_presenter(dataset)
    if (cell_mask := presenter.compute_cell_mask(rule, cell_key)) is None:
        raise InputError("These data have no such cell. Reload the page.")
    row_indices = np.flatnonzero(cell_mask & dataset.counted_mask)
    sort_keys = (
        _compute_threshold_distances(dataset, rule, row_indices) * (1 if closest_first else -1)
        if rule.thresholds
        else row_indices
    )
    if max_rows and len(row_indices) > max_rows:
        top_indices = np.sort(sort_keys.argpartition(max_rows)[:max_rows])
        row_indices, sort_keys = row_indices[top_indices], sort_keys[top_indices]
    table = dataset.table
    batches = list(table.iter_selected_rows(row_indices))
    columns = [
        pa.chunked_array([cast_to_text(batch.column(column_index)) for batch in batches], pa.string())
        for column_index in range(len(table.column_names))
    ]
    row_numbers = pa.array([table.get_row_number(row) for row in row_indices.tolist()], pa.int64())
    leading_columns = {"row": row_numbers} | presenter.build_derived_columns(row_indices)
    names = [*(_make_unique_name(name, table.column_names) for name in leading_columns), *table.column_names]
    return pa.table([*leading_columns.values(), *columns], names).take(sort_keys.argsort(kind="stable"))


def iter_decision_batches(dataset: Dataset, rule: DecisionRule) -> Iterator[Any]:
    """Yield every row of `dataset` with the decision of `rule`, as a sequence of Arrow tables.

    A row that has a score but no label still gets a decision.
    """
    presenter, table, start = get_dataset_presenter(dataset), dataset.table, 0
    for batch in table.iter_batches():
        decision_columns = presenter.build_decision_columns(rule, slice(start, start + len(batch)))
        names = [*table.column_names, *(_make_unique_name(name, table.column_names) for name in decision_columns)]
        yield pa.table([*map(_decode_text_column, batch.columns), *decision_columns.values()], names)
        start += len(batch)
