"""The multiclass confusion matrix at any confidence threshold, with one-vs-rest counts and intervals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.multiclass import compute_one_vs_rest_counts, compute_overall_counts
from cutline.metrics.classification.registry import Metric
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.sorted_scores import SortedScores
from cutline.metrics.curves.survey_design import Moments, SurveyDesign, compute_small_sample_factor, sum_unit_squares
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.confidence_intervals import compute_z_score
from cutline.metrics.inputs.row_attributes import RowAttributes
from cutline.utils.arrays import Array, Numeric

_MIN_MEAN_CLASS_SIZE = 10  # the harmonic mean of the class sizes
_RELATIVE_STEP = 1e-6  # the finite-difference step, as a fraction of a class's size


def _get_cell_codes(sorted_scores: SortedScores) -> Array:
    assert sorted_scores.row_attributes.cell_codes is not None
    return sorted_scores.row_attributes.cell_codes


def _accumulate_from_top(histogram: Array) -> Array:
    return np.asarray(histogram[:0:-1].cumsum(axis=0)[::-1])


def compute_confusion_matrices(sweep: Sweep, oriented_scores: Array) -> Array:
    """Compute the confusion matrix of the multiclass `sweep` at each of the ascending `oriented_scores`.

    Rows are true classes and columns are predicted classes. An extra last column counts the undecided cases.
    """
    class_count = len(sweep.class_names)
    correct, wrong = (
        sorted_scores.compute_histogram(oriented_scores, _get_cell_codes(sorted_scores), class_count**2)
        for sorted_scores in (sweep.positive, sweep.negative)
    )
    histogram = (correct + wrong).reshape(-1, class_count, class_count)
    undecided = histogram[:-1].sum(axis=2, keepdims=True).cumsum(axis=0)
    return np.concatenate((_accumulate_from_top(histogram), undecided), axis=2)


def compute_class_sizes(sweep: Sweep) -> Array:
    """Return the number of cases in each true class of the multiclass `sweep`."""
    return np.asarray(
        compute_confusion_matrices(sweep, np.array([-np.inf], sweep.positive.values.dtype))[0].sum(axis=1)
    )


def compute_per_class_counts(sweep: Sweep, oriented_scores: Array) -> Counts:
    """Compute each class's one-vs-rest counts in `sweep` at each of the ascending `oriented_scores`.

    This needs far less memory than `compute_confusion_matrices`.
    """
    class_count = len(sweep.class_names)
    correct, wrong = (
        _accumulate_from_top(
            sorted_scores.compute_histogram(oriented_scores, _get_cell_codes(sorted_scores) % class_count, class_count)
        )
        for sorted_scores in (sweep.positive, sweep.negative)
    )
    return compute_one_vs_rest_counts(correct, correct + wrong, compute_class_sizes(sweep))


def compute_margins(matrix: Array) -> tuple[Array, Array, Array]:
    """Return each class's number of correct predictions, of predictions, and of true cases in `matrix`."""
    return matrix.diagonal(axis1=-2, axis2=-1), matrix[..., :-1].sum(axis=-2), matrix.sum(axis=-1)


def find_most_common_error(matrix: Array) -> tuple[int, int] | None:
    """Return the true and predicted class of the largest off-diagonal cell of `matrix`, or None if all are 0."""
    off_diagonal = matrix[:, :-1] * ~np.eye(len(matrix), dtype=bool)
    return divmod(int(off_diagonal.argmax()), len(matrix)) if off_diagonal.any() else None


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassConfusionMatrix:
    """The confusion matrix of a multiclass sweep at one confidence threshold."""

    sweep: Sweep
    oriented_score: Numeric

    @cached_property
    def matrix(self) -> Array:
        """The counts by true class (rows) and predicted class (columns); the last column is undecided cases."""
        return np.asarray(compute_confusion_matrices(self.sweep, np.atleast_1d(self.oriented_score))[0])

    @property
    def per_class_counts(self) -> Counts:
        """The one-vs-rest counts of each class, along the last axis."""
        return compute_one_vs_rest_counts(*compute_margins(self.matrix))

    @cached_property
    def _row_cells(self) -> tuple[SortedScores, Array, Array]:
        """The correct and wrong predictions together, unsorted, with the matrix row and column of each."""
        correct_and_wrong, class_count = (self.sweep.positive, self.sweep.negative), len(self.sweep.class_names)
        row_attributes = RowAttributes.concatenate(
            [sorted_scores.row_attributes for sorted_scores in correct_and_wrong]
        )
        all_scores = SortedScores(
            np.concatenate([sorted_scores.values for sorted_scores in correct_and_wrong]),
            row_attributes.total_weights,
            row_attributes,
        )
        true_codes, predicted_codes = np.divmod(_get_cell_codes(all_scores), class_count)
        return all_scores, true_codes, np.where(all_scores.values >= self.oriented_score, predicted_codes, class_count)

    def iter_class_moments(self) -> Iterator[Moments | None]:
        """Yield each class's one-vs-rest moments, or None for each if the cases are neither clustered nor weighted."""
        for class_code in range(len(self.sweep.class_names)):
            if not self.sweep.design:
                yield None
                continue
            all_scores, true_codes, column_indices = self._row_cells
            masks = [true_codes == class_code, true_codes != class_code]
            class_attributes = [all_scores.row_attributes.select_rows(mask) for mask in masks]
            design = SurveyDesign(
                *(
                    SortedScores(all_scores.values[mask], attributes.total_weights, attributes)
                    for mask, attributes in zip(masks, class_attributes, strict=True)
                )
            )
            yield design.compute_moments_from_masks([column_indices[mask] == class_code for mask in masks])

    def compute_confidence_interval(self, metric: Metric, setting: Setting) -> tuple[float, float]:
        """Compute the confidence interval of `metric` under `setting` by the delta method.

        Two correct and two wrong predictions are first distributed over the classes as pseudocounts (Price and Bonett).
        """
        value = metric(compute_overall_counts(*compute_margins(self.matrix)), setting)
        class_sizes, pseudocounts = self.matrix.sum(axis=1), self._compute_pseudocounts()
        unweighted_sizes = compute_class_sizes(self.sweep.unweighted) if self.sweep.is_weighted else class_sizes
        if metric.key.startswith(("macro", "weighted")) and _are_classes_too_small(
            unweighted_sizes[unweighted_sizes > 0]
        ):
            return math.nan, math.nan
        weights = (class_sizes / np.maximum(unweighted_sizes, 1))[:, None] * self._design_effect
        smoothed_matrix = self.matrix + pseudocounts * weights
        influence = _compute_cell_influence(metric, smoothed_matrix, setting)
        influence -= np.average(influence, weights=smoothed_matrix)
        variance = float((pseudocounts * (weights * influence) ** 2).sum())
        if design := self.sweep.design:
            all_scores, true_codes, column_indices = self._row_cells
            variance += sum_unit_squares(
                [all_scores.total_weights * influence[true_codes, column_indices]], [all_scores.row_attributes]
            )
            variance /= compute_small_sample_factor(design.cluster_count)
        else:
            variance += float((self.matrix * influence**2).sum())
        center, half_width = (
            metric(compute_overall_counts(*compute_margins(smoothed_matrix)), setting),
            compute_z_score(setting) * np.sqrt(variance),
        )
        low, high = np.clip(
            [np.minimum(center - half_width, value), np.maximum(center + half_width, value)], *metric.range
        )
        return float(low), float(high)

    @cached_property
    def _design_effect(self) -> float:
        """The ratio of the number of observed cases to Kish's effective sample size."""
        return float(self.sweep.unweighted.total / self._row_cells[0].effective_size) if self.sweep.design else 1.0

    def _compute_pseudocounts(self) -> Array:
        is_present: Array = self.matrix.sum(axis=1) > 0
        present_count, class_count = is_present.sum(), len(is_present)
        pseudocounts = np.where(np.eye(class_count, class_count + 1), 2, 2 / max(1, present_count - 1)) / present_count
        return np.asarray(pseudocounts * np.outer(is_present, [*is_present, False]))


def _are_classes_too_small(class_sizes: Array) -> bool:
    """Return whether `class_sizes` are too small for a valid interval of a mean over the classes.

    The metrics of a small class are biased, and averaging over many classes reduces the variance but not the bias.
    """
    return bool(len(class_sizes) / (1 / class_sizes).sum() < max(_MIN_MEAN_CLASS_SIZE, len(class_sizes) / 5))


def _compute_cell_influence(metric: Metric, matrix: Array, setting: Setting) -> Array:
    """Return the partial derivative of `metric` with respect to each cell of `matrix`, by finite differences."""
    class_margins = compute_margins(matrix)
    steps, base_value = (
        _RELATIVE_STEP * (class_margins[1] + class_margins[2]),
        metric(compute_overall_counts(*class_margins), setting),
    )
    slopes = []
    for perturbed_index in range(len(class_margins)):
        perturbed_margins = (
            margin + np.diag(steps) * (index == perturbed_index) for index, margin in enumerate(class_margins)
        )
        slopes.append(
            (metric(compute_overall_counts(*perturbed_margins), setting) - base_value) / np.where(steps > 0, steps, 1)
        )
    correct_slopes, predicted_slopes, size_slopes = slopes
    return np.asarray(
        size_slopes[:, None] + np.append(predicted_slopes, 0) + np.eye(*matrix.shape) * correct_slopes[:, None],
        dtype=float,
    )
