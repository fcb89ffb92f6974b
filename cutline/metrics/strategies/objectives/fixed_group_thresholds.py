"""The objective that is a user-specified threshold for each group."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, override

from cutline.exceptions import join_truncated, quote_value
from cutline.metrics.classification.registry import RECALL, SPECIFICITY, Metric
from cutline.metrics.classification.settings import DEFAULT_SETTING, Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules import GroupRule, Rule
from cutline.metrics.decision.rules.group import format_group_thresholds
from cutline.metrics.inputs.grouping import NO_GROUP
from cutline.metrics.inputs.labels import normalize_group_name
from cutline.metrics.strategies.base import Impossible, Objective, Strategy, StrategyOutcome
from cutline.metrics.strategies.evaluation import cut_at, evaluate_rule


@dataclass(frozen=True)
class FixedGroupThresholds(Objective):
    """User-specified thresholds by group name, with a fallback for all other groups."""

    group_thresholds: tuple[tuple[str, float], ...]
    fallback: float

    needs_groups = True

    @property
    @override
    def metrics(self) -> list[Metric]:
        """The metrics to report, since none is optimized: recall and specificity."""
        return [RECALL, SPECIFICITY]

    @property
    @override
    def has_fixed_threshold(self) -> bool:
        return True

    @override
    def __str__(self) -> str:
        return format_group_thresholds(self.group_thresholds, self.fallback)

    @override
    def rename_groups(self, rename: Callable[[str], str]) -> Self:
        return replace(
            self, group_thresholds=tuple((rename(name), threshold) for name, threshold in self.group_thresholds)
        )

    @override
    def select_rule(self, sweep: Sweep, setting: Setting = DEFAULT_SETTING) -> GroupRule | None:
        if self._find_unknown_groups(sweep):
            return None
        return GroupRule(sweep.required_grouping, self.group_thresholds, Rule.from_sweep(sweep, self.fallback))

    @override
    def build_cut(self, strategy: Strategy, sweep: Sweep, setting: Setting) -> StrategyOutcome:
        if not (rule := self.select_rule(sweep, setting)):
            grouping = sweep.required_grouping
            unknown_names = join_truncated(list(map(quote_value, self._find_unknown_groups(sweep))))
            known_names = join_truncated(list(map(quote_value, grouping.names)))
            return Impossible(
                strategy, setting, f"{grouping.column} has no group {unknown_names}. It has {known_names}."
            )
        return replace(
            evaluate_rule(rule, sweep, setting),
            strategy=strategy,
            single_threshold_cut=cut_at(sweep, self.fallback, setting),
            notes=(rule.describe_fallback(),),
        )

    def _find_unknown_groups(self, sweep: Sweep) -> list[str]:
        known_keys = set(map(normalize_group_name, sweep.required_grouping.names)) - {NO_GROUP}
        return [name for name, _ in self.group_thresholds if normalize_group_name(name) not in known_keys]
