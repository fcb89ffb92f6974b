"""Load data with two classes, from a score or from predicted labels."""

from dataclasses import replace
from typing import override

from cutline.exceptions import AmbiguousInputError
from cutline.io.datasets.loader import Loader
from cutline.io.detection import ambiguities, row_ambiguities
from cutline.io.detection.missing_codes import find_missing_code_ambiguity
from cutline.io.options import ColumnOptions
from cutline.io.outcomes.binary import BinaryOutcome
from cutline.io.parsing.numeric import NumericColumn
from cutline.io.scores.base import ScoreExpression
from cutline.io.scores.resolution import resolve_binary_predictions, resolve_binary_score
from cutline.metrics.inference.labeled_scores import LabeledScores
from cutline.metrics.inputs.labels import LabelCount
from cutline.metrics.inputs.row_summary import RowSummary


class BinaryLoader(Loader[BinaryOutcome]):
    """A loader for a score that separates two classes."""

    @override
    def _list_numeric_score_columns(self) -> list[str]:
        return [] if self.column_options.order else [self.score_column]

    @override
    def _resolve_outcome(self, label_counts: dict[str, LabelCount]) -> BinaryOutcome:
        return BinaryOutcome.from_labels(self.table, self.label_column, label_counts, self.column_options)

    def _resolve_score_expression(self) -> ScoreExpression:
        return resolve_binary_score(self.table, self.score_column, self.column_options, self.outcome.classes)

    @override
    def _read_scores(self) -> tuple[ScoreExpression, NumericColumn]:
        expression = self._resolve_score_expression()
        return expression, expression.evaluate(self.table)

    @override
    def _build_row_summary(self) -> RowSummary:
        summary, outcome = super()._build_row_summary(), self.outcome
        return replace(summary, notes=summary.notes + outcome.notes, warnings=summary.warnings + outcome.warnings)

    @override
    def find_ambiguity(self, cases: LabeledScores, user_options: ColumnOptions) -> AmbiguousInputError | None:
        table, column_options = self.table, self.column_options
        if column_options.class_score:  # one class against the rest: the score's meaning is known
            return find_missing_code_ambiguity(cases, column_options) or self._find_row_ambiguity(cases, user_options)
        return (
            ambiguities.find_score_ambiguity(table, cases, column_options, self.outcome.classes, user_options)
            or self._find_row_ambiguity(cases, user_options)
            or row_ambiguities.find_reversed_list(table, cases, column_options)
            or ambiguities.find_mixed_units(table, column_options)
        )


class BinaryPredictedLabelLoader(BinaryLoader):
    """A loader for predicted labels of two classes."""

    score_noun = "prediction"

    @override
    def _list_numeric_score_columns(self) -> list[str]:
        return []

    @override
    def _resolve_score_expression(self) -> ScoreExpression:
        return resolve_binary_predictions(self.table, self.score_column, self.column_options, self.outcome.classes)

    @override
    def find_ambiguity(self, cases: LabeledScores, user_options: ColumnOptions) -> AmbiguousInputError | None:
        is_error = self.class_codes != self.scores.values
        return ambiguities.find_perfect_predictions(
            self.table, cases, is_error, self.column_options, user_options
        ) or self._find_row_ambiguity(cases, user_options)
