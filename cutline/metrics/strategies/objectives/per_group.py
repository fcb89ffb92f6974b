"""The objective that is optimized separately in each group."""

from dataclasses import dataclass, replace
from typing import Self, override

from cutline.exceptions import join_truncated
from cutline.metrics.classification.registry import Metric
from cutline.metrics.classification.settings import DEFAULT_SETTING, Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules import GroupRule, Rule
from cutline.metrics.inputs.grouping import NO_GROUP
from cutline.metrics.strategies.base import Impossible, Objective, Strategy, StrategyOutcome
from cutline.metrics.strategies.constraints import Constraint, find_violated_constraints
from cutline.metrics.strategies.evaluation import evaluate_rule
from cutline.metrics.strategies.objectives.threshold import ThresholdObjective

MIN_GROUP_CLASS_SIZE = 10  # a group with fewer cases of either class gets a note


@dataclass(frozen=True)
class PerGroupObjective(Objective):
    """A single-threshold objective that is optimized separately in each group."""

    objective: ThresholdObjective

    needs_groups = True

    @property
    @override
    def constraints(self) -> tuple[Constraint, ...]:
        """The constraints of the wrapped objective."""
        return self.objective.constraints

    @property
    @override
    def metrics(self) -> list[Metric]:
        """The metrics of the wrapped objective."""
        return self.objective.metrics

    @override
    def __str__(self) -> str:
        return f"{self.objective} per group"

    @property
    @override
    def maximize(self) -> bool:
        return self.objective.maximize

    @property
    @override
    def pooled_objective(self) -> ThresholdObjective:
        return self.objective

    @override
    def scale_to_fraction(self, fraction: float) -> Self:
        return replace(self, objective=self.objective.scale_to_fraction(fraction))

    @override
    def select_rule(self, sweep: Sweep, setting: Setting = DEFAULT_SETTING) -> GroupRule | None:
        fallback = self.objective.select_rule(sweep, setting)
        return self._build_rule(fallback, sweep, setting) if fallback else None

    @override
    def build_cut(self, strategy: Strategy, sweep: Sweep, setting: Setting) -> StrategyOutcome:
        pooled_cut = Strategy(self.objective).choose_cut(sweep, setting)
        if isinstance(pooled_cut, Impossible):
            return Impossible(
                strategy, setting, f"New groups would have no threshold to fall back on. {pooled_cut.reason}"
            )
        rule = self._build_rule(Rule.from_sweep(sweep, pooled_cut.threshold), sweep, setting)
        cut = evaluate_rule(rule, sweep, setting)
        notes = [*_build_group_notes(sweep, rule), rule.describe_fallback()]
        if violations := list(map(str, find_violated_constraints(self.constraints, cut.counts, setting))):
            notes.insert(
                0,
                f"Over all groups it does not meet {join_truncated(violations)}, as some could not apply it on their "
                "own.",
            )
        return replace(cut, strategy=strategy, single_threshold_cut=pooled_cut, notes=tuple(notes))

    def _build_rule(self, fallback: Rule, sweep: Sweep, setting: Setting) -> GroupRule:
        """Return the rule that optimizes the objective in each group of `sweep` under `setting`.

        A group uses `fallback` if the objective is infeasible in it or if it has only one class, which gives no
        evidence for a threshold.
        """
        group_thresholds = []
        for name, group_sweep in sweep.groups.items():
            if name == NO_GROUP or not group_sweep.has_both_classes:
                continue
            objective = self.objective.scale_to_fraction(group_sweep.total / sweep.total)
            if rule := objective.select_rule(group_sweep, adapt_setting_to_group(setting, sweep, group_sweep)):
                group_thresholds.append((name, rule.threshold))
        return GroupRule(sweep.required_grouping, tuple(group_thresholds), fallback)


def adapt_setting_to_group(setting: Setting, full_sweep: Sweep, group_sweep: Sweep) -> Setting:
    """Return `setting` with its target prevalence converted from `full_sweep` to `group_sweep`.

    The class weights that the target prevalence implies are the same in every group.
    """
    if setting.prevalence is None:
        return setting
    positives = setting.prevalence * group_sweep.positives / full_sweep.positives
    negatives = (1 - setting.prevalence) * group_sweep.negatives / full_sweep.negatives
    return replace(setting, prevalence=positives / (positives + negatives))


def _build_group_notes(sweep: Sweep, rule: GroupRule) -> list[str]:
    names_by_problem: dict[str, list[str]] = {}
    for name, group_sweep in sweep.groups.items():
        if name == NO_GROUP:
            continue
        if not group_sweep.has_both_classes:
            problem = (
                f"With no {'negative' if group_sweep.positives else 'positive'} case, so given the single threshold"
            )
        elif name not in dict(rule.group_thresholds):
            problem = "Impossible in the group alone, so given the single threshold"
        elif min(group_sweep.unweighted.positives, group_sweep.unweighted.negatives) < MIN_GROUP_CLASS_SIZE:
            problem = f"Chosen on under {MIN_GROUP_CLASS_SIZE} cases of a class, so unreliable"
        else:
            continue
        names_by_problem.setdefault(problem, []).append(name)
    return [f"{problem}: {join_truncated(names)}." for problem, names in names_by_problem.items()]
