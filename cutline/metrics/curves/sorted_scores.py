"""One class's scores in ascending order: the data structure behind all counts, AUCs and resamples."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cutline.metrics.inputs.row_attributes import NO_ROW_ATTRIBUTES, RowAttributes
from cutline.utils.arrays import Array, Numeric, map_in_threads, split_into_blocks
from cutline.utils.sorting import sort_with_indices


def compute_cumulative_sum(terms: Array) -> Array:
    """Return the cumulative sum of `terms`, with a leading 0.

    Each float is split into a high part, which sums exactly, and a remainder, so that rounding error does not
    accumulate.
    """
    absolute_total = sum(float(np.abs(terms[block]).sum()) for block in split_into_blocks(len(terms)))
    if terms.dtype.kind != "f" or not absolute_total:
        return np.cumulative_sum(terms, include_initial=True)
    quantum = 2.0 ** (math.ceil(math.log2(absolute_total)) - 50)
    sums, carry = np.zeros(len(terms) + 1), 0j
    for block in split_into_blocks(len(terms)):
        parts = np.empty(len(terms[block]), complex)  # complex, so that one pass sums both parts
        parts.real = np.rint(terms[block] / quantum) * quantum
        parts.imag = terms[block] - parts.real
        parts[0] += carry
        carry = parts.cumsum(out=parts)[-1]
        np.add(parts.real, parts.imag, out=sums[1:][block])
    return sums


_TOP_WEIGHT_FRACTION = 0.1  # of a class's total weight


@dataclass(frozen=True, eq=False)
class SortedScores:
    """One class's oriented scores in ascending order, with their weights and row attributes."""

    values: Array
    weights: Array | None = None  # each row's contribution to a count, above 0; None means 1 each
    row_attributes: RowAttributes = NO_ROW_ATTRIBUTES  # in the order of `values`
    original_sample: SortedScores | None = None  # set if this is a resample

    @classmethod
    def from_scores(cls, scores: Array, row_mask: Array, row_attributes: RowAttributes, negate: bool) -> SortedScores:
        """Sort the `scores` in `row_mask` with their `row_attributes`, negating them first if `negate` is true.

        Rows whose total weight is 0 are dropped.
        """
        if (total_weights := row_attributes.total_weights) is not None:
            row_mask = row_mask & (total_weights > 0)
        values = scores.compress(row_mask)
        if negate:
            np.negative(values, out=values)
        if row_attributes.is_empty:
            values.sort()  # vectorized, and several times as fast as argsort
            return cls(values)
        order, sorted_values = sort_with_indices(values)
        sorted_attributes = row_attributes.select_rows(np.flatnonzero(row_mask)).select_rows(order)
        return cls(sorted_values, sorted_attributes.total_weights, sorted_attributes)

    @property
    def total_weights(self) -> Array:
        """Each row's contribution to a count: `weights`, or ones if that is None."""
        return np.ones(len(self.values)) if self.weights is None else self.weights

    @cached_property
    def _cumulative_weights(self) -> Array | None:
        return None if self.weights is None else compute_cumulative_sum(self.weights)

    def count_before(self, index: Numeric) -> Numeric:
        """Return the weighted number of cases in the rows before `index`."""
        return index if self._cumulative_weights is None else self._cumulative_weights[index]

    @cached_property
    def total(self) -> Numeric:
        """The number of cases: an integer, unless they have sampling weights."""
        return np.asarray(self.count_before(len(self.values))).item()

    @cached_property
    def unweighted(self) -> SortedScores:
        """The observed cases, without sampling weights."""
        return (
            self
            if self.row_attributes.weights is None
            else SortedScores(
                self.values,
                self.row_attributes.counts,
                replace(self.row_attributes, weights=None, clusters=None, amounts=None, effective_sizes=None),
            )
        )

    @cached_property
    def effective_size(self) -> float:
        """Kish's effective sample size, treating each cluster as a single observation."""
        attributes = self.row_attributes
        if not attributes.has_survey_design or not len(self.values):
            return float(self.total)
        weight_fractions = self.total_weights / self.total
        if attributes.clusters is not None:
            return float(1 / np.square(np.bincount(attributes.clusters, weight_fractions)).sum())
        return float(1 / (np.square(weight_fractions) / attributes.independent_counts).sum())

    @cached_property
    def conservative_size(self) -> float:
        """The effective sample size for forecasts, whose few errors may all be in the rows with the largest weights."""
        if self.original_sample:
            return self.original_sample.conservative_size
        return (
            min(self.effective_size, self.total / self.top_decile_weight)
            if self.top_decile_weight
            else self.effective_size
        )

    @cached_property
    def top_decile_weight(self) -> float:
        """The mean sampling weight of the heaviest rows that make up 10% of the total weight; 0 without weights."""
        weights = self.row_attributes.weights
        if weights is None or not len(weights):
            return 0.0
        order = weights.argsort()[::-1]
        top_fractions = np.diff(
            np.minimum(compute_cumulative_sum(self.total_weights[order]) / self.total, _TOP_WEIGHT_FRACTION)
        )
        return float(np.average(weights[order], weights=top_fractions))

    @cached_property
    def cumulative_amounts(self) -> tuple[Array, Array] | None:
        """The cumulative sums of the positive and of the negative amounts, separate so that each is monotonic."""
        if self.row_attributes.amounts is None:
            return None
        amounts = self.total_weights * self.row_attributes.amounts
        gains, losses = (compute_cumulative_sum(clip(amounts, 0.0)) for clip in (np.maximum, np.minimum))
        return gains, losses

    @cached_property
    def _group_indices(self) -> list[Array]:
        """The row indices of each group, indexed by group code."""
        group_codes = self.row_attributes.groups
        assert group_codes is not None
        return np.split(group_codes.argsort(kind="stable"), np.bincount(group_codes).cumsum()[:-1])

    @cached_property
    def _group_cache(self) -> dict[int, SortedScores]:
        return {}

    def select_group(self, group_code: int) -> SortedScores:
        """Return the sorted scores of the rows in the group `group_code`. The result is cached."""
        if group_code not in self._group_cache:
            indices = (
                self._group_indices[group_code] if group_code < len(self._group_indices) else np.array([], np.intp)
            )
            self._group_cache[group_code] = SortedScores(
                self.values[indices],
                None if self.weights is None else self.weights[indices],
                self.row_attributes.select_rows(indices),
                self.original_sample.select_group(group_code) if self.original_sample else None,
            )
        return self._group_cache[group_code]

    def split_amounts(self, oriented_score: Numeric) -> tuple[Numeric, Numeric]:
        """Return the total amount of the cases at or above `oriented_score`, and that of the cases below it."""
        assert self.cumulative_amounts
        (gains, losses), index = self.cumulative_amounts, self.values.searchsorted(oriented_score)
        amount_below = gains[index] + losses[index]
        return gains[-1] + losses[-1] - amount_below, amount_below

    def count_below(self, oriented_score: Numeric) -> Numeric:
        """Return the weighted number of cases strictly below `oriented_score`."""
        return self.count_before(self.values.searchsorted(oriented_score))

    def get_score_at_rank(self, rank: Numeric) -> Numeric:
        """Return the score of the case that has `rank` cases before it."""
        cumulative_weights = self._cumulative_weights
        return (
            self.values[rank]
            if cumulative_weights is None
            else self.values.take(cumulative_weights.searchsorted(rank, "right") - 1, mode="clip")
        )

    def compute_quantiles(self, quantile_count: int) -> Array:
        """Return `quantile_count` evenly spaced order statistics, from the minimum to the maximum."""
        if not len(self.values):
            return self.values
        if isinstance(self.total, float):
            return np.asarray(self.get_score_at_rank(np.linspace(0, self.total, quantile_count)))
        return np.asarray(
            self.get_score_at_rank(np.linspace(0, self.total - 1, quantile_count).round().astype(np.int64))
        )

    def compute_histogram(self, edges: Array, codes: Array, code_count: int) -> Array:
        """Count the cases by score bin (rows) and by their value in `codes` (`code_count` columns).

        The bins are below the first of the ascending `edges`, between each pair of them, and at or above the last.
        """
        bin_lengths = np.diff(self.values.searchsorted(edges), prepend=0, append=len(self.values))
        flat_indices = np.repeat(np.arange(len(bin_lengths)) * code_count, bin_lengths) + codes
        histogram = np.bincount(flat_indices, self.weights, len(bin_lengths) * code_count).reshape(-1, code_count)
        return histogram.astype(np.int64 if self.weights is None else self.weights.dtype)

    def compute_midranks(self, sorted_values: Array) -> Array:
        """Return, for each of `sorted_values`, the number of cases below it plus half of those tied with it."""
        # Searching only the range that `sorted_values` spans keeps the search in the CPU cache.
        start = self.values.searchsorted(sorted_values[0])
        window = self.values[start : self.values.searchsorted(sorted_values[-1], "right")]
        left = right = window.searchsorted(sorted_values)
        if len(window) and (window.take(left, mode="clip") == sorted_values).any():
            right = window.searchsorted(sorted_values, "right")
        return np.asarray((self.count_before(start + left) + self.count_before(start + right)) / 2)

    def sum_over_cases(self, function: Callable[[Array], Array]) -> Numeric:
        """Return the weighted sum of `function(scores)` over the cases, along its last axis.

        `function` receives each distinct score once per block.
        """

        def sum_block(block: slice) -> Numeric:
            values = self.values[block]
            is_new = values[1:] != values[:-1]
            if self.weights is None and is_new.all():
                return function(values).sum(axis=-1)
            run_boundaries = np.flatnonzero(np.concatenate(([True], is_new, [True])))
            case_counts = np.diff(self.count_before(block.start + run_boundaries))
            return (function(values[run_boundaries[:-1]]) * case_counts).sum(axis=-1)

        return sum(map_in_threads(sum_block, split_into_blocks(len(self.values))))

    def select_between(self, lows: Array, highs: Array, stride: int) -> Array:
        """Return every `stride`-th score strictly inside each of the ranges from `lows` to `highs`."""
        starts, stops = self.values.searchsorted(lows, "right"), self.values.searchsorted(highs)
        sizes = np.maximum(-((starts - stops) // stride), 0)
        ends = sizes.cumsum()
        offsets = np.arange(sizes.sum()) * stride
        return np.asarray(self.values[np.repeat(starts - (ends - sizes) * stride, sizes) + offsets])
