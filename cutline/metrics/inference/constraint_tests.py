"""Test whether a rule satisfies its constraints in the population, using one-sided confidence bounds."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.registry import GREY_COUNT, GREY_FRACTION
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.sorted_scores import SortedScores
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.confidence_intervals import Estimate, compute_proportion_interval
from cutline.metrics.decision.rules import PREDICTED_POSITIVE, DecisionRule
from cutline.metrics.decision.rules.grey_zone import RULE_IN, RULE_OUT
from cutline.metrics.inference.excluded_cases import UnresolvedCases
from cutline.metrics.strategies.base import Cut
from cutline.metrics.strategies.evaluation import evaluate_rule
from cutline.metrics.strategies.objectives import Constraint
from cutline.utils.arrays import Array

ALPHA = 0.05  # one-sided significance level


class ConstraintStatus(StrEnum):
    """The outcome of a constraint test, from best to worst."""

    MET = "met"
    INCONCLUSIVE = "inconclusive"
    BREACHED = "breached"

    __repr__ = str.__repr__  # users see a status as plain text in results and dictionaries


MET, INCONCLUSIVE, BREACHED = ConstraintStatus.MET, ConstraintStatus.INCONCLUSIVE, ConstraintStatus.BREACHED


@dataclass(frozen=True)
class ConstraintTest:
    """The result of testing one constraint: met, inconclusive or breached."""

    constraint: Constraint
    estimate: Estimate  # `low` and `high` are one-sided confidence bounds
    status: ConstraintStatus
    reason: str = ""  # set if something other than sampling error determined the status


def _compute_one_sided_bounds(cut: Cut, constraint: Constraint, alpha: float) -> Estimate:
    """Return the metric of `constraint` at `cut`, with one-sided confidence bounds at significance `alpha`.

    Proportions use Clopper-Pearson bounds, because the type I error rate of Wilson bounds can exceed `alpha`.
    """
    setting = replace(cut.setting, interval="exact", tail=alpha)
    zones = {name: replace(zone, setting=setting) for name, zone in cut.zones.items()}
    cut, metric = replace(cut, setting=setting, zones=zones), constraint.metric.resolve_variant(setting)
    if metric.style != "count":
        return cut.estimate(metric.key)
    # Bound a count as a proportion of all cases.
    counted_cut = zones["grey"] if metric is GREY_COUNT else cut
    bounds = compute_proportion_interval(
        lambda counts: (
            counts.predicted_positives if metric is GREY_COUNT else metric.compute(counts, setting),
            counts.total,
        ),
        counted_cut.expected_cells,
        setting,
        None if setting.prevalence else counted_cut.moments,
    )
    return Estimate(cut.value(metric.key), *(float(bound) * cut.cells.total for bound in bounds))


@dataclass(frozen=True)
class Requirement:
    """A constraint that `rule` must satisfy on the cases of `sweep` and the `unresolved` cases excluded from it."""

    constraint: Constraint
    rule: DecisionRule
    sweep: Sweep
    setting: Setting
    unresolved: UnresolvedCases | None = None


def _list_grey_extremes(requirement: Requirement, cut: Cut) -> list[Cut]:
    """Return `cut`, which counts its grey cases as classified correctly, and their other extreme outcomes."""
    rule, sweep = requirement.rule, requirement.sweep
    if not (rule.has_grey_zone and cut.cells.grey_count) or requirement.constraint.metric in (
        GREY_COUNT,
        GREY_FRACTION,
    ):
        return [cut]
    rule_out, rule_in = rule.get_component(RULE_OUT), rule.get_component(RULE_IN)
    cuts = [evaluate_rule(threshold_rule, sweep, requirement.setting) for threshold_rule in (rule_out, rule_in)]
    worst_case_counts = Counts.from_totals(cuts[1].cells.tp, cuts[0].cells.fp, sweep.positives, sweep.negatives)

    def get_worst_case_predictions(class_scores: SortedScores) -> Array:
        threshold_rule = rule_in if class_scores is sweep.positive else rule_out
        return np.asarray(
            threshold_rule.compute_decisions(sweep.orient_scores(class_scores.values)) == PREDICTED_POSITIVE
        )

    return [
        cut,
        *cuts,
        Cut(rule, worst_case_counts, cut.setting, moments=sweep.compute_rule_moments(get_worst_case_predictions)),
    ]


def _compute_unresolved_margin(requirement: Requirement, cut: Cut) -> float:
    """Return how far the excluded cases could move the metric at `cut` towards failure."""
    constraint, unresolved = requirement.constraint, requirement.unresolved
    if not (unresolved and unresolved.total_weight):
        return 0.0
    values = [constraint.metric(counts, cut.setting) for counts in unresolved.list_extreme_counts(cut.cells, cut.rule)]
    changes = (np.array(values) - cut.value(constraint.metric.key)) * (-1 if constraint.is_lower_bound else 1)
    return float(np.fmax.reduce(changes, initial=0))


def _evaluate_requirement(requirement: Requirement, breach_alpha: float) -> ConstraintTest:
    constraint = requirement.constraint
    cuts = _list_grey_extremes(requirement, evaluate_rule(requirement.rule, requirement.sweep, requirement.setting))
    # Multiplied by `sign`, a higher value is always better.
    sign, worst_attribute, best_attribute = (1, "low", "high") if constraint.is_lower_bound else (-1, "high", "low")
    worst_bounds = sign * np.array(
        [getattr(_compute_one_sided_bounds(cut, constraint, ALPHA), worst_attribute) for cut in cuts]
    )
    best_bounds = sign * np.array(
        [getattr(_compute_one_sided_bounds(cut, constraint, breach_alpha), best_attribute) for cut in cuts]
    )
    margins = np.array([_compute_unresolved_margin(requirement, cut) for cut in cuts])
    worst_bound, best_bound = sign * float(worst_bounds.min()), sign * float(np.fmax.reduce(best_bounds))
    value, reason = cuts[0].value(constraint.metric.key), ""
    if math.isnan(best_bound) and not math.isnan(value):
        status = INCONCLUSIVE if constraint.is_satisfied_by(value) else BREACHED
        reason = (
            f"{constraint.metric.name} has no confidence bound here, so {constraint} is judged by its value, "
            f"and is never met."
        )
    elif constraint.is_satisfied_by(sign * (worst_bounds - margins).min()):
        status = MET
    else:
        status = INCONCLUSIVE if constraint.is_satisfied_by(best_bound) or math.isnan(best_bound) else BREACHED
        if constraint.is_satisfied_by(worst_bound):
            reason = f"If the cases that were left out are mistakes, {constraint} may fail; so it is inconclusive."
        elif constraint.is_satisfied_by(sign * worst_bounds[0]):
            reason = f"If the grey cases are decided wrongly, {constraint} may fail; so it is inconclusive."
    return ConstraintTest(
        constraint,
        Estimate(value, *((worst_bound, best_bound) if constraint.is_lower_bound else (best_bound, worst_bound))),
        status,
        reason,
    )


def evaluate_constraints(requirements: Sequence[Requirement]) -> list[ConstraintTest]:
    """Test each of `requirements`. One is met only if it holds for every outcome of the grey and excluded cases.

    A single breach fails the rule, so the breach tests use a Bonferroni correction. Passing needs all of them to be
    met, so those tests need no correction.
    """
    return [_evaluate_requirement(requirement, ALPHA / len(requirements)) for requirement in requirements]


def get_worst_status(constraint_tests: Iterable[ConstraintTest]) -> ConstraintStatus | None:
    """Return the worst status among `constraint_tests`, or None if there are none."""
    return max((test.status for test in constraint_tests), key=list(ConstraintStatus).index, default=None)
