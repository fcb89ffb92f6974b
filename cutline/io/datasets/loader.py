"""Read labels and scores from a table, exclude unusable rows, and record the reason for each exclusion."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import pyarrow.compute as pc

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, join_truncated, quote_value
from cutline.io.detection.ambiguities import collect_column_warnings
from cutline.io.detection.count_columns import find_count_ambiguity
from cutline.io.detection.row_ambiguities import find_na_class, find_outlier_labels, find_stacked_models
from cutline.io.options import ColumnOptions, format_order
from cutline.io.outcomes.base import Outcome
from cutline.io.parsing.clusters import find_cluster_column
from cutline.io.parsing.numeric import MAX_EXAMPLES, MISSING_NUMBER_TOKENS, NumericColumn
from cutline.io.parsing.ordinal import MAX_ORDINAL_LEVELS, infer_level_order
from cutline.io.scores.base import ScoreExpression
from cutline.io.tables.base import Table
from cutline.metrics.curves.from_arrays import VALID_VALUE_DESCRIPTIONS, VALIDATORS, is_count, validate_counts
from cutline.metrics.inference.excluded_cases import UnresolvedCases
from cutline.metrics.inference.labeled_scores import EXCLUDED, LabeledScores
from cutline.metrics.inference.multiclass_predictions import MulticlassPredictions
from cutline.metrics.inputs import labels
from cutline.metrics.inputs.row_attributes import RowAttributes
from cutline.metrics.inputs.row_summary import CensoredScores, Exclusion, RowSummary
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count_with_noun, format_exact

_SKIP_UNREADABLE_FIX = SuggestedFix("Leave those rows out", {"skip_unreadable": True})
_MIN_RELIABLE_CLUSTERS = 20
_MAX_SKIPPED_FRACTION = 0.3  # skipping unreadable rows is not suggested if it would remove this fraction of a class
_MIN_SYSTEMATIC_FRACTION = (
    0.05  # text in this fraction of a class's scores is systematic, so skipping it would bias the results
)


class Loader[OutcomeType: Outcome](ABC):
    """The base class of loaders, of which each task has one.

    `class_codes` holds each row's class, or `EXCLUDED`. `class_names` and `class_sizes` are keyed by the same codes.
    """

    score_noun: ClassVar[str] = "score"

    def __init__(self, table: Table, column_options: ColumnOptions, score_column: str, label_column: str) -> None:
        self.table, self.column_options = table, column_options
        self.score_column, self.label_column = score_column, label_column
        self.exclusions: list[Exclusion] = list(table.filter_exclusions)
        self.notes = list(table.metadata.notes)
        self.warnings: list[str] = []
        self.cluster_ambiguity: AmbiguousInputError | None = None  # set if the cluster column may hold groups instead
        if column_options.cluster and column_options.independent:
            raise InputError("Rows cannot be both clustered and independent. Choose one.")
        unassigned_sample = {name: cells for name, cells in table.sample.items() if name not in column_options.columns}
        self.cluster_column = column_options.cluster or (
            None if column_options.independent or table.unresolved_bins else find_cluster_column(unassigned_sample)
        )
        numeric_columns = [
            *self._list_numeric_score_columns(),
            column_options.count,
            column_options.weight,
            column_options.amount,
        ]
        table.load_columns(  # in one pass over the file
            numeric=list(filter(None, numeric_columns)),
            categorical=list(filter(None, [label_column, column_options.predicted])),
            raw=list(filter(None, [self.cluster_column])),
        )
        self._exclude_ragged_rows()
        if ambiguity := find_na_class(table, column_options, label_column):
            raise ambiguity
        self.label_categories = table.read_categories(label_column)
        self.case_counts = table.source_row_counts
        if column_options.count:
            count_values, default_counts = (
                table.read_numbers_for_role("count", column_options.count).values,
                1 if self.case_counts is None else self.case_counts,
            )
            # A row without a valid count is one case.
            self.case_counts = validate_counts(np.where(is_count(count_values), count_values, default_counts))
        self.repeated_header_indices = self._non_case_indices = self._find_repeated_headers()
        label_counts = self._count_labels()
        self.outcome = self._resolve_outcome(label_counts)
        self.class_names, self.class_sizes = self.outcome.class_names, self.outcome.compute_class_sizes(label_counts)
        self.class_codes = self.outcome.read_class_codes(table)
        self.class_codes[self.repeated_header_indices] = EXCLUDED
        self.score_expression, self.scores = self._read_scores()

    @abstractmethod
    def _list_numeric_score_columns(self) -> list[str]:
        """Return the score columns to parse as numbers, before the score expression can be resolved."""

    @abstractmethod
    def _resolve_outcome(self, label_counts: dict[str, labels.LabelCount]) -> OutcomeType:
        """Return the outcome, given the `label_counts` of the label column."""

    @abstractmethod
    def _read_scores(self) -> tuple[ScoreExpression, NumericColumn]:
        """Resolve the score expression, and return it with its values."""

    @abstractmethod
    def find_ambiguity(self, cases: LabeledScores, user_options: ColumnOptions) -> AmbiguousInputError | None:
        """Return the first ambiguity in the loaded `cases`, or None. `user_options` are those that the user set."""

    def _find_row_ambiguity(self, cases: LabeledScores, user_options: ColumnOptions) -> AmbiguousInputError | None:
        """Return the first ambiguity about what the rows represent, which can arise in any task."""
        is_first_class = self.class_codes == next(iter(self.class_names))
        return (
            find_count_ambiguity(self.table, self.column_options)
            or find_outlier_labels(cases, self.outcome.classes, user_options)
            or find_stacked_models(self.table, cases, is_first_class, self.column_options)
        )

    def build_predictions(self) -> MulticlassPredictions | None:
        """Return the multiclass predictions, if the task has any. Call this after `exclude_unusable_rows`."""
        return None

    def compute_sweep_class_codes(self) -> Array:
        """Return each row's class in the sweep: `POSITIVE`, `NEGATIVE` or `EXCLUDED`."""
        return self.class_codes

    def exclude_unusable_rows(self) -> RowSummary:
        """Exclude every unusable row, and return the summary of used and excluded rows.

        This also sets `row_attributes` and `unresolved_cases`. Raise `InputError` if fewer than two classes remain.
        """
        self._exclude_unlabeled_rows()
        true_class_codes = self.class_codes.copy()
        self._read_row_attribute("count", self.column_options.count)
        weights = None
        if numeric_weights := self.outcome.read_weights(self.table):
            weights = self._validate_row_attribute("weight", self.outcome.weight_column or "", numeric_weights)
        amounts = self._read_row_attribute("amount", self.column_options.amount)
        if weights is not None:
            self._exclude_rows(np.flatnonzero(weights == 0), "a weight of 0")
        self._exclude_unscored_rows()
        self.unresolved_cases = self._collect_unresolved_cases(true_class_codes) if self.exclusions else None
        self.row_attributes = RowAttributes(
            self.case_counts, weights, self._resolve_clusters(), amounts, effective_sizes=self.table.effective_sizes
        )
        row_summary = self._build_row_summary()
        if np.count_nonzero(row_summary.class_sizes) < 2:
            empty_classes = join_truncated(
                [name for name, size in zip(row_summary.class_names, row_summary.class_sizes, strict=True) if not size]
            )
            raise InputError(
                f"No {empty_classes} row has a usable {self.score_noun} in {quote_value(self.score_column)}, so "
                f"only one class is left."
            )
        return row_summary

    def _collect_unresolved_cases(self, true_class_codes: Array) -> UnresolvedCases:
        """Return the rows excluded so far. `true_class_codes` has each row's class, even if it was excluded."""
        row_indices = np.setdiff1d(
            np.flatnonzero(self.class_codes == EXCLUDED), self._non_case_indices, assume_unique=True
        )
        weights, mean_weight = np.ones(len(row_indices)), 1.0
        if numeric_weights := self.outcome.read_weights(self.table):
            values = numeric_weights.values
            is_valid = VALIDATORS["weights"](values)
            mean_weight = float(values[is_valid].sum() / max(1, np.count_nonzero(is_valid)))
            weights = np.where(is_valid[row_indices], values[row_indices], mean_weight)
        ragged_count = sum(bool(row.cell_count) for row in self.table.metadata.ragged_rows)
        return UnresolvedCases(
            row_indices,
            true_class_codes[row_indices],
            self.scores.values[row_indices],
            weights if self.case_counts is None else weights * self.case_counts[row_indices],
            unparsed_weight=mean_weight * (ragged_count + self.table.blank_filter_count),
        )

    def _exclude_unscored_rows(self) -> None:
        self._exclude_unreadable_rows(self.scores, self.score_column, "score")
        self._exclude_rows(np.flatnonzero(np.isnan(self.scores.values)), f"no {self.score_noun}")

    def _read_row_attribute(self, role: str, column: str | None) -> Array | None:
        """Return each row's count, weight or amount (`role`) from `column`, excluding rows that lack one."""
        if not column:
            return None
        return self._validate_row_attribute(role, column, self.table.read_numbers_for_role(role, column))

    def _validate_row_attribute(self, role: str, column: str, numeric_column: NumericColumn) -> Array:
        """Exclude the rows that have no value in `numeric_column`, and return its values with 0 for excluded rows."""
        values = numeric_column.values.astype(float)
        self._exclude_unreadable_rows(numeric_column, column, role)
        self._exclude_rows(np.flatnonzero(np.isnan(values)), f"no {role}")
        if len(invalid_indices := np.flatnonzero(~VALIDATORS[f"{role}s"](values) & (self.class_codes != EXCLUDED))):
            location = f"row {self.table.get_row_number(int(invalid_indices[0])):,} of column {quote_value(column)}"
            raise InputError(
                f"Each {role} must be {VALID_VALUE_DESCRIPTIONS[f'{role}s']}, but {location} holds "
                f"{format_exact(values[invalid_indices[0]])}."
            )
        return np.where(self.class_codes == EXCLUDED, 0, values)

    def _resolve_clusters(self) -> Array | None:
        """Return each row's cluster code, or None if the rows are independent.

        With the `first_row_only` option, exclude the later rows of each cluster and return None.
        """
        is_used = self.class_codes != EXCLUDED
        if not (self.cluster_column and is_used.any()):
            return None
        clusters = self.table.read_clusters(self.cluster_column)
        if (cluster_codes := clusters.get_codes(is_used, is_explicit=bool(self.column_options.cluster))) is None:
            return None
        if not (self.column_options.cluster or self.column_options.first_row_only):
            self.cluster_ambiguity = clusters.find_ambiguity(is_used)
        if self.column_options.first_row_only:
            row_indices = np.flatnonzero(is_used)
            self._exclude_rows(
                np.delete(row_indices, np.unique(cluster_codes[row_indices], return_index=True)[1]),
                f"an earlier row of the same {clusters.name}",
            )
            return None
        return cluster_codes

    def _find_repeated_headers(self) -> Array:
        """Return the indices of the rows that repeat the header, as in concatenated files."""
        heading_key, row_indices = (
            labels.normalize_label(self.table.metadata.original_names[self.label_column]),
            np.array([], np.intp),
        )
        if heading_key in self.label_categories.count_labels():
            row_indices = np.flatnonzero(self.label_categories.map_keys(heading_key.__eq__))
            row_indices = row_indices[self.table.are_header_rows(row_indices)]
        if len(row_indices):
            self.notes.append(f"Skipped {format_count_with_noun(len(row_indices), 'repeat')} of the header.")
        return row_indices

    def _count_labels(self) -> dict[str, labels.LabelCount]:
        if not len(self.repeated_header_indices):
            return self.label_categories.count_labels(self.case_counts)
        weights = np.ones(len(self.label_categories.codes)) if self.case_counts is None else self.case_counts.copy()
        weights[self.repeated_header_indices] = 0
        return self.label_categories.count_labels(weights)

    def _count_cases(self, rows: Array) -> int:
        """Return the number of cases in `rows`, which is a boolean mask or an array of indices."""
        if self.case_counts is not None:
            return int(self.case_counts[rows].sum())
        return int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)

    def _record_exclusion(
        self, row_indices: Array, reason: str, class_name: str | None = None, class_size: int = 0
    ) -> None:
        if case_count := self._count_cases(row_indices):
            example_row_numbers = (
                ()
                if self.table.unresolved_bins
                else tuple(map(self.table.get_row_number, row_indices[:MAX_EXAMPLES].tolist()))
            )
            self.exclusions.append(Exclusion(case_count, reason, class_name, class_size, example_row_numbers))

    def _exclude_rows(self, row_indices: Array, reason: str) -> None:
        for class_code, class_name in self.class_names.items() if len(row_indices) else ():
            self._record_exclusion(
                row_indices[self.class_codes[row_indices] == class_code],
                reason,
                class_name,
                self.class_sizes[class_code],
            )
        self.class_codes[row_indices] = EXCLUDED

    def _exclude_ragged_rows(self) -> None:
        ragged_rows = [row for row in self.table.metadata.ragged_rows if row.cell_count]
        if ragged_rows and not self.column_options.skip_unreadable:
            examples = join_truncated(
                [f"row {row.row_number:,} has {row.cell_count}" for row in ragged_rows], MAX_EXAMPLES
            )
            raise InputError(
                f"Rows should have {len(self.table.column_names)} cells, but {examples}. The file may be cut off, "
                f"or a cell may "
                "hold the separator without quotes. Fix those rows, or leave them out.",
                "skip_unreadable",
                [_SKIP_UNREADABLE_FIX],
            )
        if ragged_rows:
            self.exclusions.append(
                Exclusion(
                    len(ragged_rows),
                    "the wrong number of cells",
                    first_rows=tuple(row.row_number for row in ragged_rows[:MAX_EXAMPLES]),
                )
            )

    def _exclude_unlabeled_rows(self) -> None:
        row_indices = np.setdiff1d(
            np.flatnonzero(self.class_codes == EXCLUDED), self.repeated_header_indices, assume_unique=True
        )
        if not len(row_indices):
            return
        has_other_label = self.label_categories.map_keys(self.outcome.classes.excluded.__contains__)[row_indices]
        self._record_exclusion(
            row_indices[has_other_label],
            f"a label in neither class: {join_truncated(list(map(str, self.outcome.classes.excluded.values())))}",
        )
        unlabeled_indices = row_indices[~has_other_label]
        unscored_indices = unlabeled_indices[np.isnan(self.scores.values[unlabeled_indices])]
        blank_indices = (
            unscored_indices[self.table.are_blank_rows(unscored_indices)] if len(unscored_indices) else unscored_indices
        )
        self._non_case_indices = np.union1d(self.repeated_header_indices, blank_indices)
        self._record_exclusion(np.setdiff1d(unlabeled_indices, blank_indices, assume_unique=True), "no label")

    def _exclude_unreadable_rows(self, numeric_column: NumericColumn, column: str, role: str) -> None:
        if len(numeric_column.unreadable_indices):
            numeric_column = numeric_column.without_unreadable(
                self.class_codes[numeric_column.unreadable_indices] == EXCLUDED
            )
        if len(numeric_column.unreadable_indices) and not self.column_options.skip_unreadable:
            raise (role == "score" and self._find_ordinal_ambiguity(numeric_column)) or self._build_unreadable_error(
                numeric_column, column, role
            )
        self._exclude_rows(numeric_column.unreadable_indices, f"an unreadable {role}")

    def _find_ordinal_ambiguity(self, numeric_column: NumericColumn) -> AmbiguousInputError | None:
        """Return an ambiguity about the order of the grades if the scores are a few distinct words, or None."""
        if self.column_options.order or len(pc.unique(numeric_column.unreadable_texts)) > MAX_ORDINAL_LEVELS:
            return None
        if (
            np.count_nonzero(~np.isnan(numeric_column.values))
            and len(np.unique(numeric_column.values)) > MAX_ORDINAL_LEVELS
        ):
            return None
        label_counts = self.table.read_categories(self.score_column).count_labels()
        grades = [label.text for key, label in label_counts.items() if key not in MISSING_NUMBER_TOKENS - {"none", "-"}]
        order = infer_level_order(grades) if len(grades) > 1 else None
        if not order and (len(grades) < 2 or not np.isnan(numeric_column.values).all()):
            return None
        fixes = [SuggestedFix(" < ".join(order), {"order": format_order(order)})] if order else []
        message = (
            f"Column {quote_value(self.score_column)} is graded in words: "
            f"{join_truncated(list(map(quote_value, grades)), 12)}."
        )
        return AmbiguousInputError(f"{message} What is their order, from lowest to highest?", "order", fixes)

    def _build_unreadable_error(self, numeric_column: NumericColumn, column: str, role: str) -> InputError:
        """Return an error that describes the unreadable cells and the cases that skipping them would exclude.

        Skipping is suggested only if it neither removes a large fraction of a class nor hides a systematic pattern.
        """
        row_indices, texts = numeric_column.unreadable_indices, numeric_column.unreadable_texts
        lost_counts = {
            class_code: self._count_cases(row_indices[self.class_codes[row_indices] == class_code])
            for class_code, size in self.class_sizes.items()
            if size
        }
        lost_description = " and ".join(
            f"{case_count:,} of {self.class_sizes[class_code]:,} {self.class_names[class_code]}"
            for class_code, case_count in lost_counts.items()
        )
        lost_description = (
            lost_description
            if len(lost_counts) == 2
            else f"{sum(lost_counts.values()):,} of {sum(self.class_sizes.values()):,} cases"
        )
        examples = ", ".join(
            f"{quote_value(texts[index].as_py())} in row {self.table.get_row_number(int(row_indices[index])):,}"
            for index in range(min(len(row_indices), 3))
        )
        expected_format = (
            "one of the grades" if self.column_options.order and role == "score" else "a number like the others"
        )
        message = (
            f"Column {quote_value(column)} has {format_count_with_noun(len(row_indices), 'cell')} that cannot be "
            f"read as {expected_format}: "
            f"{examples}{' and more' if len(row_indices) > 3 else ''}. Without them, {lost_description} would be lost."
        )
        value_counts = pc.value_counts(texts)
        most_common = value_counts[
            pc.index(value_counts.field("counts"), pc.max(value_counts.field("counts"))).as_py()
        ].as_py()
        word, fixes = most_common["values"], []
        is_word = role == "score" and len(value_counts) <= MAX_EXAMPLES and not any(map(str.isdigit, word))
        if is_word:
            meanings = {
                "highest": "ranks above every number",
                "lowest": "ranks below every number",
                "missing": "means missing",
            }
            fixes = [
                SuggestedFix(
                    f"{quote_value(word)} {meaning}", self.column_options.build_appended_option(option_name, word)
                )
                for option_name, meaning in meanings.items()
            ]
        lost_fractions = [case_count / self.class_sizes[class_code] for class_code, case_count in lost_counts.items()]
        is_systematic = is_word and most_common["counts"] > 2 and max(lost_fractions) >= _MIN_SYSTEMATIC_FRACTION
        if max(lost_fractions) < (_MAX_SKIPPED_FRACTION if len(row_indices) > 2 else 1) and not is_systematic:
            fixes.append(_SKIP_UNREADABLE_FIX)
        if is_systematic:
            word_description = quote_value(word) if len(value_counts) == 1 else f"words such as {quote_value(word)}"
            message = (
                f"Column {quote_value(column)} has {word_description} in place of a number for "
                f"{lost_description} cases. What does it mean?"
            )
            return AmbiguousInputError(message, "highest", fixes)
        return InputError(
            message if fixes else f"{message} Fix them, or choose another column.",
            "skip_unreadable" if fixes else None,
            fixes,
        )

    def _summarize_censored_scores(self) -> CensoredScores | None:
        is_used = self.class_codes[self.scores.censored_indices] != EXCLUDED
        row_indices, limits = self.scores.censored_indices[is_used], self.scores.censoring_limits[is_used]
        values, first_indices, inverse_indices = np.unique(
            self.scores.values[row_indices], return_index=True, return_inverse=True
        )
        case_counts = np.bincount(inverse_indices, None if self.case_counts is None else self.case_counts[row_indices])
        return CensoredScores(limits[first_indices], values, case_counts.astype(np.int64)) if len(row_indices) else None

    def _build_row_summary(self) -> RowSummary:
        notes, censored = (
            [*self.notes, *self.scores.notes, *filter(None, [self.scores.separator_note])],
            self._summarize_censored_scores(),
        )
        warnings = collect_column_warnings(self.table, self.column_options, self.label_column)
        cluster_codes = self.row_attributes.clusters
        cluster_count = (
            0
            if cluster_codes is None
            else int(np.count_nonzero(np.bincount(cluster_codes[self.class_codes != EXCLUDED])))
        )
        if cluster_count:
            notes.append(
                f"Rows with the same {self.cluster_column} are treated as one patient's in every interval and test."
            )
        is_used = self.class_codes != EXCLUDED
        if (
            cluster_count
            and self.cluster_column
            and (missing_identifier_count := self.table.read_clusters(self.cluster_column).count_missing(is_used))
        ):
            warnings.append(
                f"With no {self.cluster_column}, each taken as a patient of its own: "
                f"{format_count_with_noun(missing_identifier_count, 'row')}. If "
                "they share patients, the intervals are too narrow."
            )
        if (amounts := self.row_attributes.amounts) is not None and (
            negative_amount_count := self._count_cases(is_used & (amounts < 0))
        ):
            warnings.append(
                f"{self.column_options.amount} is negative in "
                f"{format_count_with_noun(negative_amount_count, 'case' if self.column_options.count else 'row')}"
                ", where a cost is a gain."
            )
        if 0 < cluster_count < _MIN_RELIABLE_CLUSTERS:
            warnings.append(f"With only {format_count_with_noun(cluster_count, 'cluster')}, the intervals are rough.")
        if self.column_options.weight:
            notes.append(
                f"Counts are weighted by {self.column_options.weight}; intervals rest on the rows that were seen."
            )
        if censored:
            examples = join_truncated(
                [
                    f"{censored.format_entry(index)} ({case_count:,})"
                    for index, case_count in enumerate(censored.case_counts[:8])
                ],
                8,
                len(censored),
            )
            notes.append(f"Results beyond a limit are ranked just beyond it: {examples}.")
        return RowSummary(
            tuple(self._count_cases(self.class_codes == class_code) for class_code in self.class_names),
            tuple(self.class_names.values()),
            "case" if self.column_options.count else "row",
            tuple(self.exclusions),
            censored,
            tuple(notes),
            (*self.table.metadata.warnings, *self.warnings, *warnings),
            self.cluster_column if cluster_count else None,
            cluster_count,
        )
