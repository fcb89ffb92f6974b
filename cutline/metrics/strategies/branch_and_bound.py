"""Exact branch-and-bound search for the optimal single threshold.

Between two cuts, (TP, FP) stays inside a bounding box, and every metric has its extremes at the corners of that box. An
interval whose best corner cannot improve on the best cut so far is pruned, so ten million cuts take milliseconds.
"""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.multiclass import compute_one_vs_rest_counts
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.threshold_sweep import Sweep, merge_unique
from cutline.metrics.decision.multiclass_matrix import compute_per_class_counts
from cutline.metrics.strategies.base import Objective
from cutline.metrics.strategies.constraints import get_tolerance
from cutline.utils.arrays import Array

INITIAL_CUT_COUNT = 1024  # cuts evaluated before any interval is subdivided
REFINEMENT_FACTOR = 32  # divisor of the stride in each iteration


def find_optimal_thresholds(sweep: Sweep, objective: Objective, setting: Setting) -> Array:
    """Return the oriented scores of `sweep` that optimize `objective` under `setting`.

    The first has the fewest false negatives; the others tie with it and have fewer false positives. The array is empty
    if no cut is feasible.
    """
    stride = sweep.row_count // INITIAL_CUT_COUNT if sweep.row_count > 4 * INITIAL_CUT_COUNT else 1
    oriented_scores = sweep.list_oriented_scores(stride)
    while True:
        counts = compute_objective_counts(objective, sweep, oriented_scores, setting)
        objective_values = _evaluate_objective(objective, counts, setting)
        optimal_indices = _find_optimal_indices(objective_values, counts)
        find_intervals = partial(
            _find_candidate_intervals,
            sweep,
            objective,
            setting,
            oriented_scores,
            counts,
            objective_values,
            optimal_indices,
        )
        if stride == 1:
            break
        interval_starts, interval_ends = find_intervals()
        stride = stride // REFINEMENT_FACTOR if stride > 4 * REFINEMENT_FACTOR else 1
        oriented_scores = merge_unique(
            oriented_scores,
            *(
                class_scores.select_between(interval_starts, interval_ends, stride)
                for class_scores in (sweep.positive, sweep.negative)
            ),
        )
    sweep.require_exact_counts(lambda: find_intervals()[0])
    return np.asarray(oriented_scores[optimal_indices])


def compute_objective_counts(objective: Objective, sweep: Sweep, oriented_scores: Array, setting: Setting) -> Counts:
    """Return the confusion counts of `sweep` at the ascending `oriented_scores`.

    Per-class counts cost a pass over the rows, so they are included only if `objective` needs them under `setting`.
    """
    counts = sweep.compute_counts(oriented_scores)
    needs_class_counts = any(metric.resolve_variant(setting).needs_per_class_counts for metric in objective.metrics)
    return replace(counts, classes=compute_per_class_counts(sweep, oriented_scores)) if needs_class_counts else counts


def _compute_signed_values(objective: Objective, counts: Counts, setting: Setting) -> Array:
    values: Array = objective.metric(counts, setting)
    return values if objective.maximize else -values


def _evaluate_objective(objective: Objective, counts: Counts, setting: Setting) -> Array:
    """Return the value of `objective` at each cut of `counts`, signed so that higher is better; NaN if infeasible."""
    objective_values = _compute_signed_values(objective, counts, setting)
    for constraint in objective.constraints:
        objective_values = np.where(
            constraint.is_satisfied_by(constraint.metric(counts, setting)), objective_values, np.nan
        )
    return objective_values


def _find_optimal_indices(objective_values: Array, counts: Counts) -> Array:
    """Return the flat indices of the maxima in each row of `objective_values`, fewest false negatives first.

    A row holds the cuts of one sample, and a 1-D array is one row. A tie that another dominates in (FN, FP) is dropped.
    """
    rows = np.atleast_2d(objective_values)
    lower_bounds = [[value - get_tolerance(value)] for value in np.fmax.reduce(rows, axis=1).tolist()]
    tied_indices = np.flatnonzero(rows >= np.array(lower_bounds))
    if len(tied_indices) < 2:
        return tied_indices

    def is_last_of_run(cell: Array) -> Array:
        """Return whether each tie but the last differs from the next in `cell`, or ends its row."""
        values, row_indices = cell.take(tied_indices), tied_indices // rows.shape[1]
        return np.asarray((values[1:] != values[:-1]) | (row_indices[1:] != row_indices[:-1]))

    # The oriented scores ascend, so TP and FP never increase. Keep the last of equal TP, then the first of equal FP.
    tied_indices = tied_indices[np.append(is_last_of_run(counts.tp), True)]
    return np.asarray(tied_indices[np.append(True, is_last_of_run(counts.fp))])


def find_optimal_index_per_row(objective: Objective, counts: Counts, setting: Setting) -> Array:
    """Return the index of the optimal cut for `objective` under `setting` in each row of `counts`, or -1 if none."""
    objective_values = _evaluate_objective(objective, counts, setting)
    rows, columns = np.unravel_index(_find_optimal_indices(objective_values, counts), objective_values.shape)
    feasible_rows, first_indices = np.unique(rows, return_index=True)
    optimal_indices = np.full(len(objective_values), -1)
    optimal_indices[feasible_rows] = columns[first_indices]
    return optimal_indices


def compute_box_corners(sweep: Sweep, oriented_scores: Array, counts: Counts, include_amounts: bool) -> Counts:
    """Return the bounding box corners of each interval between consecutive `oriented_scores`, along axis 0.

    `counts` holds the counts of `sweep` at `oriented_scores`. With `include_amounts`, the box also spans the summed
    amounts of the true and false positives.
    """
    ranges = [(counts.tp[1:], counts.tp[:-1]), (counts.fp[1:], counts.fp[:-1])]
    for class_scores in (sweep.positive, sweep.negative) if include_amounts else ():
        assert class_scores.cumulative_amounts
        positive_amounts, negative_amounts = (
            cumulative_amounts[-1] - cumulative_amounts[class_scores.values.searchsorted(oriented_scores)]
            for cumulative_amounts in class_scores.cumulative_amounts
        )
        ranges.append((positive_amounts[1:] + negative_amounts[:-1], positive_amounts[:-1] + negative_amounts[1:]))
    tp, fp, *predicted_positive_amounts = map(np.array, zip(*itertools.product(*ranges), strict=True))
    corners = Counts.from_totals(tp, fp, sweep.positives, sweep.negatives)
    if class_counts := counts.classes:  # an average over classes is extreme when every class is
        class_ranges = [(cell[1:], cell[:-1]) for cell in (class_counts.tp, class_counts.fp)]
        class_tp, class_fp = map(np.array, zip(*itertools.product(*class_ranges), strict=True))
        return replace(
            corners, classes=compute_one_vs_rest_counts(class_tp, class_tp + class_fp, class_counts.positives[0])
        )
    if not (predicted_positive_amounts and counts.amounts):
        return corners
    return replace(
        corners,
        amounts=Counts.from_totals(
            predicted_positive_amounts[0],
            predicted_positive_amounts[1],
            counts.amounts.positives[0],
            counts.amounts.negatives[0],
        ),
    )


def _find_candidate_intervals(
    sweep: Sweep,
    objective: Objective,
    setting: Setting,
    oriented_scores: Array,
    counts: Counts,
    objective_values: Array,
    optimal_indices: Array,
) -> tuple[Array, Array]:
    """Return the starts and ends of the intervals between `oriented_scores` that may contain an optimal cut."""
    include_amounts = bool(counts.amounts) and any(metric.uses_amounts(setting) for metric in objective.metrics)
    corners = compute_box_corners(sweep, oriented_scores, counts, include_amounts)
    max_tp, min_fp = counts.tp[:-1], counts.fp[1:]
    is_candidate: Array = np.ones(len(max_tp), bool)
    for metric in objective.metrics if corners.classes else ():  # a class that is no longer predicted has no precision
        is_candidate &= ~np.isnan(metric(corners, setting)).all(axis=0)
    for constraint in objective.constraints:
        values = constraint.metric(corners, setting)
        is_candidate &= (constraint.is_satisfied_by(values) | np.isnan(values)).any(axis=0)
    if len(optimal_indices):
        incumbent_index = optimal_indices[0]
        incumbent_value = float(objective_values[incumbent_index])
        upper_bounds = _compute_signed_values(objective, corners, setting).max(axis=0)  # a NaN corner prevents pruning
        is_dominated = (max_tp <= counts.tp[incumbent_index]) & (min_fp >= counts.fp[incumbent_index])
        is_candidate &= ~(
            (upper_bounds < incumbent_value - get_tolerance(incumbent_value))
            | (is_dominated & (upper_bounds <= incumbent_value + get_tolerance(incumbent_value)))
        )
    return oriented_scores[:-1][is_candidate], oriented_scores[1:][is_candidate]
