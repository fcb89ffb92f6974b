"""Evaluate fixed rules on holdout cases, and detect overlap between training and holdout samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cutline.exceptions import InputError, join_truncated, quote_value
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.sorted_scores import SortedScores
from cutline.metrics.curves.threshold_sweep import Sweep, merge_unique
from cutline.metrics.inference.constraint_tests import ConstraintTest, Requirement, evaluate_constraints
from cutline.metrics.inference.excluded_cases import UnresolvedCases
from cutline.metrics.inference.labeled_scores import LabeledScores
from cutline.metrics.inputs.categorical import CategoricalColumn
from cutline.metrics.inputs.labels import MISSING_LABELS
from cutline.metrics.strategies.base import Cut, StrategyOutcome
from cutline.metrics.strategies.evaluation import evaluate_rule
from cutline.metrics.strategies.objectives import Strategy
from cutline.metrics.strategies.selection import choose
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count_with_noun

_MIN_LOG_EVIDENCE = 20  # overlap is reported only if the similarity has a probability below about exp(-20) by chance
_WINDOW_SIZE = 100_000  # scores per class that are compared to detect overlap
_MISSING_SPLIT_VALUES = MISSING_LABELS - {"na"}  # "NA" can also mean North America or Namibia


@dataclass(frozen=True)
class HoldoutResult:
    """A rule's cuts on the training and holdout cases, with the tests of its constraints."""

    cut_id: str  # of the cut on the full data
    training_cut: Cut
    holdout_cut: Cut
    constraint_tests: tuple[ConstraintTest, ...]  # bounds on counts and totals are scaled to the holdout size

    @property
    def are_constraints_satisfied(self) -> bool | None:
        """Whether the point estimates satisfy every constraint, ignoring sampling error; None if unconstrained."""
        return (
            all(test.constraint.is_satisfied_by(test.estimate.value) for test in self.constraint_tests)
            if self.constraint_tests
            else None
        )


@dataclass(frozen=True, eq=False)
class HoldoutSet:
    """The cases on which a fixed rule is evaluated."""

    sweep: Sweep
    unresolved: UnresolvedCases | None
    shared_cluster_count: int  # clusters that are excluded because they also have training rows


def evaluate_on_holdout(holdout: HoldoutSet, cut_id: str, cut: Cut) -> HoldoutResult:
    """Evaluate the rule and constraints of `cut` on `holdout`, and label the result with `cut_id`."""
    sweep = holdout.sweep
    constraint_rules = (
        cut.strategy.objective.scale_to_fraction(sweep.total / cut.cells.total).list_constraint_rules(cut.rule)
        if cut.strategy
        else []
    )
    requirements = [
        Requirement(constraint, rule, sweep, cut.setting, holdout.unresolved) for constraint, rule in constraint_rules
    ]
    return HoldoutResult(
        cut_id, cut, evaluate_rule(cut.rule, sweep, cut.setting), tuple(evaluate_constraints(requirements))
    )


@dataclass(frozen=True, eq=False)
class SplitMasks:
    """Boolean masks of the training and test rows."""

    is_train: Array
    is_test: Array


def compute_split_masks(column: CategoricalColumn, values: Sequence[str]) -> SplitMasks:
    """Return masks in which the test rows are those whose `column` has one of `values`.

    A row with a missing value is in neither set.
    """
    labels_by_key, test_keys = column.count_labels(), {column.key_function(value) for value in values}
    if not test_keys or test_keys - labels_by_key.keys():
        labels_text = join_truncated([str(label) for label in labels_by_key.values()])
        raise InputError(f"Choose the test rows among the values of {quote_value(column.name)}: {labels_text}.", "test")
    is_test, is_known = (
        column.map_keys(test_keys.__contains__),
        column.map_keys(lambda key: key not in _MISSING_SPLIT_VALUES),
    )
    return SplitMasks(~is_test & is_known, is_test)


def split_rows(
    labeled_scores: LabeledScores, masks: SplitMasks, are_clusters_disjoint: bool
) -> tuple[Sweep, HoldoutSet]:
    """Split `labeled_scores` by `masks` into a training sweep and a holdout set.

    Test rows whose cluster also has training rows are excluded, unless `are_clusters_disjoint` says that equal
    identifiers in the two sets denote different clusters.
    """
    is_train, is_test, shared_cluster_count = masks.is_train, masks.is_test, 0
    if (cluster_codes := labeled_scores.row_attributes.clusters) is not None and not are_clusters_disjoint:
        is_shared = (
            is_test
            & labeled_scores.counted_mask
            & np.isin(cluster_codes, cluster_codes[is_train & labeled_scores.counted_mask])
        )
        is_test, shared_cluster_count = is_test & ~is_shared, len(np.unique(cluster_codes[is_shared]))
    train, test = labeled_scores.build_sweep(is_train), labeled_scores.build_sweep(is_test)
    if shared_cluster_count and not test.is_usable:
        raise InputError(
            f"The test rows share {format_count_with_noun(shared_cluster_count, 'patient')} with the others, and "
            f"too few are unseen. "
            "Split by patient."
        )
    for sweep, description in ((train, "the other rows"), (test, "the test rows")):
        if not sweep.is_usable:
            raise InputError(
                f"Both classes are needed on each side of the split, but {description} have only one, or none."
            )
    return train, HoldoutSet(test, labeled_scores.select_unresolved(is_test), shared_cluster_count)


def scale_strategy(strategy: Strategy, full_sweep: Sweep, subset_sweep: Sweep) -> Strategy:
    """Return `strategy` with its bounds on counts and totals scaled from `full_sweep` to `subset_sweep`."""
    return Strategy(strategy.objective.scale_to_fraction(subset_sweep.total / full_sweep.total), strategy.title)


def choose_on_training_rows(
    full_sweep: Sweep, training_sweep: Sweep, strategy: Strategy, setting: Setting
) -> StrategyOutcome:
    """Return the rule that `strategy` selects on `training_sweep` under `setting`, evaluated on `full_sweep`."""
    if training_sweep is full_sweep or strategy.has_fixed_threshold:
        return choose(full_sweep, strategy, setting)
    training_outcome = choose(training_sweep, scale_strategy(strategy, full_sweep, training_sweep), setting)
    note = f"Chosen on the {training_sweep.unweighted.total:,} cases outside the test rows"
    if not isinstance(training_outcome, Cut):
        return replace(training_outcome, strategy=strategy, reason=f"{note}. {training_outcome.reason}")
    return replace(
        evaluate_rule(training_outcome.rule, full_sweep, setting),
        strategy=strategy,
        notes=(f"{note}; its counts are of all cases.", *training_outcome.notes),
        forecasts=training_outcome.forecasts,
        single_threshold_cut=training_outcome.single_threshold_cut
        and evaluate_rule(training_outcome.single_threshold_cut.rule, full_sweep, setting),
    )


def evaluate_on_subset(cut: Cut, full_sweep: Sweep, subset_sweep: Sweep) -> Cut:
    """Evaluate the rule of `cut` on `subset_sweep`, with its strategy's bounds scaled from `full_sweep`."""
    strategy = cut.strategy and scale_strategy(cut.strategy, full_sweep, subset_sweep)
    return replace(evaluate_rule(cut.rule, subset_sweep, cut.setting), strategy=strategy)


def estimate_overlap(first: Sweep, second: Sweep) -> float:
    """Estimate the fraction of cases common to `first` and `second`; 0 if chance can explain their similarity."""
    smaller, larger = sorted((first.unweighted, second.unweighted), key=lambda sweep: sweep.total)
    class_pairs = [(smaller.positive, larger.positive), (smaller.negative, larger.negative)]
    class_pairs = [pair for pair in class_pairs if all(len(class_scores.values) for class_scores in pair)]
    if first.unresolved_bins or second.unresolved_bins:
        class_pairs = [window for pair in class_pairs if (window := _select_resolved_window(*pair, (first, second)))]
    return max(_estimate_overlap_from_singletons(class_pairs), _estimate_overlap_from_chi_squared(class_pairs))


def _select_resolved_window(
    smaller: SortedScores, larger: SortedScores, sweeps: Sequence[Sweep]
) -> tuple[SortedScores, SortedScores] | None:
    """Restrict `smaller` and `larger` to a window around the median, and request its exact scores.

    Return None while the window contains an unresolved bin of one of `sweeps`, or no score of one of the samples.
    """
    median_rank = larger.count_below(smaller.get_score_at_rank(smaller.total // 2))
    low, high = larger.get_score_at_rank(
        np.clip([median_rank - _WINDOW_SIZE // 10, median_rank + _WINDOW_SIZE // 10], 0, larger.total - 1)
    )
    are_scores_known = [sweep.request_exact_scores(low, high) for sweep in sweeps]  # a list, to request from each
    if not all(are_scores_known):
        return None

    def select_window(class_scores: SortedScores) -> SortedScores:
        is_in_window = (class_scores.values >= low) & (class_scores.values <= high)
        return SortedScores(
            class_scores.values[is_in_window],
            None if class_scores.weights is None else class_scores.weights[is_in_window],
        )

    windows = select_window(smaller), select_window(larger)
    return windows if all(len(window.values) for window in windows) else None


def _get_central_scores(class_scores: SortedScores) -> Array:
    """Return the distinct values among the central `_WINDOW_SIZE` scores, which suffice to detect overlap."""
    start = max(0, (len(class_scores.values) - _WINDOW_SIZE) // 2)
    return merge_unique(class_scores.values[start : start + _WINDOW_SIZE])


def _estimate_overlap_from_singletons(class_pairs: list[tuple[SortedScores, SortedScores]]) -> float:
    """Estimate overlap from the excess of the smaller sample's unrepeated scores that recur in the larger."""
    singleton_count = match_count = expected_count = 0.0
    for smaller, larger in class_pairs:
        values = _get_central_scores(smaller)
        values = values[_count_occurrences(smaller, values) == 1]
        frequencies = _count_occurrences(larger, _get_central_scores(larger))
        # Good-Turing estimate: a new case has an unseen score with probability (singleton count) / (case count).
        expected_count += len(values) * (1 - np.count_nonzero(frequencies == 1) / (frequencies.sum() + 1))
        singleton_count, match_count = (
            singleton_count + len(values),
            match_count + np.count_nonzero(_count_occurrences(larger, values)),
        )
    return compute_excess_fraction(match_count, singleton_count, expected_count)


def compute_excess_fraction(match_count: float, probe_count: float, expected_count: float) -> float:
    """Return the fraction of `probe_count` probes by which `match_count` exceeds `expected_count`.

    The fraction is relative to the probes not expected to match. It is 0 unless the Chernoff bound excludes chance.
    """
    if match_count == probe_count > 0 and match_count * math.log(match_count / expected_count) >= _MIN_LOG_EVIDENCE:
        return 1.0  # the exact probability that all probes match is small enough
    excess = match_count - expected_count
    if excess <= expected_count or match_count * math.log(match_count / expected_count) - excess < _MIN_LOG_EVIDENCE:
        return 0.0
    return excess / (probe_count - expected_count)


def _estimate_overlap_from_chi_squared(class_pairs: list[tuple[SortedScores, SortedScores]]) -> float:
    """Estimate overlap from a chi-squared statistic of per-score counts that is too small for independent samples."""
    chi_squared = degrees_of_freedom = 0.0
    for smaller, larger in class_pairs:
        values = _get_central_scores(smaller)
        larger_values = larger.values[
            larger.values.searchsorted(values[0]) : larger.values.searchsorted(values[-1], "right")
        ]
        values = merge_unique(values, larger_values)
        smaller_counts, larger_counts = _count_occurrences(smaller, values), _count_occurrences(larger, values)
        pooled_counts, smaller_fraction = (
            smaller_counts + larger_counts,
            smaller_counts.sum() / (smaller_counts.sum() + larger_counts.sum()),
        )
        if smaller_fraction == 1:
            return 0.0
        chi_squared += float(
            (
                (smaller_counts - pooled_counts * smaller_fraction) ** 2
                / (pooled_counts * smaller_fraction * (1 - smaller_fraction))
            ).sum()
        )
        degrees_of_freedom += len(values) - 1
    is_copy = (
        bool(class_pairs) and not chi_squared and all(smaller.total == larger.total for smaller, larger in class_pairs)
    )
    is_underdispersed = degrees_of_freedom - chi_squared > math.sqrt(2 * _MIN_LOG_EVIDENCE * 2 * degrees_of_freedom)
    return 1.0 if is_copy else 1 - chi_squared / degrees_of_freedom if is_underdispersed else 0.0


def _count_occurrences(sorted_scores: SortedScores, values: Array) -> Array:
    return np.asarray(
        sorted_scores.count_before(sorted_scores.values.searchsorted(values, "right"))
        - sorted_scores.count_below(values)
    )
