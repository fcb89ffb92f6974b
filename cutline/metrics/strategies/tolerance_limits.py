"""Distribution-free tolerance limits: thresholds whose recall or specificity holds in the population."""

import bisect
import math
from functools import lru_cache

import numpy as np
lazy from scipy.special import betainc

from cutline.exceptions import InputError
from cutline.metrics.classification.registry import RECALL
from cutline.metrics.curves.score_bins import format_needs_rows_message
from cutline.metrics.curves.sorted_scores import SortedScores
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.strategies.constraints import Constraint
from cutline.utils.arrays import Array


@lru_cache(maxsize=256)
def compute_max_errors(case_count: int, bound: float, confidence: float) -> int:
    """Return the largest error count among `case_count` cases that still guarantees `bound` with `confidence`.

    This is the largest k with P(Binomial(case_count, 1 - bound) <= k) <= 1 - confidence, or -1 if there is none.
    """

    def compute_binomial_cdf(error_count: int) -> float:
        return float(betainc(float(case_count - error_count), error_count + 1.0, bound))

    return bisect.bisect_right(range(case_count), (1 - confidence) * (1 + 1e-12), key=compute_binomial_cdf) - 1


def compute_min_sample_size(constraint: Constraint, confidence: float) -> int | None:
    """Return the smallest class size that guarantees `constraint` with `confidence`; None for a bound of 100%."""
    if constraint.bound in (0, 1):
        return None if constraint.bound else 1
    return math.ceil(math.log(1 - confidence) / math.log(constraint.bound) - 1e-9)


def get_guaranteed_class(sweep: Sweep, constraint: Constraint) -> SortedScores:
    """Return the scores in `sweep` of the class that `constraint` is about: positive for recall, else negative."""
    return sweep.positive if constraint.metric is RECALL else sweep.negative


def compute_effective_size(sweep: Sweep, class_scores: SortedScores) -> int:
    """Return the conservative effective sample size of `class_scores`, one class of `sweep`, rounded down."""
    return math.floor(sweep.compute_conservative_size(class_scores) * (1 + 1e-9))


def find_guaranteed_thresholds(sweep: Sweep, constraint: Constraint, confidence: float) -> Array:
    """Return the least conservative oriented score of `sweep` that guarantees `constraint` with `confidence`.

    It is in an array, which is empty if there is none. For clustered or weighted cases, the allowed error rate is
    computed from the effective sample size.
    """
    class_scores = get_guaranteed_class(sweep, constraint)
    if class_scores.row_attributes.effective_sizes is not None:
        raise InputError(format_needs_rows_message("A guarantee with weights"))
    max_errors: float = compute_max_errors(compute_effective_size(sweep, class_scores), constraint.bound, confidence)
    if max_errors < 0:
        return np.array([])
    highest_rank = class_scores.total - 1 - max_errors
    if class_scores.conservative_size != class_scores.total or isinstance(class_scores.total, float):
        max_errors = (max_errors / compute_effective_size(sweep, class_scores) + 1e-12) * class_scores.total
        highest_rank = class_scores.total - max_errors
        if class_scores.weights is None:
            max_errors, highest_rank = int(max_errors), int(highest_rank)
    # The most extreme score of the class that must still be classified correctly.
    boundary_score = class_scores.get_score_at_rank(max_errors if class_scores is sweep.positive else highest_rank)
    sweep.require_exact_counts(lambda: boundary_score)
    if class_scores is sweep.positive:
        return np.array([boundary_score])
    if boundary_score == np.inf:
        return np.array([])
    return np.array([np.nextafter(boundary_score, np.inf, dtype=class_scores.values.dtype)])
