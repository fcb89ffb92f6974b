"""Subgroup analysis: the metrics of one rule in each group, and the optimal rule for each group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.confidence_intervals import Estimate
from cutline.metrics.decision.rules import DecisionRule
from cutline.metrics.inference.delong import AucEstimate, auc_interval
from cutline.metrics.inference.labeled_scores import LabeledScores
from cutline.metrics.inputs.grouping import Grouping
from cutline.metrics.strategies.base import Cut
from cutline.metrics.strategies.evaluation import evaluate_rule
from cutline.metrics.strategies.objectives import Objective
from cutline.metrics.strategies.objectives.per_group import MIN_GROUP_CLASS_SIZE
from cutline.metrics.strategies.parser import parse_strategy
from cutline.utils.arrays import Array, map_in_threads

GAP_METRICS = ("recall", "specificity")


@dataclass(frozen=True)
class Subgroup:
    """The sweep and AUC of the cases in one group."""

    name: str
    sweep: Sweep
    auc: AucEstimate

    @property
    def caveat(self) -> str:
        """A warning label if the group has only one class or a small class; otherwise empty."""
        minority_count = min(self.sweep.unweighted.positives, self.sweep.unweighted.negatives)
        return "one class only" if not minority_count else "small" if minority_count < MIN_GROUP_CLASS_SIZE else ""


@dataclass(frozen=True)
class MetricGap:
    """The subgroups with the lowest and the highest value of one metric."""

    metric_key: str
    lowest: tuple[Subgroup, Estimate]
    highest: tuple[Subgroup, Estimate]

    @property
    def difference(self) -> float:
        """The highest value minus the lowest."""
        return self.highest[1].value - self.lowest[1].value


@dataclass(frozen=True)
class SubgroupMetrics:
    """One cut evaluated in each subgroup.

    The target prevalence is ignored, because it describes the full population and not a subgroup.
    """

    column: str
    cut: Cut
    groups: tuple[Subgroup, ...]
    group_cuts: tuple[Cut, ...]  # the rule of `cut`, evaluated in each group
    group_objective: Objective
    group_rules: tuple[DecisionRule | None, ...]  # selected by `group_objective` in each group; None if infeasible

    @property
    def largest_gap(self) -> MetricGap | None:
        """The largest gap in recall or specificity, among groups without a caveat if there are at least two."""
        rows = list(zip(self.groups, self.group_cuts, strict=True))
        reliable_rows = [row for row in rows if not row[0].caveat]
        gaps = []
        for metric_key in GAP_METRICS:
            estimates = [
                (group, cut.estimate(metric_key)) for group, cut in (reliable_rows if len(reliable_rows) > 1 else rows)
            ]
            sorted_estimates = sorted(
                (pair for pair in estimates if not math.isnan(pair[1].value)), key=lambda pair: pair[1].value
            )
            gaps += (
                [MetricGap(metric_key, sorted_estimates[0], sorted_estimates[-1])] if len(sorted_estimates) > 1 else []
            )
        return max(gaps, key=lambda gap: gap.difference, default=None)


def split_into_groups(labeled_scores: LabeledScores, group_codes: Array, grouping: Grouping) -> tuple[Subgroup, ...]:
    """Split `labeled_scores` by `group_codes` into the non-empty subgroups of `grouping`."""
    row_indices = np.split(
        group_codes.argsort(kind="stable"), np.bincount(group_codes, minlength=len(grouping.names)).cumsum()[:-1]
    )

    def build_subgroup(group_code: int) -> Subgroup:
        sweep = labeled_scores.build_sweep(row_indices[group_code])
        return Subgroup(grouping.names[group_code], sweep, auc_interval(sweep))

    subgroups = map_in_threads(build_subgroup, range(len(grouping.names)))
    return tuple(subgroup for subgroup in subgroups if subgroup.sweep.total)


def compute_subgroup_metrics(column: str, groups: Sequence[Subgroup], cut: Cut) -> SubgroupMetrics:
    """Evaluate `cut` in each of `groups`, the subgroups of `column`, and select a separate rule for each."""
    setting = replace(cut.setting, prevalence=None)
    # A fixed threshold has no objective, so use Youden's J, which does not depend on prevalence.
    objective = (
        cut.strategy if cut.strategy and not cut.strategy.has_fixed_threshold else parse_strategy("max youden")
    ).objective.pooled_objective

    def select_group_rule(sweep: Sweep) -> DecisionRule | None:
        if not sweep.has_both_classes:
            return None
        return objective.scale_to_fraction(sweep.total / cut.cells.total).select_rule(sweep, setting)

    group_cuts = tuple(evaluate_rule(cut.rule, group.sweep, setting) for group in groups)
    return SubgroupMetrics(
        column, cut, tuple(groups), group_cuts, objective, tuple(select_group_rule(group.sweep) for group in groups)
    )
