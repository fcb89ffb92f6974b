"""Load multiclass data from class scores, from a confidence or from predicted labels."""

from dataclasses import replace
from typing import override

import numpy as np

from cutline.exceptions import AmbiguousInputError, InputError
from cutline.io.datasets.loader import Loader
from cutline.io.detection import ambiguities
from cutline.io.detection.missing_codes import find_missing_code_ambiguity
from cutline.io.options import ColumnOptions
from cutline.io.outcomes.multiclass import MulticlassOutcome
from cutline.io.parsing.column_names import ColumnRoleHint, get_role_hint
from cutline.io.parsing.numeric import NumericColumn
from cutline.io.scores.base import MulticlassScore, ScoreExpression
from cutline.io.scores.label_matching import match_class_name
from cutline.io.scores.predicted_labels import MulticlassPredictedLabels
from cutline.io.scores.resolution import resolve_multiclass_score
from cutline.metrics.inference.excluded_cases import UnresolvedCases
from cutline.metrics.inference.labeled_scores import EXCLUDED, LabeledScores
from cutline.metrics.inference.multiclass_predictions import NO_CLASS, MulticlassPredictions
from cutline.metrics.inputs.labels import LabelCount
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count_with_noun


class MulticlassLoader(Loader[MulticlassOutcome]):
    """A loader for multiclass data, whose score is the confidence in the predicted class.

    The two classes of its sweep are the correct and the incorrect predictions.
    """

    @override
    def _list_numeric_score_columns(self) -> list[str]:
        return [self.score_column, *self.column_options.class_scores.values()]

    @override
    def _resolve_outcome(self, label_counts: dict[str, LabelCount]) -> MulticlassOutcome:
        column_options = self.column_options
        if (
            column_options.lower_is_positive
            or column_options.negative
            or column_options.order
            or column_options.highest
            or column_options.lowest
        ):
            raise InputError(
                "With many classes, the class with the highest score is predicted. The options lower_is_positive, "
                "order, highest, lowest and negative apply only to one class against the rest.",
                "positive",
            )
        outcome = MulticlassOutcome.from_labels(self.table, self.label_column, label_counts, column_options)
        self.notes += outcome.notes
        self.warnings += outcome.warnings
        return outcome

    def _resolve_score_expression(self) -> MulticlassScore:
        class_names = tuple(self.class_names.values())
        return resolve_multiclass_score(self.table, self.score_column, self.column_options, class_names)

    @override
    def _read_scores(self) -> tuple[ScoreExpression, NumericColumn]:
        expression = self._resolve_score_expression()
        self._predicted = expression.predict_classes(self.table)
        confidence = self._predicted.confidence
        if self._predicted.class_scores:
            self.warnings += self._compare_stored_predictions()
            confidence = replace(confidence, notes=self._describe_ties(confidence.values))
        return expression, confidence

    @override
    def build_predictions(self) -> MulticlassPredictions:
        return MulticlassPredictions(
            tuple(self.class_names.values()),
            self.class_codes,
            self._predicted.codes,
            self.scores.values,
            tuple(numeric_column.values for _, numeric_column in self._predicted.class_scores),
            self.row_attributes,
        )

    @override
    def compute_sweep_class_codes(self) -> Array:
        return np.where(self.class_codes == EXCLUDED, np.int8(EXCLUDED), self.class_codes == self._predicted.codes)

    @override
    def _collect_unresolved_cases(self, true_class_codes: Array) -> UnresolvedCases:
        # Whether an excluded row's prediction is correct is unknown.
        return super()._collect_unresolved_cases(np.full(len(true_class_codes), EXCLUDED))

    @override
    def find_ambiguity(self, cases: LabeledScores, user_options: ColumnOptions) -> AmbiguousInputError | None:
        is_error = self.class_codes != self._predicted.codes
        return (
            self._find_missing_code(cases)
            or ambiguities.find_perfect_predictions(self.table, cases, is_error, self.column_options, user_options)
            or self._find_row_ambiguity(cases, user_options)
        )

    def _find_missing_code(self, cases: LabeledScores) -> AmbiguousInputError | None:
        cases_by_column = [
            replace(cases, score_name=column, scores=numeric_column.values)
            for column, numeric_column in self._predicted.class_scores
        ]
        for column_cases in cases_by_column or [cases]:
            if ambiguity := find_missing_code_ambiguity(column_cases, self.column_options):
                return ambiguity
        return None

    def _compare_stored_predictions(self) -> list[str]:
        """Return a warning if a predicted-label column differs from the class with the highest score.

        The stored predictions may have been made by another rule, such as per-class thresholds.
        """
        class_names, table = list(self.class_names.values()), self.table
        code_by_name = {name: code for code, name in enumerate(class_names)}
        for column in (
            name
            for name in table.column_names
            if get_role_hint(name) is ColumnRoleHint.PREDICTION and name not in self.column_options.columns
        ):
            if not all(match_class_name(cell, class_names) for cell in set(table.sample[column])):
                continue
            stored_codes = table.read_categories(column).map_keys(
                lambda key: code_by_name.get(match_class_name(key, class_names) or "", NO_CLASS), np.int8
            )
            if mismatch_count := self._count_cases(
                (stored_codes != self._predicted.codes)
                & (self._predicted.codes != NO_CLASS)
                & (self.class_codes != NO_CLASS)
            ):
                return [
                    f"{column} differs from the top class in {format_count_with_noun(mismatch_count, 'case')}. "
                    f"The top class is used."
                ]
        return []

    def _describe_ties(self, confidence: Array) -> tuple[str, ...]:
        top_score_counts = np.zeros(len(confidence), np.int8)
        for _, numeric_column in self._predicted.class_scores:
            top_score_counts += numeric_column.values == confidence
        tie_count = self._count_cases((top_score_counts > 1) & (self.class_codes != NO_CLASS))
        return (
            (f"Where top scores tie, in {format_count_with_noun(tie_count, 'case')}, the class listed first is taken.",)
            if tie_count
            else ()
        )

    @override
    def _exclude_unscored_rows(self) -> None:
        for column, numeric_column in self._predicted.class_scores:
            self._exclude_unreadable_rows(numeric_column, column, "class score")
        super()._exclude_unscored_rows()

    @override
    def _exclude_rows(self, row_indices: Array, reason: str) -> None:
        """Exclude the rows, and record one exclusion in total instead of one per class."""
        self._record_exclusion(row_indices[self.class_codes[row_indices] != NO_CLASS], reason)
        self.class_codes[row_indices] = NO_CLASS


class MulticlassPredictedLabelLoader(MulticlassLoader):
    """A loader for predicted labels of several classes."""

    score_noun = "prediction"

    @override
    def _list_numeric_score_columns(self) -> list[str]:
        return []

    @override
    def _resolve_score_expression(self) -> MulticlassScore:
        class_names = tuple(self.class_names.values())
        return MulticlassPredictedLabels(class_names, self.score_column, self.outcome.class_code_by_predicted_key)

    @override
    def _find_missing_code(self, cases: LabeledScores) -> None:
        return None
