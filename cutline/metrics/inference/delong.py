"""Confidence interval of the AUC and paired test of two AUCs, from DeLong's variance, in O(n log n)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import numpy.typing as npt
lazy from scipy.special import stdtr

from cutline.metrics.curves.from_arrays import validate_arrays
from cutline.metrics.curves.sorted_scores import SortedScores
from cutline.metrics.curves.survey_design import compute_small_sample_factor, shrink_variance, sum_unit_squares
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.confidence_intervals import DEFAULT_Z, Estimate
from cutline.metrics.inputs.row_attributes import RowAttributes
from cutline.utils.arrays import BLOCK_SIZE, Array, map_in_threads, split_into_blocks
from cutline.utils.sorting import sort_with_indices

# Shrinkage weight of a misranked case for a correlation, relative to its weight for a variance. Tuned by simulation.
_CORRELATION_WEIGHT = 10


@dataclass(frozen=True)
class AucEstimate(Estimate):
    """An AUC with its confidence interval."""

    delong: Estimate = field(default=Estimate(math.nan), repr=False)  # DeLong's Wald interval, as in pROC
    standard_error: float = field(default=math.nan, repr=False)  # from DeLong's variance
    error_bound: float = field(default=0.0, repr=False)  # maximum error in `value` due to score binning


def _compute_bessel_correction(class_scores: SortedScores) -> float:
    """Return n / (n - 1), where n is the number of clusters in `class_scores`, or of cases if unclustered."""
    cluster_codes = class_scores.row_attributes.clusters
    unit_count = (
        class_scores.unweighted.total if cluster_codes is None else np.count_nonzero(np.bincount(cluster_codes))
    )
    return float(unit_count / (unit_count - 1)) if unit_count > 1 else math.nan


def _compute_auc_variance(sweep: Sweep) -> float:
    """Return the variance of the AUC: DeLong's, Obuchowski's with clusters, or the linearized one with weights."""
    class_arguments = ((sweep.positive, sweep.negative, sweep.auc), (sweep.negative, sweep.positive, 1 - sweep.auc))

    def compute_class_variance(class_scores: SortedScores, other_scores: SortedScores, mean_placement: float) -> float:
        squared_deviations = class_scores.sum_over_cases(
            lambda oriented_scores: (
                (other_scores.compute_midranks(oriented_scores) / other_scores.total - mean_placement) ** 2
            )
        )
        return float(squared_deviations / class_scores.total**2 * _compute_bessel_correction(class_scores))

    def compute_influence(class_scores: SortedScores, other_scores: SortedScores, mean_placement: float) -> Array:
        placements = np.concatenate(
            [
                other_scores.compute_midranks(class_scores.values[block])
                for block in split_into_blocks(len(class_scores.values))
            ]
        )
        return np.asarray(
            (placements / other_scores.total - mean_placement)
            * class_scores.total_weights
            / class_scores.total
            * math.sqrt(_compute_bessel_correction(class_scores))
        )

    if not sweep.design:
        return sum(compute_class_variance(*arguments) for arguments in class_arguments)
    return sweep.design.sum_unit_squares(
        (compute_influence(*class_arguments[0]), -compute_influence(*class_arguments[1]))
    )


def _compute_model_variance(auc: float, positives: float, negatives: float) -> float:
    """Return the Hanley-McNeil variance of `auc`, in Newcombe's form, which is symmetric in the class sizes."""
    shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
    return auc * (1 - auc) / (positives * negatives) * (1 + ((positives + negatives) / 2 - 1) * shape)


def _bisect_boundary(is_within: Callable[[float], bool], inside: float, outside: float) -> float:
    for _ in range(50):
        midpoint = (inside + outside) / 2
        inside, outside = (midpoint, outside) if is_within(midpoint) else (inside, midpoint)
    return inside


def _compute_small_sample_factor(sweep: Sweep) -> float:
    """Return the divisor that inflates the variance if `sweep` has few clusters, or a few dominant weights."""
    if not sweep.design:
        return 1.0
    if sweep.design.cluster_count:
        return compute_small_sample_factor(sweep.design.cluster_count)
    scores_by_class = (sweep.positive, sweep.negative)
    return min(
        compute_small_sample_factor(class_scores.conservative_size)
        / compute_small_sample_factor(class_scores.unweighted.total)
        for class_scores in scores_by_class
    )


def auc_interval(sweep: Sweep) -> AucEstimate:
    """Compute the AUC of `sweep` with its 95% confidence interval.

    This is Newcombe's score interval, scaled by the ratio of the observed variance to the variance that it assumes.
    """
    auc = sweep.auc
    variance = _compute_auc_variance(sweep) if sweep.has_both_classes else math.nan
    if math.isnan(variance):
        return AucEstimate(auc, delong=Estimate(auc))
    effective_sizes = sweep.positive.effective_size, sweep.negative.effective_size
    model_variance = _compute_model_variance(auc, *effective_sizes)
    variance_ratio = variance / model_variance if model_variance > 0 else 1.0
    variance_scale = float(shrink_variance(variance_ratio, 1.0, min(effective_sizes) * min(auc, 1 - auc)))
    variance_scale /= _compute_small_sample_factor(sweep)

    def is_within(candidate: float) -> bool:
        return (auc - candidate) ** 2 <= DEFAULT_Z**2 * variance_scale * _compute_model_variance(
            candidate, *effective_sizes
        )

    half_width = DEFAULT_Z * math.sqrt(variance)
    wald_interval = Estimate(auc, max(0.0, auc - half_width), min(1.0, auc + half_width))
    return AucEstimate(
        auc,
        _bisect_boundary(is_within, auc, 0.0),
        _bisect_boundary(is_within, auc, 1.0),
        wald_interval,
        math.sqrt(variance),
        sweep.compute_auc_error_bound(),
    )


@dataclass(frozen=True)
class PairedTest:
    """The result of a two-sided paired test of two AUCs."""

    difference: Estimate  # the first AUC minus the second
    z: float
    p: float


def compute_placements(oriented_scores: Array, other_scores: SortedScores) -> Array:
    """Return the fraction of `other_scores` below each of `oriented_scores`, in input order. Ties count as 1/2."""
    (order, sorted_values), placements = sort_with_indices(oriented_scores), np.empty(len(oriented_scores))
    for block in split_into_blocks(len(oriented_scores)):
        placements[order[block]] = other_scores.compute_midranks(sorted_values[block]) / other_scores.total
    return placements


def _compute_difference_variance(
    sweeps: tuple[Sweep, Sweep],
    scores: tuple[Array, Array],
    class_masks: tuple[Array, Array],
    row_attributes: RowAttributes,
) -> float:
    terms, class_attributes = [], [row_attributes.select_rows(class_mask) for class_mask in class_masks]
    class_pairs = [(sweep.positive, sweep.negative) for sweep in sweeps]
    for class_index, (class_mask, sign) in enumerate(zip(class_masks, (1, -1), strict=True)):
        jobs = [
            (sweep.orient_scores(values[class_mask]), pair[1 - class_index])
            for sweep, values, pair in zip(sweeps, scores, class_pairs, strict=True)
        ]
        differences, second_placements = map_in_threads(
            lambda job: compute_placements(*job), jobs, use_threads=len(class_mask) > BLOCK_SIZE
        )
        differences -= second_placements
        class_scores, total_weights = class_pairs[0][class_index], class_attributes[class_index].total_weights
        differences -= np.average(differences, weights=total_weights)
        differences *= (1 if total_weights is None else total_weights) * (
            sign * math.sqrt(_compute_bessel_correction(class_scores)) / class_scores.total
        )
        terms.append(differences)
    return sum_unit_squares(terms, class_attributes)


def compare_aucs(
    sweeps: tuple[Sweep, Sweep],
    aucs: tuple[AucEstimate, AucEstimate],
    scores: tuple[Array, Array],
    class_masks: tuple[Array, Array],
    row_attributes: RowAttributes,
) -> PairedTest:
    """Test the difference between the two `aucs`, which were computed from `sweeps`.

    `scores` holds the two score columns, and `row_attributes` their weights and clusters. `class_masks` selects the
    positive and the negative rows, which must be the rows of both sweeps.
    """
    difference = aucs[0].value - aucs[1].value
    if math.isnan(aucs[0].low):
        return PairedTest(Estimate(difference), math.nan, math.nan)
    standard_error = math.sqrt(_compute_difference_variance(sweeps, scores, class_masks, row_attributes))
    z = difference / standard_error if standard_error > 1e-15 else math.nan if difference else 0.0
    return PairedTest(_compute_difference_interval(aucs, standard_error, sweeps[0]), z, _compute_p_value(z, sweeps[0]))


def _compute_p_value(z: float, sweep: Sweep) -> float:
    if all(
        math.isclose(class_scores.effective_size, class_scores.unweighted.total)
        for class_scores in (sweep.positive, sweep.negative)
    ):
        return math.erfc(abs(z) / math.sqrt(2))
    return float(2 * stdtr(max(1, min(sweep.positive.effective_size, sweep.negative.effective_size) - 1), -abs(z)))


def _compute_difference_interval(
    aucs: tuple[AucEstimate, AucEstimate], standard_error: float, sweep: Sweep
) -> Estimate:
    """Return the difference of `aucs` with its MOVER (square-and-add) interval.

    The correlation of the AUCs is shrunk towards 0, more strongly when few cases are misranked.
    """
    first, second = aucs
    standard_errors = [auc.standard_error for auc in aucs]
    sample_correlation = (
        (standard_errors[0] ** 2 + standard_errors[1] ** 2 - standard_error**2)
        / (2 * standard_errors[0] * standard_errors[1])
        if all(standard_errors)
        else 0.0
    )
    misranked_count = min(sweep.positive.effective_size, sweep.negative.effective_size) * min(
        min(auc.value, 1 - auc.value) for auc in aucs
    )
    correlation = 1 - float(
        shrink_variance(1 - max(-1.0, min(1.0, sample_correlation)), 1.0, _CORRELATION_WEIGHT * misranked_count)
    )

    def combine_margins(first_margin: float, second_margin: float) -> float:
        return math.sqrt(max(0.0, first_margin**2 + second_margin**2 - 2 * correlation * first_margin * second_margin))

    difference = first.value - second.value
    lower_margin, upper_margin = (
        combine_margins(first.value - first.low, second.high - second.value),
        combine_margins(first.high - first.value, second.value - second.low),
    )
    return Estimate(difference, difference - lower_margin, difference + upper_margin)


def delong_test(
    y_true: npt.ArrayLike,
    first: npt.ArrayLike,
    second: npt.ArrayLike,
    *,
    positive: object = None,
    counts: npt.ArrayLike | None = None,
    weights: npt.ArrayLike | None = None,
    clusters: npt.ArrayLike | None = None,
) -> PairedTest:
    """Test whether the scores `first` and `second` differ in AUC for the same labels `y_true`.

    Negate a score for which lower is positive. `positive`, `counts`, `weights` and `clusters` are as in `sweep`.
    """
    row_arrays = {"counts": counts, "weights": weights, "clusters": clusters}
    is_positive, (first_scores, second_scores), row_attributes = validate_arrays(
        y_true, {"first": first, "second": second}, positive, row_arrays
    )
    sweeps = (
        Sweep.from_arrays(first_scores, is_positive, ~is_positive, row_attributes, False),
        Sweep.from_arrays(second_scores, is_positive, ~is_positive, row_attributes, False),
    )
    return compare_aucs(
        sweeps,
        (auc_interval(sweeps[0]), auc_interval(sweeps[1])),
        (first_scores, second_scores),
        (is_positive, ~is_positive),
        row_attributes,
    )
