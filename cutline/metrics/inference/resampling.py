"""Draw bootstrap resamples, stratified by class so that every resample has both classes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.curves.sorted_scores import SortedScores
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.inputs.row_attributes import RowAttributes
from cutline.utils.arrays import Array

MAX_BATCHED_CASES = 8192  # up to this size, Python's overhead per resample would exceed the computation
_MAX_BATCH_ELEMENTS = 2**15  # so that a batch of resamples fits in the CPU cache
ClassResamples = list[tuple[SortedScores, SortedScores]]  # (in-bag, out-of-bag) scores for each class


def build_resample_sweeps(full_sweep: Sweep, class_resamples: ClassResamples) -> tuple[Sweep, Sweep]:
    """Return the in-bag and out-of-bag sweeps for `class_resamples`, which were drawn from `full_sweep`."""
    in_bag, out_of_bag = (
        replace(full_sweep, positive=positive, negative=negative)
        for positive, negative in zip(*class_resamples, strict=True)
    )
    return in_bag, out_of_bag


def expand_counts(sweep: Sweep) -> Sweep:
    """Expand a `sweep` of frequency counts to one row per case, if that is cheap; otherwise return it unchanged.

    The expanded sweep gives the same resamples as the equivalent row-level data.
    """
    scores_by_class = sweep.positive, sweep.negative
    has_only_counts = all(
        class_scores.weights is not None and replace(class_scores.row_attributes, counts=None).is_empty
        for class_scores in scores_by_class
    )
    if not has_only_counts or sweep.total > max(MAX_BATCHED_CASES, 4 * sweep.row_count):
        return sweep
    positive, negative = (
        SortedScores(class_scores.values.repeat(class_scores.total_weights)) for class_scores in scores_by_class
    )
    return replace(sweep, positive=positive, negative=negative)


@dataclass(frozen=True, eq=False)
class ResampleBatch:
    """Vectorized resamples of a small, unweighted and unclustered sample."""

    full_sweep: Sweep
    draw_counts: list[Array]  # for each class, a (resample, case) matrix of how often the case was drawn

    @staticmethod
    def get_batch_size(sweep: Sweep) -> int:
        """Return the number of resamples per batch for `sweep`, or 0 if it cannot be batched."""
        is_simple = sweep.positive.row_attributes.is_empty and sweep.positive.weights is None
        return _MAX_BATCH_ELEMENTS // sweep.row_count if is_simple and sweep.row_count <= MAX_BATCHED_CASES else 0

    @classmethod
    def draw_resamples(cls, sweep: Sweep, max_resamples: int, rng: np.random.Generator) -> ResampleBatch:
        """Draw a batch of at most `max_resamples` resamples of `sweep` from `rng`.

        A full batch is always drawn and then truncated, so requesting more resamples does not change the first ones.
        """
        draw_counts, batch_size = [], cls.get_batch_size(sweep)
        for class_size in (len(sweep.positive.values), len(sweep.negative.values)):
            indices = (
                rng.integers(class_size, size=(batch_size, class_size)) + class_size * np.arange(batch_size)[:, None]
            )
            draw_counts.append(
                np.bincount(indices.ravel(), minlength=indices.size).reshape(indices.shape)[:max_resamples]
            )
        return cls(sweep, draw_counts)

    @property
    def _scores_by_class(self) -> list[Array]:
        return [self.full_sweep.positive.values, self.full_sweep.negative.values]

    def build_sweeps(self, row: int) -> tuple[Sweep, Sweep]:
        """Return the in-bag and out-of-bag sweeps of the resample at index `row`."""
        pairs = zip(self._scores_by_class, self.draw_counts, strict=True)
        class_resamples = [
            (SortedScores(values.repeat(draw_counts[row])), SortedScores(values[draw_counts[row] == 0]))
            for values, draw_counts in pairs
        ]
        return build_resample_sweeps(self.full_sweep, class_resamples)

    @cached_property
    def counts(self) -> Counts:
        """The confusion counts of each resample (row) at each cut of the full sample (column)."""
        full_counts = self.full_sweep.cached_curve[1]
        fn, tn = (
            np.cumulative_sum(draw_counts, axis=1, include_initial=True).take(indices, axis=1).astype(float)
            for draw_counts, indices in zip(self.draw_counts, (full_counts.fn, full_counts.tn), strict=True)
        )
        return Counts(self.full_sweep.positives - fn, self.full_sweep.negatives - tn, fn, tn)

    def compute_thresholds(self, optimal_indices: Array) -> Array:
        """Return the threshold of each resample at its cut in `optimal_indices`, or NaN where the index is -1.

        The result equals the threshold that the resample's own sweep would give for that oriented score.
        """
        oriented_scores, predicted_positives = self.full_sweep.cached_curve[0], self.counts.predicted_positives
        previous_indices = (
            predicted_positives > np.take_along_axis(predicted_positives, optimal_indices[:, None], 1)
        ).argmin(axis=1) - 1
        lows, highs = (
            np.where(previous_indices < 0, -np.inf, oriented_scores[previous_indices]),
            oriented_scores[optimal_indices],
        )
        thresholds = np.full(len(optimal_indices), np.nan)
        for row, (optimal_index, low, high) in enumerate(
            zip(optimal_indices.tolist(), lows.tolist(), highs.tolist(), strict=True)
        ):
            if optimal_index >= 0:
                is_unbounded = low == -np.inf or high == np.inf  # then it depends on the resample's score range
                thresholds[row] = (
                    self.build_sweeps(row)[0] if is_unbounded else self.full_sweep
                ).find_threshold_between(low, high)
        return thresholds

    def count_out_of_bag(self, thresholds: Array) -> Counts:
        """Return the confusion counts of each resample's out-of-bag cases at its entry in `thresholds`."""
        cells = []
        for values, draw_counts in zip(self._scores_by_class, self.draw_counts, strict=True):
            is_out_of_bag = draw_counts == 0
            predicted_negatives = (
                is_out_of_bag & (values < self.full_sweep.to_oriented_score(thresholds)[:, None])
            ).sum(axis=1)
            cells.append((is_out_of_bag.sum(axis=1) - predicted_negatives, predicted_negatives))
        (tp, fn), (fp, tn) = cells
        return Counts(tp, fp, fn, tn)


def _apply_draw_counts(class_scores: SortedScores, draw_counts: Array) -> SortedScores:
    """Return `class_scores` with row i counted `draw_counts[i]` times."""
    drawn_indices = np.flatnonzero(draw_counts)
    row_attributes = class_scores.row_attributes
    weights = (
        draw_counts[drawn_indices]
        if row_attributes.weights is None
        else draw_counts[drawn_indices] * row_attributes.weights[drawn_indices]
    )
    return SortedScores(
        class_scores.values[drawn_indices],
        weights,
        RowAttributes(
            amounts=row_attributes.amounts, groups=row_attributes.groups, cell_codes=row_attributes.cell_codes
        ).select_rows(drawn_indices),
        class_scores,
    )


def _resample_class(
    class_scores: SortedScores, size: int, rng: np.random.Generator
) -> tuple[SortedScores, SortedScores]:
    """Draw `size` cases from `class_scores` with replacement, and return the in-bag and out-of-bag scores."""
    values, counts = class_scores.values, class_scores.unweighted.weights
    if not len(values):
        return class_scores, class_scores
    if counts is not None:
        draw_counts = rng.multinomial(size, counts / counts.sum())
        return _apply_draw_counts(class_scores, draw_counts), _apply_draw_counts(
            class_scores, rng.binomial(counts, (1 - 1 / counts) ** draw_counts)
        )
    sampled_indices = rng.integers(len(values), size=size, dtype=np.int32)
    if class_scores.weights is not None or not class_scores.row_attributes.is_empty:
        draw_counts = np.bincount(sampled_indices, minlength=len(values))
        return _apply_draw_counts(class_scores, draw_counts), _apply_draw_counts(
            class_scores, (draw_counts == 0).astype(np.int64)
        )
    sampled_indices.sort()  # sorted indices give sorted scores
    indices = sampled_indices.astype(np.intp)
    is_out_of_bag = np.ones(len(values), bool)
    is_out_of_bag[indices] = False
    return SortedScores(values.take(indices)), SortedScores(values.compress(is_out_of_bag))


def make_resampler(sweep: Sweep) -> Callable[[np.random.Generator], ClassResamples]:
    """Return a function that draws one resample of `sweep`: by cluster if it has clusters, otherwise by case."""
    scores_by_class = sweep.positive, sweep.negative
    codes_by_class = [
        class_scores.row_attributes.clusters
        for class_scores in scores_by_class
        if class_scores.row_attributes.clusters is not None
    ]

    def draw_cases(rng: np.random.Generator) -> ClassResamples:
        return [
            _resample_class(class_scores, resample_size, rng)
            for class_scores, resample_size in zip(scores_by_class, sweep.draw_class_sizes(rng), strict=True)
        ]

    if not codes_by_class:
        return draw_cases
    cluster_count = max(cluster_codes.max(initial=0) for cluster_codes in codes_by_class) + 1
    has_positive, has_negative = (
        np.bincount(cluster_codes, minlength=cluster_count) > 0 for cluster_codes in codes_by_class
    )
    strata = sweep.stratify_clusters([np.flatnonzero(has_positive + 2 * has_negative == code) for code in (1, 2, 3)])

    def draw_clusters(rng: np.random.Generator) -> ClassResamples:
        draw_counts = np.bincount(
            np.concatenate([rng.choice(stratum, len(stratum)) for stratum in strata if len(stratum)]),
            minlength=cluster_count,
        )
        frequencies_by_class = [
            1 if class_scores.row_attributes.counts is None else class_scores.row_attributes.counts
            for class_scores in scores_by_class
        ]
        return [
            (
                _apply_draw_counts(class_scores, draw_counts[cluster_codes] * frequencies),
                _apply_draw_counts(class_scores, (draw_counts[cluster_codes] == 0) * frequencies),
            )
            for class_scores, cluster_codes, frequencies in zip(
                scores_by_class, codes_by_class, frequencies_by_class, strict=True
            )
        ]

    return draw_clusters
