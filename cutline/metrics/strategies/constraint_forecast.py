"""Forecast the population value of a recall or specificity that has a lower bound.

A threshold that makes k errors among n cases of a class is adjacent to their (k + 1)-th most extreme score. For any
score distribution, its true error rate then follows Beta(k + 1, n - k).
"""

import math
from dataclasses import dataclass

lazy from scipy.special import betainc, betaincinv

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.registry import RECALL, SPECIFICITY, Metric
from cutline.metrics.curves.survey_design import Moments
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.confidence_intervals import compute_effective_counts
from cutline.metrics.strategies.constraints import Constraint

FORECAST_CONFIDENCE = 0.95
_MIN_EFFECTIVE_SIZE = 20  # smaller estimates are mostly conservative shrinkage, and would bias `expected_value` low


@dataclass(frozen=True)
class ConstraintForecast:
    """The predicted population value of a constrained recall or specificity."""

    constraint: Constraint
    expected_value: float
    lower_confidence_bound: float  # one-sided, at FORECAST_CONFIDENCE
    satisfaction_probability: float  # NaN for clusters, unequal weights or many ties


def compute_exceedance_probability(bound: float, error_count: float, case_count: float) -> float:
    """Return the probability that the true success rate is at least `bound`.

    With `error_count` errors among `case_count` cases, this is P(Binomial(case_count, 1 - bound) > error_count).
    """
    if not 0 < bound < 1 or error_count >= case_count:
        return float(bound <= 0)
    return float(betainc(error_count + 1, case_count - error_count, 1 - bound))


def compute_constraint_forecasts(
    constraints: tuple[Constraint, ...], optimized_metric: Metric, counts: Counts, moments: Moments | None, sweep: Sweep
) -> list[ConstraintForecast]:
    """Return a forecast for each active lower bound on recall or specificity in `constraints`.

    `counts` and `moments` are those of the cut of `sweep` that is best by `optimized_metric`. The Beta distribution
    requires the error count to be fixed in advance, so a constraint that did not determine the threshold has no
    forecast.
    """
    # A rule that predicts a single class for all cases does so on new data too, so it needs no forecast.
    if not (counts.predicted_positives and counts.predicted_negatives):
        return []
    # The effective size depends on the largest individual weights, which aggregated rows do not retain.
    if moments and moments.design.positive.row_attributes.effective_sizes is not None:
        return []
    lower_bounds = [
        constraint
        for constraint in constraints
        if constraint.is_lower_bound and constraint.metric in (RECALL, SPECIFICITY)
    ]
    return [
        _compute_forecast(constraint, counts, moments, sweep)
        for constraint in lower_bounds
        if _is_constraint_active(constraint, optimized_metric if len(constraints) == 1 else None, counts)
    ]


def _is_constraint_active(constraint: Constraint, optimized_metric: Metric | None, counts: Counts) -> bool:
    """Return whether `constraint` determined `counts`. Pass `optimized_metric` if there is no other constraint."""
    assert constraint.metric.fraction_terms
    successes, case_count = constraint.metric.fraction_terms(counts)
    is_opposed_by_objective = optimized_metric is (SPECIFICITY if constraint.metric is RECALL else RECALL)
    return is_opposed_by_objective or not constraint.is_satisfied_by((successes - 1) / case_count)


def _compute_forecast(
    constraint: Constraint, counts: Counts, moments: Moments | None, sweep: Sweep
) -> ConstraintForecast:
    assert constraint.metric.fraction_terms
    successes, case_count = map(float, constraint.metric.fraction_terms(counts))
    success_rate, effective_size, is_exact = successes / case_count, case_count, True
    if moments:
        class_scores = sweep.positive if constraint.metric is RECALL else sweep.negative
        safe_size = sweep.compute_conservative_size(class_scores)
        case_count, is_exact = round(safe_size, 6), math.isclose(safe_size, class_scores.unweighted.total)
        effective_size = (
            case_count
            if is_exact
            else float(compute_effective_counts(constraint.metric.fraction_terms, counts, moments)[1])
        )
    error_count = round(case_count * (1 - success_rate), 6)
    lower_confidence_bound = (
        float(betaincinv(case_count - error_count, error_count + 1, 1 - FORECAST_CONFIDENCE))
        if error_count < case_count
        else 0.0
    )
    satisfaction_probability = (
        compute_exceedance_probability(constraint.bound, error_count, case_count)
        if is_exact and not sweep.is_discrete
        else math.nan
    )
    expected_value = (
        success_rate * effective_size / (effective_size + 1)
        if is_exact or effective_size >= _MIN_EFFECTIVE_SIZE
        else math.nan
    )
    return ConstraintForecast(constraint, expected_value, lower_confidence_bound, satisfaction_probability)
