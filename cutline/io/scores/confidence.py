"""Scores from a column of predicted labels and a column with the confidence in them."""

from dataclasses import dataclass, replace
from typing import override

import numpy as np

from cutline.exceptions import InputError, join_truncated, quote_value
from cutline.io.parsing.numeric import NumericColumn
from cutline.io.scores.base import ColumnScore, MulticlassScore, PredictedClasses, ScoreExpression
from cutline.io.scores.label_matching import classify_predicted_labels, match_class_name
from cutline.io.tables.base import Table
from cutline.metrics.inference.multiclass_predictions import NO_CLASS
from cutline.metrics.inputs.labels import ClassSplit, drop_missing_labels, normalize_label
from cutline.metrics.inputs.score_scale import NUMERIC_SCALE
from cutline.utils.arrays import Array

_MIN_MEDIAN_PERCENTAGE = 10  # a lower median suggests logits, not percentage confidences


@dataclass(frozen=True)
class BinaryConfidenceScore(ScoreExpression):
    """The confidence where the positive class is predicted, and its complement where the negative class is.

    The scale is fixed at load, because a small batch of new cases is not enough to infer it.
    """

    confidence: ColumnScore
    prediction_column: str
    classes: ClassSplit
    total: int  # the sum of the two classes' confidences
    are_logarithms: bool

    @property
    @override
    def input_columns(self) -> dict[str, bool]:
        return self.confidence.input_columns | {self.prediction_column: True}

    def classify_predictions(self, table: Table) -> dict[str, bool]:
        """Return whether each predicted label key in `table` is the positive class.

        Raise `InputError` unless the keys match distinct classes.
        """
        predicted_labels = table.read_categories(self.prediction_column)
        label_counts = drop_missing_labels(predicted_labels.count_labels())
        is_positive_by_key = classify_predicted_labels(label_counts, self.classes)
        if not is_positive_by_key or len(set(is_positive_by_key.values())) < len(is_positive_by_key):
            label_list = join_truncated([quote_value(label.text) for label in label_counts.values()])
            raise InputError(
                f"Column {quote_value(predicted_labels.name)} must name the same two classes as the true label does, "
                f"but it holds {label_list}. With more than two classes, a confidence cannot be converted to one "
                "class's score: do not choose a positive class.",
                "confidence_in",
            )
        return is_positive_by_key

    @override
    def evaluate(self, table: Table) -> NumericColumn:
        confidence, total = self.confidence.evaluate(table), self.total
        predicted_labels = table.read_categories(self.prediction_column)
        is_positive_by_key = self.classify_predictions(table)
        values = np.exp(confidence.values) if self.are_logarithms else confidence.values
        if np.fmin.reduce(values) < 0 or (total and np.fmax.reduce(values) > total):
            raise InputError(
                f"A confidence is a probability, or a logit or margin of 0 or more, and {quote_value(self.name)} is "
                "neither. Export the positive class's own score.",
                "confidence_in",
            )
        is_positive = predicted_labels.map_keys(lambda key: is_positive_by_key.get(key, False))
        is_known = predicted_labels.map_keys(is_positive_by_key.__contains__)
        if total:  # rounding keeps 1 - 0.7 equal to another row's 0.3
            complement = (total - values.astype(float)).round(13 if total == 100 else 15).astype(values.dtype)
        else:
            complement = 0 - values
        note = (
            f"{'e to the power of ' if self.are_logarithms else ''}{self.name} is the confidence in "
            f"{predicted_labels.name}; where that is not {self.classes.class_names[0]}, the score is "
            f"{f'{total} less it' if total else 'its negative'}."
        )
        scores = np.where(is_known, np.where(is_positive, values, complement), np.nan)
        return replace(confidence.with_values(scores, note), scale=NUMERIC_SCALE)


@dataclass(frozen=True)
class MulticlassConfidenceScore(MulticlassScore):
    """The stored confidence in the class that `prediction_column` names."""

    confidence: ColumnScore
    prediction_column: str

    @property
    @override
    def input_columns(self) -> dict[str, bool]:
        return self.confidence.input_columns | {self.prediction_column: True}

    def match_class(self, predicted_label: str) -> str | None:
        """Return the name of the class that `predicted_label` refers to, or None if it is missing or unknown."""
        if normalize_label(predicted_label) in map(normalize_label, self.confidence.special_values.missing):
            return None
        return match_class_name(predicted_label, self.class_names)

    @override
    def predict_classes(self, table: Table) -> PredictedClasses:
        confidence = self.confidence.evaluate(table)
        codes = table.read_categories(self.prediction_column).map_keys(
            lambda key: self.class_names.index(name) if (name := self.match_class(key)) else NO_CLASS, np.int8
        )
        return PredictedClasses(
            codes, replace(confidence, values=np.where(codes == NO_CLASS, np.nan, confidence.values))
        )


def infer_confidence_scale(values: Array) -> tuple[int, bool]:
    """Return the sum of the two classes' confidences, and whether `values` are logarithms.

    The sum is 1 for a probability, and 100 for a percentage, which reaches 50 for one of two classes. For a logit or a
    margin it is 0.
    """
    max_value = np.fmax.reduce(values)
    if not max_value > 1:
        return 1, bool(max_value <= 0)
    is_percentage = 50 <= max_value <= 100 and np.nanmedian(values) >= _MIN_MEDIAN_PERCENTAGE
    return 100 if is_percentage else 0, False
