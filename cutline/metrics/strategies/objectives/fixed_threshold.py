"""The objective that is a user-specified threshold."""

from dataclasses import dataclass, replace
from typing import override

from cutline.metrics.classification.registry import RECALL, SPECIFICITY, Metric
from cutline.metrics.classification.settings import DEFAULT_SETTING, Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules import Rule
from cutline.metrics.strategies.base import Objective, Strategy, StrategyOutcome
from cutline.metrics.strategies.evaluation import cut_at
from cutline.utils.number_format import format_exact


@dataclass(frozen=True)
class FixedThreshold(Objective):
    """A user-specified threshold, as one side of a grey zone."""

    threshold: float

    @property
    @override
    def metrics(self) -> list[Metric]:
        return [RECALL, SPECIFICITY]

    @property
    @override
    def has_fixed_threshold(self) -> bool:
        return True

    @override
    def __str__(self) -> str:
        return format_exact(self.threshold)

    @override
    def select_rule(self, sweep: Sweep, setting: Setting = DEFAULT_SETTING) -> Rule:
        return Rule.from_sweep(sweep, self.threshold)

    @override
    def build_cut(self, strategy: Strategy, sweep: Sweep, setting: Setting) -> StrategyOutcome:
        return replace(cut_at(sweep, self.threshold, setting), strategy=strategy)
