"""Multiclass predictions: the class with the highest score, and that score as the confidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import numpy.typing as npt

from cutline.exceptions import InputError, join_truncated, quote_value
from cutline.metrics.classification.multiclass import MAX_CLASSES
from cutline.metrics.curves.from_arrays import (
    check_index_alignment,
    factorize_labels,
    validate_column,
    validate_float_array,
)
from cutline.metrics.curves.multiclass_sweep import MulticlassSweep
from cutline.metrics.curves.sorted_scores import SortedScores
from cutline.metrics.curves.survey_design import sum_unit_squares
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.confidence_intervals import DEFAULT_Z
from cutline.metrics.inference.delong import AucEstimate, auc_interval, compute_placements
from cutline.metrics.inputs import labels
from cutline.metrics.inputs.row_attributes import RowAttributes
from cutline.utils.arrays import BLOCK_SIZE, Array, map_in_threads, split_into_blocks, transpose_contiguous

NO_CLASS = -1


def find_top_class(score_columns: Sequence[Array]) -> tuple[Array, Array]:
    """Return each row's argmax over `score_columns`, and its maximum score.

    The first class wins a tie. A row with any missing score gets `NO_CLASS` and NaN.
    """
    row_count = len(score_columns[0])
    class_codes, top_scores = (
        np.zeros(row_count, np.int8),
        np.empty(row_count, np.result_type(*(column.dtype for column in score_columns))),
    )

    def fill_block(block: slice) -> None:
        block_codes, block_scores = class_codes[block], top_scores[block]
        block_scores[:] = score_columns[0][block]
        for class_code, column in enumerate(score_columns[1:], 1):
            np.maximum(block_codes, (column[block] > block_scores) * np.int8(class_code), out=block_codes)
            np.maximum(block_scores, column[block], out=block_scores)
        block_codes[np.isnan(block_scores)] = NO_CLASS

    list(map_in_threads(fill_block, split_into_blocks(row_count)))
    return class_codes, top_scores


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassPredictions:
    """The true class, predicted class and confidence of each row of a multiclass dataset."""

    class_names: tuple[str, ...]
    true_codes: Array  # an index into `class_names`; NO_CLASS for an excluded row
    predicted_codes: Array
    confidence: Array
    class_scores: tuple[Array, ...]  # one column for each of the first classes; later ones have no scores
    row_attributes: RowAttributes

    @cached_property
    def sweep(self) -> MulticlassSweep:
        """The sweep over confidence thresholds, below which a case is left undecided."""
        return self.build_sweep(slice(None))

    def build_sweep(self, rows: Array | slice) -> MulticlassSweep:
        """Build the sweep over confidence thresholds for `rows`, with correct predictions as the positive class."""
        true_codes, predicted_codes = self.true_codes[rows], self.predicted_codes[rows]
        is_used, is_correct = true_codes != NO_CLASS, true_codes == predicted_codes
        row_attributes = replace(
            self.row_attributes.select_rows(rows),
            cell_codes=true_codes.astype(np.int16) * len(self.class_names) + predicted_codes,
        )
        return MulticlassSweep.from_arrays(
            self.confidence[rows],
            is_used & is_correct,
            is_used & ~is_correct,
            row_attributes,
            False,
            class_names=self.class_names,
        )

    def _build_one_vs_rest_sweep(self, class_code: int) -> Sweep:
        is_in_class = self.true_codes == class_code
        masks = (is_in_class, (self.true_codes != NO_CLASS) & ~is_in_class)
        positive, negative = (
            SortedScores.from_scores(self.class_scores[class_code], mask, self.row_attributes, False) for mask in masks
        )
        return Sweep(positive, negative)

    @cached_property
    def aucs(self) -> dict[str, float]:
        """The one-vs-rest AUC of each class's score, by class name."""
        class_codes, is_large = range(len(self.class_scores)), len(self.true_codes) > BLOCK_SIZE
        return dict(
            zip(
                self.class_names,
                map_in_threads(lambda class_code: self._build_one_vs_rest_sweep(class_code).auc, class_codes, is_large),
                strict=False,
            )
        )

    @cached_property
    def auc_estimates(self) -> dict[str, AucEstimate]:
        """The one-vs-rest AUC of each class's score with its confidence interval, by class name."""
        class_codes, is_large = range(len(self.class_scores)), len(self.true_codes) > BLOCK_SIZE
        estimates = map_in_threads(
            lambda class_code: auc_interval(self._build_one_vs_rest_sweep(class_code)), class_codes, is_large
        )
        return dict(zip(self.class_names, estimates, strict=False))

    def _compute_auc_influence(self, class_code: int) -> Array:
        """Return each row's influence on the one-vs-rest AUC of the class `class_code`."""
        sweep, total_weights, influence = (
            self._build_one_vs_rest_sweep(class_code),
            self.row_attributes.total_weights,
            np.zeros(len(self.true_codes)),
        )
        is_in_class, is_used = self.true_codes == class_code, self.true_codes != NO_CLASS
        for row_mask, same_class, other_class, sign in (
            (is_in_class, sweep.positive, sweep.negative, 1),
            (is_used & ~is_in_class, sweep.negative, sweep.positive, -1),
        ):
            placements = compute_placements(self.class_scores[class_code][row_mask], other_class)
            influence[row_mask] = (placements - (sweep.auc if sign > 0 else 1 - sweep.auc)) * (sign / same_class.total)
        return influence if total_weights is None else influence * total_weights

    @cached_property
    def macro_auc(self) -> AucEstimate:
        """The mean one-vs-rest AUC over the classes that have cases, with its confidence interval.

        The mean of the per-class intervals is narrowed to the extent that the classes' sampling errors cancel.
        """
        estimates = {
            class_code: estimate
            for class_code, estimate in enumerate(self.auc_estimates.values())
            if not np.isnan(estimate.value)
        }
        if not estimates:
            return AucEstimate(np.nan)
        value, low, high, mean_error = np.mean(
            [(estimate.value, estimate.low, estimate.high, estimate.standard_error) for estimate in estimates.values()],
            0,
        )
        influence = reduce(
            np.add, map_in_threads(self._compute_auc_influence, list(estimates), len(self.true_codes) > BLOCK_SIZE)
        ) / len(estimates)
        standard_error = np.sqrt(sum_unit_squares([influence], [self.row_attributes]))
        shrinkage = max(standard_error / mean_error if mean_error else 1, 1 / np.sqrt(len(estimates)))
        lower_margin, upper_margin = np.maximum(
            shrinkage * np.array([value - low, high - value]), DEFAULT_Z * standard_error
        )
        return AucEstimate(
            float(value),
            float(np.maximum(value - lower_margin, 0)),
            float(np.minimum(value + upper_margin, 1)),
            standard_error=float(standard_error),
        )


def _sort_labels(unique_labels: Array) -> list[object]:
    """Sort the `unique_labels` of y_true into the default order of the score columns."""
    try:
        return sorted(unique_labels)
    except TypeError:
        type_names = " and ".join(sorted({type(label).__name__ for label in unique_labels}))
        raise InputError(
            f"y_true holds labels of type {type_names}, which cannot be sorted. Name the columns of y_score with "
            f"classes=."
        ) from None


def top_calls(
    y_true: npt.ArrayLike, y_score: npt.ArrayLike, *, classes: npt.ArrayLike | None = None
) -> MulticlassPredictions:
    """Predict the top-scoring class of each row of `y_score`, for evaluation against the labels `y_true`.

    `y_score` has one column for each class, as `predict_proba` returns. `classes` names the columns, as a model's
    `classes_` does; it defaults to the sorted distinct values of `y_true`.
    """
    check_index_alignment({"y_true": y_true, "y_score": y_score})
    true_labels, score_matrix = np.asarray(validate_column(y_true, "y_true")), np.asarray(y_score)
    if score_matrix.ndim != 2 or len(score_matrix) != len(true_labels) or not 2 <= score_matrix.shape[1] <= MAX_CLASSES:
        raise InputError(
            f"y_score must have a row for each of the {len(true_labels):,} cases and 2 to {MAX_CLASSES} columns, "
            f"but its shape is {score_matrix.shape}."
        )
    codes, unique_labels = factorize_labels(true_labels)
    class_names = [
        str(label)
        for label in (_sort_labels(unique_labels) if classes is None else validate_column(classes, "classes"))
    ]
    index_by_key: dict[str, int] = {}
    for index, name in enumerate(class_names):
        if (first_index := index_by_key.setdefault(labels.normalize_label(name), index)) != index:
            raise InputError(
                f"{'y_true' if classes is None else 'classes'} has one class twice, as "
                f"{quote_value(class_names[first_index])} and {quote_value(name)}. "
                "Pass classes= with one distinct name for each column of y_score."
            )
    if len(index_by_key) != score_matrix.shape[1]:
        raise InputError(
            f"y_score has {score_matrix.shape[1]} columns for {len(index_by_key)} classes. Name each with classes=."
        )
    if unknown_labels := [
        quote_value(value) for value in unique_labels if labels.normalize_label(value) not in index_by_key
    ]:
        raise InputError(f"y_true holds {join_truncated(unknown_labels)}, for which y_score has no column.")
    score_columns = tuple(validate_float_array(column, "y_score") for column in transpose_contiguous(score_matrix))
    class_indices = np.array([index_by_key[labels.normalize_label(value)] for value in unique_labels], np.int8)
    return MulticlassPredictions(
        tuple(class_names), class_indices[codes], *find_top_class(score_columns), score_columns, RowAttributes()
    )
