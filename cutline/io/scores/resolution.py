"""Resolve the column options and the data to a score expression."""

from collections.abc import Mapping

from cutline.io.options import ColumnOptions
from cutline.io.scores.base import ColumnScore, MulticlassScore, ScoreExpression
from cutline.io.scores.confidence import BinaryConfidenceScore, MulticlassConfidenceScore, infer_confidence_scale
from cutline.io.scores.label_matching import match_predicted_labels
from cutline.io.scores.numeric import ListElementScore, NumericScore, infer_score_element
from cutline.io.scores.ordinal import OrdinalScore
from cutline.io.scores.predicted_labels import BinaryPredictedLabels
from cutline.io.scores.special_values import SpecialValues
from cutline.io.scores.top_class import TopClassScore
from cutline.io.tables.base import Table
from cutline.metrics.inputs.labels import ClassSplit

_NO_CLASSES = ClassSplit({}, {}, {})


def resolve_binary_score(
    table: Table, column: str, column_options: ColumnOptions, classes: ClassSplit
) -> ScoreExpression:
    """Return the expression for the positive class of `classes`, from `column` of `table` and `column_options`."""
    score = _resolve_column_score(table, column, column_options, classes)
    if not column_options.confidence_in:
        return score
    total, are_logarithms = infer_confidence_scale(score.evaluate(table).values)
    return BinaryConfidenceScore(score, column_options.confidence_in, classes, total, are_logarithms)


def resolve_binary_predictions(
    table: Table, column: str, column_options: ColumnOptions, classes: ClassSplit
) -> BinaryPredictedLabels:
    """Match the predicted labels in `column` of `table` to `classes`, as `column_options` specifies."""
    true_labels = classes.positive | classes.negative | classes.excluded
    true_key_by_key, _ = match_predicted_labels(table, column, true_labels, column_options)
    return BinaryPredictedLabels(
        column, frozendict({key: true_key in classes.positive for key, true_key in true_key_by_key.items()})
    )


def resolve_multiclass_score(
    table: Table, column: str, column_options: ColumnOptions, class_names: tuple[str, ...]
) -> MulticlassScore:
    """Return the expression that predicts one of `class_names`.

    It reads the class scores in `column_options` if there are any, otherwise the confidence in `column` of `table`.
    """
    if not (column_by_class := column_options.class_scores):
        assert column_options.confidence_in
        confidence = _resolve_column_score(table, column, column_options, _NO_CLASSES)
        return MulticlassConfidenceScore(class_names, confidence, column_options.confidence_in)
    special_values = SpecialValues(column_options.missing)
    class_scores = tuple(
        ListElementScore(column_by_class[class_name], special_values, _NO_CLASSES, element)
        if element
        else NumericScore(column_by_class[class_name], special_values, _NO_CLASSES)
        for class_name, element in get_list_elements(column_by_class).items()
    )
    return TopClassScore(class_names, class_scores)


def _resolve_column_score(table: Table, column: str, column_options: ColumnOptions, classes: ClassSplit) -> ColumnScore:
    special_values = SpecialValues(column_options.missing, column_options.lowest, column_options.highest)
    if column_options.order:
        return OrdinalScore(column, special_values, tuple(column_options.ordinal_levels))
    if column_options.element:
        return ListElementScore(column, special_values, classes, column_options.element)
    if (numeric_column := table.read_numbers_for_role("score", column)).elements:
        element = infer_score_element(numeric_column, column, classes)
        return ListElementScore(column, special_values, classes, element, is_inferred=True)
    return NumericScore(column, special_values, classes)


def get_list_elements(column_by_class: Mapping[str, str]) -> dict[str, str | None]:
    """Return the 1-based list position of each class in `column_by_class`, or None for a scalar column."""
    columns = list(column_by_class.values())
    return {
        class_name: str(columns[: index + 1].count(column)) if columns.count(column) > 1 else None
        for index, (class_name, column) in enumerate(column_by_class.items())
    }
