"""Complete the user's column options by inferring the label, score and prediction columns."""

from dataclasses import replace
from typing import Any

from cutline import tasks
from cutline.exceptions import AmbiguousInputError, InputError
from cutline.io.detection import class_score_columns
from cutline.io.detection.prediction_columns import count_labels, infer_prediction_columns
from cutline.io.detection.score_and_label import infer_label_column, infer_score_column
from cutline.io.options import ColumnOptions
from cutline.io.tables.base import Table
from cutline.metrics.inputs.labels import is_binary
from cutline.options import OptionFlag


def infer_task(table: Table, column_options: ColumnOptions) -> tasks.Task:
    """Return the task that `table` poses, given `column_options` with its columns resolved.

    Without a positive class, predicted labels and a confidence are multiclass only if the true labels are.
    """
    if (
        column_options.is_multiclass
        and not column_options.class_score
        and "many" not in column_options.as_is
        and is_binary(count_labels(table, column_options.label, column_options.as_is))
    ):
        return tasks.BINARY_PREDICTED_LABELS if column_options.predicted else tasks.BINARY
    return column_options.task


def infer_column_roles(
    table: Table, requested_options: ColumnOptions
) -> tuple[ColumnOptions, AmbiguousInputError | None]:
    """Return `requested_options` with unset columns inferred from `table`, and an ambiguity or None.

    The ambiguity is returned, not raised, when an inferred column could be wrong.
    """
    if len(table.column_names) < 2:
        raise InputError(
            "Only one column was found. The file needs scores and true labels; is the separator right?", "separator"
        )

    name_by_role: dict[str, Any] = {
        role: name
        for role, name in requested_options.get_values_with_flag(OptionFlag.COLUMN).items()
        if isinstance(name, str) and name
    }
    name_by_role = {role: table.column_names[table.get_column_index(name)] for role, name in name_by_role.items()}
    column_options = replace(requested_options, **name_by_role)
    if column_options.class_column:
        return replace(
            column_options,
            class_column=tuple(
                table.column_names[table.get_column_index(name)] for name in column_options.class_column
            ),
        ), None
    if column_options.predicted and (
        column_options.score
        or column_options.class_score
        or column_options.confidence_in
        or column_options.lower_is_positive
    ):
        raise InputError("Predicted labels stand in place of a score, and have no direction. Give one or the other.")
    label_ambiguity = score_ambiguity = None
    if not column_options.label:
        label, label_ambiguity = infer_label_column(table, column_options)
        column_options = replace(column_options, label=label)
    if column_options.class_score:
        return class_score_columns.resolve_class_scores(
            table, column_options, count_labels(table, column_options.label)
        ), label_ambiguity
    if not column_options.predicted and (prediction_result := infer_prediction_columns(table, column_options)):
        column_options, score_ambiguity = prediction_result
    elif not (column_options.score or column_options.predicted):
        score, score_ambiguity = infer_score_column(table, column_options)
        column_options = replace(column_options, score=score)
    return column_options, label_ambiguity or score_ambiguity
