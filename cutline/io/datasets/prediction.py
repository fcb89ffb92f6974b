"""Apply a rule to unlabeled data, which is parsed with the same options as the study's dataset."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.exceptions import InputError, quote_value
from cutline.io.datasets.dataset import Dataset
from cutline.io.detection.groups import group_rows
from cutline.io.formats.detection import open_table
from cutline.io.options import FormatOptions
from cutline.io.parsing.numeric import NumericColumn
from cutline.io.scores.base import MulticlassScore, ScoreExpression
from cutline.io.sources.base import to_source
from cutline.io.sources.lazy import LazySource
from cutline.io.tables.base import Table
from cutline.metrics.decision.rules import PREDICTED_POSITIVE, DecisionRule
from cutline.utils.arrays import Array


def _open_new_data[Score: ScoreExpression](data: Any, expression: Score, dataset: Dataset) -> tuple[Score, Table]:
    """Open `data`, a path, a frame or an array, and return it with the form of `expression` that reads it."""
    is_path = isinstance(data, str | PathLike)
    if not (is_path or isinstance(data, Mapping) or hasattr(data, "columns")):
        expression, data = expression.bind_array(data)
    if isinstance(source := to_source(data), LazySource):
        raise InputError("Cannot predict on out-of-core data. Run the SQL from study.code() in its engine instead.")
    return expression, open_table(source, dataset.table.format_options if is_path else FormatOptions())


def _validate_scores(table: Table, numeric_column: NumericColumn, column: str, dataset: Dataset) -> None:
    if ragged_row := next((row for row in table.metadata.ragged_rows if row.cell_count), None):
        raise InputError(
            f"Row {ragged_row.row_number:,} has the wrong number of cells, so decisions would not match rows."
        )
    if len(numeric_column.unreadable_indices) and not dataset.column_options.skip_unreadable:
        cell, row_number = (
            numeric_column.unreadable_texts[0].as_py(),
            table.get_row_number(int(numeric_column.unreadable_indices[0])),
        )
        raise InputError(
            f"Column {quote_value(column)} holds {quote_value(cell)} in row {row_number:,}, which is not a number."
        )
    dataset.check_score_unit(numeric_column.scale)


def predict_classes(data: Any, dataset: Dataset, rule: DecisionRule) -> Any:
    """Return the class that the multiclass `rule` predicts for each row of `data`, as an Arrow column.

    `data` is parsed like `dataset`. The result is null where a case is undecided or has no score.
    """
    assert isinstance(dataset.score_expression, MulticlassScore)
    expression, table = _open_new_data(data, dataset.score_expression, dataset)
    predicted = expression.predict_classes(table)
    for column, numeric_column in predicted.class_scores or [(expression.name, predicted.confidence)]:
        _validate_scores(table, numeric_column, column, dataset)
    class_names = pa.array(expression.class_names).take(np.maximum(predicted.codes, 0))
    return pc.if_else(rule.compute_decisions(predicted.confidence.values) == PREDICTED_POSITIVE, class_names, None)


def predict_decisions(data: Any, dataset: Dataset, rule: DecisionRule) -> Array:
    """Return the decision code of the binary `rule` for each row of `data`, which is parsed like `dataset`."""
    expression, table = _open_new_data(data, dataset.score_expression, dataset)
    scores = expression.evaluate(table)
    _validate_scores(table, scores, dataset.score_name, dataset)
    if not rule.grouping:
        return rule.compute_decisions(scores.values)
    groups = group_rows(table, rule.grouping.column, rule.grouping.bands)
    return rule.compute_decisions(scores.values, (groups.codes, groups.grouping.names))
