"""Exact search for the grey zone of minimum cost.

The cost of a pair of thresholds is the sum of one term for each. So each rule-in threshold needs only the minimum term
over its feasible rule-out thresholds, which form a sliding window.
"""

import math
from operator import itemgetter

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.registry import GREY_COUNT, METRICS
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.strategies.base import Objective
from cutline.metrics.strategies.branch_and_bound import compute_box_corners
from cutline.utils.arrays import Array, map_in_threads, split_into_blocks


def find_min_cost_thresholds(sweep: Sweep, objective: Objective, setting: Setting) -> tuple[float, float]:
    """Return the rule-out and rule-in oriented scores of `sweep` that minimize the cost under `setting`.

    The pair satisfies the constraint of `objective`, if any. Among pairs of equal cost, the lowest is returned.
    """
    thresholds, curve = sweep.curve()
    all_positive, all_negative, cost = curve.map_cells(itemgetter(0)), curve.map_cells(itemgetter(-1)), METRICS["cost"]

    if sweep.orient_scores(thresholds[-2]) == np.inf:  # no threshold predicts an infinite score negative
        thresholds, curve = thresholds[:-1], curve.map_cells(itemgetter(slice(-1)))

    def compute_cost_terms(block: slice) -> tuple[Array, Array, Array]:
        block_counts = curve.map_cells(itemgetter(block))
        grey_below = Counts.from_grey_zone(all_positive, block_counts)
        return (
            cost(Counts.from_grey_zone(block_counts, all_negative), setting),
            cost(grey_below, setting),
            GREY_COUNT(grey_below, setting),
        )

    rule_out_costs, rule_in_costs, cumulative_totals = map(
        np.concatenate, zip(*map_in_threads(compute_cost_terms, split_into_blocks(len(thresholds))), strict=True)
    )
    grey_capacity = math.inf
    if objective.constraints:
        [constraint] = objective.constraints
        grey_capacity = constraint.bound * (1 if constraint.metric is GREY_COUNT else sweep.total) + 1e-14 * sweep.total
        window_starts = cumulative_totals.searchsorted(cumulative_totals - grey_capacity)
        min_rule_out_costs = _compute_window_minima(rule_out_costs, window_starts)
    else:
        window_starts, min_rule_out_costs = (
            np.zeros(len(cumulative_totals), np.intp),
            np.minimum.accumulate(rule_out_costs),
        )
    tolerance = 1e-12 * max(np.abs(rule_out_costs).max(), np.abs(rule_in_costs).max())
    total_costs = min_rule_out_costs + rule_in_costs
    rule_in_index = int(np.argmax(total_costs <= total_costs.min() + tolerance))
    rule_out_index = window_starts[rule_in_index] + np.argmax(
        rule_out_costs[window_starts[rule_in_index] : rule_in_index + 1]
        <= min_rule_out_costs[rule_in_index] + tolerance
    )
    sweep.require_exact_counts(
        lambda: _find_candidate_intervals(
            sweep,
            sweep.orient_scores(thresholds),
            cumulative_totals,
            grey_capacity,
            total_costs.min() + tolerance,
            setting,
        )
    )
    return sweep.orient_scores(thresholds[rule_out_index]), sweep.orient_scores(thresholds[rule_in_index])


def _find_candidate_intervals(
    sweep: Sweep,
    oriented_scores: Array,
    cumulative_totals: Array,
    grey_capacity: float,
    min_cost: float,
    setting: Setting,
) -> Array:
    """Return the `oriented_scores` that start an interval in which a threshold could attain `min_cost`."""
    counts, cost = sweep.compute_counts(oriented_scores), METRICS["cost"]
    all_positive, all_negative = counts.map_cells(itemgetter(0)), sweep.curve()[1].map_cells(itemgetter(-1))
    corners = compute_box_corners(sweep, oriented_scores, counts, bool(counts.amounts))
    rule_out_costs = cost(Counts.from_grey_zone(corners, all_negative), setting).min(axis=0)
    rule_in_costs = cost(Counts.from_grey_zone(all_positive, corners), setting).min(axis=0)
    starts, ends = cumulative_totals[:-1], cumulative_totals[1:]
    min_rule_out_costs = _compute_window_minima(rule_out_costs, ends.searchsorted(starts - grey_capacity))
    min_rule_in_costs = _compute_window_minima(
        rule_in_costs[::-1], (-starts[::-1]).searchsorted(-ends[::-1] - grey_capacity)
    )[::-1]
    return np.asarray(
        oriented_scores[:-1][
            np.minimum(min_rule_out_costs + rule_in_costs, min_rule_in_costs + rule_out_costs) <= min_cost
        ]
    )


def _compute_window_minima(values: Array, starts: Array) -> Array:
    """Return `min(values[starts[i] : i + 1])` for each index i.

    This is the sparse table method: two overlapping runs whose length is a power of 2 cover any window.
    """
    exponents = np.frexp(np.arange(1, len(values) + 1) - starts)[1].astype(np.int8) - 1
    minima, run_minima = np.empty(len(values)), values
    for exponent in range(exponents.max() + 1):
        width, ends = 1 << exponent, np.flatnonzero(exponents == exponent)
        minima[ends] = np.minimum(run_minima[starts[ends]], run_minima[ends - width + 1])
        run_minima = np.minimum(run_minima[:-width], run_minima[width:])
    return minima
