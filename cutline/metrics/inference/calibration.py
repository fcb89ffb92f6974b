"""Calibration and decision curve analysis, for scores that are probabilities."""

import math
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt

from cutline.exceptions import InputError
from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.settings import DEFAULT_SETTING
from cutline.metrics.curves.sorted_scores import SortedScores
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.confidence_intervals import compute_proportion_interval
from cutline.utils.arrays import Array, Numeric
from cutline.utils.scalars import ensure_list, validate_number

BIN_COUNT = 10
_WARM_START_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Calibration:
    """The Brier score, the logistic recalibration coefficients and the binned calibration curve."""

    brier: float
    slope: float
    intercept: float  # fitted jointly with the slope
    intercept_at_slope_1: float
    predicted: Array  # this and the next four arrays have one entry per non-empty bin
    observed: Array
    low: Array
    high: Array
    cases: Array
    certain: int  # cases with a probability of exactly 0 or 1; their logit is infinite, so the fits exclude them
    certain_and_wrong: int  # those of them whose label contradicts the probability


@dataclass(frozen=True, eq=False)
class DecisionCurve:
    """Net benefit per case at each threshold, for the model and for treating all. Treating none has 0."""

    thresholds: Array
    model: Array
    treat_all: Array


def has_probability_scores(sweep: Sweep) -> bool:
    """Return whether the scores of `sweep` are all in [0, 1], with higher scores meaning positive."""
    scores_by_class = (sweep.positive, sweep.negative)
    return not sweep.lower_is_positive and all(
        class_scores.values[0] >= 0 and class_scores.values[-1] <= 1 for class_scores in scores_by_class
    )


def convert_percent_to_probability(sweep: Sweep) -> Sweep:
    """Return `sweep` with its scores divided by 100."""
    positive, negative = (
        replace(class_scores, values=class_scores.values / 100) for class_scores in (sweep.positive, sweep.negative)
    )
    return replace(sweep, positive=positive, negative=negative)


def require_probabilities(sweep: Sweep) -> None:
    """Raise `InputError` unless the scores of `sweep` can be probabilities of the positive class."""
    if not has_probability_scores(sweep):
        raise InputError(
            "Calibration and net benefit need probabilities of the positive class, between 0 and 1; or "
            "risks from 0 to 100.",
            "percent",
        )


def calibration(sweep: Sweep) -> Calibration:
    """Compute the Brier score, calibration slope and intercept, and binned calibration curve of `sweep`."""
    require_probabilities(sweep)
    edges: Array = sweep.to_oriented_score([-np.inf, *np.linspace(0, 1, BIN_COUNT + 1)[1:]])

    def aggregate_bins(class_scores: SortedScores) -> tuple[Array, Array]:
        """Return the case count and the score sum of `class_scores` in each bin."""
        boundary_indices = class_scores.values.searchsorted(edges, "right")
        scores = class_scores.values if class_scores.weights is None else class_scores.values * class_scores.weights
        return np.diff(class_scores.count_before(boundary_indices)), np.array(
            [bin_scores.sum(dtype=float) for bin_scores in np.split(scores, boundary_indices[1:-1])]
        )

    (positives, positive_sums), (negatives, negative_sums) = (
        aggregate_bins(sweep.positive),
        aggregate_bins(sweep.negative),
    )
    case_counts = positives + negatives
    is_nonempty = case_counts > 0
    squared_error_sum = sweep.positive.sum_over_cases(
        lambda p: (1 - p.astype(float)) ** 2
    ) + sweep.negative.sum_over_cases(lambda p: p.astype(float) ** 2)
    interior_sweep, unweighted_sweep = (
        Sweep(_exclude_zero_and_one(sweep.positive), _exclude_zero_and_one(sweep.negative)),
        sweep.unweighted,
    )
    intervals = [
        _compute_bin_interval(
            sweep, edges[bin_index], edges[bin_index + 1], positives[bin_index], case_counts[bin_index]
        )
        for bin_index in np.flatnonzero(is_nonempty)
    ]
    intercept, slope = _fit_logistic_regression(interior_sweep, parameter_count=2)
    return Calibration(
        float(squared_error_sum / sweep.total),
        slope,
        intercept,
        _fit_logistic_regression(interior_sweep, parameter_count=1)[0],
        (positive_sums + negative_sums)[is_nonempty] / case_counts[is_nonempty],
        positives[is_nonempty] / case_counts[is_nonempty],
        np.array([low for low, _ in intervals]),
        np.array([high for _, high in intervals]),
        case_counts[is_nonempty],
        certain=unweighted_sweep.total
        - _exclude_zero_and_one(unweighted_sweep.positive).total
        - _exclude_zero_and_one(unweighted_sweep.negative).total,
        certain_and_wrong=int(
            unweighted_sweep.positive.count_before(unweighted_sweep.positive.values.searchsorted(0, "right"))
            + unweighted_sweep.count_cells(1).fp
        ),
    )


def _compute_bin_interval(
    sweep: Sweep, lower_edge: float, upper_edge: float, positives: float, case_count: float
) -> tuple[Numeric, Numeric]:
    moments = sweep.compute_rule_moments(
        lambda class_scores: (class_scores.values > lower_edge) & (class_scores.values <= upper_edge)
    )
    return compute_proportion_interval(
        lambda counts: (counts.tp, counts.predicted_positives),
        Counts(positives, case_count - positives, 0, 0),
        DEFAULT_SETTING,
        moments,
    )


def _exclude_zero_and_one(class_scores: SortedScores) -> SortedScores:
    interior = slice(class_scores.values.searchsorted(0, "right"), class_scores.values.searchsorted(1))
    return SortedScores(
        class_scores.values[interior], None if class_scores.weights is None else class_scores.weights[interior]
    )


def _compute_logit(probabilities: Array) -> Array:
    as_float64 = probabilities.astype(float)
    return np.asarray(np.log(as_float64) - np.log1p(-as_float64))


def _fit_logistic_regression(sweep: Sweep, parameter_count: int) -> tuple[float, float]:
    """Return the intercept and slope of a logistic regression of the label on logit(score), by Newton's method.

    If `parameter_count` is 1, the slope is fixed at 1.
    """
    positive, negative = sweep.positive, sweep.negative
    if not sweep.has_both_classes:
        return math.nan, math.nan
    if parameter_count == 2 and not (
        positive.values[0] < negative.values[-1] and negative.values[0] < positive.values[-1]
    ):
        return math.nan, math.nan
    # Standardize the logits, so that the maximum step size of 1 suits any range of scores.
    logit_quantiles = _compute_logit(
        np.concatenate([class_scores.compute_quantiles(101) for class_scores in (positive, negative)])
    )
    center, scale = float(np.median(logit_quantiles)), float(logit_quantiles.std())
    coefficients = np.array([math.log(positive.total / negative.total), 0.0 if parameter_count == 2 else scale])
    if sweep.row_count > 4 * _WARM_START_ROWS:  # start from a fit to evenly spaced order statistics, to save passes
        subsamples = [
            SortedScores(
                class_scores.compute_quantiles(_WARM_START_ROWS), np.full(_WARM_START_ROWS, class_scores.total)
            )
            for class_scores in (positive, negative)
        ]
        intercept, slope = _fit_logistic_regression(Sweep(subsamples[0], subsamples[1]), parameter_count)
        coefficients = coefficients if math.isnan(slope) else np.array([intercept + slope * center, slope * scale])

    def sum_derivatives(class_scores: SortedScores, label: int) -> Array:
        def compute_derivative_terms(scores: Array) -> Array:
            standardized_logits = (_compute_logit(scores) - center) / (scale or 1)
            probabilities = 0.5 + 0.5 * np.tanh((coefficients[0] + coefficients[1] * standardized_logits) / 2)
            residual, weight = label - probabilities, probabilities * (1 - probabilities)
            return np.array(
                [
                    residual,
                    residual * standardized_logits,
                    weight,
                    weight * standardized_logits,
                    weight * standardized_logits**2,
                ]
            )

        return np.asarray(class_scores.sum_over_cases(compute_derivative_terms) / float(sweep.total))

    for _ in range(200):
        derivatives = sum_derivatives(positive, 1) + sum_derivatives(negative, 0)
        information = derivatives[[[2, 3], [3, 4]]][:parameter_count, :parameter_count]
        if not np.isfinite(information).all() or not np.linalg.det(information) > 0:
            break
        step = np.linalg.solve(information, derivatives[:parameter_count])
        coefficients[:parameter_count] += step / max(
            1.0, np.abs(step).max()
        )  # damped, since a large step can overshoot
        if np.abs(step).max() < 1e-6:  # convergence is quadratic, so the remaining error is about 1e-12
            slope = float(coefficients[1] / scale) if parameter_count == 2 else 1.0
            return float(coefficients[0] - slope * center), slope
    return math.nan, math.nan


def decision_curve(sweep: Sweep, thresholds: npt.ArrayLike | None = None) -> DecisionCurve:
    """Compute the net benefit of `sweep` at `thresholds`, which default to 0.01, 0.02, ..., 0.99."""
    require_probabilities(sweep)
    requested_thresholds = np.arange(1, 100) / 100 if thresholds is None else ensure_list(thresholds)
    thresholds = np.array([validate_number(threshold, "A threshold") for threshold in requested_thresholds])
    if len(out_of_range := thresholds[(thresholds < 0) | (thresholds >= 1)]):
        raise InputError(f"A threshold for net benefit is a probability from 0 to below 1, not {out_of_range[0]:g}.")
    counts, odds = sweep.count_cells(thresholds), thresholds / (1 - thresholds)
    return DecisionCurve(
        thresholds,
        (counts.tp - counts.fp * odds) / sweep.total,
        (sweep.positives - sweep.negatives * odds) / sweep.total,
    )
