"""Select the slider's default cut, and build the plan options that position the slider on a cut."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from cutline.metrics.decision.rules import format_fixed_id
from cutline.metrics.strategies.base import Cut, Impossible, filter_feasible
from cutline.metrics.strategies.presets import PRIMARY_STRATEGY
from cutline.study.context import StudyContext
from cutline.study.plan import Plan


def find_default_cut(cuts: Iterable[Cut]) -> Cut | None:
    """Return the Balanced preset's cut in `cuts`, else the first single-threshold cut that a strategy selected."""
    optimized_cuts = [cut for cut in cuts if not (cut.is_fixed or cut.rule.grouping) and len(cut.rule.thresholds) == 1]
    return next((cut for cut in optimized_cuts if cut.id == PRIMARY_STRATEGY.id), next(iter(optimized_cuts), None))


def get_slider_options(cut: Cut) -> dict[str, Any]:
    """Return the plan options that position the slider on `cut`.

    The result is empty if the rule is per group or has no threshold.
    """
    if cut.rule.grouping or not cut.rule.thresholds:
        return {}
    first_threshold, *rule_in_thresholds = cut.rule.thresholds.values()
    return {"slider": first_threshold, "rule_in": rule_in_thresholds[0] if rule_in_thresholds else None}


def sync_slider_with_strategy(context: StudyContext) -> Plan:
    """Return the plan of `context` with the slider on the rule of `slider_strategy`, or else on a feasible rule."""
    plan = context.plan
    if not plan.slider_strategy:
        return plan
    outcomes, strategy_id = context.strategy_outcomes, plan.resolve_cut_id(plan.slider_strategy)
    outcome = next((outcome for outcome in outcomes if outcome.id == strategy_id), None)
    cut = find_default_cut(filter_feasible(outcomes)) if isinstance(outcome, Impossible) else outcome
    if not (cut and get_slider_options(cut)):
        return plan.without_options("slider_strategy")
    updated_plan = replace(plan, **get_slider_options(cut), slider_strategy=plan.get_cut_reference(cut.id))
    is_slider_chosen = (
        plan.chosen == format_fixed_id(*plan.slider_thresholds)
        and plan.chosen not in updated_plan.get_cut_names_by_id()
    )
    return updated_plan.without_options("chosen") if is_slider_chosen else updated_plan
