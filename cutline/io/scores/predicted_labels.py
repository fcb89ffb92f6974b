"""Scores from a column of predicted labels alone, which give no threshold to move."""

from dataclasses import dataclass
from typing import override

import numpy as np

from cutline.io.parsing.numeric import NumericColumn
from cutline.io.scores.base import MulticlassScore, PredictedClasses, ScoreExpression
from cutline.io.tables.base import Table
from cutline.metrics.inference.multiclass_predictions import NO_CLASS


@dataclass(frozen=True)
class BinaryPredictedLabels(ScoreExpression):
    """1 where the positive class is predicted, and 0 where another class is."""

    column: str
    is_positive_by_key: frozendict[str, bool]

    @property
    @override
    def input_columns(self) -> dict[str, bool]:
        return {self.column: True}

    @override
    def evaluate(self, table: Table) -> NumericColumn:
        predicted_labels = table.read_categories(self.column)
        return NumericColumn(predicted_labels.map_keys(lambda key: self.is_positive_by_key.get(key, np.nan), float))


@dataclass(frozen=True)
class MulticlassPredictedLabels(MulticlassScore):
    """A confidence of 1 in every predicted class."""

    column: str
    class_code_by_key: frozendict[str, int]

    @property
    @override
    def input_columns(self) -> dict[str, bool]:
        return {self.column: True}

    @override
    def predict_classes(self, table: Table) -> PredictedClasses:
        predicted_labels = table.read_categories(self.column)
        codes = predicted_labels.map_keys(lambda key: self.class_code_by_key.get(key, NO_CLASS), np.int8)
        return PredictedClasses(codes, NumericColumn(np.where(codes == NO_CLASS, np.nan, 1.0)))
