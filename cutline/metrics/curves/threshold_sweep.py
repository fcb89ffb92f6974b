"""Exact confusion counts at every threshold of one score.

Internally, higher always means more positive: scores are negated if `lower_is_positive`. Such a value is an *oriented
score*, and a cut at an oriented score predicts positive for the cases at or above it. Thresholds are in the user's
units.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cutline.exceptions import InputError, quote_value
from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.score_bins import UnresolvedBins
from cutline.metrics.curves.sorted_scores import SortedScores
from cutline.metrics.curves.survey_design import Moments, SurveyDesign
from cutline.metrics.inputs.grouping import Grouping
from cutline.metrics.inputs.row_attributes import RowAttributes
from cutline.metrics.inputs.score_scale import NUMERIC_SCALE, ScoreScale
from cutline.utils.arrays import BLOCK_SIZE, MIN_THREADED_ROWS, Array, Numeric, map_in_threads, raise_mmap_threshold
from cutline.utils.number_format import find_shortest_between


def get_comparison_operator(lower_is_positive: bool) -> str:
    """Return the operator that selects predicted positives: "<=" if `lower_is_positive`, otherwise ">="."""
    return "<=" if lower_is_positive else ">="


def cast_threshold(threshold: Numeric, dtype: np.dtype) -> Array:
    """Cast `threshold` to the scores' `dtype`, so that counts match the user's own float32 comparison."""
    with np.errstate(over="ignore"):
        return np.asarray(threshold, dtype)


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """The sorted scores of both classes, from which the confusion counts at any threshold are computed.

    This class is for two classes whose scores are all known. `BinnedSweep` and `MulticlassSweep` are the other kinds.
    """

    positive: SortedScores
    negative: SortedScores
    lower_is_positive: bool = False
    scale: ScoreScale = NUMERIC_SCALE
    grouping: Grouping | None = None  # maps the rows' group codes to names
    weights_by_class: bool = False  # whether each class was sampled separately, as in a case-control study
    class_names: tuple[str, ...] = field(default=(), init=False)  # set by `MulticlassSweep`
    unresolved_bins: UnresolvedBins | None = field(default=None, init=False)  # set by `BinnedSweep`

    @classmethod
    def from_arrays(
        cls,
        scores: Array,
        positive_mask: Array,
        negative_mask: Array,
        row_attributes: RowAttributes,
        lower_is_positive: bool,
        **fields: Any,
    ) -> Self:
        """Build a sweep from validated `scores` and `row_attributes`.

        `positive_mask` and `negative_mask` select each class's rows. `lower_is_positive` and `fields` become
        the fields of the same names.
        """
        raise_mmap_threshold()
        positive, negative = map_in_threads(
            lambda row_mask: SortedScores.from_scores(scores, row_mask, row_attributes, lower_is_positive),
            [positive_mask, negative_mask],
            use_threads=len(scores) > MIN_THREADED_ROWS,
        )
        return cls(positive, negative, lower_is_positive, **fields)

    def __repr__(self) -> str:
        return (
            f"<Sweep of {self.unweighted.positives:,} positive and {self.unweighted.negatives:,} negative "
            f"cases, rule {self.comparison_operator}>"
        )

    @property
    def positives(self) -> Numeric:
        """The weighted number of positive cases."""
        return self.positive.total

    @property
    def negatives(self) -> Numeric:
        """The weighted number of negative cases."""
        return self.negative.total

    @property
    def total(self) -> Numeric:
        """The weighted number of cases."""
        return self.positives + self.negatives

    @cached_property
    def unweighted(self) -> Sweep:
        """The sweep of the observed cases, without sampling weights."""
        return replace(self, positive=self.positive.unweighted, negative=self.negative.unweighted)

    @property
    def required_grouping(self) -> Grouping:
        """The value of `grouping`. Accessing it raises `InputError` if that is None."""
        if not self.grouping:
            raise InputError("A threshold for each group needs a column of groups.", "group")
        return self.grouping

    @cached_property
    def groups(self) -> dict[str, Sweep]:
        """The sweep of each group that has cases, by group name."""
        sweeps = {
            name: replace(self, positive=self.positive.select_group(code), negative=self.negative.select_group(code))
            for code, name in enumerate(self.required_grouping.names)
        }
        return {name: sweep for name, sweep in sweeps.items() if sweep.row_count}

    @property
    def is_weighted(self) -> bool:
        """Whether the cases have sampling weights."""
        return self.positive.row_attributes.weights is not None

    def compute_conservative_size(self, sorted_scores: SortedScores) -> float:
        """Return the effective sample size that a guarantee may assume for `sorted_scores`, one of the two classes.

        Unless `weights_by_class` is set, an unobserved case of this class may weigh as much as those of the other
        class.
        """
        other_class = self.negative if sorted_scores is self.positive else self.positive
        sorted_scores, other_class = (
            sorted_scores.original_sample or sorted_scores,
            other_class.original_sample or other_class,
        )
        if self.weights_by_class or not other_class.top_decile_weight:
            return sorted_scores.conservative_size
        return min(sorted_scores.conservative_size, float(sorted_scores.total / other_class.top_decile_weight))

    @cached_property
    def design(self) -> SurveyDesign | None:
        """The survey design, or None if the cases are neither clustered nor weighted."""
        return SurveyDesign(self.positive, self.negative) if self.positive.row_attributes.has_survey_design else None

    def compute_moments(self, threshold: Numeric) -> Moments | None:
        """Return the moments of the counts at `threshold`, or None if the cases are neither clustered nor weighted."""
        return (
            self.design.compute_moments(self.to_oriented_score(threshold), self.count_cells(threshold))
            if self.design
            else None
        )

    def compute_rule_moments(self, predict_positive: Callable[[SortedScores], Array]) -> Moments | None:
        """Return the moments of any rule's counts, or None if the cases are neither clustered nor weighted.

        `predict_positive` takes one class's sorted scores, and returns the mask of its rows that are predicted
        positive.
        """
        return (
            self.design.compute_moments_from_masks([predict_positive(self.positive), predict_positive(self.negative)])
            if self.design
            else None
        )

    @property
    def baselines(self) -> dict[str, Counts]:
        """The counts of baseline classifiers that ignore the score, by name."""
        return self.count_cells(self.orient_scores(-math.inf)).baselines

    @property
    def row_count(self) -> int:
        """The number of rows in both classes, regardless of their counts and weights."""
        return len(self.positive.values) + len(self.negative.values)

    @property
    def has_both_classes(self) -> bool:
        """Whether there are both positive and negative cases."""
        return bool(self.positives and self.negatives)

    @property
    def is_usable(self) -> bool:
        """Whether there are enough cases to evaluate a rule."""
        return self.has_both_classes

    def adapt_setting(self, setting: Setting) -> Setting:
        """Return `setting`, adapted to this kind of sweep."""
        return setting

    def draw_class_sizes(self, rng: np.random.Generator) -> list[int]:
        """Return the numbers of positive and negative cases in a resample. They are fixed, so `rng` is not used."""
        return [self.positive.unweighted.total, self.negative.unweighted.total]

    def stratify_clusters(self, clusters_by_class: list[Array]) -> list[Array]:
        """Return the strata in which to resample clusters, so that every resample has both classes.

        `clusters_by_class` holds the codes of the clusters with only positive rows, only negative rows, and both.
        """
        return clusters_by_class

    def scale_to_sample(self, counts: Counts) -> Counts:
        """Scale `counts`, which are of a subset of the cases, to the class sizes of this sweep."""
        return counts.scale_classes(self.positives / counts.positives, self.negatives / counts.negatives)

    def require_exact_counts(self, find_oriented_scores: Callable[[], Numeric]) -> None:
        """Ensure that the individual scores are known around the result of `find_oriented_scores`.

        All scores are known here, so the function, which may be slow, is not called.
        """

    def request_exact_scores(self, low: float, high: float) -> bool:
        """Request the individual oriented scores from `low` to `high`, and return whether they are already known."""
        return True

    @property
    def comparison_operator(self) -> str:
        """The operator that selects predicted positives: ">=" or "<="."""
        return get_comparison_operator(self.lower_is_positive)

    def format_threshold(self, threshold: float) -> str:
        """Format `threshold` on this sweep's score scale."""
        return self.scale.format_threshold(threshold, self.lower_is_positive)

    def orient_scores(self, values: Numeric) -> Numeric:
        """Convert `values` from scores to oriented scores, or back: negate them if `lower_is_positive`."""
        return 0 - values if self.lower_is_positive else values

    def to_oriented_score(self, threshold: Numeric) -> Numeric:
        """Convert `threshold` to an oriented score in the scores' dtype."""
        return self.orient_scores(cast_threshold(threshold, self.positive.values.dtype))

    def at(self, threshold: Numeric) -> Counts:
        """Return the confusion counts at `threshold`, or arrays of counts if it is an array."""
        return self.count_cells(threshold)

    def count_cells(self, threshold: Numeric) -> Counts:
        """Return the four cells at `threshold`, which every kind of sweep has, even if `at` names them otherwise."""
        try:
            oriented_score = self.to_oriented_score(threshold)
        except TypeError, ValueError:
            oriented_score = math.nan
        if np.isnan(oriented_score).any():
            raise InputError(f"A threshold must be a number, not {quote_value(threshold)}.")
        counts = self.compute_counts(oriented_score)
        return counts if np.ndim(oriented_score) else counts.map_cells(lambda cell: np.asarray(cell).item())

    def snap_thresholds(self, thresholds: Array) -> Array:
        """Return `thresholds`, each moved to a nearby value with exact counts, or dropped if there is none."""
        return thresholds

    def compute_counts(self, oriented_score: Numeric) -> Counts:
        """Return the confusion counts at `oriented_score`, a scalar or an array, without validating it."""
        fn, tn = self.positive.count_below(oriented_score), self.negative.count_below(oriented_score)
        return Counts(self.positives - fn, self.negatives - tn, fn, tn, self._compute_amounts(oriented_score))

    def _compute_amounts(self, oriented_score: Numeric) -> Counts | None:
        if self.positive.row_attributes.amounts is None:
            return None
        (tp, fn), (fp, tn) = self.positive.split_amounts(oriented_score), self.negative.split_amounts(oriented_score)
        return Counts(tp, fp, fn, tn)

    def list_oriented_scores(self, stride: int = 1) -> Array:
        """Return every `stride`-th oriented score of each class, distinct and ascending, followed by infinity.

        As thresholds, they range from predicting every case positive to predicting none.
        """
        sentinel = np.array([np.inf], self.positive.values.dtype)
        return merge_unique(self.positive.values[::stride], self.negative.values[::stride], sentinel)

    @cached_property
    def cached_curve(self) -> tuple[Array, Counts]:
        """Every distinct oriented score, and the counts at each. It stays in memory, so use it for small samples."""
        oriented_scores = self.list_oriented_scores()
        return oriented_scores, self.compute_counts(oriented_scores)

    def curve(self) -> tuple[Array, Counts]:
        """Return every distinct score as a threshold, with the counts at each.

        The thresholds range from predicting every case positive to predicting none.
        """
        return self.compute_cell_curve()

    def compute_cell_curve(self) -> tuple[Array, Counts]:
        """Return the thresholds of `curve`, with the four cells of `count_cells`."""
        chunk_edges = self.list_oriented_scores(BLOCK_SIZE)[1:-1] if self.row_count > BLOCK_SIZE else np.array([])

        def split_into_chunks(values: Array) -> list[slice]:
            return [
                slice(*start_and_stop)
                for start_and_stop in itertools.pairwise(
                    [0, *values.searchsorted(chunk_edges.astype(values.dtype)), len(values)]
                )
            ]

        slice_pairs = zip(split_into_chunks(self.positive.values), split_into_chunks(self.negative.values), strict=True)
        chunks = list(map_in_threads(self._merge_chunk, list(slice_pairs), self.row_count > MIN_THREADED_ROWS))
        sentinel = (np.array([np.inf], self.positive.values.dtype), [self.positives], [self.negatives])
        oriented_scores, fn, tn = map_in_threads(
            np.concatenate, list(zip(*chunks, sentinel, strict=True)), self.row_count > 16 * BLOCK_SIZE
        )
        return self.orient_scores(oriented_scores), Counts(
            self.positives - fn, self.negatives - tn, fn, tn, self._compute_amounts(oriented_scores)
        )

    def _merge_chunk(self, slices: tuple[slice, slice]) -> tuple[Array, Array, Array]:
        """Return the distinct oriented scores in both classes' `slices`, and each class's case count below them."""
        positive_slice, negative_slice = slices
        chunk_scores = np.concatenate((self.positive.values[positive_slice], self.negative.values[negative_slice]))
        order = chunk_scores.argsort(kind="stable")  # a single merge, as both halves are sorted
        merged_scores = chunk_scores.take(order)
        is_first = _mark_first_occurrences(merged_scores)
        first_indices = slice(len(chunk_scores)) if is_first.all() else np.flatnonzero(is_first)
        positives_before = np.cumulative_sum(order < positive_slice.stop - positive_slice.start, include_initial=True)[
            first_indices
        ]
        return (
            merged_scores[first_indices],
            self.positive.count_before(positive_slice.start + positives_before),
            self.negative.count_before(
                np.arange(negative_slice.start, negative_slice.start + len(chunk_scores))[first_indices]
                - positives_before
            ),
        )

    @cached_property
    def finite_range(self) -> tuple[float, float]:
        """The lowest and the highest finite oriented score."""
        return self._find_finite_range()

    def _find_finite_range(self) -> tuple[float, float]:
        extremes: list[float] = []
        for values in (self.positive.values, self.negative.values):
            infinity = values.dtype.type(np.inf)
            finite_values = values[values.searchsorted(-infinity, "right") : values.searchsorted(infinity)]
            extremes += [*finite_values[:1].tolist(), *finite_values[-1:].tolist()]
        return min(extremes, default=0.0), max(extremes, default=0.0)

    @cached_property
    def interquartile_span(self) -> float:
        """The width of the range that covers both classes' interquartile ranges; 0 if that is not finite."""
        quartiles = np.concatenate(
            [sorted_scores.compute_quantiles(5)[1:4] for sorted_scores in (self.positive, self.negative)]
        ).tolist()
        width = float(max(quartiles) - min(quartiles))
        return width if math.isfinite(width) else 0.0

    @cached_property
    def is_discrete(self) -> bool:
        """Whether most cases have one of a few distinct scores, as with ratings."""
        return len(merge_unique(self.positive.compute_quantiles(101), self.negative.compute_quantiles(101))) < min(
            30, self.unweighted.total / 2
        )

    def find_equivalent_threshold(self, oriented_score: Numeric) -> float:
        """Return the shortest decimal threshold that makes the same predictions as `oriented_score`.

        On a discrete scale, return the first level that is predicted positive.
        """
        return self.find_threshold_between(*self._find_adjacent_scores(oriented_score))

    def _find_adjacent_scores(self, oriented_score: Numeric) -> tuple[float, float]:
        """Return the highest oriented score below `oriented_score`, and the lowest at or above it."""
        low, high = -math.inf, math.inf
        for values in (self.positive.values, self.negative.values):
            index = values.searchsorted(oriented_score)
            low = max(low, float(values[index - 1])) if index else low
            high = min(high, float(values[index])) if index < len(values) else high
        return low, high

    def find_threshold_between(self, low: float, high: float) -> float:
        """Return a threshold between the adjacent oriented scores `low` and `high` that makes only `high` positive."""
        if float(self.orient_scores(high)) in self.scale.levels:
            return float(self.orient_scores(high))
        if math.isinf(low) or math.isinf(high):
            if high == -math.inf:
                return float(self.orient_scores(high))
            # Replace an infinite end of the interval with a value slightly beyond the range of the data.
            lowest, highest = self.finite_range
            margin = (highest / 50 - lowest / 50) or abs(highest) or 1.0
            precision = 8 * float(np.finfo(self.positive.values.dtype).eps)
            low = lowest - max(margin, abs(lowest) * precision) if math.isinf(low) else low
            high = highest + max(margin, abs(highest) * precision) if math.isinf(high) else high
        return float(self.orient_scores(find_shortest_between(low, high, self.positive.values.dtype.type)))

    @cached_property
    def auc(self) -> float:
        """The ROC AUC: the probability that a positive case outranks a negative one, with ties counted as half."""
        if not self.has_both_classes:
            return math.nan
        pair_count = self.positives * self.negatives
        if len(self.positive.values) <= len(self.negative.values):
            return float(self.positive.sum_over_cases(self.negative.compute_midranks) / pair_count)
        return float((pair_count - self.negative.sum_over_cases(self.positive.compute_midranks)) / pair_count)

    @cached_property
    def average_precision(self) -> float:
        """The mean, over the positive cases, of the precision at a threshold equal to the case's score."""

        def compute_precision(oriented_scores: Array) -> Array:
            counts = self.compute_counts(oriented_scores)
            return np.asarray(counts.tp / counts.predicted_positives)

        return float(self.positive.sum_over_cases(compute_precision) / self.positives) if self.positives else math.nan

    @property
    def average_precision_error_bound(self) -> float:
        """The maximum error of `average_precision` that is due to score binning."""
        return 0.0

    def compute_auc_error_bound(self) -> float:
        """Return the maximum error of `auc` that is due to score binning."""
        return 0.0


def _mark_first_occurrences(sorted_values: Array) -> Array:
    is_first = np.ones(len(sorted_values), bool)
    np.not_equal(sorted_values[1:], sorted_values[:-1], out=is_first[1:])
    return is_first


def merge_unique(*arrays: Array) -> Array:
    """Return the distinct values of all `arrays`, in ascending order."""
    values = np.concatenate(arrays)
    values.sort()
    return values.compress(_mark_first_occurrences(values))
