"""The objective that specifies the two thresholds of a grey zone separately."""

from dataclasses import dataclass, replace
from typing import Self, override

from cutline.metrics.classification.registry import GREY_FRACTION, RECALL, SPECIFICITY, Metric
from cutline.metrics.classification.settings import DEFAULT_SETTING, Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules import GreyZoneRule, Rule
from cutline.metrics.decision.rules.grey_zone import RULE_IN, RULE_OUT, format_grey_zone
from cutline.metrics.strategies.base import Impossible, Objective, Strategy, StrategyOutcome
from cutline.metrics.strategies.constraints import Constraint, find_violated_constraints
from cutline.metrics.strategies.evaluation import evaluate_rule
from cutline.metrics.strategies.objectives.fixed_threshold import FixedThreshold
from cutline.metrics.strategies.objectives.threshold import ThresholdObjective


@dataclass(frozen=True)
class GreyZoneObjective(Objective):
    """A grey zone with separately specified rule-out and rule-in thresholds.

    Each is a fixed number, or an objective whose constraints apply to that threshold alone.
    """

    rule_out: ThresholdObjective | float
    rule_in: ThresholdObjective | float

    has_grey_zone = True

    @property
    def components(self) -> list[ThresholdObjective | FixedThreshold]:
        """The objectives of the rule-out and rule-in thresholds."""
        return [
            specification if isinstance(specification, ThresholdObjective) else FixedThreshold(specification)
            for specification in (self.rule_out, self.rule_in)
        ]

    @property
    @override
    def metrics(self) -> list[Metric]:
        """The grey fraction, followed by the metrics of either threshold that need costs or amounts."""
        threshold_metrics = [metric for component in self.components for metric in component.metrics]
        return [GREY_FRACTION, *(metric for metric in threshold_metrics if metric.needs_costs or metric.needs_amounts)]

    @property
    @override
    def constraints_by_threshold(self) -> dict[str, tuple[Constraint, ...]]:
        rule_out, rule_in = self.components
        return {RULE_OUT: rule_out.constraints, RULE_IN: rule_in.constraints}

    @property
    @override
    def has_fixed_threshold(self) -> bool:
        return any(component.has_fixed_threshold for component in self.components)

    @override
    def __str__(self) -> str:
        return format_grey_zone(*map(str, self.components))

    @override
    def scale_to_fraction(self, fraction: float) -> Self:
        rule_out, rule_in = (
            specification.scale_to_fraction(fraction)
            if isinstance(specification, ThresholdObjective)
            else specification
            for specification in (self.rule_out, self.rule_in)
        )
        return replace(self, rule_out=rule_out, rule_in=rule_in)

    @override
    def select_rule(self, sweep: Sweep, setting: Setting = DEFAULT_SETTING) -> GreyZoneRule | None:
        rule_out, rule_in = (component.select_rule(sweep, setting) for component in self.components)
        return self._combine_rules(rule_out, rule_in, sweep, setting) if rule_out and rule_in else None

    @override
    def build_cut(self, strategy: Strategy, sweep: Sweep, setting: Setting) -> StrategyOutcome:
        threshold_cuts = []
        for threshold_name, component in zip((RULE_OUT, RULE_IN), self.components, strict=True):
            outcome = Strategy(component).choose_cut(sweep, setting)
            if isinstance(outcome, Impossible):
                return Impossible(strategy, setting, f"There is no line to {threshold_name} by. {outcome.reason}")
            threshold_cuts.append(outcome)
        rule_out, rule_in = (Rule.from_sweep(sweep, threshold_cut.threshold) for threshold_cut in threshold_cuts)
        if not (rule := self._combine_rules(rule_out, rule_in, sweep, setting)):
            return Impossible(strategy, setting, f"The lines cross. {self._explain_crossing(sweep)}")
        cut = replace(evaluate_rule(rule, sweep, setting), strategy=strategy)
        if not cut.counts.grey_count:
            conclusion = "meets both goals" if all(self.constraints_by_threshold.values()) else "is used"
            return replace(cut, notes=(f"The lines meet or cross: one threshold {conclusion}, and no case is grey.",))
        # The rule-out threshold determines the false negatives, and the rule-in threshold the false positives.
        forecasts = (
            forecast
            for threshold_cut, bounded_metric in zip(threshold_cuts, (RECALL, SPECIFICITY), strict=True)
            for forecast in threshold_cut.forecasts
            if forecast.constraint.metric is bounded_metric
        )
        return replace(cut, forecasts=tuple(forecasts))

    def _combine_rules(self, rule_out: Rule, rule_in: Rule, sweep: Sweep, setting: Setting) -> GreyZoneRule | None:
        """Combine `rule_out` and `rule_in` into a grey zone rule.

        If the thresholds cross, return an empty zone at one of them that satisfies the constraints on the other,
        evaluated on `sweep` under `setting`. Return None if neither does. A fixed threshold is never moved.
        """
        if sweep.orient_scores(rule_out.threshold) <= sweep.orient_scores(rule_in.threshold):
            return GreyZoneRule(rule_out, rule_in)
        for rule, other_component in zip((rule_in, rule_out), self.components, strict=True):
            if other_component.has_fixed_threshold:
                continue
            if not find_violated_constraints(other_component.constraints, rule.compute_counts(sweep), setting):
                return GreyZoneRule(rule, rule)
        return None

    def _explain_crossing(self, sweep: Sweep) -> str:
        if all(component.has_fixed_threshold for component in self.components):
            return f"The one that rules out must lie {'above' if sweep.lower_is_positive else 'below'} the other."
        return "Neither meets the other's limits."
