"""Scores from one column, or one list element, for each class."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self, override

import numpy as np

from cutline.exceptions import InputError, join_truncated, quote_value
from cutline.io.parsing.numeric import NumericColumn
from cutline.io.scores.base import MulticlassScore, PredictedClasses
from cutline.io.scores.numeric import NumericScore
from cutline.io.tables.base import Table
from cutline.metrics.inference.multiclass_predictions import find_top_class
from cutline.utils.number_format import format_count_with_noun


@dataclass(frozen=True)
class TopClassScore(MulticlassScore):
    """The highest of the class scores. Its class is the predicted one."""

    class_scores: tuple[NumericScore, ...]  # one for each of the first classes; later classes are never predicted

    @property
    @override
    def input_columns(self) -> dict[str, bool]:
        return {class_score.column: False for class_score in self.class_scores}

    @property
    @override
    def name(self) -> str:
        return "confidence"

    @property
    def scored_classes(self) -> tuple[str, ...]:
        """The names of the classes that have a score."""
        return self.class_names[: len(self.class_scores)]

    @override
    def predict_classes(self, table: Table) -> PredictedClasses:
        table.load_columns(numeric=list(self.input_columns))
        for column, class_count in Counter(class_score.column for class_score in self.class_scores).items():
            if (element_count := len(table.read_numbers(column).elements) or 1) != class_count:
                raise InputError(
                    f"Each cell of {quote_value(column)} holds {format_count_with_noun(element_count, 'number')}, "
                    f"but it is named for {class_count} of the classes.",
                    "class_score",
                )
        class_scores = tuple((class_score.column, class_score.evaluate(table)) for class_score in self.class_scores)
        codes, confidence = find_top_class([numeric_column.values for _, numeric_column in class_scores])
        return PredictedClasses(codes, NumericColumn(confidence), class_scores)

    @override
    def bind_array(self, values: Any) -> tuple[Self, dict[str, Any]]:
        scores = np.asarray(values)
        if scores.shape[1:] != (len(self.class_scores),):
            raise InputError(
                f"Give a table, or an array with a column for each of {join_truncated(self.scored_classes)}."
            )
        class_scores = tuple(replace(score, column=str(index)) for index, score in enumerate(self.class_scores))
        expression = replace(self, class_scores=class_scores)
        return expression, dict(zip(expression.input_columns, scores.T, strict=True))
