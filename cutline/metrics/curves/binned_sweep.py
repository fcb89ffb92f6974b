"""The sweep of out-of-core data, whose confusion counts are exact only between score bins."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import override

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.curves.score_bins import UnresolvedBins
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.utils.arrays import Array, Numeric

MAX_AUC_ERROR = 1e-4  # the error in the AUC that unresolved bins may cause


@dataclass(frozen=True, eq=False, repr=False)
class BinnedSweep(Sweep):
    """A sweep in which the cases of each unresolved bin have the bin's lowest oriented score."""

    unresolved_bins: UnresolvedBins = field(kw_only=True)

    @override
    def require_exact_counts(self, find_oriented_scores: Callable[[], Numeric]) -> None:
        self.unresolved_bins.require_exact_counts(find_oriented_scores())

    @override
    def request_exact_scores(self, low: float, high: float) -> bool:
        bins = self.unresolved_bins
        lower_edges = bins.lower_edges[(bins.upper_edges >= low) & (bins.lower_edges <= high)]
        bins.request_refinement(lower_edges)
        return not len(lower_edges)

    @override
    def count_cells(self, threshold: Numeric) -> Counts:
        counts = super().count_cells(threshold)
        oriented_scores = np.atleast_1d(self.to_oriented_score(threshold))
        self.unresolved_bins.require_exact_counts(oriented_scores[self.unresolved_bins.is_inside_bin(oriented_scores)])
        return counts

    @override
    def snap_thresholds(self, thresholds: Array) -> Array:
        def is_inside_bin(values: Array) -> Array:
            return self.unresolved_bins.is_inside_bin(self.to_oriented_score(values))

        bin_edges = [float(f"{threshold:.4g}") for threshold in thresholds]  # edges have four significant digits
        thresholds = np.where(is_inside_bin(thresholds), bin_edges, thresholds)
        return np.asarray(thresholds[~is_inside_bin(thresholds)])

    @override
    def _find_finite_range(self) -> tuple[float, float]:
        lowest, highest = super()._find_finite_range()
        return lowest, self.unresolved_bins.get_upper_edge(highest)

    @override
    def _find_adjacent_scores(self, oriented_score: Numeric) -> tuple[float, float]:
        low, high = super()._find_adjacent_scores(oriented_score)
        # A bin's edges are those of all its rows, so the scores of one group may not reach them.
        self.unresolved_bins.request_refinement([low, high])
        return self.unresolved_bins.get_upper_edge(low), high

    @property
    @override
    def average_precision_error_bound(self) -> float:
        """The maximum error of `average_precision`: in an unresolved bin, the positives may rank first or last."""
        oriented_scores = self.list_oriented_scores()
        counts, is_unresolved = (
            self.compute_counts(oriented_scores),
            self.unresolved_bins.contains_scores(oriented_scores[:-1]),
        )
        max_tp, min_tp, min_fp, max_fp = counts.tp[:-1], counts.tp[1:], counts.fp[1:], counts.fp[:-1]
        with np.errstate(invalid="ignore"):
            precision_range = np.nan_to_num(max_tp / (max_tp + min_fp) - min_tp / (min_tp + max_fp), nan=1)
        return float(((max_tp - min_tp) * precision_range)[is_unresolved].sum() / self.positives)

    @override
    def compute_auc_error_bound(self) -> float:
        """Return the maximum error of `auc`, and require narrower bins if it reaches `MAX_AUC_ERROR`.

        Pairs inside an unresolved bin count as ties, so each is wrong by at most 1/2.
        """
        oriented_scores = self.list_oriented_scores()
        counts, is_unresolved = (
            self.compute_counts(oriented_scores),
            self.unresolved_bins.contains_scores(oriented_scores[:-1]),
        )
        positive_fractions = np.diff(counts.fn) / self.positives
        negative_fractions = np.diff(counts.tn) / self.negatives
        error_bound = float((positive_fractions * negative_fractions)[is_unresolved].sum() / 2)
        # Once no bin holds more than a fraction f of both classes, the bound is less than f.
        if error_bound >= MAX_AUC_ERROR:
            self.unresolved_bins.require_exact_counts(
                oriented_scores[:-1][np.minimum(positive_fractions, negative_fractions) > 0.9 * MAX_AUC_ERROR]
            )
        return error_bound
