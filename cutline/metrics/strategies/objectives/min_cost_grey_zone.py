"""The objective that searches for the grey zone with the lowest cost."""

from dataclasses import dataclass, replace
from typing import Self, override

from cutline.metrics.classification.registry import GREY_FRACTION, METRICS, Metric
from cutline.metrics.classification.settings import DEFAULT_SETTING, Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules import GreyZoneRule, Rule
from cutline.metrics.strategies.base import Objective, Strategy, StrategyOutcome
from cutline.metrics.strategies.constraints import Constraint
from cutline.metrics.strategies.evaluation import evaluate_rule
from cutline.metrics.strategies.grey_zone_search import find_min_cost_thresholds

_ROWS_PER_SEARCH = 1_000  # evaluating every cut of this many rows takes as long as one threshold search


@dataclass(frozen=True)
class MinCostGreyZone(Objective):
    """A grey zone whose two thresholds jointly minimize the total cost."""

    constraints: tuple[Constraint, ...] = ()  # at most one: an upper bound on the count or fraction of grey cases

    has_grey_zone = True
    needs_grey_cost = True

    @property
    @override
    def metrics(self) -> list[Metric]:
        """The cost and the grey fraction."""
        return [METRICS["cost"], GREY_FRACTION]

    @override
    def __str__(self) -> str:
        return "min cost with grey zone" + "".join(f" if {constraint}" for constraint in self.constraints)

    @override
    def scale_to_fraction(self, fraction: float) -> Self:
        return replace(
            self, constraints=tuple(constraint.scale_to_fraction(fraction) for constraint in self.constraints)
        )

    @override
    def estimate_extra_searches(self, row_count: int) -> int:
        return row_count // _ROWS_PER_SEARCH

    @override
    def select_rule(self, sweep: Sweep, setting: Setting = DEFAULT_SETTING) -> GreyZoneRule:
        thresholds = map(sweep.find_equivalent_threshold, find_min_cost_thresholds(sweep, self, setting))
        return GreyZoneRule(*(Rule.from_sweep(sweep, threshold) for threshold in thresholds))

    @override
    def build_cut(self, strategy: Strategy, sweep: Sweep, setting: Setting) -> StrategyOutcome:
        cut = evaluate_rule(self.select_rule(sweep, setting), sweep, setting)
        notes = () if cut.counts.grey_count else ("No grey zone pays for itself: one threshold is the cheapest.",)
        return replace(cut, strategy=strategy, notes=notes)
