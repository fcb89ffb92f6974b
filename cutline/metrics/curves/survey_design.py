"""Design-based variance for clustered and weighted samples.

A sampling unit is what was drawn independently: a cluster, or else a case. The variance of any proportion is that of
the units' influence values, and follows from the pairwise products of each unit's four confusion cells, summed over the
units.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.special import ndtri, stdtrit

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.curves.sorted_scores import SortedScores
from cutline.metrics.inputs.row_attributes import RowAttributes
from cutline.utils.arrays import Array, Numeric

UNIT_CELLS = Counts(*np.eye(4))  # unit vectors: a linear function of the cells returns its coefficients on these
_PRIOR_EVENT_COUNT = 5  # the number of rare events at which the empirical and conservative variances have equal weight


@dataclass(frozen=True, eq=False)
class Moments:
    """The first and second moments of the confusion cells, at one threshold or at an array of thresholds.

    The last axes are ordered TP, FP, FN, TN.
    """

    cells: Array
    cross_products: Array  # the outer product of each sampling unit's cells, summed over the units
    design: SurveyDesign

    def _compute_covariance(self, first: Array, second: Array) -> Array:
        return np.asarray(np.einsum("...i,...ij,...j->...", first, self.cross_products, second))

    def _compute_influence(self, numerator: Array, denominator: Array) -> tuple[Array, Array]:
        """Return the proportion `numerator` / `denominator`, and its partial derivative for each cell."""
        total = self.cells @ denominator
        proportion = (self.cells @ numerator) / total
        return proportion, (numerator - proportion[..., None] * denominator) / total[..., None]

    def compute_effective_counts(self, numerator: Array, denominator: Array) -> tuple[Numeric, Numeric]:
        """Return the successes and the size of a simple random sample that estimates a proportion as precisely.

        `numerator` and `denominator` are the proportion's coefficients on the four cells.
        """
        proportion, influence = self._compute_influence(numerator, denominator)
        # This is the reciprocal of Kish's effective sample size.
        conservative_variance = self._compute_covariance(denominator, denominator) / (self.cells @ denominator) ** 2
        empirical_variance = self._compute_covariance(influence, influence) / (proportion * (1 - proportion))
        effective_size = (
            1
            / shrink_variance(
                empirical_variance,
                conservative_variance,
                np.minimum(proportion, 1 - proportion) / conservative_variance,
            )
            * compute_small_sample_factor(self.design.cluster_count)
        )
        return proportion * effective_size, effective_size

    def compute_correlation(self, first: tuple[Array, Array], second: tuple[Array, Array]) -> Numeric:
        """Return the correlation of the proportions `first` and `second`, each a pair of coefficient vectors."""
        first_influence, second_influence = self._compute_influence(*first)[1], self._compute_influence(*second)[1]
        std_product = np.sqrt(
            self._compute_covariance(first_influence, first_influence)
            * self._compute_covariance(second_influence, second_influence)
        )
        return np.clip(np.nan_to_num(self._compute_covariance(first_influence, second_influence) / std_product), -1, 1)


def shrink_variance(empirical_variance: Numeric, conservative_variance: Numeric, event_count: Numeric) -> Numeric:
    """Shrink `empirical_variance` toward `conservative_variance`, more strongly for a small `event_count`.

    A variance that is estimated from few events is often far too small. The result is never below `empirical_variance`.
    """
    empirical_variance = np.where(
        np.isfinite(empirical_variance) & (event_count > 1e-9), np.maximum(empirical_variance, 0), conservative_variance
    )
    return np.maximum(
        empirical_variance,
        (event_count * empirical_variance + _PRIOR_EVENT_COUNT * conservative_variance)
        / (event_count + _PRIOR_EVENT_COUNT),
    )


def compute_small_sample_factor(cluster_count: float | None) -> float:
    """Return (z / t)², the factor by which a small `cluster_count` reduces an effective sample size.

    This is Korn and Graubard's degrees-of-freedom adjustment. It is 1 if `cluster_count` is None.
    """
    if cluster_count is None:
        return 1.0
    return float((ndtri(0.975) / stdtrit(max(1, cluster_count - 1), 0.975)) ** 2)


@dataclass(frozen=True, eq=False)
class SurveyDesign:
    """The clusters and weights of both classes, from which design-based variances are computed."""

    positive: SortedScores
    negative: SortedScores

    @cached_property
    def _weight_scale(self) -> float:
        """The divisor of all weights, which keeps their squares from overflowing or underflowing."""
        return float(self.positive.total + self.negative.total) or 1.0

    @cached_property
    def _cluster_totals(self) -> Array | None:
        """Each cluster's fraction of the total weight, with one row for each class; None without clusters."""
        codes_and_weights = [
            (sorted_scores.row_attributes.clusters, sorted_scores.total_weights)
            for sorted_scores in (self.positive, self.negative)
            if sorted_scores.row_attributes.clusters is not None
        ]
        if not codes_and_weights:
            return None
        code_count = max(codes.max(initial=-1) for codes, _ in codes_and_weights) + 1
        return np.array(
            [np.bincount(codes, weights / self._weight_scale, code_count) for codes, weights in codes_and_weights]
        )

    @cached_property
    def cluster_count(self) -> int | None:
        """The number of clusters with a nonzero weight, or None if the cases are not clustered."""
        return None if self._cluster_totals is None else int(np.count_nonzero(self._cluster_totals.sum(axis=0)))

    def sum_unit_squares(self, terms: tuple[Array, Array]) -> float:
        """Sum `terms` within each sampling unit, and return the sum of the squares.

        `terms` holds one array for each class, with one value for each row.
        """
        return sum_unit_squares(terms, (self.positive.row_attributes, self.negative.row_attributes))

    @cached_property
    def _cumulative_products(self) -> tuple[Array, Array]:
        """Both classes' oriented scores, ascending, and the cross products as each row becomes predicted negative.

        If a row has weight w, and earlier rows of its class in the same sampling unit have total weight s, it adds (s +
        w)² - s² to the sum of squares. The other products are updated in the same way.
        """
        class_scores = (self.positive, self.negative)
        oriented_scores = np.concatenate([sorted_scores.values for sorted_scores in class_scores])
        order = oriented_scores.argsort(kind="stable")
        is_positive = order < len(self.positive.values)
        weights = (
            np.concatenate([sorted_scores.total_weights for sorted_scores in class_scores])[order] / self._weight_scale
        )
        fn, tn = weights * is_positive, weights * ~is_positive
        cluster_codes = np.concatenate(
            [
                sorted_scores.row_attributes.clusters
                for sorted_scores in class_scores
                if sorted_scores.row_attributes.clusters is not None
            ]
        )[order]
        cluster_order = cluster_codes.argsort(kind="stable")
        assert self._cluster_totals is not None
        preceding_weights = np.empty((2, len(order)))
        for row, terms, totals in zip(preceding_weights, (fn, tn), self._cluster_totals, strict=True):
            starts = np.cumulative_sum(totals, include_initial=True)[cluster_codes[cluster_order]]
            row[cluster_order] = np.cumulative_sum(terms[cluster_order], include_initial=True)[:-1] - starts
        positives, negatives = self._cluster_totals[:, cluster_codes]
        increments = (
            fn * (2 * preceding_weights[0] + fn),
            fn * preceding_weights[1] + tn * preceding_weights[0],
            tn * (2 * preceding_weights[1] + tn),
            fn * positives,
            fn * negatives,
            tn * positives,
            tn * negatives,
        )
        return oriented_scores[order], np.array(
            [np.cumulative_sum(increment, include_initial=True) for increment in increments]
        )

    @cached_property
    def _cumulative_squares(self) -> list[Array]:
        """Each class's cumulative squared weights. Without clusters no unit is in two cells, so these suffice."""
        squares = (
            np.square(sorted_scores.total_weights / self._weight_scale)
            / sorted_scores.row_attributes.independent_counts
            for sorted_scores in (self.positive, self.negative)
        )
        return [np.cumulative_sum(class_squares, include_initial=True) for class_squares in squares]

    def compute_moments(self, oriented_score: Numeric, counts: Counts) -> Moments:
        """Compute the moments at the threshold `oriented_score`, at which the confusion counts are `counts`."""
        cells = np.stack([counts.tp, counts.fp, counts.fn, counts.tn], axis=-1) / self._weight_scale
        if self._cluster_totals is None:
            (positive_total, fn), (negative_total, tn) = (
                (cumulative[-1], cumulative[sorted_scores.values.searchsorted(oriented_score)])
                for sorted_scores, cumulative in zip(
                    (self.positive, self.negative), self._cumulative_squares, strict=True
                )
            )
            return Moments(
                cells,
                np.stack([positive_total - fn, negative_total - tn, fn, tn], axis=-1)[..., None] * np.eye(4),
                self,
            )
        oriented_scores, cumulative = self._cumulative_products
        fn_fn, fn_tn, tn_tn, fn_p, fn_n, tn_p, tn_n = cumulative[:, oriented_scores.searchsorted(oriented_score)]
        (pp, pn), (_, nn) = (
            np.broadcast_arrays(fn_fn, *row)[1:] for row in self._cluster_totals @ self._cluster_totals.T
        )
        # The products are in the basis P, N, FN, TN. The change of basis uses TP = P - FN and FP = N - TN.
        cross_products = np.moveaxis(
            np.array(
                [[pp, pn, fn_p, tn_p], [pn, nn, fn_n, tn_n], [fn_p, fn_n, fn_fn, fn_tn], [tn_p, tn_n, fn_tn, tn_tn]]
            ),
            (0, 1),
            (-2, -1),
        )
        basis_change = np.array([[1, 0, -1, 0], [0, 1, 0, -1], [0, 0, 1, 0], [0, 0, 0, 1]])
        return Moments(cells, basis_change @ cross_products @ basis_change.T, self)

    def compute_moments_from_masks(self, predicted_positive_masks: Sequence[Array]) -> Moments:
        """Compute the moments of any rule from `predicted_positive_masks`, which has a row mask for each class."""
        class_scores = (self.positive, self.negative)
        terms = [
            (sorted_scores, sorted_scores.total_weights / self._weight_scale * (mask == prediction))
            for prediction in (True, False)
            for sorted_scores, mask in zip(class_scores, predicted_positive_masks, strict=True)
        ]
        cells = np.array([term.sum() for _, term in terms])
        if self._cluster_totals is None:
            return Moments(
                cells,
                np.diag([sum_unit_squares([term], [sorted_scores.row_attributes]) for sorted_scores, term in terms]),
                self,
            )
        cluster_cells = np.array(
            [
                np.bincount(np.asarray(sorted_scores.row_attributes.clusters), term, self._cluster_totals.shape[1])
                for sorted_scores, term in terms
            ]
        )
        return Moments(cells, cluster_cells @ cluster_cells.T, self)


def sum_unit_squares(terms: Sequence[Array], row_attributes: Sequence[RowAttributes]) -> float:
    """Sum `terms` within each sampling unit, and return the sum of the squares.

    Each array of `terms` has one value for each row of the corresponding item of `row_attributes`.
    """
    cluster_codes = [attributes.clusters for attributes in row_attributes if attributes.clusters is not None]
    if cluster_codes:
        return float(np.square(np.bincount(np.concatenate(cluster_codes), np.concatenate(terms))).sum())
    return float(
        sum(
            (np.square(term) / attributes.independent_counts).sum()
            for term, attributes in zip(terms, row_attributes, strict=True)
        )
    )
