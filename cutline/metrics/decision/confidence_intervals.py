"""Confidence intervals, 95% by default, for any metric at one threshold or at an array of thresholds."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
lazy from scipy.special import betaincinv

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.registry import GREY_FRACTION, Metric
from cutline.metrics.classification.settings import DEFAULT_SETTING, Setting
from cutline.metrics.curves.survey_design import UNIT_CELLS, Moments
from cutline.utils.arrays import Numeric


def compute_z_score(setting: Setting) -> float:
    """Return the standard normal critical value for the tail probability of `setting`."""
    return NormalDist().inv_cdf(1 - setting.tail)


DEFAULT_TAIL, DEFAULT_Z = DEFAULT_SETTING.tail, compute_z_score(DEFAULT_SETTING)

FractionTerms = Callable[[Counts], tuple[Numeric, Numeric]]  # returns a numerator and a denominator
# Every metric is a function of these: recall, the false positive rate and prevalence.
_BASE_PROPORTIONS: tuple[FractionTerms, ...] = (
    lambda c: (c.tp, c.positives),
    lambda c: (c.fp, c.negatives),
    lambda c: (c.positives, c.total),
)


@dataclass(frozen=True)
class Estimate:
    """A point estimate and its 95% confidence interval. NaN means undefined."""

    value: float
    low: float = math.nan
    high: float = math.nan


def compute_binomial_interval(successes: Numeric, trials: Numeric, setting: Setting) -> tuple[Numeric, Numeric]:
    """Compute the Wilson or Clopper-Pearson interval, as `setting` selects, for `successes` in `trials`."""
    successes, trials, z, tail = (
        np.asarray(successes, float),
        np.asarray(trials, float),
        compute_z_score(setting),
        setting.tail,
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        if setting.interval == "exact":
            low, high = (
                betaincinv(successes, trials - successes + 1, tail),
                betaincinv(successes + 1, trials - successes, 1 - tail),
            )
        else:
            center, half_width = successes + z**2 / 2, z * np.sqrt(successes * (trials - successes) / trials + z**2 / 4)
            low, high = (center - half_width) / (trials + z**2), (center + half_width) / (trials + z**2)
    return np.where(successes == 0, 0.0, low), np.where(successes == trials, 1.0, high)


def compute_confidence_interval(
    metric: Metric, counts: Counts, setting: Setting = DEFAULT_SETTING, moments: Moments | None = None
) -> tuple[Numeric, Numeric]:
    """Compute the confidence limits of `metric` from `counts` under `setting`; NaN if it has no interval.

    Pass `moments` if the cases are clustered or weighted.
    """
    value = metric(counts, setting)
    # A few large amounts can dominate the total, and then no simple interval has its nominal coverage.
    if metric.style == "count" or (counts.amounts and metric.uses_amounts(setting)):
        return value * math.nan, value * math.nan
    if metric is GREY_FRACTION or (counts.grey and metric.needs_costs):  # not functions of the four cells alone
        return value * math.nan, value * math.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        if metric.fraction_terms and not metric.is_prevalence_adjusted(setting):
            low, high = compute_proportion_interval(metric.fraction_terms, counts, setting, moments)
        elif metric.log_variance:
            low, high = _compute_log_interval(metric, counts, moments, value, compute_z_score(setting))
        else:
            lower_margin, upper_margin = _compute_mover_margins(
                lambda perturbed_counts: metric(perturbed_counts, setting) - value, metric, counts, setting, moments
            )
            low, high = (
                np.maximum(value - lower_margin, metric.range[0]),
                np.minimum(value + upper_margin, metric.range[1]),
            )
    is_undefined = np.isnan(value)
    return np.where(is_undefined, np.nan, low), np.where(is_undefined, np.nan, high)


def compute_effective_counts(
    fraction_terms: FractionTerms, counts: Counts, moments: Moments | None
) -> tuple[Numeric, Numeric]:
    """Return the successes and the size of the simple random sample that is equivalent to a proportion.

    `fraction_terms` defines the proportion. Without `moments`, the result is its numerator and denominator in `counts`.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return moments.compute_effective_counts(*fraction_terms(UNIT_CELLS)) if moments else fraction_terms(counts)


def compute_proportion_interval(
    fraction_terms: FractionTerms, counts: Counts, setting: Setting, moments: Moments | None
) -> tuple[Numeric, Numeric]:
    """Compute the interval of the proportion `fraction_terms` of `counts`, by the method of `setting`.

    Pass `moments` if the cases are clustered or weighted.
    """
    return compute_binomial_interval(*compute_effective_counts(fraction_terms, counts, moments), setting)


def _compute_log_interval(
    metric: Metric, counts: Counts, moments: Moments | None, value: Numeric, z: float
) -> tuple[Numeric, Numeric]:
    assert metric.log_variance
    (tp, positives), (fp, negatives) = (
        compute_effective_counts(fraction_terms, counts, moments) for fraction_terms in _BASE_PROPORTIONS[:2]
    )
    # An empty cell makes the ratio 0 or infinite. Adding 0.5 to every cell then gives the other confidence limit.
    correction = np.where((value == 0) | np.isinf(value), 0.5, 0.0)
    corrected_counts = Counts.from_totals(tp, fp, positives, negatives).map_cells(lambda cell: cell + correction)
    variance = metric.log_variance(corrected_counts)
    if moments:  # a cluster can have rows of both classes, which correlates recall and the false positive rate
        large_factor = 1e12
        standard_errors = [
            np.sqrt(np.maximum(metric.log_variance(corrected_counts.scale_classes(*factors)), 0))
            for factors in ((1, large_factor), (large_factor, 1))
        ]
        variance = (
            variance
            - 2
            * moments.compute_correlation(*(fraction_terms(UNIT_CELLS) for fraction_terms in _BASE_PROPORTIONS[:2]))
            * standard_errors[0]
            * standard_errors[1]
        )
    center, factor = metric(corrected_counts), np.exp(z * np.sqrt(np.maximum(variance, 0)))
    return np.minimum(center / factor, value), np.maximum(center * factor, value)


def _compute_mover_margins(
    compute_shift: Callable[[Counts], Numeric],
    metric: Metric,
    counts: Counts,
    setting: Setting,
    moments: Moments | None,
) -> tuple[Numeric, Numeric]:
    """Return the lower and upper margins of `metric` by the square-and-add (MOVER) method.

    Recall, the false positive rate and prevalence are set in turn to their confidence limits, and the changes in the
    metric that `compute_shift` returns are added in quadrature.
    """
    tp, fp, positives, negatives = counts.tp, counts.fp, counts.positives, counts.negatives
    proportions = _BASE_PROPORTIONS if metric.needs_prevalence and setting.prevalence is None else _BASE_PROPORTIONS[:2]
    recall_limits, fpr_limits, *prevalence_limits = (
        compute_proportion_interval(fraction_terms, counts, setting, moments) for fraction_terms in proportions
    )
    perturbed_pairs = [
        [Counts.from_totals(recall * positives, fp, positives, negatives) for recall in recall_limits],
        [Counts.from_totals(tp, fpr * negatives, positives, negatives) for fpr in fpr_limits],
        *(
            [counts.map_cells(np.float64).with_prevalence(prevalence) for prevalence in limits]
            for limits in prevalence_limits
        ),
    ]
    shifts = np.nan_to_num(np.array([list(map(compute_shift, pair)) for pair in perturbed_pairs]))
    slopes = np.sign(shifts[:, 1] - shifts[:, 0])
    margins = []
    for deviations in (np.minimum(shifts.min(axis=1), 0), np.maximum(shifts.max(axis=1), 0)):
        squared_margin = np.square(deviations).sum(axis=0)
        for first, second in itertools.combinations(range(len(proportions)), 2) if moments else ():
            assert moments
            correlation = (
                moments.compute_correlation(proportions[first](UNIT_CELLS), proportions[second](UNIT_CELLS))
                * slopes[first]
                * slopes[second]
            )
            squared_margin = squared_margin + 2 * correlation * deviations[first] * deviations[second]
        margins.append(np.sqrt(np.maximum(squared_margin, 0)))
    return margins[0], margins[1]
